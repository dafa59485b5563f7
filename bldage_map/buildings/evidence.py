"""All that the models see of some buildings."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from bldage_map.arrays import Array, Flags, Indexes
from bldage_map.buildings.imagery import MEDIAN_YEAR
from bldage_map.buildings.neighbours import Neighbourhood


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """Each array has a row a building; see `Neighbourhood`. `start` is a first guess at the year."""

    sites: Indexes
    table: Array
    start: Array
    nearest_year: Array
    candidates: Indexes
    prior_odds: Array
    pairs: Array

    @classmethod
    def of(cls, sites: Indexes, neighbourhood: Neighbourhood, readings: Array) -> Evidence:
        """`readings` are the pixel model's."""
        by_imagery = readings[:, MEDIAN_YEAR]
        by_neighbours = neighbourhood.usual_year
        start = np.where(np.isnan(by_imagery), by_neighbours, (by_imagery + by_neighbours) / 2)
        return cls(
            sites=sites,
            table=np.column_stack([neighbourhood.table, readings, start, by_imagery - by_neighbours]),
            start=start,
            nearest_year=neighbourhood.nearest_year,
            candidates=neighbourhood.candidates,
            prior_odds=neighbourhood.prior_odds,
            pairs=neighbourhood.pairs,
        )

    @classmethod
    def concatenate(cls, parts: list[Evidence]) -> Evidence:
        return cls(**{each.name: np.concatenate([vars(part)[each.name] for part in parts]) for each in fields(cls)})

    def take(self, rows: Indexes | Flags) -> Evidence:
        return Evidence(**{name: values[rows] for name, values in vars(self).items()})
