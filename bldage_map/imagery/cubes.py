"""NetCDF, Zarr and xarray cubes as rasters."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rioxarray  # noqa: F401  (registers the .rio accessor)
import xarray as xr
from affine import Affine

from bldage_map.arrays import Array
from bldage_map.errors import InputError, require_utf8_name
from bldage_map.fingerprints import digest, files_digest, unknowable
from bldage_map.grid import DEGREES, Grid, Window, parse_crs
from bldage_map.imagery.names import NameFacts, dated, parse_name
from bldage_map.imagery.sources import DEFAULT_BLOCK_SHAPE, Header, zero_missing

_AXES = (("y", "x"), ("latitude", "longitude"), ("lat", "lon"), ("northing", "easting"))
_TIME_COORDINATES = ("time", "year", "date")
_SENSOR_COORDINATES = ("platform", "sensor", "SPACECRAFT_ID")


class _CubeLayer(NamedTuple):
    """A variable's number, and a position along its non-spatial dimensions."""

    variable: int
    position: tuple[int, ...]


class _Label(NamedTuple):
    """A step along a dimension, or a whole layer: how to show it, and what it tells."""

    text: str
    facts: NameFacts


@dataclass(frozen=True, eq=False, kw_only=True)
class Cube:
    """Variables whose last dimensions are y and x, read as a flat list of layers."""

    header: Header
    variables: tuple[xr.DataArray, ...]
    layers: tuple[_CubeLayer, ...]

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        values = np.empty((len(indexes), *window.shape), self.header.dtype)
        wanted: dict[int, dict[int, tuple[int, ...]]] = defaultdict(dict)
        for slot, index in enumerate(indexes):
            layer = self.layers[index]
            wanted[layer.variable][slot] = layer.position
        for number, positions in wanted.items():
            variable = self.variables[number]
            # One load takes every combination of the steps wanted along each dimension.
            axes = [sorted(set(steps)) for steps in zip(*positions.values(), strict=True)]
            block = self._load(variable, axes, window)
            for slot, position in positions.items():
                in_block = tuple(axis.index(step) for axis, step in zip(axes, position, strict=True))
                values[slot] = block[in_block]
                zero_missing(values[slot], *_nodata(variable))
        return values

    def _load(self, variable: xr.DataArray, axes: list[list[int]], window: Window) -> Array:
        spans = map(_slice_if_unbroken, axes)
        part = variable.variable[(*spans, *window.within(self.header.grid.window))]
        try:
            return np.asarray(part.compute(scheduler="synchronous").values)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot read {self.header.name}: {error}. Write the cube again.") from error

    def fingerprint(self) -> str:
        if self.header.files:
            return files_digest(self.header.files)
        if any(variable.chunks or "raster" in variable.encoding for variable in self.variables):
            return unknowable()
        described = (
            self.header.grid,
            self.header.layer_names,
            self.header.layer_facts,
            self.header.scales,
            self.header.tags,
        )
        return digest(*described, *map(_nodata, self.variables), *(variable.values for variable in self.variables))


def _slice_if_unbroken(steps: list[int]) -> slice | list[int]:
    is_unbroken = steps[-1] - steps[0] < len(steps)
    return slice(steps[0], steps[-1] + 1) if is_unbroken else steps


def open_cube(path: Path) -> Cube:
    require_utf8_name(path)
    engine = "zarr" if path.is_dir() else None
    options: dict[str, Any] = {"consolidated": False} if engine else {}
    try:
        dataset = xr.open_dataset(
            path.absolute(), engine=engine, mask_and_scale=False, decode_coords="all", cache=False, **options
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Cannot read {path} as a NetCDF or Zarr cube. If it is incomplete or damaged, write it again."
        ) from error
    return as_cube(dataset, path)


def as_cube(data: xr.DataArray | xr.Dataset, path: Path | None = None) -> Cube:
    name = str(path) if path else "the xarray object"
    y, x = _spatial_dimensions(data, name)
    arrays = list(data.data_vars.values()) if isinstance(data, xr.Dataset) else [data]
    variables = tuple(array.transpose(..., y, x) for array in arrays if {y, x} <= set(array.dims))
    if not variables:
        raise InputError(f"{name} has no variable over {y} and {x}. Give a cube of images.")
    layers = [
        _CubeLayer(number, position)
        for number, variable in enumerate(variables)
        for position in itertools.product(*map(range, variable.shape[:-2]))
    ]
    labels = [label for variable in variables for label in _layer_labels(variable)]
    header = Header(
        name=name,
        grid=_grid(data, variables[0], name),
        block=_block(variables[0]),
        dtype=np.result_type(np.uint8, *(variable.dtype for variable in variables)).name,
        layer_names=tuple(label.text for label in labels),
        layer_facts=tuple(label.facts for label in labels),
        scales=tuple(_scale(variables[layer.variable]) for layer in layers),
        tags={str(key): value for key, value in data.attrs.items() if isinstance(value, str)},
        files=(path.absolute(),) if path else (),
    )
    return Cube(header=header, variables=variables, layers=tuple(layers))


def _spatial_dimensions(data: xr.DataArray | xr.Dataset, name: str) -> tuple[Hashable, Hashable]:
    dimensions = {str(dimension).lower(): dimension for dimension in data.dims}
    for y, x in _AXES:
        if y in dimensions and x in dimensions and {dimensions[y], dimensions[x]} <= set(data.coords):
            return dimensions[y], dimensions[x]
    raise InputError(f"{name} has dimensions {list(dimensions)}. It needs y and x, with coordinates.")


def _grid(data: xr.DataArray | xr.Dataset, variable: xr.DataArray, name: str) -> Grid:
    y, x = (variable[dimension].values.astype(float) for dimension in variable.dims[-2:])
    step_y = _step(y, name)
    step_x = _step(x, name)
    # stackstac labels a pixel by its corner, and says so in its RasterSpec; everyone else by its centre.
    inset = 0.0 if _labelled_by_corner(data, variable, x[0], step_x) else 0.5
    transform = Affine(step_x, 0, x[0] - inset * step_x, 0, step_y, y[0] - inset * step_y)
    return Grid(_crs(data, variable, name), transform, len(y), len(x))


def _step(coordinates: Array, name: str) -> float:
    if len(coordinates) < 2:
        raise InputError(f"{name} is one pixel wide, so its pixel size is unknown. Give a larger area.")
    step = float(coordinates[-1] - coordinates[0]) / (len(coordinates) - 1)
    if not np.allclose(np.diff(coordinates), step, rtol=0.1):
        raise InputError(f"{name} has unevenly spaced coordinates. Resample it to a regular grid.")
    return step


def _labelled_by_corner(data: xr.DataArray | xr.Dataset, variable: xr.DataArray, first_x: float, step: float) -> bool:
    # A saved array's attributes come back on its variable.
    transform = (data.attrs | variable.attrs).get("transform")
    if transform is None or isinstance(transform, str) or "epsg" not in data.coords:
        return False
    pixels = (first_x - float(transform[2])) / step
    return bool(abs(pixels - round(pixels)) < 0.01)


def _crs(data: xr.DataArray | xr.Dataset, variable: xr.DataArray, name: str) -> str:
    crs = variable.rio.crs or data.rio.crs
    if crs:
        return str(crs.to_wkt())
    # Saving with `encoding=` for compression drops a variable's link to its CRS, but not the CRS itself.
    holders = (data.variables if isinstance(data, xr.Dataset) else data.coords).values()
    unlinked = {holder.attrs["crs_wkt"] for holder in holders if "crs_wkt" in holder.attrs}
    if len(unlinked) == 1:
        return parse_crs(unlinked.pop()).to_wkt()
    if "epsg" in data.coords:
        return parse_crs(f"EPSG:{int(data['epsg'])}").to_wkt()
    if str(variable.dims[-1]).lower().startswith("lon"):
        return parse_crs(DEGREES).to_wkt()
    raise InputError(f"{name} has no CRS. Set it with `.rio.write_crs('EPSG:32631')` before saving.")


def _block(variable: xr.DataArray) -> tuple[int, int]:
    if variable.chunks:
        return variable.chunks[-2][0], variable.chunks[-1][0]
    stored = variable.encoding.get("preferred_chunks") or {}
    y, x = variable.dims[-2:]
    height, width = DEFAULT_BLOCK_SHAPE
    return stored.get(y, height), stored.get(x, width)


def _layer_labels(variable: xr.DataArray) -> list[_Label]:
    described = variable.attrs.get("long_name")
    if variable.ndim == 3 and isinstance(described, tuple | list) and len(described) == len(variable):
        return [_named(str(name)) for name in described]
    axes = [_steps(variable, dimension) for dimension in variable.dims[:-2]]
    has_bands = "band" in variable.dims or any(label.facts.band for axis in axes for label in axis[:1])
    # A slice of a cube keeps its date as a coordinate without a dimension.
    dates = [name for name in _TIME_COORDINATES if name in variable.coords]
    if dates and not any(variable[name].ndim for name in dates):
        axes.insert(0, [_label(variable[dates[0]].values.reshape(1)[0])])
    if not has_bands and variable.name is not None:
        axes.append([_named(str(variable.name))])
    return [_joined(parts) for parts in itertools.product(*axes)]


def _steps(variable: xr.DataArray, dimension: Hashable) -> list[_Label]:
    along = [name for name in variable.coords if variable[name].dims == (dimension,)]
    time = next((name for name in _TIME_COORDINATES if name in along), dimension)
    labels = _kept_apart([_label(value) for value in variable[time].values])
    sensor = next((name for name in _SENSOR_COORDINATES if name in along), None)
    if sensor is None:
        return labels
    return [_joined(pair) for pair in zip(labels, map(_label, variable[sensor].values), strict=True)]


def _kept_apart(labels: list[_Label]) -> list[_Label]:
    """Steps that share a date, or a year, are views of their own."""
    seen = Counter[object]()
    apart = []
    for text, facts in labels:
        when = (facts.year, facts.date)
        is_repeat = facts.year and not facts.band and seen[when]
        apart.append(_Label(text, replace(facts, scene=f"view {seen[when]}") if is_repeat else facts))
        seen[when] += 1
    return apart


def _label(value: Any) -> _Label:
    if isinstance(value, np.datetime64):
        day = value.astype("datetime64[D]")
        return _Label(str(day), dated(day.item()))
    if isinstance(value, np.floating):
        # A decimal year like 1990.6 lies in 1990.
        return _named(f"{np.floor(value):.0f}")
    return _named(value.decode() if isinstance(value, bytes) else str(value))


def _named(name: str) -> _Label:
    return _Label(name, parse_name(name))


def _joined(parts: Sequence[_Label]) -> _Label:
    facts = reduce(NameFacts.completed_by, (part.facts for part in parts), NameFacts())
    return _Label(" ".join(part.text for part in parts), facts)


def _scale(variable: xr.DataArray) -> tuple[float, float]:
    return float(variable.attrs.get("scale_factor", 1)), float(variable.attrs.get("add_offset", 0))


def _nodata(variable: xr.DataArray) -> list[float]:
    """Every value that is declared missing. xarray adds a NaN _FillValue beside a float variable's own nodata."""
    keys = ("_FillValue", "nodata", "nodatavals", "missing_value")
    declared = (value for key in keys for value in np.ravel(variable.attrs.get(key, ())))
    return [float(value) for value in declared if isinstance(value, np.number)]
