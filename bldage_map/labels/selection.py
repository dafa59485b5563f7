"""The cells of a raster that hold some chosen values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import Window
from bldage_map.imagery.sources import Header, Raster, RasterFile, open_raster
from bldage_map.settings.lists import ValueRanges


@dataclass(frozen=True, kw_only=True, eq=False)
class SelectedCells:
    """A raster that is 1 where another has a value in one of the `ranges`, and 0 elsewhere."""

    source: Raster
    ranges: ValueRanges

    def __post_init__(self) -> None:
        if self._takes_zero and not isinstance(self.source, RasterFile):
            raise InputError(
                f"In {self.header.name}, 0 cannot be told from missing data. Leave 0 out of --mask-values, and give "
                "a mask that is 1 on buildings."
            )

    @property
    def header(self) -> Header:
        return self.source.header

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        values = self.source.read(indexes, window)
        selected = np.zeros(values.shape, bool)
        for low, high in self.ranges:
            selected |= (values >= low) & (values <= high)
        if self._takes_zero and isinstance(self.source, RasterFile):
            # Missing cells were read as 0 too.
            with open_raster(self.source.location) as dataset:
                stored = dataset.read([index + 1 for index in indexes], window=window.ranges)
            selected &= stored == values
        return selected.astype(np.uint8)

    def fingerprint(self) -> str:
        return f"{self.source.fingerprint()}-{digest(self.ranges)}"

    @property
    def _takes_zero(self) -> bool:
        return any(low <= 0 <= high for low, high in self.ranges)
