"""Each option reaches the input that it is meant for, and no other."""

import inspect

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import bldage_map
from bldage_map import InputError, inspect_city, map_city, open_stack
from bldage_map.imagery.stack import Stack
from bldage_map.progress import Reporter
from tests.support import BANDS, YEARS, read, run, write_raster

FUNCTIONS = [name for name in bldage_map.__all__ if inspect.isfunction(getattr(bldage_map, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_misspelt_keyword_gets_a_suggestion(name):
    function = getattr(bldage_map, name)
    first = next(iter(inspect.signature(function).parameters))
    with pytest.raises(InputError, match=f"Did you mean '{first}'"):
        function(**{first + "x": None})


def test_open_stack_refuses_a_misspelt_option(city):
    with pytest.raises(InputError, match="Did you mean 'season'"):
        open_stack(city.city, seson="6-8")


@pytest.fixture
def halves(city):
    shots = gpd.read_file(city.shots)
    return shots.iloc[::2], shots.iloc[1::2]


def as_csv(points, path, crs, columns=("x", "y")):
    coordinates = points.to_crs(crs).get_coordinates().set_axis(columns, axis=1)
    pd.concat([points.year, coordinates], axis=1).to_csv(path, index=False)
    return path


def shot_fingerprints(result):
    return [entry["fingerprint"] for entry in result.inputs if entry["role"] == "shots"]


def test_a_crs_for_the_table_leaves_the_geopackage_in_place(city, halves, mapped, tmp_path):
    halves[0].to_crs(4326).to_file(tmp_path / "a.gpkg")
    shifted_datum = "+proj=longlat +ellps=intl +towgs84=-87,-98,-121 +type=crs"
    files = [tmp_path / "a.gpkg", as_csv(halves[1], tmp_path / "b.csv", shifted_datum)]
    result = map_city(city.city, files, tmp_path / "age.tif", shots_crs=shifted_datum, quiet=True)
    assert result.training_shots == mapped.training_shots
    assert len(set(shot_fingerprints(result))) == 2


def test_a_projected_crs_serves_only_the_files_that_need_it(city, halves, tmp_path):
    first, second = halves
    first.iloc[:12].to_crs(3857).set_crs(4326, allow_override=True).to_file(tmp_path / "unstated.geojson")
    files = [
        tmp_path / "unstated.geojson",
        as_csv(first.iloc[12:], tmp_path / "metres.csv", 3857),
        as_csv(second, tmp_path / "degrees.csv", 4326, ("lon", "lat")),
    ]
    found = inspect_city(city.city, files, shots_crs="EPSG:3857")
    assert found.problems == []
    assert found.shots.used_per_class == [12] * 4


@pytest.fixture
def unlike_files(halves, tmp_path):
    first, second = halves
    first.assign(year=1900).to_file(tmp_path / "a.gpkg", layer="draft")
    first.assign(erected=first.year, year_built=1900).to_file(tmp_path / "a.gpkg", layer="final")
    second.to_file(tmp_path / "b.gpkg", layer="survey")
    return [tmp_path / "a.gpkg", tmp_path / "b.gpkg"]


@pytest.mark.parametrize("options", [{"year_field": "erected", "layer": "final"}, {"year_field": "erected"}])
def test_a_field_and_a_layer_apply_to_the_files_that_have_them(city, unlike_files, options):
    for files in (unlike_files, unlike_files[::-1]):
        found = inspect_city(city.city, files, **options)
        assert found.problems == []
        assert found.shots.used_per_class == [12] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year_field": "erectd", "layer": "final"}, "has a field 'erectd'"),
        ({"year_field": "erected", "layer": "finl"}, "has a layer 'finl'"),
        ({"layer": "final", "shots_crs": "EPSG:3857"}, "has a CRS of its own"),
    ],
)
def test_an_option_that_fits_no_file_is_an_error(city, unlike_files, options, message):
    with pytest.raises(InputError, match=message):
        map_city(city.city, unlike_files, unlike_files[0].with_name("age.tif"), **options)


def test_rasters_and_footprints_mix_in_any_order(city, simulated, halves, tmp_path):
    years = np.zeros(simulated.grid.window.shape, "uint16")
    with rasterio.open(city.truth) as truth:
        for point, year in zip(halves[0].geometry, halves[0].year, strict=True):
            years[truth.index(point.x, point.y)] = year
    raster = write_raster(tmp_path / "few.tif", years, grid=simulated.grid)
    houses = halves[1].set_geometry(halves[1].buffer(4))
    one = map_city(city.city, [raster, houses], tmp_path / "one.tif", quiet=True)
    other = map_city(city.city, [houses, raster], tmp_path / "other.tif", quiet=True)
    assert one.shots.used_per_class == [12] * 4
    np.testing.assert_array_equal(read(one.path), read(other.path))
    assert shot_fingerprints(one) == shot_fingerprints(other)[::-1]


@pytest.fixture
def opened_source(monkeypatch):
    """The pixels of the source, as a run with these options reads them."""
    stacks = []
    build = Stack.__init__

    def remember(stack, *arguments, **keywords):
        build(stack, *arguments, **keywords)
        stacks.append(stack)

    def open_source(imagery, **options):
        assert inspect_city(imagery, **options).problems == []
        (source,) = [stack for stack in stacks if stack.name == str(options["source"])]
        stacks.clear()
        return source.read(source.grid.window)

    monkeypatch.setattr(Stack, "__init__", remember)
    return open_source


def test_each_stack_has_its_own_band_order(city, simulated, tmp_path, opened_source):
    by_year = write_raster(tmp_path / "by_year.tif", simulated.counts, grid=simulated.grid)
    by_band = write_raster(tmp_path / "by_band.tif", simulated.counts.swapaxes(0, 1), grid=simulated.grid)
    layout = {"years": YEARS, "bands": BANDS, "source_years": YEARS, "source_bands": BANDS, "source_labels": city.truth}
    expected = opened_source(by_year, source=city.city, source_labels=city.truth, years=YEARS, bands=BANDS)
    np.testing.assert_array_equal(opened_source(by_band, source=by_year, band_major=True, **layout), expected)
    np.testing.assert_array_equal(opened_source(by_year, source=by_band, source_band_major=True, **layout), expected)


def test_the_season_reaches_the_source(city, simulated, tmp_path, opened_source):
    views = np.stack([np.full_like(simulated.counts, 9000), np.full_like(simulated.counts, 10000)], axis=1)
    names = [f"{year}-{month}-15_{band}" for year in YEARS for month in ("02", "07") for band in BANDS]
    path = write_raster(tmp_path / "views.tif", views, names, grid=simulated.grid)
    source = {"source": path, "source_labels": city.truth}
    assert (opened_source(city.city, season="1-3", **source) == 9000).all()
    assert (opened_source(city.city, season="1-3", source_season="6-8", **source) == 10000).all()


def test_the_command_and_the_manifest_take_the_sources_options(city, tmp_path):
    source = ["--source", city.city, "--source-labels", city.truth]
    done = run("inspect", "--city", city.city, *source, "--source-band-major", "--source-season", "june-ish")
    assert "june-ish" in done.stdout + done.stderr
    assert done.returncode == 2
    files = "city = 'a.tif'\nsource = 'b.tif'\nsource_labels = 'c.tif'"
    (tmp_path / "m.toml").write_text(f"[[city]]\n{files}\nsource_band_major = true\nsource_season = 'june-ish'")
    with pytest.raises(InputError, match="june-ish"):
        bldage_map.run_batch(tmp_path / "m.toml")


@pytest.mark.parametrize("shares", ["1,2", "0.1,0.1,0.1,0.1"])
def test_errors_about_class_shares_name_the_keyword(shares):
    with pytest.raises(InputError, match="`class_shares`"):
        bldage_map.AgeModel(class_shares=shares)


def test_numpys_false_cancels_but_a_zero_does_not():
    event = bldage_map.Progress(step="Reading", done=3, total=9)
    Reporter(callback=lambda progress: 0).tell(event)
    with pytest.raises(bldage_map.CancelledError):
        Reporter(callback=lambda progress: np.int64(progress.done) < 2).tell(event)
