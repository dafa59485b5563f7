"""One vectorised evaluator for LightGBM's and XGBoost's trees.

Each tree keeps a bit for every leaf that a pixel can still reach. A node that sends the pixel right clears
the leaves on its left, without branching, so the loop over pixels vectorises. The lowest bit left is the leaf.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from bldage_map.arrays import Array
from bldage_map.kernels import kernel

MAX_LEAVES = 64
ZERO_INPUT = -1


class Tree(NamedTuple):
    """Node 0 is the root. A negative child `c` is the leaf `~c`. Values above the threshold go right."""

    output: int
    features: Sequence[int]
    thresholds: Sequence[float]
    missing_goes_right: Sequence[bool]
    left: Sequence[int]
    right: Sequence[int]
    values: Sequence[float]


@dataclass(frozen=True, eq=False)
class Forest:
    base: Array
    outputs: Array
    starts: Array
    features: Array
    thresholds: Array
    missing_goes_right: Array
    survivors: Array
    values: Array

    @classmethod
    def of(cls, trees: Sequence[Tree], base: Array, inputs: Array) -> Forest:
        """`inputs` gives, for each of the model's features, its row in the arrays to predict or ZERO_INPUT."""
        widest = max((len(tree.values) for tree in trees), default=1)
        values, survivors = np.zeros((len(trees), widest)), []
        for tree, leaves in zip(trees, values, strict=True):
            order, masks = _leaves_and_masks(tree)
            leaves[: len(order)] = [tree.values[leaf] for leaf in order]
            survivors += masks
        rows = inputs[np.array([feature for tree in trees for feature in tree.features], np.int64)]
        exact = np.array([threshold for tree in trees for threshold in tree.thresholds], np.float64)
        missing = np.array([flag for tree in trees for flag in tree.missing_goes_right], bool)
        # No value is above NaN or at or below it, so the flag alone steers a node whose input is constant.
        thresholds = np.where(rows == ZERO_INPUT, np.float32(np.nan), _rounded_down(exact))
        return cls(
            np.asarray(base, np.float64),
            np.array([tree.output for tree in trees], np.int64),
            np.cumsum([0, *(len(tree.features) for tree in trees)]),
            np.maximum(rows, 0),
            thresholds,
            np.where(rows == ZERO_INPUT, exact < 0, missing),
            np.array(survivors, np.uint64).astype(np.uint32 if widest <= 32 else np.uint64),
            values,
        )

    @property
    def used(self) -> Array:
        return np.unique(self.features[~np.isnan(self.thresholds)])

    def scores(self, features: Array) -> Array:
        """Raw scores, (output, pixel), of a float32 (feature, pixel) array."""
        out = np.repeat(self.base[:, None], features.shape[1], axis=1)
        _evaluate(
            np.ascontiguousarray(features, np.float32), self.outputs, self.starts, self.features, self.thresholds,
            self.missing_goes_right, self.survivors, self.values, out,
        )  # fmt: skip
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
        masks[node] = (2**64 - 1) ^ (2 ** len(order) - 2**first)
        visit(tree.right[node])

    visit(0 if masks else -1)
    return order, masks


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        from numba import types

        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return bits(bits), emit


@kernel
def _evaluate(
    x: Array, outputs: Array, starts: Array, features: Array, thresholds: Array,
    missing_goes_right: Array, survivors: Array, values: Array, out: Array,
) -> None:  # fmt: skip
    every = survivors.dtype.type(~np.uint64(0))
    live = np.empty(512, survivors.dtype)
    for first in range(0, x.shape[1], len(live)):
        start, count = np.uint64(first), np.uint64(min(len(live), x.shape[1] - first))
        for tree in range(len(outputs)):
            live[:] = every
            for node in range(starts[tree], starts[tree + 1]):
                feature, threshold, mask = np.uint64(features[node]), thresholds[node], survivors[node]
                if missing_goes_right[node]:
                    for i in range(count):
                        live[i] &= every if x[feature, start + i] <= threshold else mask
                else:
                    for i in range(count):
                        live[i] &= mask if x[feature, start + i] > threshold else every
            total, leaves = out[outputs[tree]], values[tree]
            for i in range(count):
                total[start + i] += leaves[_lowest_bit(live[i])]
