"""Where the buildings are, if the user knows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bldage_map.arrays import Array, Flags, Indexes, PixelNumbers
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.labels.coverage import MIN_COVER
from bldage_map.labels.dating import KEPT
from bldage_map.labels.placing import cover_features, raster_elsewhere
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.standing import retired_records
from bldage_map.labels.vectors import read_features
from bldage_map.settings.files import LabelFile

_READ_SIDE = 512


class Mask(Protocol):
    """The pixels to map."""

    def read(self, window: Window) -> Flags:
        """True on buildings."""

    @property
    def fingerprint(self) -> str: ...


@dataclass(frozen=True, eq=False)
class PixelSet:
    """Ascending pixel numbers that can be looked up by window."""

    pixels: PixelNumbers
    width: int

    def indexes_in(self, window: Window) -> Indexes:
        """Which of the pixels lie in the window, in ascending order."""
        row_origins = np.arange(window.row, window.row + window.height) * self.width
        left = max(window.col, 0)
        right = min(window.col + window.width, self.width)
        # Each row of the window holds one run of the pixels.
        run_starts = np.searchsorted(self.pixels, row_origins + left)
        run_ends = np.searchsorted(self.pixels, row_origins + right)
        run_lengths = np.maximum(run_ends - run_starts, 0)
        found_before = np.cumsum(run_lengths) - run_lengths
        indexes: Indexes = np.arange(run_lengths.sum()) + np.repeat(run_starts - found_before, run_lengths)
        return indexes

    def positions(self, indexes: Indexes, window: Window) -> tuple[Array, Array]:
        """The rows and columns of these pixels within the window."""
        rows, cols = np.divmod(self.pixels[indexes], self.width)
        return rows - window.row, cols - window.col

    def read(self, window: Window) -> Flags:
        present = np.zeros(window.shape, bool)
        present[self.positions(self.indexes_in(window), window)] = True
        return present

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.pixels)


@dataclass(frozen=True, eq=False)
class RasterMask:
    """The pixels that a raster's positive cells cover by MIN_COVER or more."""

    raster: LabelRaster

    def read(self, window: Window) -> Flags:
        built = np.zeros(window.shape, bool)
        for part in window.split(_READ_SIDE, _READ_SIDE):
            built_share = (self.raster.read(part) > 0).mean(axis=2)
            built[part.within(window)] = built_share >= MIN_COVER
        return built

    @cached_property
    def fingerprint(self) -> str:
        return self.raster.source.fingerprint()


def read_mask(file: LabelFile, grid: Grid) -> Mask:
    """Positive cells; or the pixels that footprints cover by 15% or more, and each building's own."""
    if file.is_raster:
        raster = LabelRaster.open(file, grid)
        mask = RasterMask(raster)
        if not any(mask.read(window).any() for window in raster.windows()):
            raise raster_elsewhere(file, raster)
        return mask
    features, _ = read_features(file)
    entries, _ = cover_features(features, grid, file)
    standing = entries.of_features(retired_records(features) == KEPT)
    pixels = np.union1d(standing.covered_pixels(), standing.own_pixels())
    return PixelSet(pixels, grid.width)
