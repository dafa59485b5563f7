"""A stack over counts that are already in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bldage_map.arrays import Array, Counts
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.observations import find_observations
from bldage_map.imagery.sources import DEFAULT_BLOCK_SHAPE, UNSCALED, Header
from bldage_map.imagery.stack import Stack
from bldage_map.imagery.units import COUNTS
from bldage_map.imagery.writing import band_names
from bldage_map.settings.files import ImageryFile
from bldage_map.settings.lists import WHOLE_YEAR


@dataclass(frozen=True, eq=False)
class _ArrayRaster:
    header: Header
    values: Array

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        layers: Array = self.values[(list(indexes), *window.within(self.header.grid.window))]
        return layers

    def fingerprint(self) -> str:
        return digest(self.header.grid, self.values)


def stack_of(name: str, grid: Grid, years: Sequence[int], counts: Counts) -> Stack:
    """`counts` are Collection 2 counts, (year, band, y, x)."""
    names = tuple(band_names(years))
    header = Header(
        name=name,
        grid=grid,
        block=DEFAULT_BLOCK_SHAPE,
        dtype="uint16",
        layer_names=names,
        scales=(UNSCALED,) * len(names),
        tags={},
    )
    raster = _ArrayRaster(header, counts.reshape(-1, grid.height, grid.width))
    observations = find_observations([raster], ImageryFile(data=name))
    return Stack(
        name=name,
        grid=grid,
        observations=tuple(observations),
        units={(raster, year): COUNTS for year in years},
        units_basis="its maker",
        season=WHOLE_YEAR,
    )
