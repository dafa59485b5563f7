import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from bldage_map.estimators.adapted import with_domain_copies
from bldage_map.estimators.anchor import REAL_SOURCE_TRUST, fit_trust
from bldage_map.estimators.linear import Discriminant
from bldage_map.estimators.network import Dann
from bldage_map.estimators.pooling import Pool
from bldage_map.estimators.probability import softmax
from bldage_map.estimators.process import GaussianProcess
from bldage_map.estimators.protocol import Labelled, Pixels, Training
from bldage_map.estimators.scaling import Scaler


def blobs(seed, rows=600, shift=0.0):
    classes = np.arange(rows) % 3
    features = np.random.default_rng(seed).standard_normal((5, rows)) + 3 * np.eye(5)[:, classes] + shift
    return Labelled(features=features.astype("f4"), classes=classes)


def as_pixels(labelled):
    nowhere = np.zeros_like(labelled.classes)
    return Pixels(features=labelled.features, rows=nowhere, cols=nowhere, prior=np.full((3, len(nowhere)), 1 / 3))


def training(source, target, **changes):
    usual = {"class_count": 3, "source_is_simulated": False, "seed": 0, "threads": 1, "fast_forests": True}
    cities = {"source": source, "city_sample": target.features, "shots": as_pixels(target), "classes": target.classes}
    return Training(**usual | cities | changes)


def share_right(estimator, source, target):
    prepared = estimator.prepare(training(source, target))
    model = estimator.fit(training(source, target, prepared=prepared))
    return (model.scores(as_pixels(target)).argmax(axis=0) == target.classes).mean()


def test_domain_copies():
    table = with_domain_copies(np.array([[1.0], [2.0]]), np.array([[3.0], [4.0]]), np.array([1]))
    assert table.tolist() == [[1, 2, 2, 0], [3, 4, 0, 4]]


@given(st.integers(0, 1000))
def test_scaling_equals_numpy_and_fills_gaps(seed):
    values = np.random.default_rng(seed).lognormal(size=(3, 101)).astype("f4")
    values[2] = 7
    low, middle, high = np.percentile(values[:2], [25, 50, 75], axis=1, keepdims=True)
    scaler = Scaler.robust(values, 4)
    np.testing.assert_allclose(
        scaler.apply(values.copy())[:2], np.clip((values[:2] - middle) / (high - low) * 1.349, -4, 4), atol=1e-5
    )
    assert not scaler.apply(np.array([[np.nan], [np.nan], [8]], "f4")).any()


@pytest.mark.needs_torch
def test_the_network_learns_in_another_process():
    assert share_right(Dann(steps=150), blobs(0), blobs(1, shift=0.3)) > 0.9
    assert "torch" not in sys.modules


def test_alignment_follows_a_class_that_has_moved():
    source, target = blobs(0), blobs(1)
    target.features[1, target.classes == 0] += 2
    target.features[4, target.classes == 0] += 4
    right = [share_right(Discriminant(alignment_rounds=rounds), source, target) for rounds in (0, 2)]
    assert right[1] > right[0] + 0.03


@given(st.integers(0, 1000))
def test_the_process_equals_the_textbook_formula(seed):
    rng, settings = np.random.default_rng(seed), GaussianProcess()
    rows, cols = rng.integers(0, 200, (2, 90))
    pixels = Pixels(
        features=blobs(seed, 90).features, rows=rows, cols=cols, prior=softmax(rng.standard_normal((3, 90)))
    )
    shots, classes = pixels.take(np.arange(30)), np.arange(30) % 3
    given = training(blobs(0), blobs(0), shots=shots, classes=classes, prepared={"axes": np.eye(5, dtype="f4") / 4})
    found = settings.fit(given).scores(pixels)
    distance = cdist(np.c_[pixels.rows, pixels.cols], np.c_[shots.rows, shots.cols])
    kernel = settings.feature_variance * np.exp(-cdist(pixels.features.T, shots.features.T) / 4) + 0.1
    kernel += sum(
        v * np.maximum(1 - distance / r, 0) ** 2
        for r, v in zip(settings.reaches, settings.reach_variances, strict=True)
    )
    expected = pixels.prior.T + kernel @ np.linalg.solve(
        kernel[:30] + settings.noise * np.eye(30), np.eye(3)[classes] - shots.prior.T
    )
    np.testing.assert_allclose(found.T, expected, atol=5e-3)


def test_trust_follows_the_shots():
    classes = np.arange(300) % 3
    sure = softmax(3.0 * np.eye(3)[:, classes])
    assert fit_trust(sure, classes, np.ones(300), REAL_SOURCE_TRUST) > 0.95
    assert fit_trust(sure, np.random.default_rng(0).permutation(classes), np.ones(300), REAL_SOURCE_TRUST) < 0.2


def test_blend_weights_move_with_many_shots_and_little_with_few():
    rng, classes, fixed = np.random.default_rng(0), np.arange(900) % 3, Pool(weights=np.ones(2), offsets=np.zeros(3))
    scores = np.stack([blobs(0, 900).features[:3] / 2, rng.standard_normal((3, 900))])
    assert fixed.fitted(scores, classes, np.ones(900)).weights[1] < 0.3
    assert fixed.fitted(scores[..., :6], classes[:6], np.ones(6)).weights == pytest.approx(1, abs=0.35)
