"""A town on Taveuni, Fiji, which 180 degrees runs through."""

import datetime

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine

from bldage_map import fetch, open_stack
from bldage_map.grid import DEGREES, Grid, landsat_grid, reproject
from bldage_map.labels.masks import read_mask
from bldage_map.settings.files import MASK, LabelFile
from tests.fetching.archive import ASSETS, make_item, save_items, serve_stac
from tests.servers import serve_files
from tests.support import names, read, write_raster

YEARS = (1990, 2000, 2010)
TOWN = Grid(DEGREES, Affine(0.0005, 0, 179.99, 0, -0.0005, -16.8), 20, 40)
ON_UTM = landsat_grid(TOWN.bounds("EPSG:32660"), "EPSG:32660")
GRIDS = {
    "past 180": TOWN,
    "before -180": Grid(DEGREES, Affine(0.0005, 0, -180.01, 0, -0.0005, -16.8), 20, 40),
    "Web Mercator": Grid("EPSG:3857", Affine(55.66, 0, 20037508.34 - 20 * 55.66, 0, -58.2, -1897555), 20, 40),
}
WEST = shapely.box(179.99, -16.81, 180, -16.8)
EAST = shapely.box(-180, -16.81, -179.99, -16.8)


def at_both_ends(values, grid):
    """The values at a point on each side of the antimeridian."""
    rows, cols = grid.to_pixels(np.array([179.995, -179.995]), np.array([-16.805, -16.805]), DEGREES)
    assert grid.holds(rows, cols).all()
    return values[rows.astype(int), cols.astype(int)].tolist()


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_stack_keeps_both_halves(tmp_path, grid):
    counts = np.broadcast_to(np.repeat([9000, 12000], 20), (18, 20, 40)).astype("uint16")
    stack = open_stack(write_raster(tmp_path / "town.tif", counts, names(YEARS), grid))
    assert at_both_ends(stack.read(stack.grid.window)[0, 0], stack.grid) == [9000, 12000]


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_raster_mask_keeps_both_halves(tmp_path, grid):
    path = write_raster(tmp_path / "mask.tif", np.ones((20, 40), "uint8"), grid=grid)
    assert at_both_ends(read_mask(LabelFile(data=path, role=MASK), ON_UTM).read(ON_UTM.window), ON_UTM) == [True, True]


@pytest.mark.parametrize("zone", [32601, 32623, 32660])
def test_a_mask_of_the_whole_world_covers_any_city(tmp_path, zone):
    world = Grid(DEGREES, Affine(1, 0, -180, 0, -1, 90), 180, 360)
    path = write_raster(tmp_path / "mask.tif", np.ones((180, 360), "uint8"), grid=world)
    city = landsat_grid((600_000, 5_000_000, 601_000, 5_001_000), f"EPSG:{zone}")
    assert read_mask(LabelFile(data=path, role=MASK), city).read(city.window).all()


@pytest.mark.parametrize("grid", [ON_UTM, GRIDS["Web Mercator"]], ids=["UTM", "Web Mercator"])
def test_footprints_keep_both_halves(tmp_path, grid):
    halls = shapely.intersection([WEST, EAST], shapely.box(-180, -16.8055, 180, -16.8045))
    gpd.GeoDataFrame(geometry=halls, crs=4326).to_file(tmp_path / "mask.gpkg")
    mask = read_mask(LabelFile(data=tmp_path / "mask.gpkg", role=MASK), grid)
    assert at_both_ends(mask.read(grid.window), grid) == [True, True]


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """An API with a scene on each side in 1990, and one that lies across in 1991."""
    folder = tmp_path_factory.mktemp("archive")
    scenes = [
        (1990, 198, "EPSG:32660", WEST, 9000),
        (1990, 197, "EPSG:32601", EAST, 12000),
        (1991, 198, "EPSG:32660", shapely.MultiPolygon([WEST, EAST]), 10000),
    ]
    items = []
    with serve_files(folder) as server:
        for year, path, crs, footprint, level in scenes:
            item = make_item(5, datetime.date(year, 6, 200 - path), path, footprint)
            item["properties"]["proj:epsg"] = int(crs[5:])
            grid = landsat_grid(TOWN.bounds(crs), crs)
            pixels = np.arange(grid.height * grid.width).reshape(grid.window.shape)
            inside = shapely.contains_xy(footprint, *reproject(*grid.centres(pixels), crs, DEGREES))
            for name, values in zip(ASSETS, [*[level * inside] * 6, np.where(inside, 64, 1), 0 * inside], strict=True):
                asset = item["assets"][name]
                write_raster(folder / asset["href"], values.astype("uint16"), grid=grid)
                asset["href"] = f"{server.url}/{asset['href']}"
            items.append(item)
        with serve_stac(save_items(folder / "items.json", items)) as url:
            yield url


@pytest.mark.parametrize(
    "area",
    [
        "179.99,-16.81,-179.99,-16.8",
        "179.99,-16.81,180.01,-16.8",
        "-180.01,-16.81,-179.99,-16.8",
        gpd.GeoSeries([WEST, EAST], crs=4326),
        gpd.GeoSeries([shapely.box(*ON_UTM.bounds(ON_UTM.crs)).buffer(-60)], crs=ON_UTM.crs),
    ],
    ids=["west > east", "past 180", "before -180", "split boundary", "projected boundary"],
)
def test_a_fetch_keeps_both_halves(catalogue, tmp_path, area):
    where = {"bbox": area}
    if not isinstance(area, str):
        where = {"boundary": tmp_path / "town.gpkg"}
        area.to_file(where["boundary"])
    result = fetch(tmp_path / "town.tif", catalog=catalogue, years="1990-1991", quiet=True, **where)
    grid = open_stack(result.path).grid
    assert grid.width < 80
    assert at_both_ends(read(result.path, 1), grid) == [9000, 12000]
    assert at_both_ends(read(result.path, 7), grid) == [10000, 10000]
    assert min(year.clear_share for year in result.years) > 0.85
