import json
import sqlite3
from contextlib import closing
from functools import partial

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely

from bldage_map import InputError, date_buildings
from bldage_map.batch.manifest import read_manifest
from bldage_map.batch.worker import attempt
from bldage_map.buildings.output import DatedLayer
from tests.buildings.terraces import HOUSES, blanked
from tests.support import run

PROBABILITIES = [f"class{number}_probability" for number in range(1, 5)]


def errors(result, town, rows):
    return np.abs(result.buildings.age_year.to_numpy(float, na_value=np.nan) - town.year_built)[rows]


def test_known_years_are_kept_and_only_they_are_certain(dated, register):
    buildings = gpd.read_file(dated.path, layer=0)
    is_known = register.year_built.notna()
    assert buildings.geom_equals(register.geometry).all()
    for field in ("age_year", "age_year_low", "age_year_high"):
        assert (buildings[field] == register.year_built)[is_known].all()
    assert ((buildings.age_source == "known") == is_known).all()
    assert ((buildings.age_confidence == 100) == is_known).all()
    assert np.allclose(buildings[PROBABILITIES].sum(axis=1), 100, atol=0.21)
    assert (buildings[PROBABILITIES].to_numpy().argmax(axis=1) + 1 == buildings.age_class).all()
    assert set(buildings.age_breaks) == {"1945,1984,2004"}


def test_a_terrace_gives_its_exact_year_and_not_that_of_the_one_behind(dated, town, register):
    has_dated_twin = register.year_built.notna().groupby(register.index // HOUSES).transform("any")
    assert (errors(dated, town, register.year_built.isna() & has_dated_twin) == 0).mean() > 0.9
    assert dated.scattered.mean_error < dated.scattered.nearest_error / 2
    assert dated.blank_areas.mean_error > 3 * dated.scattered.mean_error


def test_ranges_hold_in_a_blank_area_although_the_known_years_all_have_twins(city, town):
    is_blank = town.centroid.x > town.centroid.x.median()
    result = date_buildings(city.city, town.assign(year_built=town.year_built.mask(is_blank)), quiet=True)
    held = town.year_built.between(result.buildings.age_year_low, result.buildings.age_year_high)
    assert result.in_blank_areas > 0.9 * is_blank.sum()
    assert 0.65 < held[is_blank].mean() < 0.95


def test_the_order_of_the_rows_and_the_workers_change_nothing(city, register, dated):
    backwards = date_buildings(city.city, register.iloc[::-1], workers=1, tile_size=128, quiet=True).buildings
    pd.testing.assert_frame_equal(backwards.iloc[::-1].reset_index(drop=True), dated.buildings)


@pytest.fixture(scope="module")
def awkward(city, register):
    buildings = register.assign(year_built=register.year_built.astype("Int64").astype(object), status="", age_year=7)
    buildings.loc[0:4, "year_built"] = [1961, 1961, "1950-1969", 1961, 1961]
    buildings.loc[5:9, "year_built"] = [1990, 1990, "before 1940", 1990, 1990]
    buildings.loc[10:14, "year_built"] = [1996, 1996, 1196, 1996, 1996]
    buildings.loc[15:20, "year_built"] = [2024, "soon", 1950, None, 1950, None]
    buildings.loc[[17, 18], "geometry"] = None
    buildings.loc[19, "status"] = "Pand gesloopt"
    buildings.loc[20, "geometry"] = shapely.affinity.translate(buildings.geometry[20], 9000)
    buildings["note"] = "=1+1"
    return date_buildings(city.city, buildings.to_crs(4326), quiet=True)


def test_a_known_range_is_narrowed_and_never_left(awkward):
    among_twins, against_twins = (awkward.buildings.loc[row] for row in (2, 7))
    assert 1950 < among_twins.age_year_low <= among_twins.age_year == 1961 <= among_twins.age_year_high < 1969
    assert against_twins.age_year_high <= 1940
    assert (against_twins.age_class, against_twins.age_confidence) == (1, 100)


def test_a_year_that_looks_wrong_is_kept_and_listed(awkward):
    assert awkward.buildings.loc[12, ["age_year", "age_looks_like"]].tolist() == [1196, 1996]
    assert awkward.doubtful < 10


def test_awkward_rows_are_accounted_for(awkward):
    buildings = awkward.buildings
    assert buildings.loc[15, ["age_year", "age_source", "age_class_name"]].tolist() == [2024, "known", "2005-2024"]
    assert buildings.age_source[16:21].fillna("").tolist() == ["estimated", "known", "", "", "estimated"]
    assert awkward.left_out == {"no position": 1, "demolished": 1}
    assert [warning[:35] for warning in awkward.warnings] == [
        "Some years were not used (1 unreada",
        "Buildings without imagery: 1. Their",
    ]
    assert set(buildings.age_year_2) == {7}


def test_every_format_holds_the_ages_and_text_stays_text(awkward, tmp_path):
    layer = DatedLayer(features=awkward.buildings.astype({"year_built": "string"}), class_names=awkward.classes)
    readers = {
        "gpkg": partial(gpd.read_file, layer=0),
        "parquet": gpd.read_parquet,
        "csv": pd.read_csv,
        "xlsx": partial(pd.read_excel, engine="calamine"),
    }
    for suffix, read in readers.items():
        layer.write(tmp_path / f"dated.{suffix}")
        table = read(tmp_path / f"dated.{suffix}")
        assert table.age_year.fillna(0).tolist() == awkward.buildings.age_year.fillna(0).tolist()
        assert set(table.age_breaks) == {"1945,1984,2004"}
    cells = openpyxl.load_workbook(tmp_path / "dated.xlsx").active[2]
    assert [cell.data_type for cell in cells if cell.value == "=1+1"] == ["s"]
    with closing(sqlite3.connect(tmp_path / "dated.gpkg")) as database:
        ((style,),) = database.execute("SELECT styleQML FROM layer_styles WHERE useAsDefault")
    assert 'label="1946-1984"' in style


def test_shots_date_their_own_buildings_and_teach_from_elsewhere(city, town):
    on_buildings = town.iloc[::HOUSES].assign(geometry=town.centroid)
    result = date_buildings(city.city, town[["geometry"]], [on_buildings, city.shots], quiet=True)
    assert len(result.buildings) == len(town)
    assert (result.buildings.age_source[::HOUSES] == "known").all()
    assert result.scattered.buildings > len(on_buildings) + 30
    # No dated building has a dated twin to learn from.
    assert errors(result, town, town.index % HOUSES > 0).median() <= 3


def test_a_predictor_tells_what_nothing_else_does(city, town):
    houses = town.iloc[HOUSES :: 2 * HOUSES]
    houses = pd.concat([houses.translate(0, 200 * step).to_frame("geometry") for step in range(5)], ignore_index=True)
    is_old = np.random.default_rng(0).random(len(houses)) < 0.5
    houses = houses.assign(
        year_built=np.where(is_old, 1930.0, 2000.0), **{"wall type": np.where(is_old, "brick", "panel")}
    )
    register = blanked(houses)
    result = date_buildings(city.city, register, predictors="Wall Type", quiet=True)
    assert errors(result, houses, register.year_built.isna()).mean() < 8


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda given: given[["geometry"]], {}, "no field of construction years.*shots"),
        (lambda given: given.iloc[:10], {}, "12 are needed"),
        (lambda given: given.set_geometry(given.translate(1e5)), {}, "Nothing in .* lies inside the imagery"),
        (lambda given: given, {"predictors": ["floors"]}, "no field 'floors'"),
        (lambda given: given, {"predictors": ["year_built"]}, "holds the year itself"),
        (lambda given: given.assign(wear=2020 - given.year_built), {"predictors": "wear"}, "only where the year is"),
        (lambda given: given, {"output": "dated.shp"}, "must be a file that ends in .gpkg"),
    ],
)
def test_bad_input_is_refused(city, register, change, options, message):
    with pytest.raises(InputError, match=message):
        date_buildings(city.city, change(register), quiet=True, **options)


def test_the_command_gives_the_same_ages_and_spares_its_input(city, register, dated, tmp_path):
    given = tmp_path / "register.gpkg"
    register.to_file(given)
    done = run("date-buildings", "--city", city.city, "--buildings", given, "-o", tmp_path / "dated.csv", "--json")
    assert json.loads(done.stdout)["scattered"]["mean_error"] == dated.scattered.mean_error
    assert pd.read_csv(tmp_path / "dated.csv").age_year.tolist() == dated.buildings.age_year.tolist()
    with pytest.raises(InputError, match="never overwritten"):
        date_buildings(city.city, given, output=given, overwrite=True)


def test_a_batch_dates_the_buildings_and_maps_from_their_years(city, register, dated, tmp_path):
    register.assign(floors=2).to_file(tmp_path / "register.gpkg")

    def update(keys, dry_run=False):
        manifest = tmp_path / "cities.toml"
        manifest.write_text(f"[[city]]\ncity = '{city.city}'\noutput = 'age.tif'\nsettle = 0\n{keys}")
        (job,) = read_manifest(manifest)
        status = attempt(job.entry_json, dry_run)
        return status.error or status.state

    keys = "buildings = 'register.gpkg'\n"
    assert [update(keys), update(keys)] == ["mapped", "unchanged"]
    written = gpd.read_file(tmp_path / "age_buildings.gpkg", layer=0)
    assert written.age_year.tolist() == dated.buildings.age_year.tolist()
    assert update(keys + "predictors = ['floors']", dry_run=True) == "pending"
    assert update(f"shots = '{city.shots}'") == "mapped"
    assert not (tmp_path / "age_buildings.gpkg").exists()


@pytest.mark.parametrize("key", ["fid", "OBJECTID"])
def test_the_primary_key_still_names_the_same_buildings(city, register, tmp_path, key):
    keys = 1000 + 3 * np.arange(len(register))
    register.assign(**{key: keys}).to_file(tmp_path / "keyed.gpkg", FID=key)
    result = date_buildings(city.city, tmp_path / "keyed.gpkg", output=tmp_path / "dated.gpkg", quiet=True)
    buildings = gpd.read_file(result.path, layer=0)
    assert buildings[key].tolist() == keys.tolist()
    assert buildings.geom_equals(register.geometry).all()


def test_a_geopackage_of_several_layers_is_never_replaced(city, register, tmp_path):
    project = tmp_path / "project.gpkg"
    for layer in ("roads", "parcels"):
        register.to_file(project, layer=layer)
    with pytest.raises(InputError, match="would be lost"):
        date_buildings(city.city, register, output=project, overwrite=True, quiet=True)
    assert set(gpd.list_layers(project).name) == {"roads", "parcels"}


def test_a_year_that_fills_the_register_is_named(city, register, dated):
    result = date_buildings(city.city, register.fillna({"year_built": 1900}), quiet=True)
    assert any("known years are 1900" in warning for warning in result.warnings)
    assert not any("known years are" in warning for warning in dated.warnings)
