"""The recipe `final2`, with fewer rounds and steps, against the method as published."""

import numpy as np
import pytest

from bldage_map import AgeModel, Training, register_estimator
from bldage_map.estimators import table
from bldage_map.estimators.network import Dann
from bldage_map.estimators.protocol import Labelled
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID
from bldage_map.simulate.example import Example, write_city
from tests import plain_final2 as plain
from tests.outside import Witness
from tests.support import YEARS

SHOTS_PER_CLASS = 6
ROUNDS = 8
OFFICIAL = ("official",)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The source's classes are uneven, so that its prior matters."""
    city = Example.inside(tmp_path_factory.mktemp("target"))
    source = Example.inside(tmp_path_factory.mktemp("source"))
    write_city(simulate_city(YEARS, Breaks(), shape=(50, 60), climate=ARID, seed=1), Breaks(), city, SHOTS_PER_CLASS)
    write_city(simulate_city(YEARS, Breaks(), shape=(50, 50), class_shares=(1, 5, 2, 2), seed=2), Breaks(), source, 1)
    return {"stack": city.city, "shots": city.shots, "mask": city.truth, "source": (source.city, source.truth)}


@pytest.fixture
def witnessed(inputs, monkeypatch):
    """The product's features, of all groups and of the official one, with the DANN's probabilities as their prior."""
    monkeypatch.setattr(table, "_registered", {})
    register_estimator("everything", Witness)
    register_estimator("official", Witness)

    def witnessed(dann):
        anchor = dann and {"xgboost": False, "dann": dann}
        recipe = {"extends": "final2", "anchor": anchor, "refit": False, "everything": True}
        AgeModel(recipe | {"official": {"groups": OFFICIAL}}, quiet=True, workers=1).fit(**inputs)
        return Witness.models[()], Witness.models[OFFICIAL]

    return witnessed


@pytest.mark.parametrize("dann", [False, pytest.param({"steps": 30}, marks=pytest.mark.needs_torch)])
def test_final2_is_the_published_method(inputs, witnessed, dann):
    everything, official = witnessed(dann)
    training = everything.training
    source_classes = training.source.classes
    rows = everything.seen("rows")
    cols = everything.seen("cols")

    anchor = plain.zero_shot(official.training.source.features.T, source_classes, official.seen("features").T, ROUNDS)
    if dann:
        anchor = (anchor + everything.seen("prior").T) / 2
    refit = plain.refitted(
        source=training.source.features.T,
        source_classes=source_classes,
        shots=training.shots.features.T,
        shot_classes=training.classes,
        city=everything.seen("features").T,
        rounds=ROUNDS,
    )
    expected = plain.adjusted(
        plain.smoothed(plain.combined(anchor, refit, SHOTS_PER_CLASS), rows, cols), source_classes
    )
    classes = plain.plug_in(expected)

    recipe = {"extends": "final2", "refit": {"rounds": ROUNDS}, "anchor": {"xgboost": {"rounds": ROUNDS}, "dann": dann}}
    result = AgeModel(recipe, quiet=True, workers=1).fit(**inputs).predict().compute()
    assert np.count_nonzero(result.age_class) == len(rows)
    np.testing.assert_allclose(result.probability.values[:, rows, cols].T, expected, atol=1e-5)
    assert np.mean(result.age_class.values[rows, cols] == classes + 1) > 0.99
    assert np.mean(expected.argmax(axis=1) == classes) < 0.95


def test_each_city_is_scaled_by_its_own_median_and_spread(witnessed):
    _, official = witnessed(False)
    for features in (official.training.source.features, official.seen("features")):
        low, middle, high = np.percentile(features, [25, 50, 75], axis=1)
        assert np.abs(middle).max() < 0.01
        assert np.median(high - low) == pytest.approx(1.349, abs=0.01)


@pytest.mark.needs_torch
def test_the_gradient_reversal_makes_the_cities_harder_to_tell_apart():
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=1000)
    source, city = rng.normal(size=(2, 4, 1000)).astype("float32")
    source[0] += 4 * classes - 2
    city[0] += 4 * classes - 2
    source[1] -= 2
    city[1] += 2
    training = Training(
        class_count=2,
        shots=None,
        classes=None,
        source=Labelled(features=source, classes=classes),
        source_is_simulated=True,
        city_sample=city,
        seed=0,
        threads=1,
        fast_forests=True,
    )

    def gap_between_cities(reversal):
        layers = Dann(steps=300, batch=64, units=(16, 8), learning_rate=0.01, reversal=reversal).prepare(training)
        encoded = np.hstack([source, city])
        for name in ("first", "second"):
            encoded = np.maximum(layers[f"{name}.weight"] @ encoded + layers[f"{name}.bias"][:, None], 0)
        predicted = (layers["head.weight"] @ encoded + layers["head.bias"][:, None]).argmax(axis=0)
        assert np.mean(predicted[:1000] == classes) > 0.9
        gap = encoded[:, :1000].mean(axis=1) - encoded[:, 1000:].mean(axis=1)
        return np.linalg.norm(gap) / np.linalg.norm(encoded.std(axis=1))

    assert gap_between_cities(0.3) < gap_between_cities(0.0) / 2
