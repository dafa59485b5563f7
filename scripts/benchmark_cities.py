"""Simulated cities of the sizes that the speed benchmarks need. They measure time, never accuracy."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import rasterio

from bldage_map.assessment.draws import card_draw
from bldage_map.imagery.writing import FILE_BLOCK, create_raster, create_stack
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID, TEMPERATE
from bldage_map.simulate.example import Example, write_city

YEARS = range(1984, 2026)


def table_city(folder, shape, built_pixels, climate, seed):
    """Like an imported Hack4Dev table: imagery on built pixels only."""
    files = Example.inside(folder)
    if not files.shots.exists():
        folder.mkdir(parents=True, exist_ok=True)
        share = 2.5 * built_pixels / np.prod(shape)
        city = simulate_city(YEARS, Breaks(), shape=shape, climate=climate, built_share=share, seed=seed)
        built = np.flatnonzero(city.town.year)
        city.town.year.ravel()[np.random.default_rng(0).permutation(built)[built_pixels:]] = 0
        write_city(replace(city, counts=city.counts * (city.town.year > 0)), Breaks(), files, 25)
    return files


def amsterdam_sized(folder):
    amsterdam = table_city(folder / "amsterdam", shape=(548, 724), built_pixels=26_000, climate=TEMPERATE, seed=1)
    madrid = table_city(folder / "madrid", shape=(897, 978), built_pixels=76_000, climate=ARID, seed=2)
    return amsterdam, madrid


def all_built(folder, blocks_down, blocks_across):
    """A patchwork of four simulated towns, each turned at random."""
    files = Example.inside(folder)
    if files.shots.exists():
        return files
    folder.mkdir(parents=True, exist_ok=True)
    towns = [
        simulate_city(YEARS, Breaks(), shape=(FILE_BLOCK, FILE_BLOCK), built_share=1, seed=seed)
        for seed in range(10, 14)
    ]
    grid = replace(towns[0].grid, height=blocks_down * FILE_BLOCK, width=blocks_across * FILE_BLOCK)
    rng = np.random.default_rng(0)
    with create_stack(files.city, grid, YEARS, {}) as stack, create_raster(files.truth, grid, 1, "uint16") as truth:
        for window in grid.window.split(FILE_BLOCK, FILE_BLOCK):
            town = towns[rng.integers(4)]
            turns = rng.integers(4)
            stack.write(np.rot90(town.counts.reshape(-1, FILE_BLOCK, FILE_BLOCK), turns, (1, 2)), window=window.ranges)
            truth.write(np.rot90(town.town.year, turns).astype("uint16"), 1, window=window.ranges)
    write_shots(files.truth, files.shots, 25)
    return files


def write_shots(truth, path, per_class, breaks=None):
    with rasterio.open(truth) as raster:
        years = raster.read(1)
        rows, cols = np.nonzero(years)
        picked = card_draw(Breaks.parse(breaks).classify(years[rows, cols]), per_class, 0)
        points = gpd.points_from_xy(*raster.xy(rows[picked], cols[picked]), crs=raster.crs)
    gpd.GeoDataFrame({"year": years[rows, cols][picked]}, geometry=points).to_file(path)
    return path
