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
from bldage_map.settings.files import LabelFile
from bldage_map.settings.keywords import RasterInput

# A finer raster is sampled at up to this many points along a pixel's side.
_MAX_SAMPLES = 10


@dataclass(frozen=True)
class LabelRaster:
    source: Raster
    grid: Grid
    samples: int

    @classmethod
    def open(cls, labels: LabelFile, grid: Grid) -> LabelRaster:
        labels.require_present()
        source = open_source(cast(RasterInput, labels.data))
        if (count := len(source.header.layer_names)) > 1:
            raise InputError(f"{labels.name} has {count} bands. The {labels.role.name} must be a raster of one band.")
        ratio = math.sqrt(grid.pixel_area() / source.header.grid.pixel_area())
        return cls(source, grid, min(_MAX_SAMPLES, max(1, round(ratio))) if math.isfinite(ratio) else 1)

    def windows(self) -> list[Window]:
        reach = self.source.header.grid.footprint_on(self.grid) or self.grid.window
        shared, side = reach.overlap(self.grid.window), max(128, 1024 // self.samples)
        return shared.split(side, side) if shared else []

    def read(self, window: Window) -> Array:
        """The values under each pixel, (y, x, sample), with 0 for none."""
        n = self.samples
        values = read_aligned(self.source, [0], self.grid.refined(n), Window(*(n * edge for edge in window)))
        if values is None:
            return np.zeros((*window.shape, 1), np.uint8)
        return values.reshape(window.height, n, window.width, n).swapaxes(1, 2).reshape(*window.shape, n * n)
