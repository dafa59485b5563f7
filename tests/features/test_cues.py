import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from bldage_map.features.calibration import Calibration
from bldage_map.features.cues import box_sums, cue_halo, cues_of, least_contrast
from bldage_map.features.surface import Cover, Surface, recent_surface
from bldage_map.imagery.landsat import OFFSET, SCALE
from bldage_map.simulate.climates import LEAVES, ROOFS, WATER
from tests.support import random_counts

seeds = st.integers(0, 1000)
sides = st.integers(7, 20)


@given(seeds, sides, sides, st.integers(1, 3))
def test_box_sums_equal_numpy(seed, height, width, radius):
    values = np.random.default_rng(seed).integers(-30000, 30000, (height, width), np.int16)
    expected = sliding_window_view(values, (2 * radius + 1,) * 2).sum(axis=(2, 3))
    assert np.array_equal(box_sums(values, radius), np.pad(expected, radius))


@given(seeds, sides, sides)
def test_least_contrast_equals_numpy(seed, height, width):
    rng = np.random.default_rng(seed)
    values = rng.integers(-150, 150, (height, width), np.int16)
    counted = rng.random(values.shape) < 0.7
    patches = sliding_window_view(np.where(counted, values, np.nan), (3, 3)).reshape(height - 2, width - 2, 9)
    differences = np.abs(patches - patches[..., [4]])
    least = np.fmin.reduce((differences[..., :4] + differences[..., :4:-1]) // 2, axis=-1)
    expected = np.nan_to_num(np.minimum(least, 120), nan=-1)
    assert np.array_equal(least_contrast(values, counted)[1:-1, 1:-1], expected)


@given(seeds, st.integers(0, 9), st.integers(0, 9), st.sampled_from([25, 30, 45]))
def test_cues_do_not_depend_on_the_window(seed, top, left, metres):
    counts = random_counts(shape=(32, 32), seed=seed)
    counts[:, :, np.random.default_rng(seed).random((32, 32)) < 0.1] = 0
    surface = recent_surface(counts, Calibration.collection_2(3), (2000, 2001, 2002))
    side = 2 * cue_halo(metres) + 3
    part = cues_of(np.ascontiguousarray(surface[:, top : top + side, left : left + side]), metres)
    assert np.array_equal(part, cues_of(surface, metres)[:, top : top + 3, left : left + 3])


def surface_of(*views):
    counts = np.array([np.zeros(6) if view is None else (view - OFFSET) / SCALE for view in views], np.uint16)
    years = tuple(range(2000, 2000 + len(views)))
    return recent_surface(counts[..., None, None], Calibration.collection_2(len(views)), years)[:, 0, 0]


def test_the_surface_follows_the_latest_clear_views():
    roof = ROOFS[2]
    assert surface_of(None, None)[Surface.COVER] == Cover.UNSEEN
    assert surface_of(roof, roof, WATER, None)[Surface.COVER] == Cover.WATER
    assert surface_of(WATER, WATER, roof)[Surface.COVER] == Cover.LAND
    assert surface_of(LEAVES, LEAVES, roof)[Surface.NDVI] == surface_of(roof, None)[Surface.NDVI]
    assert surface_of(LEAVES, LEAVES, roof)[Surface.GREENING] == 0
    assert surface_of(roof, LEAVES, roof)[Surface.GREENING] > 200
