"""What the models of a building's year share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import lightgbm as lgb
import numpy as np

from bldage_map.arrays import Array
from bldage_map.buildings.timeline import Timeline

# Tables this small gain little from threads, and LightGBM's stall when other work shares the cores.
_LIGHTGBM = {
    "num_threads": 1,
    "verbose": -1,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Trainer:
    """`years` are the middles of the sites' ranges. `categories` are columns of the evidence's table."""

    timeline: Timeline
    years: Array
    categories: list[int]
    seed: int

    def grow(self, settings: dict[str, Any], table: Array, targets: Array, categories: list[int]) -> lgb.Booster:
        data = lgb.Dataset(table, targets, categorical_feature=categories)
        return lgb.train(_LIGHTGBM | settings | {"seed": self.seed}, data)


def leaves_for(buildings: int) -> int:
    return int(np.clip(buildings**0.5 / 3, 4, 40))


def predict(trees: lgb.Booster, table: Array, *, leaves: bool = False) -> Array:
    return np.asarray(trees.predict(table, pred_leaf=leaves, num_threads=1))
