"""A stack resampled finer than 30 m gives the map of the original, on its own grid."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.enums import Resampling

from bldage_map import AgeModel, assess, inspect_city, open_stack, write_map
from bldage_map.grid import Grid, Window, parse_crs
from bldage_map.imagery.averaging import at_landsat_scale
from bldage_map.imagery.memory import stack_of
from tests.support import GRID, YEARS, names, random_counts, read, run, write_raster


def enlarged(values, factor):
    return values.repeat(factor, axis=-2).repeat(factor, axis=-1)


@given(st.integers(2, 4), st.integers(0, 3), st.integers(0, 3), st.integers(0, 15), st.integers(0, 19))
def test_a_cropped_copy_is_averaged_on_the_original_lattice(factor, top, left, row, col):
    counts = random_counts(2)
    counts[0, :, 3:9, 4:7] = 0
    crop = Window(top % factor, left % factor, 19 * factor, 23 * factor)
    fine = GRID.refined(factor)
    copy = enlarged(counts, factor)[(..., *crop.within(fine.window))]
    stack = at_landsat_scale(stack_of("copy", fine.cropped(crop), YEARS[:2], copy))
    assert stack.grid.transform.almost_equals(GRID.transform)
    window = Window(row, col, 4, 4)
    assert np.array_equal(stack.read(window), counts[(..., *window.within(GRID.window))])


@pytest.mark.parametrize("resampling", [Resampling.bilinear, Resampling.cubic])
@pytest.mark.parametrize("factor", [2, 3])
def test_the_lattice_shows_through_interpolation(city, simulated, resampling, factor):
    fine = simulated.grid.refined(factor)
    with rasterio.open(city.city) as raster:
        copy = raster.read(out_shape=fine.window.shape, resampling=resampling)[:, 1:, factor - 1 :]
    grid = fine.cropped(Window(1, factor - 1, *copy.shape[1:]))
    stack = at_landsat_scale(stack_of("copy", grid, YEARS, copy.reshape(-1, 6, *copy.shape[1:])))
    assert stack.grid.transform.almost_equals(simulated.grid.transform)
    if factor == 3 or resampling == Resampling.bilinear:
        clear = Window(1, 1, 140, 120)
        original = simulated.counts[(..., *clear.within(simulated.grid.window))]
        assert np.mean(np.abs(stack.read(clear) - original.astype(int)) <= 2 * (factor == 2)) > 0.95


def test_imagery_that_is_truly_finer_is_averaged():
    counts = random_counts(2, shape=(60, 72))
    stack = at_landsat_scale(stack_of("fine", GRID.refined(3), YEARS[:2], counts))
    assert np.array_equal(stack.read(GRID.window), counts.reshape(2, 6, 20, 3, 24, 3).mean(axis=(3, 5)).round())


def test_clouds_and_nodata_stay_out_of_the_mean(simulated, tmp_path):
    counts = simulated.counts[-1, :, :20, :24]
    layers = enlarged(np.concatenate([counts, np.full((1, 20, 24), 21824, "uint16")]), 3)
    layers[:6, :4] = 30000
    layers[6, :4] = 22280
    layers[:, :, :4] = 65535
    descriptions = [*names([2020]), "2020_qa_pixel"]
    stack = at_landsat_scale(
        open_stack(write_raster(tmp_path / "a.tif", layers, descriptions, GRID.refined(3), nodata=65535))
    )
    expected = counts.copy()
    expected[:, 0] = 0
    expected[:, :, 0] = 0
    assert np.array_equal(stack.read(stack.grid.window)[0], expected)


@pytest.mark.parametrize(
    ("crs", "size", "corner", "width"),
    [("EPSG:3857", 30, (1e6, 8.4e6), 12), ("EPSG:3857", 30, (1e6, 0), 24), ("EPSG:2263", 32.8, (1e6, 2e5), 8)],
)
def test_size_is_judged_on_the_ground(crs, size, corner, width):
    grid = Grid(parse_crs(crs).to_wkt(), Affine.translation(*corner) * Affine.scale(size, -size), 20, 24)
    assert at_landsat_scale(stack_of("city", grid, YEARS[:2], random_counts(2))).grid.width == width


@pytest.fixture(scope="module")
def at_10_m(simulated, tmp_path_factory):
    """It lacks the first row and the first two columns."""
    copy = enlarged(simulated.counts, 3)[..., 1:, 2:]
    grid = simulated.grid.refined(3).cropped(Window(1, 2, *copy.shape[2:]))
    return write_raster(tmp_path_factory.mktemp("fine") / "city.tif", copy, names(YEARS), grid)


def test_the_command_gives_the_same_map_on_the_copys_grid(city, at_10_m, mapped, tmp_path):
    path = tmp_path / "age.tif"
    done = run("--city", at_10_m, "--shots", city.shots, "-o", path)
    assert "averaged to 30 m" in done.stderr
    assert np.array_equal(read(path), enlarged(read(mapped.path), 3)[1:, 2:])
    with rasterio.open(path) as result, rasterio.open(at_10_m) as stack:
        assert result.transform.almost_equals(stack.transform)


def test_the_record_and_the_assessment_count_in_the_copys_pixels(city, at_10_m, mapped, tmp_path):
    recipe = {"nearest_mean": {}, "decision": {"keep_labels": False}}
    result = AgeModel(recipe, quiet=True).fit(at_10_m, city.shots).predict()
    assert result.age_class.rio.resolution() == (10, -10)
    written = write_map(result, tmp_path / "age.tif")
    on_original = {((row + 1) // 3, (col + 2) // 3, age) for row, col, age in written.training_shots}
    assert on_original == set(mapped.training_shots)
    shots = gpd.read_file(city.shots)
    beside = shots.set_geometry(shots.translate(10, 10))
    further = shots.set_geometry(shots.translate(30, 0))
    reference = pd.concat([beside, further], ignore_index=True)
    assert assess(written.path, reference).left_out["trained the map"] >= len(shots)


def test_inspect_says_so(city, at_10_m):
    report = inspect_city(at_10_m)
    assert (report.width, report.pixel_metres, report.averaged_to_metres) == (385, 10, 30)
    assert inspect_city(city.city).averaged_to_metres is None
