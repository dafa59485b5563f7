"""Which rasters a Dataset's variables make, and how their values are written."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.products.outputs import FADED_VIEW
from bldage_map.products.stored import KEPT_LABEL_PERCENT
from bldage_map.variables import VARIABLES, Variable

if TYPE_CHECKING:
    import xarray as xr

PERCENT_NODATA = 255


@dataclass(frozen=True, kw_only=True)
class MapRaster:
    """One file of a map. `name` ends the file's name."""

    name: str
    variables: tuple[Variable, ...]
    band_names: tuple[str, ...]

    @property
    def dtype(self) -> str:
        return "uint8" if self.variables[0].is_fraction else self.variables[0].dtype

    @property
    def nodata(self) -> float | None:
        return PERCENT_NODATA if self.variables[0].is_fraction else self.variables[0].nodata

    def encode(self, tile: dict[str, Array]) -> Array:
        """The file's (band, y, x) values, from each variable's values in a tile."""
        parts = [tile[variable.name] for variable in self.variables]
        values = np.concatenate([part.reshape(-1, *part.shape[-2:]) for part in parts])
        name = self.variables[0].name
        if self.variables[0].is_fraction:
            values = _as_percent(values, name)
        if values.dtype == self.dtype or not np.issubdtype(self.dtype, np.integer):
            return values.astype(self.dtype, copy=False)
        values = np.where(np.isnan(values), self.nodata or 0, values)
        with np.errstate(invalid="ignore"):
            whole = values.astype(self.dtype)
        if not np.array_equal(whole, values):
            raise changed_values(name, f"whole numbers that fit {self.dtype}")
        return whole

    def is_blank(self, values: Array) -> bool:
        if self.nodata is not None and np.isnan(self.nodata):
            return bool(np.isnan(values).all())
        return bool((values == (self.nodata or 0)).all())


def changed_values(name: str, wanted: str) -> InputError:
    return InputError(f"The result's {name} must hold {wanted}. Put values of your own in a new variable.")


def rasters_of(result: xr.Dataset) -> list[MapRaster]:
    """The product's own variables share files as their table says. Any other gets a file to itself."""
    own = {variable.name: variable for variable in VARIABLES}
    for name in own.keys() - result.data_vars.keys():
        raise InputError(f"The result lacks its {name}. Give write_map all the variables of `predict`.")
    others = [_users_variable(str(name), array) for name, array in result.data_vars.items() if name not in own]
    for first, second in combinations(others, 2):
        if first.name.lower() == second.name.lower():
            raise InputError(f"{first.name!r} and {second.name!r} would be one file on Windows or macOS. Rename one.")
    by_file = defaultdict(list)
    for variable in (*VARIABLES, *others):
        by_file[variable.raster].append(variable)
    return [
        MapRaster(
            name=name,
            variables=tuple(variables),
            band_names=tuple(band for variable in variables for band in _band_names(variable, result)),
        )
        for name, variables in by_file.items()
    ]


def _users_variable(name: str, array: xr.DataArray) -> Variable:
    is_raster = {"y", "x"} <= set(array.dims) and array.ndim <= 3 and array.dtype.kind in "biuf"
    is_free = name.lower() not in {FADED_VIEW, *(variable.raster for variable in VARIABLES)}
    if not (is_raster and is_free and re.fullmatch(r"\w+", name)):
        raise InputError(
            f"The variable {name!r} cannot be written as a raster. Give it numbers over y, x and at most one more "
            "dimension, and a name of letters, digits and _; or drop it."
        )
    if array.dtype.kind == "f":
        dtype = np.promote_types(array.dtype, np.float32).name
        return Variable(name=name, description=name, dtype=dtype, nodata=np.nan, raster=name, band_name=name)
    dtype = "uint8" if array.dtype == bool else array.dtype.name
    nodata = array.attrs.get("_FillValue")
    return Variable(name=name, description=name, dtype=dtype, nodata=nodata, raster=name, band_name=name)


def _band_names(variable: Variable, result: xr.Dataset) -> list[str]:
    array = result[variable.name]
    layers = [dimension for dimension in array.dims if dimension not in ("y", "x")]
    return [str(label) for label in array[layers[0]].to_numpy()] if layers else [variable.band_name]


def _as_percent(fractions: Array, name: str) -> Array:
    """Only a certainty is written as 100."""
    percent = np.rint(100 * fractions)
    if (percent < 0).any() or (percent > 100).any():
        raise changed_values(name, "numbers between 0 and 1, or NaN")
    percent = np.minimum(percent, KEPT_LABEL_PERCENT - 1)
    percent[fractions >= 1] = KEPT_LABEL_PERCENT
    return np.asarray(percent)
