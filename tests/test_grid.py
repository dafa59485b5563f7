import pickle

import numpy as np
import pytest
import xarray as xr
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from bldage_map.arrays import hashed_subset
from bldage_map.engine.store import Store
from bldage_map.grid import Grid, Window, landsat_grid
from bldage_map.labels.masks import PixelSet

windows = st.builds(Window, st.integers(-20, 40), st.integers(-20, 40), st.integers(1, 40), st.integers(1, 40))
sides = st.integers(1, 17)


def cells_of(window):
    return {(row, col) for row in range(*window.ranges[0]) for col in range(*window.ranges[1])}


@given(windows, sides, sides)
def test_split_covers_every_pixel_once(window, height, width):
    pieces = [cells_of(piece) for piece in window.split(height, width)]
    assert set().union(*pieces) == cells_of(window)
    assert sum(map(len, pieces)) == window.height * window.width


@given(windows, windows)
def test_overlap_is_the_shared_pixels(first, second):
    shared = first.overlap(second)
    assert (cells_of(shared) if shared else set()) == cells_of(first) & cells_of(second)


@given(windows, st.integers(5, 17), st.integers(5, 17))
def test_a_store_reads_any_window_like_a_padded_array(tmp_path_factory, window, height, width):
    values, extent = np.arange(1, 2 * 23 * 31 + 1).reshape(2, 23, 31), Window(0, 0, 23, 31)
    store = Store(
        folder=tmp_path_factory.mktemp("store"), extent=extent, piece_shape=(height, width), layers=(2,), dtype="uint16"
    )
    for piece in extent.split(height, width):
        store.write(piece, values[(..., *piece.within(extent))])
    expected = np.pad(values, ((0, 0), (60, 60), (60, 60)))[(..., *window.within(extent.grown(60)))]
    assert (store.holding(extent.split(height, width)).read(window) == expected).all()


@given(windows, st.sets(st.integers(0, 23 * 31 - 1)))
def test_a_pixel_set_reads_any_window_like_a_padded_array(window, pixels):
    dense = np.isin(np.arange(23 * 31), list(pixels)).reshape(23, 31)
    expected = np.pad(dense, 60)[window.within(Window(0, 0, 23, 31).grown(60))]
    assert (PixelSet(np.array(sorted(pixels), np.int64), 31).read(window) == expected).all()


def test_a_hashed_sample_ignores_order():
    positions = np.arange(1000)
    shuffled = np.random.default_rng(0).permutation(positions)
    assert set(positions[hashed_subset(positions, 50)]) == set(shuffled[hashed_subset(shuffled, 50)])


def test_landsat_grid_edges_lie_at_15_modulo_30():
    grid = landsat_grid((1000, 2000, 1100, 2100), "EPSG:32631")
    assert grid.bounds("EPSG:32631") == (975, 1995, 1125, 2115)


def test_pixel_area_is_true_ground_area():
    mercator = Grid("EPSG:3857", Affine(30, 0, 545000, 0, -30, 6868000), 10, 10)
    assert 900 / mercator.pixel_area() == pytest.approx(2.68, abs=0.01)


@given(windows)
def test_a_crop_starts_at_its_window_even_beyond_the_grid(window):
    crop = Grid("EPSG:32631", Affine(30, 0, 975, 0, -30, 2115), 4, 5).cropped(window)
    corner = Affine(30, 0, 975 + 30 * window.col, 0, -30, 2115 - 30 * window.row)
    assert crop == Grid("EPSG:32631", corner, *window.shape)


@pytest.mark.parametrize("crs", ["EPSG:32631", "EPSG:4326"])
@pytest.mark.parametrize("height", [1, 3])
def test_coordinates_georeference_an_array(crs, height):
    grid = Grid(crs, Affine(0.5, 0, 4, 0, -0.25, 52), height, 2)
    coordinates = grid.coordinates()
    array = xr.DataArray(np.zeros((height, 2)), coordinates, ("y", "x"))
    assert array.x.values.tolist() == [4.25, 4.75]
    assert array.y.values[0] == 51.875
    assert array.spatial_ref.attrs["crs_wkt"]
    assert array.odc.geobox == grid.geobox


def test_a_grid_survives_pickling_and_its_repr():
    grid = Grid("EPSG:4326", Affine(1 / 3, 0, 4.123456789012, 0, -1 / 7, 52), 3, 2)
    assert grid.geobox.shape == (3, 2)
    assert {grid, pickle.loads(pickle.dumps(grid)), eval(repr(grid))} == {grid}
