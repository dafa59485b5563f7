"""The lazy (year, band, y, x) stack that every form of imagery becomes."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bldage_map.arrays import Array
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.alignment import read_aligned
from bldage_map.imagery.composite import best_views, screen_view, seasonal_median
from bldage_map.imagery.landsat import BANDS, COLLECTION_1_UNCLEAR_BITS, OFFSET, SCALE, SENSOR_YEARS, SENSORS
from bldage_map.imagery.observations import Layer, Observation
from bldage_map.imagery.sources import Raster
from bldage_map.imagery.units import EIGHT_BIT, Units

if TYPE_CHECKING:
    import xarray as xr

SENSORS_TAG = "BLDAGE_SENSORS"
ZEROS_TAG = "BLDAGE_ZERO_IS_A_VALUE"
_READ_BUDGET_BYTES = 128 * 2**20


@dataclass(frozen=True, eq=False)
class Stack:
    """Annual images on one grid.

    Values are uint16: Collection 2 counts, or 8-bit counts as they came. A pixel's year is missing where
    all six bands are 0.
    """

    name: str
    grid: Grid
    observations: tuple[Observation, ...]
    units: dict[tuple[Raster, int], Units]
    units_basis: str
    season: frozenset[int]

    @cached_property
    def years(self) -> tuple[int, ...]:
        return tuple(sorted({observation.year for observation in self.observations}))

    @cached_property
    def rasters(self) -> tuple[Raster, ...]:
        return tuple(dict.fromkeys(layer.raster for layer in _layers(self.observations)))

    @property
    def files(self) -> list[Path]:
        return [file for raster in self.rasters for file in raster.header.files]

    @property
    def is_eight_bit(self) -> bool:
        return EIGHT_BIT in self.units.values()

    @property
    def units_name(self) -> str:
        return ", ".join(sorted({units.name for units in self.units.values()}))

    @cached_property
    def sensors(self) -> tuple[str, ...] | None:
        """Each year's main sensor, if the stack names one for every year."""
        tagged = dict(pair.partition(":")[::2] for pair in self.tag(SENSORS_TAG).split(","))
        named: dict[int, Counter[str]] = defaultdict(Counter)
        for observation in self.observations:
            if (sensor := observation.sensor or tagged.get(str(observation.year), "")) in SENSORS:
                named[observation.year][sensor] += 1
        if len(named) < len(self.years):
            return None
        return tuple(max(sorted(named[year]), key=named[year].__getitem__) for year in self.years)

    def tag(self, key: str) -> str:
        return self.rasters[0].header.tags.get(key, "")

    @cached_property
    def fingerprint(self) -> str:
        layout = [
            (o.year, o.date, o.sensor, band, layer.index, self.units.get((layer.raster, o.year)))
            for o in self.observations
            for band, layer in o.layers.items()
        ]
        return digest(*(raster.fingerprint() for raster in self.rasters), layout, sorted(self.season))

    @cached_property
    def _batches(self) -> list[Sequence[Observation]]:
        """Observations that are read together: a year at a time, unless one file holds several years."""
        if len(self.units) > len(self.rasters):
            return [self.observations]
        return [list(group) for _, group in itertools.groupby(self.observations, lambda o: o.year)]

    @cached_property
    def bytes_per_pixel(self) -> int:
        """What reading one pixel holds in memory."""
        stored = [sum(np.dtype(layer.raster.header.dtype).itemsize for layer in _layers(b)) for b in self._batches]
        return max(stored) + 2 * len(BANDS) * len(self.years)

    @cached_property
    def read_shape(self) -> tuple[int, int]:
        """The window that decodes each of the files' blocks about once, within a memory budget."""
        header = self.rasters[0].header
        block_height, block_width = header.block
        pixels = _READ_BUDGET_BYTES // self.bytes_per_pixel
        if block_width >= header.grid.width > 256:
            rows = min(256, max(8, pixels // self.grid.width))
            return max(1, rows // block_height) * block_height, self.grid.width
        side = 512 if pixels >= 512**2 else 256
        return math.ceil(side / block_height) * block_height, math.ceil(side / block_width) * block_width

    def read(self, window: Window) -> Array:
        """A window of the stack, (year, band, y, x)."""
        counts = np.zeros((len(self.years), len(BANDS), *window.shape), np.uint16)
        for batch in self._batches:
            planes = self._planes(batch, window)
            for year, group in itertools.groupby(batch, lambda observation: observation.year):
                if views := [o for o in group if all(o.layers[band] in planes for band in BANDS)]:
                    self._fill_year(counts[self.years.index(year)], views, planes)
        return counts

    def _planes(self, observations: Sequence[Observation], window: Window) -> dict[Layer, Array]:
        by_raster = defaultdict(list)
        for layer in _layers(observations):
            by_raster[layer.raster].append(layer)
        planes: dict[Layer, Array] = {}
        for raster, layers in by_raster.items():
            layers.sort(key=lambda layer: layer.index)
            values = read_aligned(raster, [layer.index for layer in layers], self.grid, window)
            if values is not None:
                planes.update(zip(layers, values, strict=True))
        return planes

    def _fill_year(self, year: Array, views: list[Observation], planes: dict[Layer, Array]) -> None:
        counts = year[None] if len(views) == 1 else np.empty((len(views), *year.shape), np.uint16)
        for view, bands in zip(views, counts, strict=True):
            for band, out in zip(BANDS, bands, strict=True):
                layer = view.layers[band]
                out[:] = self.units[layer.raster, view.year].to_counts(planes[layer])
        if self.tag(ZEROS_TAG) and len(views) == 1:
            return
        grades = [_screen(view, bands, planes) for view, bands in zip(views, counts, strict=True)]
        if len(views) > 1:
            in_season = np.array([view.date is None or view.date.month in self.season for view in views])
            year[:] = seasonal_median(counts, best_views(np.stack(grades)), in_season)
        elif not grades[0].all():
            year *= grades[0] > 0

    def to_xarray(self) -> xr.DataArray:
        """The stack as a lazy, georeferenced DataArray of counts."""
        import dask.array
        import rioxarray  # noqa: F401  (registers the .rio accessor)
        import xarray as xr

        shape = (len(self.years), len(BANDS), self.grid.height, self.grid.width)
        chunks = dask.array.core.normalize_chunks((-1, -1, *self.read_shape), shape)
        data = dask.array.map_blocks(self._read_chunk, chunks=chunks, meta=np.empty((0,) * 4, np.uint16))
        scale = {} if self.is_eight_bit else {"scale_factor": SCALE, "add_offset": OFFSET}
        array = xr.DataArray(
            data,
            coords={"year": list(self.years), "band": list(BANDS), **self.grid.coordinates()},
            dims=("year", "band", "y", "x"),
            name="counts",
            attrs={"_FillValue": 0, **scale},
        )
        # This link is what lets GDAL find the CRS in a saved cube.
        array.encoding["grid_mapping"] = "spatial_ref"
        return array

    def _read_chunk(self, block_info: dict[None, dict[str, list[tuple[int, int]]]]) -> Array:
        (top, bottom), (left, right) = block_info[None]["array-location"][2:]
        return self.read(Window(top, left, bottom - top, right - left))


def sensors_tag(sensors: dict[int, str]) -> str:
    return ",".join(f"{year}:{sensor}" for year, sensor in sorted(sensors.items()))


def _layers(observations: Sequence[Observation]) -> list[Layer]:
    return [layer for observation in observations for layer in observation.layers.values()]


def _screen(view: Observation, counts: Array, planes: dict[Layer, Array]) -> Array:
    flags = {band: planes[layer] for band, layer in view.layers.items() if layer in planes}
    if "pixel_qa" in flags:
        flags["qa_pixel"] = flags["pixel_qa"].astype(np.uint16) & COLLECTION_1_UNCLEAR_BITS
    if "qa_radsat" in flags and "radsat_qa" in view.layers["qa_radsat"].name.lower():
        # Collection 1 gives band n bit n.
        flags["qa_radsat"] = flags["qa_radsat"].astype(np.uint16) >> 1
    # TM and ETM+ flag the six bands alike.
    sensor = view.sensor or (None if view.year in SENSOR_YEARS["oli"] else "tm")
    return screen_view(counts, flags.get("qa_pixel"), flags.get("qa_radsat"), sensor)
