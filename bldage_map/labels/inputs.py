"""One label input, with the options that say how to read it."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from bldage_map.errors import InputError, require_utf8_name
from bldage_map.imagery.discovery import RASTER_SUFFIXES
from bldage_map.urls import is_remote, without_secrets

if TYPE_CHECKING:
    import geopandas as gpd
    import xarray as xr

LabelInput: TypeAlias = "str | os.PathLike[str] | gpd.GeoDataFrame | xr.DataArray"


class Role(NamedTuple):
    """What the labels are for, and the options that an error about them should name."""

    name: str
    field_option: str
    layer_option: str
    crs_option: str


SHOTS = Role("shots", "--year-field", "--layer", "--shots-crs")
SOURCE = Role("source labels", "--source-year-field", "--source-layer", "--source-crs")
TRUTH = Role("truth", "--year-field", "--layer", "--shots-crs")
REFERENCE = Role("reference", "--year-field", "--layer", "--reference-crs")
ZONES = Role("zones", "", "--zones-layer", "--zones-crs")
BOUNDARY = Role("boundary", "", "--boundary-layer", "--boundary-crs")
MASK = Role("mask", "", "--mask-layer", "--mask-crs")


@dataclass(frozen=True, eq=False)
class LabelFile:
    """With `shares_options`, the options were given for several files, and yield to what this one says of itself."""

    data: LabelInput = field(repr=False)
    role: Role
    year_field: str | None = None
    layer: str | None = None
    crs: str | None = None
    x_field: str | None = None
    y_field: str | None = None
    shares_options: bool = False

    @property
    def is_path(self) -> bool:
        return isinstance(self.data, str | os.PathLike)

    @property
    def path(self) -> Path | None:
        """The local file, if there is one."""
        return Path(str(self.data)) if self.is_path and not is_remote(str(self.data)) else None

    @property
    def name(self) -> str:
        return without_secrets(str(self.data)) if self.is_path else f"the {self.role.name} object"

    @property
    def is_raster(self) -> bool:
        return Path(self.name).suffix.lower() in RASTER_SUFFIXES if self.is_path else hasattr(self.data, "dims")

    def require_present(self) -> None:
        if not self.path:
            return
        require_utf8_name(self.path)
        if not self.path.exists():
            raise InputError(f"{self.name} does not exist. Check the path of the {self.role.name}.")
        if self.path.is_file() and not self.path.stat().st_size:
            raise InputError(f"{self.name} is empty (0 bytes). Copy or export the {self.role.name} again.")


def plain_name(name: object) -> str:
    """A field's name without case, accents, spaces or punctuation.

    >>> plain_name(" Año de_Construcción ")
    'anodeconstruccion'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", str(name)).lower())


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that the user means, preferring an exact match."""
    matches = [name for name in names if plain_name(name) == plain_name(wanted)]
    return wanted if wanted in matches else next(iter(matches), None)
