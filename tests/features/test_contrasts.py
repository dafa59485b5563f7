import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bldage_map.features import contrasts
from bldage_map.features.calibration import Calibration
from bldage_map.features.sightings import Sighting, sightings
from tests.features.reference import features_of
from tests.support import random_counts

YEARS = [1985, 1990, 1995, 2000, 2005, 2010]


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 30))
def test_contrasts_and_their_blurs_equal_numpy(seed, height, width):
    counts = random_counts(len(YEARS), (height, width), seed) + 8000
    seen = np.random.default_rng(seed).random((height, width)) < 0.7
    seen[0, 0] = True
    found = features_of(counts * seen, YEARS, ["contrasts"])

    logs = np.log(counts * 0.0000275 - 0.2)
    series = logs[:, 3] - logs[:, 2]
    mean = series.mean(axis=0)
    expected = {
        "mean": mean,
        "trend": np.tensordot(np.linspace(-1, 1, 6), series, 1) / 6,
        "first": series[0] - mean,
        "last": series[-1] - mean,
        "spread": series.std(axis=0),
        "early": series[:2].mean(axis=0),
        "late": series[-2:].mean(axis=0),
    }
    for name, plane in expected.items():
        np.testing.assert_allclose(found[f"contrast0m_nir_to_red_{name}"], plane[seen], atol=1e-4)
        for metres, radius in ((40, 4), (120, 10)):
            total, weight = (
                ndimage.gaussian_filter(values, metres / 30, mode="constant", radius=radius)
                for values in (plane * seen, seen * 1.0)
            )
            blurred = total[seen] / weight[seen]
            np.testing.assert_allclose(found[f"contrast{metres}m_nir_to_red_{name}"], blurred, atol=1e-4)


def test_a_period_without_a_view_takes_the_one_before():
    counts = random_counts(len(YEARS), (1, 1)) + 8000
    filled = counts.copy()
    filled[[0, 3]] = counts[[1, 2]]
    counts[[0, 3]] = 0
    found, expected = (list(features_of(each, YEARS, ["contrasts"]).values()) for each in (counts, filled))
    np.testing.assert_allclose(found, expected)


def test_blurs_are_in_metres():
    assert [len(taps) for taps in contrasts.blur_taps(15)] == [15, 41]


@given(st.integers(0, 1000), st.integers(4, 20))
def test_the_step_is_the_split_that_explains_most(seed, length):
    rng = np.random.default_rng(seed)
    years = np.arange(1990, 1990 + length)
    clear = rng.random((length, 1)) < 0.8
    clear[rng.permutation(length)[:4]] = True
    raw = (rng.integers(12000, 25000, (length, 6, 1)) * clear[:, None]).astype("uint16")
    found = sightings(raw, clear, Calibration.collection_2(length), years, np.eye(length, dtype=bool))[:, 0]

    roots = np.sqrt(raw[clear[:, 0], :, 0] * 0.0000275 - 0.2)
    values = roots - 0.75 * roots.mean(axis=1, keepdims=True)
    left = [
        sum(len(part) * part.var(axis=0).sum() for part in np.split(values, [split])) for split in range(1, len(values))
    ]
    before, after = years[clear[:, 0]][np.argmin(left) :][:2]
    assert found[Sighting.VISIBILITY] == pytest.approx(clear.mean())
    assert found[Sighting.STEP_SHARE] == pytest.approx(1 - min(left) / len(values) / values.var(axis=0).sum(), abs=1e-3)
    assert (found[Sighting.STEP_YEAR], found[Sighting.STEP_GAP]) == ((before + after) / 2, after - before)
