"""Where the buildings are, if the user knows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bldage_map.arrays import Array
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.labels.coverage import MIN_COVER
from bldage_map.labels.fields import retired_records
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.reading import elsewhere, place
from bldage_map.labels.vectors import read_features
from bldage_map.settings.files import LabelFile


class Mask(Protocol):
    def read(self, window: Window) -> Array:
        """True on buildings."""

    @property
    def fingerprint(self) -> str: ...


@dataclass(frozen=True, eq=False)
class PixelSet:
    """Ascending pixel numbers that can be looked up by window."""

    pixels: Array
    width: int

    def indexes_in(self, window: Window) -> Array:
        """Which of the pixels lie in the window, in ascending order."""
        starts = np.arange(window.row, window.row + window.height) * self.width
        first = np.searchsorted(self.pixels, starts + max(window.col, 0))
        counts = np.maximum(
            np.searchsorted(self.pixels, starts + min(window.col + window.width, self.width)) - first, 0
        )
        found: Array = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        return found

    def positions(self, indexes: Array, window: Window) -> tuple[Array, Array]:
        rows, cols = np.divmod(self.pixels[indexes], self.width)
        return rows - window.row, cols - window.col

    def read(self, window: Window) -> Array:
        present = np.zeros(window.shape, bool)
        present[self.positions(self.indexes_in(window), window)] = True
        return present

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.pixels)


@dataclass(frozen=True, eq=False)
class RasterMask:
    raster: LabelRaster

    def read(self, window: Window) -> Array:
        built = np.zeros(window.shape, bool)
        for part in window.split(512, 512):
            built[part.within(window)] = (self.raster.read(part) > 0).mean(axis=2) >= MIN_COVER
        return built

    @cached_property
    def fingerprint(self) -> str:
        return self.raster.source.fingerprint()


def read_mask(labels: LabelFile, grid: Grid) -> Mask:
    """Positive cells; or the pixels that footprints cover by 15% or more, and each building's own."""
    if labels.is_raster:
        mask = RasterMask(LabelRaster.open(labels, grid))
        if not any(mask.read(window).any() for window in mask.raster.windows()):
            own = mask.raster.source.header.grid
            raise elsewhere(labels, own.bounds(own.crs), own.crs, grid)
        return mask
    features, _ = read_features(labels)
    entries, _ = place(features.geometry.to_numpy(), features.crs.to_wkt(), grid, labels)
    standing = entries.where((retired_records(features) == "")[entries.features])
    return PixelSet(np.union1d(standing.covered_pixels(), standing.own_pixels()), grid.width)
