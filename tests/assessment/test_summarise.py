import csv

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.features
import shapely
from affine import Affine
from pyproj import Geod, Transformer

from bldage_map import InputError, map_city, run_batch, summarise
from bldage_map.products.outputs import MapFiles
from tests.support import read


def areas_by_shapely(path, zones):
    with rasterio.open(path) as raster:
        classes, zones = raster.read(1), zones.to_crs(raster.crs).make_valid()
        patches = [
            (shapely.geometry.shape(shape), value)
            for shape, value in rasterio.features.shapes(classes, classes > 0, transform=raster.transform)
        ]
    shapes, values = map(np.array, zip(*patches, strict=True))
    return np.array(
        [np.bincount(values.astype(int) - 1, shapely.area(shapely.intersection(shapes, zone)), 4) for zone in zones]
    )


def test_districts_agree_with_an_independent_overlay(real_data, tmp_path):
    folder = real_data / "sao_paulo"
    result = map_city(
        folder / "by_year",
        folder / "shots.gpkg",
        tmp_path / "age.tif",
        mask=folder / "target_year.tif",
        breaks="1965,1984,1997",
        quiet=True,
    )
    table = summarise(result.path, folder / "target_districts.gpkg", tmp_path / "zones.gpkg").table
    expected = areas_by_shapely(result.path, gpd.read_file(folder / "target_districts.gpkg").geometry)
    np.testing.assert_allclose(table.filter(like="m2_as_mapped"), expected, rtol=1e-3)
    np.testing.assert_allclose(table.mapped_m2 + table.unmapped_m2, table.area, rtol=1e-3)
    assert table.age_class_as_mapped.tolist() == (expected.argmax(axis=1) + 1).tolist()


@pytest.fixture
def zones(mapped, simulated):
    """A shed, a bow tie, a plot far away and a row with no shape."""
    (x,), (y,) = simulated.grid.centres(np.flatnonzero(read(mapped.path))[[3000]])
    shapes = [
        shapely.box(x, y, x + 3, y + 2),
        shapely.Polygon([(x, y), (x + 900, y - 900), (x + 900, y), (x, y - 900)]),
        shapely.box(0, 0, 9, 9),
        None,
    ]
    fields = {
        "name": ["=1+1", "<script>", "-5", "caf\u00e9"],
        "fid": [7, 7, 1, 2],
        "AGE_CLASS": list("abcd"),
        "@x": -1.5,
    }
    return gpd.GeoDataFrame(fields, geometry=shapes, crs=simulated.grid.crs).to_crs(4326)


def test_small_invalid_distant_and_missing_shapes_keep_their_fields(age_map, zones, tmp_path):
    table = gpd.read_file(summarise(age_map, zones, tmp_path / "z.gpkg").path, layer="building_age")
    pixel, files = np.flatnonzero(read(age_map))[3000], MapFiles(age_map)
    assert (table.name.tolist(), table.fid.tolist(), table.AGE_CLASS.tolist(), table.crs) == (
        zones.name.tolist(),
        [7, 7, 1, 2],
        list("abcd"),
        zones.crs,
    )
    assert (table.age_class_2[0], table.age_confidence[0]) == (
        read(age_map).ravel()[pixel],
        read(files.confidence).ravel()[pixel],
    )
    assert (
        table.filter(like="probability").iloc[0].tolist()
        == read(files.probability, None).reshape(4, -1)[:, pixel].tolist()
    )
    np.testing.assert_allclose(
        table.filter(like="m2_as_mapped")[:2], areas_by_shapely(age_map, zones.geometry[:2]), rtol=2e-3, atol=0.1
    )
    assert table.age_class_2.isna().tolist() == [False, False, True, True]


def test_fields_that_differ_only_in_case_are_all_kept(age_map, zones, tmp_path):
    path = summarise(age_map, zones.assign(NAME="upper", Name="title"), tmp_path / "z.gpkg").path
    table = gpd.read_file(path, layer="building_age")
    assert table.loc[0, ["name", "NAME_2", "Name_3"]].tolist() == ["=1+1", "upper", "title"]


def test_formulas_stay_text_in_a_csv(age_map, zones, tmp_path):
    rows = list(csv.DictReader(summarise(age_map, zones, tmp_path / "z.csv").path.read_text("utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", "<script>", "-5", "caf\u00e9"]
    assert rows[0]["'@x"] == "-1.5"


def test_areas_are_true_in_web_mercator(age_map, tmp_path):
    files = MapFiles(age_map)
    for path in (files.classes, files.probability, files.confidence):
        with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            raster.crs, raster.transform, bounds = (
                "EPSG:3857",
                Affine(30, 0, 545000, 0, -30, 6868000),
                (545000, 6863500, 548870, 6868000),
            )
    table = summarise(age_map, gpd.GeoDataFrame(geometry=[shapely.box(*bounds)], crs=3857), tmp_path / "z.gpkg").table
    assert table.mapped_m2[0] == pytest.approx(np.count_nonzero(read(age_map)) * 900 / 2.68, rel=0.005)


def test_wrong_inputs_name_their_cause(age_map, zones, city, tmp_path):
    for given, message in ((city.shots, "no polygons"), (zones[2:3], "inside the imagery")):
        with pytest.raises(InputError, match=message):
            summarise(age_map, given, tmp_path / "z.gpkg")
    MapFiles(age_map).probability.unlink()
    with pytest.raises(InputError, match="Keep a map's files together"):
        summarise(age_map, zones, tmp_path / "z.gpkg")


def test_a_batch_writes_its_zones(city, zones, age_map, tmp_path):
    zones.drop(columns="fid").to_file(tmp_path / "districts.gpkg")
    (tmp_path / "m.toml").write_text(
        f'[[city]]\nname = "a"\ncity = "{city.city}"\nshots = "{city.shots}"\nzones = "districts.gpkg"\nsettle = 0'
    )
    assert [run_batch(tmp_path / "m.toml").cities[0].state for _ in range(2)] == ["mapped", "unchanged"]
    found = gpd.read_file(tmp_path / "a_age_zones.gpkg", layer="building_age")
    assert found.mapped_m2.tolist() == summarise(age_map, zones, tmp_path / "z.csv").table.mapped_m2.tolist()


@pytest.mark.parametrize("suffix", ["gpkg", "parquet"])
def test_whole_numbers_and_flags_beside_empty_values_stay_exact(age_map, zones, tmp_path, suffix):
    own = gpd.GeoDataFrame(
        {"id": pd.array([2**60 + 1, None]), "listed": pd.array([True, None]), "code": ["007", "010"]},
        geometry=zones.geometry[:2],
    )
    (own.to_file if suffix == "gpkg" else own.to_parquet)(tmp_path / f"own.{suffix}")
    lines = summarise(age_map, tmp_path / f"own.{suffix}", tmp_path / "z.csv").path.read_text("utf-8-sig").splitlines()
    assert [line.split(",")[:3] for line in lines[1:]] == [[str(2**60 + 1), "True", "007"], ["", "", "010"]]


def move_map(age_map, longitude, latitude, crs, size=30):
    """Centre the map on a place. Returns its mapped pixels' longitudes and latitudes."""
    files = MapFiles(age_map)
    x, y = Transformer.from_crs(4326, crs, always_xy=True).transform(longitude, latitude)
    transform = Affine(size, 0, x - 64 * size, 0, -size, y + 75 * size)
    for path in (files.classes, files.probability, files.confidence):
        with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
            raster.crs = f"EPSG:{crs}"
            raster.transform = transform
    centres = rasterio.transform.xy(transform, *np.nonzero(read(age_map)))
    return Transformer.from_crs(crs, 4326, always_xy=True).transform(*centres)


def box_m2(west, south, east, north):
    halves = [shapely.box(west, south, (west + east) / 2, north).segmentize(0.01)] * 2
    return sum(abs(Geod(ellps="WGS84").geometry_area_perimeter(half)[0]) for half in halves)


def summary_of(age_map, shapes, crs=4326):
    table = summarise(age_map, gpd.GeoDataFrame(geometry=shapes, crs=crs), age_map.with_name("z.csv")).table
    return table.mapped_m2.to_numpy(), (table.mapped_m2 + table.unmapped_m2).to_numpy()


@pytest.mark.parametrize("crs", [4326, 3857])
def test_huge_and_distant_boxes_get_their_own_pixels_and_true_areas(age_map, crs):
    _, latitudes = move_map(age_map, 3, 55, 32631)
    boxes = [(0, 55, 5, 60), (-179, -60, -120, 70), (-180, -85, 180, 85), (-179, -80, 179, 80), (92, 0, 92.01, 0.01)]
    shapes = gpd.GeoSeries([shapely.box(*box) for box in boxes], crs=4326).to_crs(crs)
    mapped, whole = summary_of(age_map, shapes.to_numpy(), crs)
    pixels = [(latitudes > 55).sum(), 0, len(latitudes), len(latitudes), 0]
    assert mapped == pytest.approx(900 * np.array(pixels), rel=3e-3)
    assert whole == pytest.approx([box_m2(*box) for box in boxes], rel=1e-4)


def test_the_world_with_and_without_a_hole(age_map):
    _, latitudes = move_map(age_map, 3, 55, 32631)
    world = shapely.box(-180, -90, 180, 90)
    mapped, whole = summary_of(age_map, [world, world - shapely.box(0, 50, 9, 60), shapely.box(0, -90, 360, 90)])
    assert mapped == pytest.approx(900 * len(latitudes) * np.array([1, 0, 1]), rel=2e-3)
    assert whole == pytest.approx(5.10065622e14 - np.array([0, box_m2(0, 50, 9, 60), 0]), rel=1e-6)


@pytest.mark.parametrize(("crs", "size"), [(32760, 30), (4326, 0.0003)])
def test_zones_across_the_antimeridian(age_map, crs, size):
    longitudes, _ = move_map(age_map, 180, -17, crs, size)
    west = shapely.box(179, -18, 180, -16)
    east = shapely.box(-180, -18, -179, -16)
    spellings = [west | east, shapely.box(179, -18, 181, -16), shapely.box(179, -18, -179, -16)]
    mapped, whole = summary_of(age_map, [*spellings, east, shapely.box(-170, -80, 170, 80)])
    each = 900 if crs == 32760 else box_m2(0, -17, size, size - 17)
    pixels = [len(longitudes)] * 3 + [(longitudes % 360 > 180).sum(), 0]
    assert mapped == pytest.approx(each * np.array(pixels), rel=0.01)
    assert whole[:3] == pytest.approx(box_m2(179, -18, 181, -16), rel=1e-5)


def test_zones_around_a_pole(age_map):
    _, latitudes = move_map(age_map, 15, 78, 32633)
    ring = shapely.Polygon([(longitude, 70) for longitude in range(-175, 180, 10)])
    mapped, whole = summary_of(age_map, [ring, shapely.box(-180, 70, 180, 90)])
    assert mapped == pytest.approx(900 * len(latitudes), rel=2e-3)
    assert whole == pytest.approx(box_m2(-180, 70, 180, 90), rel=1e-5)
    age_map.with_name("z.csv").unlink()
    mapped, whole = summary_of(age_map, [shapely.box(-2e6, -2e6, 2e6, 2e6)], 6931)
    assert (mapped[0], whole[0]) == pytest.approx((900 * len(latitudes), 16e12), rel=2e-3)
