"""A register of houses for a simulated city, with gaps in its years."""

from __future__ import annotations

import geopandas as gpd
import numpy as np
import shapely

from bldage_map.simulate.city import SimulatedCity
from bldage_map.simulate.townscape import UNBUILT

HOUSES_PER_PIXEL = 4
_PLOT_METRES = 7


def simulate_register(city: SimulatedCity, count: int, known_share: float) -> gpd.GeoDataFrame:
    """Terraces on random built pixels, with `year_built`, `floors` and `floor_area`."""
    rng = np.random.default_rng(0)
    years = city.town.year.ravel()
    chosen = rng.choice(np.flatnonzero(years != UNBUILT), -(-count // HOUSES_PER_PIXEL), replace=False)
    terraces, places = np.divmod(np.arange(count), HOUSES_PER_PIXEL)
    pixels = np.sort(chosen)[terraces]
    x, y = city.grid.centres(pixels)
    west = x + _PLOT_METRES * (places - HOUSES_PER_PIXEL / 2)
    depths = rng.uniform(8, 16, len(chosen))[terraces]
    floors = rng.integers(1, 5, len(chosen))[terraces]
    fields = {
        "year_built": np.where(rng.random(count) < known_share, years[pixels], np.nan),
        "floors": floors,
        "floor_area": (floors * depths * _PLOT_METRES).round(),
    }
    shapes = shapely.box(west, y - depths / 2, west + _PLOT_METRES, y + depths / 2)
    return gpd.GeoDataFrame(fields, geometry=shapes, crs=city.grid.crs).astype({"year_built": "Int16"})
