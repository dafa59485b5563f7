"""The libraries' saved models as trees, and the libraries' own prediction for trees that the kernel cannot take."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bldage_map.arrays import Array, Features, Indexes, Scores
from bldage_map.estimators.forest import MAX_LEAVES, ZERO_INPUT, Forest, Tree

# Bits of a LightGBM node's decision type.
_CATEGORICAL = 1
_DEFAULT_LEFT = 2
_MISSING_IS_ZERO = 4
_MISSING_IS_NAN = 8
_NEARLY_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class LibraryForest:
    model: str
    inputs: Indexes

    @property
    def used(self) -> Indexes:
        return np.unique(self.inputs[self.inputs != ZERO_INPUT])

    def scores(self, features: Features) -> Scores:
        table = np.where(self.inputs == ZERO_INPUT, np.float32(0), features[self.inputs].T)
        if _is_xgboost(self.model):
            raw = _booster(self.model).inplace_predict(table, predict_type="margin")
        else:
            raw = _booster(self.model).predict(table, raw_score=True, num_threads=1)
        return np.asarray(raw, np.float64).reshape(len(table), -1).T


def load_forest(model: str, inputs: Indexes, fast: bool = True) -> Forest | LibraryForest:
    """`model` is LightGBM's text or XGBoost's JSON."""
    if not fast:
        return LibraryForest(model, inputs)
    parsed = _xgboost_trees(model) if _is_xgboost(model) else _lightgbm_trees(model)
    if parsed is None:
        return LibraryForest(model, inputs)
    trees, base = parsed
    if any(len(tree.values) > MAX_LEAVES for tree in trees):
        return LibraryForest(model, inputs)
    return Forest.of(trees, base, inputs)


def _is_xgboost(model: str) -> bool:
    return model.startswith("{")


@lru_cache(maxsize=8)
def _booster(model: str) -> Any:
    if _is_xgboost(model):
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(model, "utf-8"))
    import lightgbm

    return lightgbm.Booster(model_str=model)


def _lightgbm_trees(model: str) -> tuple[list[Tree], Array] | None:
    """The trees and each output's base score, or None if the kernel cannot take them."""
    text, _, _ = model.partition("end of trees")
    head, *blocks = text.split("\nTree=")
    settings = _lightgbm_fields(head)
    outputs = int(settings["num_tree_per_iteration"][0])
    if "average_output" in settings and len(blocks) > outputs:
        return None
    trees = []
    for index, block in enumerate(blocks):
        tree = _lightgbm_tree(_lightgbm_fields(block), index % outputs)
        if tree is None:
            return None
        trees.append(tree)
    return trees, np.zeros(outputs)


def _lightgbm_fields(block: str) -> dict[str, list[str]]:
    fields = {}
    for line in block.splitlines():
        key, _, values = line.partition("=")
        fields[key] = values.split()
    return fields


def _lightgbm_tree(fields: dict[str, list[str]], output: int) -> Tree | None:
    kinds = [int(text) for text in fields["decision_type"]]
    has_special_nodes = any(kind & (_CATEGORICAL | _MISSING_IS_ZERO) for kind in kinds)
    if has_special_nodes or fields["is_linear"] == ["1"]:
        return None
    thresholds = [_clear_of_zero(float(text)) for text in fields["threshold"]]
    return Tree(
        output=output,
        features=[int(text) for text in fields["split_feature"]],
        thresholds=thresholds,
        missing_goes_right=list(map(_missing_goes_right, kinds, thresholds)),
        left=[int(text) for text in fields["left_child"]],
        right=[int(text) for text in fields["right_child"]],
        values=[float(text) for text in fields["leaf_value"]],
    )


def _missing_goes_right(kind: int, threshold: float) -> bool:
    if kind & _MISSING_IS_NAN:
        return not kind & _DEFAULT_LEFT
    # A feature that had no missing value in training reads one as 0.
    return threshold < 0


def _clear_of_zero(threshold: float) -> float:
    """LightGBM reads values this near 0 as 0, so all of them must go the same way."""
    if -_NEARLY_ZERO <= threshold < _NEARLY_ZERO:
        return _NEARLY_ZERO if threshold >= 0 else math.nextafter(-_NEARLY_ZERO, -1)
    return threshold


def _xgboost_trees(model: str) -> tuple[list[Tree], Array] | None:
    learner = json.loads(model)["learner"]
    settings = learner["learner_model_param"]
    forest = learner["gradient_booster"]["model"]
    if any(any(tree["split_type"]) for tree in forest["trees"]):
        return None
    trees = [_xgboost_tree(tree, output) for tree, output in zip(forest["trees"], forest["tree_info"], strict=True)]
    class_count = int(settings["num_class"])
    return trees, np.broadcast_to(json.loads(settings["base_score"]), class_count)


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    """XGBoost numbers leaves among the nodes, and goes right at the threshold too."""
    left = np.array(tree["left_children"])
    right = np.array(tree["right_children"])
    # A node's threshold, or a leaf's value.
    conditions = np.array(tree["split_conditions"])
    inner = left >= 0
    node_numbers = np.cumsum(inner) - 1
    leaf_numbers = np.cumsum(~inner) - 1
    renumbered = np.where(inner, node_numbers, ~leaf_numbers)
    just_below = np.nextafter(conditions[inner].astype(np.float32), np.float32(-np.inf))
    missing_goes_left = np.array(tree["default_left"], bool)[inner]
    return Tree(
        output=output,
        features=np.array(tree["split_indices"])[inner].tolist(),
        thresholds=just_below.tolist(),
        missing_goes_right=(~missing_goes_left).tolist(),
        left=renumbered[left[inner]].tolist(),
        right=renumbered[right[inner]].tolist(),
        values=conditions[~inner].tolist(),
    )
