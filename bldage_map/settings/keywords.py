"""The keyword options of the public functions. Their names are the command line's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

if TYPE_CHECKING:
    import geopandas as gpd
    import xarray as xr

    from bldage_map.progress import ProgressCallback

PathInput: TypeAlias = "str | os.PathLike[str]"
RasterInput: TypeAlias = "PathInput | xr.DataArray | xr.Dataset"
ImageryInput: TypeAlias = "RasterInput | Sequence[PathInput]"
LabelInput: TypeAlias = "PathInput | gpd.GeoDataFrame | xr.DataArray | dict[str, Any]"
ShotsInput: TypeAlias = "LabelInput | Sequence[LabelInput] | None"


class ImageryOptions(TypedDict, total=False):
    """How to read imagery whose names and tags do not say enough."""

    years: str | Sequence[int] | None
    bands: str | Sequence[str] | None
    band_major: bool
    sensor: str | None
    units: str | None
    quality: str | Sequence[int] | None
    season: str | None


class LearningOptions(ImageryOptions, total=False):
    """How to read the shots, and a source city."""

    year_field: str | None
    layer: str | None
    shots_crs: str | None
    x_field: str | None
    y_field: str | None
    geometry_field: str | None
    source: ImageryInput | tuple[ImageryInput, LabelInput] | None
    source_years: str | Sequence[int] | None
    source_bands: str | Sequence[str] | None
    source_band_major: bool
    source_sensor: str | None
    source_units: str | None
    source_quality: str | Sequence[int] | None
    source_season: str | None
    source_labels: LabelInput | None
    source_breaks: str | Sequence[int] | None
    source_year_field: str | None
    source_layer: str | None
    source_crs: str | None


class FileOptions(LearningOptions, total=False):
    """The inputs besides the city's imagery and its shots, and how to read them all."""

    mask: LabelInput | None
    mask_values: str | float | Sequence[float] | None
    mask_layer: str | None
    mask_crs: str | None
    boundary: LabelInput | None
    boundary_layer: str | None
    boundary_crs: str | None


class FillingOptions(ImageryOptions, total=False):
    """How to read the imagery and a register."""

    breaks: str | Sequence[int] | None
    year_field: str | None
    layer: str | None
    register_crs: str | None
    x_field: str | None
    y_field: str | None
    geometry_field: str | None


class ComputingOptions(TypedDict, total=False):
    tile_size: int | None
    workers: int | None
    scheduler: str | None
    cache_dir: PathInput | None
    quiet: bool
    progress: ProgressCallback | None


class RunOptions(FileOptions, ComputingOptions, total=False):
    breaks: str | Sequence[int] | None
    seed: int


class MethodOptions(RunOptions, total=False):
    recipe: Any
    class_shares: str | Sequence[float] | None


class MapOptions(MethodOptions, total=False):
    name: str | None
    overwrite: bool


class BuildingsOptions(TypedDict, total=False):
    buildings_layer: str | None
    buildings_crs: str | None
    predictors: str | Sequence[str] | None


class DatingOptions(BuildingsOptions, LearningOptions, ComputingOptions, total=False):
    breaks: str | Sequence[int] | None
    seed: int
    overwrite: bool


class FetchOptions(TypedDict, total=False):
    bbox: str | Sequence[float] | None
    boundary: LabelInput | None
    boundary_layer: str | None
    boundary_crs: str | None
    years: str | Sequence[int] | None
    catalog: str | os.PathLike[str] | None
    scenes_per_year: int
    season: str | None
    cache_dir: PathInput | None
    quiet: bool
    progress: ProgressCallback | None
