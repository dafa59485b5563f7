"""Fit LightGBM and XGBoost, so that the same rows give the same trees on any number of threads."""

from __future__ import annotations

from typing import Any

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.estimators.rows import Labelled, balanced_weights


def fit_lightgbm(
    table: Array, classes: Array, count: int, settings: recipes.Trees, seed: int,
    *, weights: Array | None = None, start: Array | None = None, threads: int = 1,
) -> Any:  # fmt: skip
    """`table` is (pixel, feature); `start` holds (class, pixel) scores to boost from."""
    import lightgbm

    parameters = {
        "objective": "multiclass",
        "num_class": count,
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.min_leaf_rows,
        "min_data_in_bin": min(3, settings.min_leaf_rows),
        "bagging_fraction": settings.row_share,
        "bagging_freq": int(settings.row_share < 1),
        "feature_fraction": settings.column_share,
        "lambda_l1": settings.l1,
        "lambda_l2": settings.l2,
        "max_bin": settings.bins,
        # Few bins need few rows to place them, and placing them is most of a small model's cost.
        "bin_construct_sample_cnt": 200_000 if settings.bins >= 255 else 40 * settings.bins,
        "extra_trees": settings.random_splits,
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
    weights = balanced_weights(classes) if weights is None else weights
    data = lightgbm.Dataset(
        table, classes, weight=weights, init_score=None if start is None else start.T, params=parameters
    )
    return lightgbm.train(parameters, data, settings.rounds, keep_training_booster=True)


def fit_xgboost(source: Labelled, count: int, settings: recipes.AnchorXgboost, seed: int) -> str:
    import xgboost

    parameters = {
        "objective": "multi:softprob",
        "num_class": count,
        "max_depth": settings.depth,
        "eta": settings.learning_rate,
        "subsample": settings.row_share,
        "colsample_bytree": settings.column_share,
        "base_score": 0.0,
        "seed": 42 + seed,
        "nthread": 1,
    }
    table = np.ascontiguousarray(source.features.T)
    data = xgboost.DMatrix(table, source.classes, weight=balanced_weights(source.classes), nthread=1)
    return xgboost.train(parameters, data, settings.rounds).save_raw("json").decode()
