"""Masks that cannot be buildings stop a run, and those that can do not."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import InputError, inspect_city, open_stack
from bldage_map.settings.lists import parse_value_ranges
from tests.support import YEARS, names, read, read_inputs, run, write_raster

LAKE = np.s_[100:140, 5:45]
WATER = np.array([8300, 8700, 8200, 7800, 7500, 7400])


@pytest.fixture(scope="module")
def years(city):
    years = read(city.truth)
    years[LAKE] = 0
    return years


@pytest.fixture(scope="module")
def lakeside(simulated, tmp_path_factory):
    counts = simulated.counts.copy()
    counts[(..., *LAKE)] = WATER[:, None, None]
    return write_raster(tmp_path_factory.mktemp("lake") / "city.tif", counts, names(YEARS), simulated.grid)


@pytest.fixture
def masked(city, lakeside, simulated, tmp_path):
    def pixels(values, nodata=None, **options):
        values = values.astype("uint8") if values.dtype == bool else values
        path = write_raster(tmp_path / "mask.tif", values, grid=simulated.grid, nodata=nodata)
        return read_inputs(lakeside, city.shots, {"mask": path, **options}).mask.read(simulated.grid.window)

    return pixels


def painted(values, where, value):
    values = values.astype("uint16")
    values[where] = value
    return values


REFUSED = {
    "land cover": (lambda years: painted(np.where(years, 50, 30), LAKE, 80), "land cover", "50"),
    "land cover with gaps": (lambda years: painted(np.where(years, 1, 0), LAKE, 4), "land cover", 1),
    "a probability": (lambda years: np.where(years, 0.9, 0.1).astype("float32"), "land cover", "0.5-1"),
    "fill": (lambda years: np.where(years, 1, 255).astype("uint8"), "255 beside 1", [1]),
    "fill among years": (lambda years: painted(years, LAKE, 65535), "65535 beside", "1000 - 2020"),
    "inverted": (lambda years: years == 0, "inverted", 0),
}


@pytest.mark.parametrize(("make", "cause", "values"), REFUSED.values(), ids=REFUSED)
def test_a_raster_is_refused_until_its_values_are_named(masked, years, make, cause, values):
    with pytest.raises(InputError, match=f"{cause}.*--mask-values"):
        masked(make(years))
    assert np.array_equal(masked(make(years), mask_values=values), years > 0)


ACCEPTED = {
    "all ones": lambda years: np.ones_like(years),
    "years": lambda years: years,
    "0 and 255": lambda years: np.where(years, 255, 0).astype("uint8"),
    "age classes": lambda years: np.digitize(years, [1, 1946, 1985, 2005]).astype("uint8"),
    "heights": lambda years: (years % 37 * 1.5).astype("float32"),
    "another district": lambda years: painted(years > 0, np.s_[:, :64], 0),
    "a dry rectangle": lambda years: painted(years * 0, np.s_[:80, 30:], 1),
}


@pytest.mark.parametrize("make", ACCEPTED.values(), ids=ACCEPTED)
def test_a_raster_of_buildings_is_used_as_it_is(masked, years, make):
    assert np.array_equal(masked(make(years)), make(years) > 0)


def test_a_mask_of_the_undated_buildings_is_not_inverted(city, masked, years):
    undated = years > 0
    undated.flat[read_inputs(city.city, city.shots, {}).shots.pixels] = False
    assert np.array_equal(masked(undated), undated)


def test_nodata_is_not_taken_for_a_0(masked, years):
    assert np.array_equal(masked(painted(years == 0, LAKE, 255), nodata=255, mask_values="0"), years > 0)


def test_an_outline_as_a_raster_is_refused_for_its_lake(masked, years):
    with pytest.raises(InputError, match=r"outline.*--boundary"):
        masked(painted(years * 0, np.s_[40:, :100], 1))


@pytest.mark.parametrize("crs", [4326, 3857])
def test_districts_are_refused_and_street_blocks_are_not(city, simulated, crs):
    left, bottom, *_ = simulated.grid.bounds(simulated.grid.crs)

    def squares(side):
        x, y = np.mgrid[0:3000:side, 0:3000:side].reshape(2, -1) + np.array([[left], [bottom]])
        return gpd.GeoSeries(shapely.box(x, y, x + side - 15, y + side - 15), crs=simulated.grid.crs).to_crs(crs)

    for side in (3000, 600):
        (problem,) = inspect_city(city.city, city.shots, mask=squares(side)).problems
        assert "outlines or districts" in problem
    assert read_inputs(city.city, city.shots, {"mask": squares(200)}).mask


def test_the_command_names_the_option_and_takes_it(city, simulated, years, tmp_path):
    mask = write_raster(tmp_path / "mask.tif", np.where(years, 1, 255).astype("uint8"), grid=simulated.grid)
    arguments = ("--city", city.city, "--shots", city.shots, "--mask", mask)
    refused = run("inspect", *arguments)
    assert (refused.returncode, "--mask-values" in refused.stderr) == (2, True)
    assert run(*arguments, "--mask-values", 1, "-o", tmp_path / "age.tif").returncode == 0
    assert np.array_equal(read(tmp_path / "age.tif") > 0, years > 0)


def test_values_that_cannot_apply_are_refused(city):
    for options, message in (
        ({"mask_values": 1}, "Give that as --mask"),
        ({"mask": city.shots, "mask_values": 1}, "is for a raster"),
        ({"mask": city.truth, "mask_values": 7}, "none of the --mask-values"),
        ({"mask": city.truth, "mask_values": "built"}, "--mask-values is 'built'"),
    ):
        with pytest.raises(InputError, match=message):
            read_inputs(city.city, city.shots, options)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 9)), min_size=1), st.sampled_from([",", "; ", " "]))
def test_ranges_are_read_as_typed(runs, separator):
    text = separator.join(f"{low}-{low + length}" if length else str(low) for low, length in runs)
    assert parse_value_ranges(text) == tuple((low, low + length) for low, length in runs)


def test_real_masks_pass_and_their_inverses_do_not(real_data, tmp_path):
    folder = real_data / "sao_paulo"
    grid = open_stack(folder / "city.tif").grid

    def read_mask(path):
        return read_inputs(folder / "city.tif", folder / "shots.gpkg", {"mask": path, "breaks": 1984}).mask

    assert read_mask(folder / "target_lots.gpkg")
    elsewhere = read(folder / "source_year.tif") > 0
    assert read_mask(write_raster(tmp_path / "elsewhere.tif", elsewhere.astype("uint8"), grid=grid))
    for name in ("blocks_year.tif", "target_year.tif"):
        built = read(folder / name) > 0
        assert read_mask(write_raster(tmp_path / "built.tif", built.astype("uint8"), grid=grid))
        with pytest.raises(InputError, match="inverted"):
            read_mask(write_raster(tmp_path / "open.tif", (~built).astype("uint8"), grid=grid))
    with pytest.raises(InputError, match="--boundary"):
        read_mask(folder / "target_districts.gpkg")
