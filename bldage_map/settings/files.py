"""One description for each input file: where it is, and how to read it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, SkipValidation, StrictBool, field_validator

from bldage_map.errors import InputError, require_utf8_name
from bldage_map.settings.base import Settings
from bldage_map.settings.lists import ValueRanges, parse_season, parse_value_ranges, parse_years, split_list
from bldage_map.spelling import flag, reject_unknown
from bldage_map.urls import is_remote, without_secrets

CUBE_SUFFIXES = {".nc", ".nc4", ".cdf", ".zarr"}
RASTER_SUFFIXES = {".tif", ".tiff", ".vrt", ".img", ".jp2"} | CUBE_SUFFIXES

Years = Annotated[tuple[int, ...], BeforeValidator(parse_years)]
Season = Annotated[frozenset[int], BeforeValidator(parse_season)]
Words = Annotated[tuple[str, ...], BeforeValidator(split_list)]
Lower = BeforeValidator(lambda text: text.lower() if isinstance(text, str) else text)


class ImageryFile(Settings):
    """Imagery, and what its names and tags leave unsaid. `prefix` begins the keywords that describe it."""

    data: Any = Field(repr=False)
    prefix: str = ""
    years: Years = ()
    bands: Words = ()
    band_major: StrictBool = False
    sensor: Annotated[Literal["tm", "etm", "oli"] | None, Lower] = None
    units: str | None = None
    quality: Annotated[str, BeforeValidator(lambda given: ",".join(split_list(given)).lower())] | None = None
    season: Season | None = None

    @classmethod
    def of(cls, data: Any, keywords: Mapping[str, Any], prefix: str = "") -> Self:
        """Imagery as the keywords that begin with `prefix` describe it."""
        given = {key: keywords[prefix + key] for key in cls.reading_keys() if _is_set(keywords.get(prefix + key))}
        return cls.parse(given | {"data": data, "prefix": prefix}, lambda key: flag(prefix + key))

    @classmethod
    def reading_keys(cls) -> list[str]:
        return [key for key in cls.model_fields if key not in ("data", "prefix")]

    @property
    def name(self) -> str:
        return without_secrets(str(self.data)) if _is_path(self.data) else "the imagery"


class Role(NamedTuple):
    """What labels are for, and the keywords that describe their file."""

    name: str
    field_keyword: str
    layer_keyword: str
    crs_keyword: str

    @property
    def field_option(self) -> str:
        return flag(self.field_keyword) if self.field_keyword else ""

    @property
    def layer_option(self) -> str:
        return flag(self.layer_keyword)

    @property
    def crs_option(self) -> str:
        return flag(self.crs_keyword)


SHOTS = Role("shots", "year_field", "layer", "shots_crs")
SOURCE = Role("source labels", "source_year_field", "source_layer", "source_crs")
TRUTH = Role("truth", "year_field", "layer", "shots_crs")
REFERENCE = Role("reference", "year_field", "layer", "reference_crs")
BUILDINGS = Role("buildings", "year_field", "buildings_layer", "buildings_crs")
REGISTER = Role("register", "year_field", "layer", "register_crs")
ZONES = Role("zones", "", "zones_layer", "zones_crs")
BOUNDARY = Role("boundary", "", "boundary_layer", "boundary_crs")
MASK = Role("mask", "", "mask_layer", "mask_crs")


class LabelFile(Settings):
    """With `shares_options`, the options were given for several files, and yield to what this one says of itself."""

    data: Any = Field(repr=False)
    role: SkipValidation[Role]
    year_field: str | None = None
    layer: str | None = None
    crs: str | None = None
    x_field: str | None = None
    y_field: str | None = None
    geometry_field: str | None = None
    values: Annotated[ValueRanges, BeforeValidator(parse_value_ranges)] = ()
    shares_options: bool = False

    @classmethod
    def of(cls, data: Any, role: Role, keywords: Mapping[str, Any] | None = None) -> Self:
        """A file as the keywords of its role describe it. A dict names a `file` with settings of its own."""
        names = {
            "year_field": role.field_keyword,
            "layer": role.layer_keyword,
            "crs": role.crs_keyword,
            "x_field": "x_field",
            "y_field": "y_field",
            "geometry_field": "geometry_field",
        }
        if role == MASK:
            names["values"] = "mask_values"
        keywords = keywords or {}
        given = {key: keywords[keyword] for key, keyword in names.items() if _is_set(keywords.get(keyword))}
        if isinstance(data, dict):
            reject_unknown(data, ["file", *names], f"key for the {role.name}")
            given |= {key: value for key, value in data.items() if key != "file"}
            data = data.get("file")
        if not (_is_path(data) or hasattr(data, "geometry") or hasattr(data, "dims")):
            raise InputError(
                f"Cannot read the {role.name} from a {type(data).__name__}. Give a file, a GeoDataFrame or a DataArray."
            )
        return cls.parse(given | {"data": data, "role": role}, lambda key: flag(names.get(key) or key))

    @classmethod
    def several(cls, given: Any, role: Role, keywords: Mapping[str, Any]) -> tuple[Self, ...]:
        """None, one or a list of files."""
        if given is None:
            return ()
        items = given if isinstance(given, list | tuple) else [given]
        return tuple(
            cls.of(item, role, keywords).but(shares_options=len(items) > 1 and not isinstance(item, dict))
            for item in items
        )

    @field_validator("crs", mode="before")
    @classmethod
    def _crs_as_text(cls, crs: Any) -> Any:
        """An EPSG number and a CRS object both print as something that PROJ reads."""
        return None if crs is None else str(crs)

    @property
    def is_path(self) -> bool:
        return _is_path(self.data)

    @property
    def path(self) -> Path | None:
        """The local file, if there is one."""
        if not self.is_path or is_remote(str(self.data)):
            return None
        return Path(self.data)

    @property
    def name(self) -> str:
        return without_secrets(str(self.data)) if self.is_path else f"the {self.role.name} object"

    @property
    def is_raster(self) -> bool:
        if self.is_path:
            return Path(self.name).suffix.lower() in RASTER_SUFFIXES
        return hasattr(self.data, "dims")

    def require_present(self) -> None:
        if not self.path:
            return
        require_utf8_name(self.path)
        if not self.path.exists():
            raise InputError(f"{self.name} does not exist. Check the path of the {self.role.name}.")
        if self.path.is_file() and not self.path.stat().st_size:
            raise InputError(f"{self.name} is empty (0 bytes). Copy or export the {self.role.name} again.")


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_set(value: object) -> bool:
    return value is not None and not (isinstance(value, str | list | tuple) and not value)
