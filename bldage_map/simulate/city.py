"""A simulated city as a stack and its true years."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from affine import Affine

from bldage_map.arrays import Counts
from bldage_map.grid import Grid, parse_crs
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.climates import TEMPERATE, Climate
from bldage_map.simulate.imaging import photograph
from bldage_map.simulate.townscape import Townscape, lay_out

# In open sea, so that nobody takes it for a real place.
_CRS = "EPSG:32631"
_TRANSFORM = Affine(30, 0, 499995, 0, -30, 6100005)


@dataclass(frozen=True, kw_only=True)
class SimulatedCity:
    grid: Grid
    years: tuple[int, ...]
    counts: Counts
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
    """Lay out a city and photograph it in each year. `class_shares` are even unless given."""
    rng = np.random.default_rng(seed)
    shares = np.ones(breaks.class_count) if class_shares is None else np.array(class_shares)
    edges = (*breaks.years, years[-1])
    town = lay_out(rng, shape, climate, edges=edges, shares=shares / shares.sum(), built_share=built_share)
    counts = photograph(rng, town, climate, years)
    grid = Grid(parse_crs(_CRS).to_wkt(), _TRANSFORM, *shape)
    return SimulatedCity(grid=grid, years=tuple(years), counts=counts, town=town)
