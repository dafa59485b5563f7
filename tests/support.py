"""Helpers that write inputs and read outputs."""

import subprocess
import sys
import time

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from bldage_map import AgeModel, open_stack
from bldage_map.grid import Grid, parse_crs
from bldage_map.settings.inputs import InputFiles

YEARS = (1985, 1990, 1995, 2000, 2005, 2010, 2015, 2020)
BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
GRID = Grid(parse_crs("EPSG:32631").to_wkt(), Affine(30, 0, 629985, 0, -30, 5805015), 20, 24)


def names(years, style="{year}_{band}"):
    return [style.format(year=year, band=band) for year in years for band in BANDS]


def random_counts(years=3, shape=(20, 24), seed=0):
    return np.random.default_rng(seed).integers(8000, 20000, (years, 6, *shape)).astype("uint16")


def reflectance(counts):
    return np.where(counts > 0, counts * 0.0000275 - 0.2, np.nan).astype("float32")


def write_raster(path, values, descriptions=None, grid=GRID, scale=None, mask=None, **settings):
    values = values.reshape(-1, *values.shape[-2:])
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"driver": "GTiff", "crs": grid.crs, "transform": grid.transform} | settings
    count, height, width = values.shape
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=values.dtype, **profile) as raster:
        raster.write(values)
        if descriptions:
            raster.descriptions = descriptions
        if scale:
            raster.scales, raster.offsets = [scale[0]] * count, [scale[1]] * count
        if mask is not None:
            raster.write_mask(mask)
    return path


def read(path, band=1):
    with rasterio.open(path) as raster:
        return raster.read(band)


def pixel_box(grid, left, top, right, bottom):
    x, y = grid.to_world(np.array([bottom, top]), np.array([left, right]))
    return gpd.GeoDataFrame(geometry=[shapely.box(x[0], y[0], x[1], y[1])], crs=grid.crs)


def read_stack(imagery, **options):
    stack = open_stack(imagery, **options)
    return stack.read(stack.grid.window)


def read_inputs(imagery, shots, options):
    return AgeModel.from_keywords(options).read(InputFiles.of(imagery, shots, options))


def command(*arguments):
    return [sys.executable, "-m", "bldage_map", *map(str, arguments)]


def run(*arguments, **settings):
    return subprocess.run(command(*arguments), capture_output=True, text=True, check=False, **settings)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.003)


def answered(path, truth):
    """A file of places to label, filled in from a year raster."""
    points = gpd.read_file(path, layer="to_label")
    with rasterio.open(truth) as raster:
        years = [str(year or "not a building") for (year,) in raster.sample(points.get_coordinates().to_numpy())]
    return points.assign(year=years)
