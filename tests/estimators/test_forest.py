import json

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

from bldage_map.estimators.forest import ZERO_INPUT, Forest
from bldage_map.estimators.tree_formats import LibraryForest, load_forest

seeds, gaps = st.integers(0, 10_000), st.sampled_from([0, 0.2])


def table(seed, missing, rows=700):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, 6)).astype("float32")
    values[:, :2] = values[:, :2].round()
    classes = (values[:, 0] + values[:, 3] + rng.standard_normal(rows)).argsort().argsort() * 3 // rows
    return np.where(rng.random(values.shape) < missing, np.float32("nan"), values), classes


def lightgbm_model(seed, missing, leaves, categorical="auto", **settings):
    parameters = {
        "objective": "multiclass",
        "num_class": 3,
        "num_leaves": leaves,
        "min_data_in_leaf": 2,
        "verbosity": -1,
        "num_threads": 1,
    }
    values, classes = table(seed, missing)
    values[:, 0] = np.abs(values[:, 0])
    return lightgbm.train(parameters | settings, lightgbm.Dataset(values, classes, categorical_feature=categorical), 6)


def probes(seed, forest):
    """Fresh rows with gaps, and rows that lie exactly on and beside the thresholds."""
    edges = np.repeat(forest.thresholds[:200, None], 6, axis=1)
    edges = edges[np.abs(edges[:, 0]) < 1e30]
    return np.concatenate([table(seed + 1, 0.2)[0], edges, np.nextafter(edges, np.float32(9)), np.zeros((1, 6), "f4")])


@given(seeds, gaps, st.sampled_from([2, 15, 32, 33, 64]))
def test_lightgbm(seed, missing, leaves):
    booster = lightgbm_model(seed, missing, leaves)
    forest = load_forest(booster.model_to_string(), np.arange(6))
    rows = probes(seed, forest)
    assert isinstance(forest, Forest)
    np.testing.assert_allclose(forest.scores(rows.T).T, booster.predict(rows, raw_score=True, num_threads=1), atol=1e-5)


@given(seeds, gaps, st.integers(1, 6))
def test_xgboost(seed, missing, depth):
    parameters = {
        "objective": "multi:softprob",
        "num_class": 3,
        "max_depth": depth,
        "min_child_weight": 0,
        "nthread": 1,
    }
    booster = xgboost.train(parameters, xgboost.DMatrix(*table(seed, missing), nthread=1), 6)
    forest = load_forest(booster.save_raw("json").decode(), np.arange(6))
    rows = probes(seed, forest)
    assert isinstance(forest, Forest)
    np.testing.assert_allclose(forest.scores(rows.T).T, booster.inplace_predict(rows, predict_type="margin"), atol=1e-5)


@given(seeds, st.lists(st.integers(ZERO_INPUT, 5), min_size=6, max_size=6))
def test_inputs_can_be_copies_or_zeros(seed, inputs):
    text, rows = lightgbm_model(seed, 0, 15).model_to_string(), table(seed + 1, 0.1)[0].T
    fast, stock = (load_forest(text, np.array(inputs), fast) for fast in (True, False))
    np.testing.assert_allclose(fast.scores(rows), stock.scores(rows), atol=1e-5)


@pytest.mark.parametrize(
    "settings", [{"leaves": 100}, {"zero_as_missing": True}, {"categorical": [0]}, {"linear_tree": True}]
)
def test_other_trees_go_to_the_library(settings):
    booster, rows = lightgbm_model(0, 0, **{"leaves": 15, "min_data_per_group": 2} | settings), table(1, 0)[0]
    forest = load_forest(booster.model_to_string(), np.arange(6))
    assert isinstance(forest, LibraryForest)
    np.testing.assert_allclose(forest.scores(rows.T).T, booster.predict(rows, raw_score=True))


def test_trees_without_a_split():
    booster, rows = lightgbm_model(0, 0, 15, min_gain_to_split=1e9), table(1, 0)[0]
    assert "split_feature" not in json.dumps(booster.dump_model()["tree_info"])
    found = load_forest(booster.model_to_string(), np.arange(6)).scores(rows.T).T
    np.testing.assert_allclose(found, booster.predict(rows, raw_score=True), atol=1e-9)
