"""Rasters of years, classes or buildings, read on the city's grid."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window
from bldage_map.imagery.alignment import read_aligned
from bldage_map.imagery.discovery import open_source
from bldage_map.imagery.sources import Raster
from bldage_map.labels.selection import SelectedCells
from bldage_map.settings.files import LabelFile
from bldage_map.settings.keywords import RasterInput

# A finer raster is sampled at up to this many points along a pixel's side.
_MAX_SAMPLES = 10
# The side of a window that is read at once, and the least that it may be.
_WINDOW_SAMPLES = 1024
_MIN_WINDOW_PIXELS = 128


@dataclass(frozen=True, kw_only=True)
class LabelRaster:
    """A one-band raster, and the city's grid on which it is read."""

    source: Raster
    grid: Grid
    samples_per_side: int

    @classmethod
    def open(cls, file: LabelFile, grid: Grid) -> LabelRaster:
        file.require_present()
        source = open_source(cast(RasterInput, file.data))
        band_count = len(source.header.layer_names)
        if band_count > 1:
            raise InputError(f"{file.name} has {band_count} bands. The {file.role.name} must be a raster of one band.")
        if file.values:
            source = SelectedCells(source=source, ranges=file.values)
        return cls(source=source, grid=grid, samples_per_side=_samples_per_side(source.header.grid, grid))

    def windows(self) -> list[Window]:
        """The part of the grid that the raster reaches, in pieces small enough to read."""
        reach = self.source.header.grid.footprint_on(self.grid) or self.grid.window
        shared = reach.overlap(self.grid.window)
        if not shared:
            return []
        side = max(_MIN_WINDOW_PIXELS, _WINDOW_SAMPLES // self.samples_per_side)
        return shared.split(side, side)

    def read(self, window: Window) -> Array:
        """The values under each pixel, (y, x, sample), with 0 for none."""
        samples = self.samples_per_side
        fine_window = Window(*(samples * edge for edge in window))
        values = read_aligned(self.source, [0], self.grid.refined(samples), fine_window)
        if values is None:
            return np.zeros((*window.shape, 1), np.uint8)
        by_pixel = values.reshape(window.height, samples, window.width, samples).swapaxes(1, 2)
        return by_pixel.reshape(*window.shape, samples**2)


def _samples_per_side(own_grid: Grid, grid: Grid) -> int:
    cells_per_side = math.sqrt(grid.pixel_area() / own_grid.pixel_area())
    if not math.isfinite(cells_per_side):
        return 1
    return min(_MAX_SAMPLES, max(1, round(cells_per_side)))
