"""A stack over counts that are already in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bldage_map.arrays import Array
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.observations import Declared, find_observations
from bldage_map.imagery.sources import Header
from bldage_map.imagery.stack import Stack
from bldage_map.imagery.units import COUNTS
from bldage_map.imagery.writing import band_names
from bldage_map.settings.lists import WHOLE_YEAR


@dataclass(frozen=True, eq=False)
class _Layers:
    header: Header
    values: Array

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        layers: Array = self.values[(list(indexes), *window.within(self.header.grid.window))]
        return layers

    def fingerprint(self) -> str:
        return digest(self.header.grid, self.values)


def stack_of(name: str, grid: Grid, years: Sequence[int], counts: Array) -> Stack:
    """`counts` are Collection 2 counts, (year, band, y, x)."""
    names = tuple(band_names(years))
    header = Header(name, grid, (256, 256), "uint16", names, ((1, 0),) * len(names), {})
    raster = _Layers(header, counts.reshape(-1, grid.height, grid.width))
    observations = tuple(find_observations([raster], Declared()))
    return Stack(name, grid, observations, {(raster, year): COUNTS for year in years}, "its maker", WHOLE_YEAR)
