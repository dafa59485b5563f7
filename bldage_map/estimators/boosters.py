"""LightGBM and XGBoost, fitted so that the same rows give the same trees on any number of threads."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import StrictBool

from bldage_map.arrays import Array, Classes, Indexes, Scores
from bldage_map.estimators.forest import Forest
from bldage_map.estimators.probability import balanced_weights
from bldage_map.estimators.protocol import Estimator, Model, Pixels, Training
from bldage_map.estimators.tree_formats import LibraryForest, load_forest
from bldage_map.settings.base import positive, within

# OpenMP's threads spin while they wait for each other, which stalls for minutes when another process takes a core.
# It reads this when it loads.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


class Trees(Estimator):
    """An estimator with LightGBM's settings. The defaults are FINAL-2's."""

    rounds: int = within(400, 1, 10_000)
    learning_rate: float = positive(0.06, 1)
    leaves: int = within(31, 2, 1024)
    min_leaf_rows: int = within(80, 1, 100_000)
    row_share: float = positive(0.8, 1)
    column_share: float = positive(0.6, 1)
    l1: float = within(0.5, 0, 1e6)
    l2: float = within(5.0, 0, 1e6)
    bins: int = within(255, 3, 1023)
    random_splits: StrictBool = False

    def for_few_rows(self, per_class: float) -> Self:
        """With its usual leaf size, LightGBM learns nothing from a few dozen rows."""
        return self.but(min_leaf_rows=min(self.min_leaf_rows, max(2, round(per_class / 10))))

    def train(
        self,
        table: Array,
        classes: Classes,
        *,
        class_count: int,
        seed: int,
        threads: int = 1,
        weights: Array | None = None,
        start: Scores | None = None,
    ) -> Any:
        """A booster for a (pixel, feature) table, class-balanced unless `weights` are given, boosted from `start`."""
        import lightgbm

        parameters = {
            "objective": "multiclass",
            "num_class": class_count,
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf_rows,
            "min_data_in_bin": min(3, self.min_leaf_rows),
            "bagging_fraction": self.row_share,
            "bagging_freq": int(self.row_share < 1),
            "feature_fraction": self.column_share,
            "lambda_l1": self.l1,
            "lambda_l2": self.l2,
            "max_bin": self.bins,
            # Few bins need few rows to place them, and placing them is most of a small model's cost.
            "bin_construct_sample_cnt": 200_000 if self.bins >= 255 else 40 * self.bins,
            "extra_trees": self.random_splits,
            "feature_pre_filter": False,
            # Domain copies look sparse, and LightGBM's sparse layout takes over twice as long on them.
            "is_enable_sparse": False,
            "enable_bundle": False,
            "seed": 42 + seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": threads,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(
            table,
            classes,
            weight=balanced_weights(classes) if weights is None else weights,
            init_score=None if start is None else start.T,
            params=parameters,
        )
        return lightgbm.train(parameters, data, self.rounds, keep_training_booster=True)


@dataclass(frozen=True, eq=False)
class ForestModel:
    forest: Forest | LibraryForest

    @property
    def used(self) -> Indexes:
        return self.forest.used

    def scores(self, pixels: Pixels) -> Scores:
        return self.forest.scores(pixels.features)


class SourceLightgbm(Trees):
    learns_from = "source"

    def prepare(self, training: Training) -> dict[str, Array]:
        source = training.source
        booster = self.train(source.features.T, source.classes, class_count=training.class_count, seed=training.seed)
        return _saved(booster.model_to_string().encode())

    def fit(self, training: Training) -> Model:
        return _loaded(training)


class SourceXgboost(Estimator):
    rounds: int = within(300, 1, 10_000)
    depth: int = within(6, 1, 12)
    learning_rate: float = positive(0.05, 1)
    row_share: float = positive(0.8, 1)
    column_share: float = positive(0.8, 1)

    learns_from = "source"

    def prepare(self, training: Training) -> dict[str, Array]:
        import xgboost

        parameters = {
            "objective": "multi:softprob",
            "num_class": training.class_count,
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "subsample": self.row_share,
            "colsample_bytree": self.column_share,
            "base_score": 0.0,
            "seed": 42 + training.seed,
            "nthread": 1,
        }
        source = training.source
        table = np.ascontiguousarray(source.features.T)
        data = xgboost.DMatrix(table, source.classes, weight=balanced_weights(source.classes), nthread=1)
        return _saved(xgboost.train(parameters, data, self.rounds).save_raw("json"))

    def fit(self, training: Training) -> Model:
        return _loaded(training)


def _saved(model_text: bytes | bytearray) -> dict[str, Array]:
    return {"model_text": np.frombuffer(model_text, np.uint8)}


def _loaded(training: Training) -> ForestModel:
    model_text = training.prepared["model_text"].tobytes().decode()
    inputs = np.arange(len(training.source.features))
    return ForestModel(load_forest(model_text, inputs, training.fast_forests))
