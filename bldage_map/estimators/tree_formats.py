"""The libraries' saved models as trees, and the libraries' own prediction for trees that the kernel cannot take."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bldage_map.arrays import Array
from bldage_map.estimators.forest import MAX_LEAVES, ZERO_INPUT, Forest, Tree

_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_ZERO, _MISSING_IS_NAN = 1, 2, 4, 8
_NEARLY_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True, eq=False)
class LibraryForest:
    model: str
    inputs: Array

    @property
    def used(self) -> Array:
        return np.unique(self.inputs[self.inputs != ZERO_INPUT])

    def scores(self, features: Array) -> Array:
        table = np.where(self.inputs == ZERO_INPUT, np.float32(0), features[self.inputs].T)
        if _is_xgboost(self.model):
            raw = _booster(self.model).inplace_predict(table, predict_type="margin")
        else:
            raw = _booster(self.model).predict(table, raw_score=True, num_threads=1)
        return np.asarray(raw, np.float64).reshape(len(table), -1).T


def load_forest(model: str, inputs: Array, fast: bool = True) -> Forest | LibraryForest:
    """`model` is LightGBM's text or XGBoost's JSON."""
    parsed = (_xgboost_trees if _is_xgboost(model) else _lightgbm_trees)(model) if fast else None
    if parsed is None or any(len(tree.values) > MAX_LEAVES for tree in parsed[0]):
        return LibraryForest(model, inputs)
    return Forest.of(*parsed, inputs)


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
    head, *blocks = model.partition("end of trees")[0].split("\nTree=")
    outputs = int(head.partition("num_tree_per_iteration=")[2].split()[0])
    divisor = len(blocks) // outputs if "\naverage_output" in head else 1
    trees = []
    for index, block in enumerate(blocks):
        fields = {key: text.split() for key, _, text in (line.partition("=") for line in block.splitlines())}
        kinds, thresholds = (
            list(map(int, fields["decision_type"])),
            [_clear_of_zero(float(text)) for text in fields["threshold"]],
        )
        if (
            fields["is_linear"] == ["1"]
            or divisor > 1
            or any(kind & (_CATEGORICAL | _MISSING_IS_ZERO) for kind in kinds)
        ):
            return None
        # A feature that had no missing value in training reads one as 0.
        missing = [
            not kind & _DEFAULT_LEFT if kind & _MISSING_IS_NAN else cut < 0
            for kind, cut in zip(kinds, thresholds, strict=True)
        ]
        features, left, right = (list(map(int, fields[key])) for key in ("split_feature", "left_child", "right_child"))
        trees.append(
            Tree(index % outputs, features, thresholds, missing, left, right, list(map(float, fields["leaf_value"])))
        )
    return trees, np.zeros(outputs)


def _clear_of_zero(threshold: float) -> float:
    """LightGBM reads values this near 0 as 0, so all of them must go the same way."""
    if -_NEARLY_ZERO <= threshold < _NEARLY_ZERO:
        return _NEARLY_ZERO if threshold >= 0 else math.nextafter(-_NEARLY_ZERO, -1)
    return threshold


def _xgboost_trees(model: str) -> tuple[list[Tree], Array] | None:
    learner = json.loads(model)["learner"]
    settings, forest = learner["learner_model_param"], learner["gradient_booster"]["model"]
    if any(any(tree["split_type"]) for tree in forest["trees"]):
        return None
    trees = [_xgboost_tree(tree, output) for tree, output in zip(forest["trees"], forest["tree_info"], strict=True)]
    return trees, np.broadcast_to(json.loads(settings["base_score"]), int(settings["num_class"]))


def _xgboost_tree(tree: dict[str, Any], output: int) -> Tree:
    """XGBoost numbers leaves among the nodes, and goes right at the threshold too."""
    left, right, conditions = (np.array(tree[key]) for key in ("left_children", "right_children", "split_conditions"))
    inner = left >= 0
    renumbered = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner, dtype=np.int64))
    return Tree(
        output,
        np.array(tree["split_indices"])[inner].tolist(),
        np.nextafter(conditions[inner].astype(np.float32), np.float32(-np.inf)).tolist(),
        (np.array(tree["default_left"])[inner] == 0).tolist(),
        renumbered[left[inner]].tolist(),
        renumbered[right[inner]].tolist(),
        conditions[~inner].tolist(),
    )
