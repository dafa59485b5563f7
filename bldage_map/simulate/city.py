"""A simulated city as a stack and its true years."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine

from bldage_map.arrays import Array
from bldage_map.grid import Grid, parse_crs
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.climates import TEMPERATE, Climate
from bldage_map.simulate.imaging import photograph
from bldage_map.simulate.townscape import Townscape, lay_out

# In open sea, so that nobody takes it for a real place.
_CRS, _CORNER = "EPSG:32631", (499995, 6100005)


@dataclass(frozen=True)
class SimulatedCity:
    grid: Grid
    years: tuple[int, ...]
    counts: Array
    town: Townscape


def simulate_city(
    years: Sequence[int],
    breaks: Breaks,
    *,
    shape: tuple[int, int] = (128, 128),
    climate: Climate = TEMPERATE,
    class_shares: Sequence[float] | None = None,
    built_share: float = 0.75,
    seed: int = 0,
) -> SimulatedCity:
    rng = np.random.default_rng(seed)
    shares = np.ones(breaks.class_count) if class_shares is None else np.array(class_shares)
    town = lay_out(rng, shape, climate, (*breaks.years, years[-1]), shares / shares.sum(), built_share)
    grid = Grid(parse_crs(_CRS).to_wkt(), Affine(30, 0, _CORNER[0], 0, -30, _CORNER[1]), *shape)
    return SimulatedCity(grid, tuple(years), photograph(rng, town, climate, years), town)
