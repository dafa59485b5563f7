"""The lazy (year, band, y, x) stack that every form of imagery becomes."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bldage_map.arrays import Array, Counts
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.alignment import read_aligned
from bldage_map.imagery.composite import best_views, seasonal_median
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE, SENSORS
from bldage_map.imagery.layers import Layer
from bldage_map.imagery.observations import Observation
from bldage_map.imagery.quality import screen_observation
from bldage_map.imagery.sources import Raster
from bldage_map.imagery.units import EIGHT_BIT, Units

if TYPE_CHECKING:
    import xarray as xr

SENSORS_TAG = "BLDAGE_SENSORS"
ZEROS_TAG = "BLDAGE_ZERO_IS_A_VALUE"
_READ_BUDGET_BYTES = 128 * 2**20


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Stack:
    """Annual Landsat images on one grid, read only when asked for.

    Values are uint16: Collection 2 counts, or 8-bit counts as they came. A pixel's year is missing where
    all six bands are 0.

    Attributes
    ----------
    name : str
        Where the imagery came from.
    grid : Grid
        Where the pixels lie.
    years : tuple of int
        The years that have images, ascending.
    observations : tuple of Observation
        The views behind the years. Several in one year are read as their seasonal median.
    units : dict
        The units in which each raster stores each year.
    units_basis : str
        What decided the units.
    season : frozenset of int
        The months that the median prefers.
    """

    name: str
    grid: Grid
    observations: tuple[Observation, ...]
    units: dict[tuple[Raster, int], Units]
    units_basis: str
    season: frozenset[int]

    def __repr__(self) -> str:
        years = f"{len(self.years)} of the years {self.years[0]}-{self.years[-1]}"
        return f"<Stack {self.name!r}: {years}, {self.grid.width} x {self.grid.height} pixels, {self.grid.crs_name}>"

    @cached_property
    def years(self) -> tuple[int, ...]:
        return tuple(sorted({observation.year for observation in self.observations}))

    @property
    def own_grid(self) -> Grid:
        """The grid of the imagery as it came, and of its map."""
        return self.grid

    def of_years(self, years: Collection[int]) -> Stack:
        """The stack of only these years."""
        return replace(self, observations=tuple(view for view in self.observations if view.year in years))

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
        tagged = _parse_sensors_tag(self.tag(SENSORS_TAG))
        named: dict[int, Counter[str]] = defaultdict(Counter)
        for observation in self.observations:
            sensor = observation.sensor or tagged.get(str(observation.year), "")
            if sensor in SENSORS:
                named[observation.year][sensor] += 1
        if len(named) < len(self.years):
            return None
        return tuple(_commonest(named[year]) for year in self.years)

    def tag(self, key: str) -> str:
        return self.rasters[0].header.tags.get(key, "")

    @cached_property
    def fingerprint(self) -> str:
        layout = [
            (
                view.year,
                view.date,
                view.month,
                view.sensor,
                band,
                layer.index,
                self.units.get((layer.raster, view.year)),
            )
            for view in self.observations
            for band, layer in view.layers.items()
        ]
        codings = [view.mask.coding for view in self.observations if view.mask]
        return digest(*(raster.fingerprint() for raster in self.rasters), layout, codings, sorted(self.season))

    @cached_property
    def _batches(self) -> list[Sequence[Observation]]:
        """Observations that are read together: a year at a time, unless one file holds several years."""
        raster_years = len(self.units)
        if raster_years > len(self.rasters):
            return [self.observations]
        return [list(group) for _, group in itertools.groupby(self.observations, lambda view: view.year)]

    @cached_property
    def bytes_per_pixel(self) -> int:
        """What reading one pixel holds in memory."""
        as_stored = max(map(_stored_bytes_per_pixel, self._batches))
        as_counts = np.dtype(np.uint16).itemsize * len(BANDS) * len(self.years)
        return as_stored + as_counts

    @cached_property
    def read_shape(self) -> tuple[int, int]:
        """The window that decodes each of the files' blocks about once, within a memory budget."""
        header = self.rasters[0].header
        block_height, block_width = header.block
        pixels = _READ_BUDGET_BYTES // self.bytes_per_pixel
        is_in_strips = block_width >= header.grid.width > 256
        if is_in_strips:
            rows = min(256, max(8, pixels // self.grid.width))
            return max(1, rows // block_height) * block_height, self.grid.width
        side = 512 if pixels >= 512**2 else 256
        return math.ceil(side / block_height) * block_height, math.ceil(side / block_width) * block_width

    def read(self, window: Window) -> Counts:
        """A window of the stack, (year, band, y, x)."""
        counts = np.zeros((len(self.years), len(BANDS), *window.shape), np.uint16)
        for batch in self._batches:
            planes = self.planes(batch, window)
            for year, group in itertools.groupby(batch, lambda observation: observation.year):
                views = [view for view in group if all(view.layers[band] in planes for band in BANDS)]
                if views:
                    self._fill_year(counts[self.years.index(year)], views, planes)
        return counts

    def planes(self, observations: Sequence[Observation], window: Window) -> dict[Layer, Array]:
        """The stored values of those of the observations' layers that reach the window."""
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

    def band_counts(self, view: Observation, band: str, planes: dict[Layer, Array]) -> Array:
        """One band of a view, from its stored units to counts."""
        layer = view.layers[band]
        return self.units[layer.raster, view.year].to_counts(planes[layer])

    def _fill_year(self, image: Counts, views: list[Observation], planes: dict[Layer, Array]) -> None:
        """Write one year's clear counts into `image`, (band, y, x). A lone view is converted in place."""
        counts = image[None] if len(views) == 1 else np.empty((len(views), *image.shape), np.uint16)
        for view, bands in zip(views, counts, strict=True):
            for band, out in zip(BANDS, bands, strict=True):
                out[:] = self.band_counts(view, band, planes)
        if self.tag(ZEROS_TAG) and len(views) == 1:
            return
        grades = [screen_observation(view, bands, planes) for view, bands in zip(views, counts, strict=True)]
        if len(views) > 1:
            in_season = np.array([view.month is None or view.month in self.season for view in views])
            image[:] = seasonal_median(counts, best_views(np.stack(grades)), in_season)
        elif not grades[0].all():
            image *= grades[0] > 0

    def to_xarray(self) -> xr.DataArray:
        """Give the stack to xarray, for plotting, saving or analysis.

        Returns
        -------
        xarray.DataArray
            Lazy, georeferenced counts over ``(year, band, y, x)``, with 0 where data is missing.
        """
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


def _parse_sensors_tag(tag: str) -> dict[str, str]:
    pairs = (pair.partition(":") for pair in tag.split(","))
    return {year: sensor for year, _, sensor in pairs}


def _commonest(sensors: Counter[str]) -> str:
    """A tie goes by the alphabet, so that the files' order does not matter."""
    return max(sorted(sensors), key=lambda sensor: sensors[sensor])


def _stored_bytes_per_pixel(observations: Sequence[Observation]) -> int:
    return sum(np.dtype(layer.raster.header.dtype).itemsize for layer in _layers(observations))


def _layers(observations: Sequence[Observation]) -> list[Layer]:
    return [layer for observation in observations for layer in observation.layers.values()]
