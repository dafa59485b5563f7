"""One vectorised evaluator for LightGBM's and XGBoost's trees.

Each tree keeps a bit for every leaf that a pixel can still reach. A node that sends the pixel right clears
the leaves on its left, without branching, so the loop over pixels vectorises. The lowest bit left is the leaf.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic

from bldage_map.arrays import Array, Features, Indexes, Scores
from bldage_map.kernels import kernel

MAX_LEAVES = 64
# In place of a row of the features, for an input that is always 0.
ZERO_INPUT = -1
_ALL_LEAVES = 2**MAX_LEAVES - 1
_PIXELS_AT_ONCE = 512


@dataclass(frozen=True, kw_only=True)
class Tree:
    """Node 0 is the root. A negative child `c` is the leaf `~c`. Values above the threshold go right."""

    output: int
    features: Sequence[int]
    thresholds: Sequence[float]
    missing_goes_right: Sequence[bool]
    left: Sequence[int]
    right: Sequence[int]
    values: Sequence[float]


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest:
    """Every tree's nodes end to end: tree `t` has those from `starts[t]` up to `starts[t + 1]`.

    `outputs` and the (tree, leaf) `values` are by tree. The other arrays, but for each output's `base` score, are
    by node; `survivors` has a bit for each leaf that a pixel can still reach after going right.
    """

    base: Array
    outputs: Array
    starts: Array
    features: Array
    thresholds: Array
    missing_goes_right: Array
    survivors: Array
    values: Array

    @classmethod
    def of(cls, trees: Sequence[Tree], base: Array, inputs: Indexes) -> Forest:
        """`inputs` gives, for each of the model's features, its row in the arrays to predict or ZERO_INPUT."""
        widest = max((len(tree.values) for tree in trees), default=1)
        values = np.zeros((len(trees), widest))
        survivors = []
        for tree, leaves in zip(trees, values, strict=True):
            order, masks = _leaves_and_masks(tree)
            leaves[: len(order)] = [tree.values[leaf] for leaf in order]
            survivors += masks
        features = np.array([feature for tree in trees for feature in tree.features], np.int64)
        rows = inputs[features]
        is_constant = rows == ZERO_INPUT
        exact = np.array([threshold for tree in trees for threshold in tree.thresholds], np.float64)
        missing = np.array([flag for tree in trees for flag in tree.missing_goes_right], bool)
        # No value is above NaN or at or below it, so the flag alone steers a node whose input is constant.
        thresholds = np.where(is_constant, np.float32(np.nan), _rounded_down(exact))
        node_counts = [len(tree.features) for tree in trees]
        mask_type = np.uint32 if widest <= 32 else np.uint64
        return cls(
            base=np.asarray(base, np.float64),
            outputs=np.array([tree.output for tree in trees], np.int64),
            starts=np.cumsum([0, *node_counts]),
            features=np.where(is_constant, 0, rows),
            thresholds=thresholds,
            missing_goes_right=np.where(is_constant, exact < 0, missing),
            survivors=np.array(survivors, np.uint64).astype(mask_type),
            values=values,
        )

    @property
    def used(self) -> Indexes:
        return np.unique(self.features[~np.isnan(self.thresholds)])

    def scores(self, features: Features) -> Scores:
        """Raw scores, (output, pixel), of a float32 (feature, pixel) array."""
        out = np.repeat(self.base[:, None], features.shape[1], axis=1)
        _evaluate(
            np.ascontiguousarray(features, np.float32),
            self.outputs,
            self.starts,
            self.features,
            self.thresholds,
            self.missing_goes_right,
            self.survivors,
            self.values,
            out,
        )
        return out


def _rounded_down(thresholds: Array) -> Array:
    with np.errstate(over="ignore"):
        narrow = thresholds.astype(np.float32)
    return np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)


def _leaves_and_masks(tree: Tree) -> tuple[list[int], list[int]]:
    """The leaves from left to right, and for each node the leaves that survive going right."""
    order: list[int] = []
    masks = [0] * len(tree.features)

    def visit(node: int) -> None:
        if node < 0:
            order.append(~node)
            return
        first = len(order)
        visit(tree.left[node])
        left_leaves = 2 ** len(order) - 2**first
        masks[node] = _ALL_LEAVES ^ left_leaves
        visit(tree.right[node])

    # A tree without nodes is its only leaf.
    root = 0 if tree.features else ~0
    visit(root)
    return order, masks


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        from numba import types

        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return bits(bits), emit


@kernel
def _evaluate(
    x: Features,
    outputs: Array,
    starts: Array,
    features: Array,
    thresholds: Array,
    missing_goes_right: Array,
    survivors: Array,
    values: Array,
    out: Scores,
) -> None:
    every = survivors.dtype.type(~np.uint64(0))
    live = np.empty(_PIXELS_AT_ONCE, survivors.dtype)
    for first in range(0, x.shape[1], len(live)):
        # Unsigned indexes spare Numba its check for negative ones, which would stop the loops vectorising.
        start = np.uint64(first)
        count = np.uint64(min(len(live), x.shape[1] - first))
        for tree in range(len(outputs)):
            live[:] = every
            for node in range(starts[tree], starts[tree + 1]):
                feature = np.uint64(features[node])
                threshold = thresholds[node]
                mask = survivors[node]
                if missing_goes_right[node]:
                    for i in range(count):
                        live[i] &= every if x[feature, start + i] <= threshold else mask
                else:
                    for i in range(count):
                        live[i] &= mask if x[feature, start + i] > threshold else every
            total = out[outputs[tree]]
            leaves = values[tree]
            for i in range(count):
                total[start + i] += leaves[_lowest_bit(live[i])]
