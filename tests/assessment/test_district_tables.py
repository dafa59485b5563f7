import json

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import rasterio
import shapely

from bldage_map import InputError, assess, date_buildings, draw_sample, load_recipe, map_city, summarise
from bldage_map.buildings.output import DatedLayer
from bldage_map.products import building_statistics, zone_coverage
from bldage_map.products import zones as zones_module
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import Breaks
from tests.support import answered, read, run

X = 500_000
Y = 5_700_000


def figures(table, suffix):
    return table.filter(regex=f"^class.+_{suffix}$").to_numpy()


def pixel_boxes(grid, windows):
    """Zones from (row, col, height, width)."""
    rows, cols, heights, widths = np.array(windows, float).T
    shapes = shapely.box(*grid.to_world(rows + heights, cols), *grid.to_world(rows, cols + widths))
    return gpd.GeoDataFrame(geometry=shapes, crs=grid.crs)


@pytest.fixture
def everywhere(simulated):
    return pixel_boxes(simulated.grid, [simulated.grid.window])


def rewrite(path, change):
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.write(change(raster.read()))


def make_every_pixel_say(age_map, percents):
    rewrite(MapFiles(age_map).probability, lambda old: np.where(old == 255, old, np.uint8(percents)[:, None, None]))


def test_estimates_and_the_main_class_follow_the_probabilities(age_map, everywhere):
    make_every_pixel_say(age_map, [10, 20, 30, 40])
    rewrite(age_map, lambda classes: np.minimum(classes, 1))
    table = summarise(age_map, everywhere).table
    assert figures(table, "share")[0] == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
    assert figures(table, "total")[0] == pytest.approx(figures(table, "share")[0] * table.mapped_m2[0], rel=1e-3)
    assert (table.age_class[0], table.age_class_as_mapped[0]) == (4, 1)
    years = read(MapFiles(age_map).raster("year"))
    assert table.age_year[0] == round(years[years > 0].mean())


def test_probabilities_that_favour_rare_classes_are_brought_to_the_citys_shares(city, everywhere, tmp_path):
    recipe = load_recipe().to_table()
    recipe["decision"] |= {"estimate_shares": False, "tau": 2, "keep_labels": False}
    result = map_city(city.city, city.shots, tmp_path / "age.tif", recipe=recipe, quiet=True)
    table = summarise(result, everywhere).table
    assert figures(table, "share")[0] == pytest.approx(result.assumed_shares, abs=0.01)
    assert figures(table, "probability")[0] / 100 != pytest.approx(result.assumed_shares, abs=0.01)


def test_so_are_those_of_a_record_without_weights(age_map, everywhere):
    make_every_pixel_say(age_map, [10, 20, 30, 40])
    path = MapFiles(age_map).record
    record = json.loads(path.read_text("utf-8"))
    record["recipe"]["decision"]["estimate_shares"] = False
    del record["probability_weights"]
    path.write_text(json.dumps(record | {"assumed_shares": [0.5, 0.3, 0.1, 0.1]}))
    assert figures(summarise(age_map, everywhere).table, "share")[0] == pytest.approx([0.5, 0.3, 0.1, 0.1], abs=0.01)


def test_an_assessment_corrects_the_estimates(age_map, everywhere, city, tmp_path):
    make_every_pixel_say(age_map, [85, 5, 5, 5])
    years = read(city.truth)[read(age_map) > 0]
    truth = 900 * np.bincount(Breaks().classify(years[years > 0]))
    assess(age_map, answered(draw_sample(age_map, tmp_path / "check.gpkg", count=600).path, city.truth))
    table = summarise(age_map, everywhere).table
    assert figures(table, "total")[0] == pytest.approx(truth, abs=0.04 * truth.sum())
    assert (figures(table, "total_low") < truth).all() and (truth < figures(table, "total_high")).all()


def test_only_a_zone_with_a_shots_whole_pixel_is_certain(mapped, simulated):
    row, col, shot_class = mapped.training_shots[0]
    table = summarise(mapped, pixel_boxes(simulated.grid, [(row, col, 1, 1), (row, col, 0.9, 0.7)])).table
    assert table.age_class.tolist() == [shot_class] * 2
    assert table.age_known_share.tolist() == [1, 0]
    assert table[f"class{shot_class}_share_low"].tolist() == [1, 0]
    for name in ("age_confidence", f"class{shot_class}_probability"):
        assert table[name][0] == 100 and table[name][1] < 80


def test_windows_and_chunks_change_nothing(mapped, simulated, monkeypatch):
    zones = pixel_boxes(simulated.grid, [(-5, -5, 200, 200), (32, 32, 32, 32), (20.5, 30.2, 70, 9), (140, 3, 20, 50)])
    patches = pixel_boxes(simulated.grid, [(row, col, 1, 1) for row in range(27, 40) for col in range(-2, 40, 2)])
    zones.loc[len(zones)] = [patches.union_all()]
    whole = summarise(mapped, zones).table
    monkeypatch.setattr(zone_coverage, "_WINDOW", 32)
    monkeypatch.setattr(zone_coverage, "_PIXELS_AT_ONCE", 500)
    monkeypatch.setattr(zones_module, "_CHUNK_ZONES", 2)
    pd.testing.assert_frame_equal(summarise(mapped, zones).table, whole, rtol=1e-3)


@pytest.fixture
def dated():
    """Three buildings in the west, of which one is known; one known in the east; one in no district; one undated."""
    lefts = X + np.array([100, 200, 988, 1500, 5000, 300])
    older = np.array([100, 20, 50, 0, 50, np.nan])
    fields = {
        "Floor Area": [1000, 500, 200, 300, 1, 1],
        "age_year": [1950, 1990, 1970, 2000, 1970, None],
        "age_class": [1, 2, 1, 2, 1, None],
        "age_class_name": ["1965 or earlier", "1966-2010"] * 2 + ["1965 or earlier", None],
        "class1_probability": older,
        "class2_probability": 100 - older,
        "age_breaks": "1965",
    }
    return gpd.GeoDataFrame(fields, geometry=shapely.box(lefts, Y, lefts + 20, Y + 10), crs=32631)


@pytest.fixture
def districts():
    lefts = X + np.array([0, 1000, 2000])
    shapes = shapely.box(lefts, Y - 500, lefts + 1000, Y + 500)
    return gpd.GeoDataFrame({"name": ["=West", "007", "Empty"]}, geometry=shapes, crs=32631).to_crs(4326)


def test_buildings_count_whole_by_their_weight(dated, districts, monkeypatch):
    monkeypatch.setattr(building_statistics, "_CHUNK_BUILDINGS", 2)
    summary = summarise(dated, districts, weight="floor_area")
    table = summary.table
    assert figures(table, "total").tolist() == [[1200, 500], [0, 300], [0, 0]]
    assert 1000 <= table.class1_total_low[0] < 1200 < table.class1_total_high[0] <= 1700
    assert table.class2_total_low[1] == table.class2_total_high[1] == 300
    assert table.age_buildings.tolist() == [3, 1, 0]
    assert table.age_year.tolist() == [1964, 2000, pd.NA]
    assert table.age_class_name.tolist() == ["1965 or earlier", "1966-2010", None]
    assert summary.warnings == [
        "1 of the 6 buildings have no period or no place, and add nothing to the totals.",
        "1 of the 5 dated buildings lie in no zone.",
    ]


def test_without_a_weight_footprints_give_true_areas_and_points_are_counted(dated, districts):
    assert summarise(dated.to_crs(3857), districts).table.age_total.tolist() == pytest.approx([600, 200, 0], rel=2e-3)
    points = summarise(dated.set_geometry(dated.centroid), districts)
    assert (points.unit, points.table.age_total.tolist()) == ("buildings", [3, 1, 0])


def test_a_point_on_a_border_counts_once(dated):
    at_corner = dated.set_geometry(shapely.points([X] * 6, Y), crs=32631)
    quarters = shapely.box(X, Y, X + np.array([-90, -90, 90, 90]), Y + np.array([-90, 90, -90, 90]))
    assert summarise(at_corner, gpd.GeoDataFrame(geometry=quarters, crs=32631)).table.age_buildings.sum() == 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": ["1,5", "2", "", None, "3", "4"]}, "w is '1,5' in row 1"),
        ({"w": [1, -9, 1, 1, 1, 1]}, "w is '-9' in row 2"),
        ({"w": 0}, "empty or 0 throughout"),
        ({}, "no field 'w'.*Floor Area"),
        ({"w": 1, "age_breaks": ["1965", "1970"] * 3}, "2 sets of age_breaks"),
        ({"w": 1, "age_breaks": "1965,1990"}, "no field class3_probability"),
    ],
)
def test_wrong_buildings_name_their_cause(dated, districts, change, message):
    with pytest.raises(InputError, match=message):
        summarise(dated.assign(**change), districts, weight="w")


def test_wrong_pairs_of_inputs_name_their_cause(dated, districts, mapped):
    with pytest.raises(InputError, match="is a map"):
        summarise(mapped, districts, weight="w")
    with pytest.raises(InputError, match="no field age_breaks"):
        summarise(districts, districts)
    with pytest.raises(InputError, match="inside the buildings' extent"):
        summarise(dated, districts.set_geometry(districts.translate(5, 0)))


def test_the_command_writes_a_workbook_for_planners(dated, districts, tmp_path):
    dated.to_file(tmp_path / "dated.gpkg")
    districts.to_file(tmp_path / "zones.gpkg")
    path = tmp_path / "table.xlsx"
    done = run(
        "summarise", tmp_path / "dated.gpkg", "--zones", tmp_path / "zones.gpkg", "--weight", "Floor Area", "-o", path
    )
    assert "3 zones, 2 of them" in done.stdout
    book = openpyxl.load_workbook(path)
    header, *rows = book["By period"].values
    table = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert table["name"] == ("=West", "007", "Empty", "Total")
    assert book["By period"]["A2"].data_type == "s"
    assert table["Main period"] == ("1965 or earlier", "1966-2010", None, "1965 or earlier")
    assert table["1966-2010: Floor Area"] == (500, 300, 0, 800)
    assert table["1966-2010: share"] == (0.294, 1, None, 0.4)
    assert 300 <= table["1966-2010: Floor Area, low"][-1] < 800
    assert any("lie in no zone" in note for (note,) in book["Notes"].values)
    assert "class1_share_low" in next(book["Fields"].values)


def test_every_format_of_dated_buildings_gives_the_same_table(city, simulated, tmp_path):
    years = read(city.truth)
    rows, cols = np.argwhere(years)[::60].T
    buildings = pixel_boxes(simulated.grid, [(row, col, 0.5, 0.4) for row, col in zip(rows, cols, strict=True)])
    buildings["year"] = np.where(np.arange(len(rows)) % 3, years[rows, cols], np.nan)
    result = date_buildings(city.city, buildings, quiet=True)
    layer = DatedLayer(features=result.buildings, class_names=result.classes)
    halves = pixel_boxes(simulated.grid, [(0, 0, 75, 129), (75, 0, 75, 129)])
    expected = summarise(result.buildings, halves).table
    assert expected.age_buildings.sum() == len(rows)
    assert expected.age_known_share.tolist() == pytest.approx([2 / 3] * 2, abs=0.03)
    for suffix in ("gpkg", "parquet", "csv", "xlsx"):
        layer.write(tmp_path / f"dated.{suffix}")
        pd.testing.assert_frame_equal(summarise(tmp_path / f"dated.{suffix}", halves).table, expected, rtol=2e-3)
