"""A register for a simulated city. Each pair of terraces shares a pixel, so that imagery cannot tell them apart."""

import geopandas as gpd
import numpy as np
import shapely

HOUSES = 5


def terraces(simulated, pairs=70):
    rng = np.random.default_rng(0)
    years = simulated.town.year.ravel()
    pixels = rng.choice(np.flatnonzero(years > 1900), pairs, replace=False)
    rows = []
    for x, y, year in zip(*simulated.grid.centres(pixels), years[pixels], strict=True):
        for north, built in ((-13, year), (2, rng.integers(1930, 2015))):
            width = rng.uniform(4, 5.6)
            depth = rng.uniform(6, 11)
            for house in range(HOUSES):
                west = x - 14 + house * width
                rows.append((built, shapely.box(west, y + north, west + width, y + north + depth)))
    built, shapes = zip(*rows, strict=True)
    return gpd.GeoDataFrame({"year_built": np.array(built, float)}, geometry=list(shapes), crs=simulated.grid.crs)


def blanked(town, share=0.4):
    is_blank = np.random.default_rng(1).random(len(town)) < share
    return town.assign(year_built=town.year_built.mask(is_blank))
