"""Things that pixels are read from: the common interface, and raster files."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from bldage_map.arrays import Array
from bldage_map.errors import InputError, require_utf8_name
from bldage_map.fingerprints import files_digest, unknowable
from bldage_map.grid import Grid, Window
from bldage_map.imagery.names import NameFacts
from bldage_map.settings.files import RASTER_SUFFIXES
from bldage_map.urls import is_remote, scrub_library_logs, without_secrets

REMOTE_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_TIMEOUT": 120,
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": 1,
}
# For a raster that is not stored in blocks of its own.
DEFAULT_BLOCK_SHAPE = (256, 256)
# The scale and offset of a layer that declares none.
UNSCALED = (1, 0)
_ARCHIVE_SUFFIXES = {".tar", ".tgz", ".gz", ".bz2", ".zip", ".7z"}
# A missing CRS gets an error of our own.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@dataclass(frozen=True, eq=False, kw_only=True)
class Header:
    """What a raster says of itself before a pixel is read.

    `block` is the height and width of its stored pieces, and `scales` has each layer's scale and offset.
    A cube's coordinates give `layer_facts`, and its `layer_names` are then only for messages.
    """

    name: str
    grid: Grid
    block: tuple[int, int]
    dtype: str
    layer_names: tuple[str, ...]
    scales: tuple[tuple[float, float], ...]
    tags: dict[str, str]
    files: tuple[Path, ...] = ()
    layer_facts: tuple[NameFacts, ...] = ()


class Raster(Protocol):
    """Layers on one grid: a file, a cube or an array."""

    @property
    def header(self) -> Header: ...

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        """Layers (counted from 0) in a window inside the grid, with 0 wherever data is missing."""

    def fingerprint(self) -> str:
        """Text that changes whenever the pixels may have."""


def zero_missing(values: Array, *nodata: float | None) -> Array:
    if values.dtype.kind == "f":
        values[~np.isfinite(values)] = 0
    for missing in nodata:
        if missing and np.isfinite(missing):
            with np.errstate(over="ignore"):
                values[values == missing] = 0
    return values


@contextmanager
def open_raster(location: str) -> Iterator[Any]:
    """A rasterio dataset whose failures, also while reading, become one clear error."""
    scrub_library_logs()  # A cluster's worker gets here without passing through a public function.
    settings = REMOTE_SETTINGS if is_remote(location) else {}
    try:
        with rasterio.Env(**settings), rasterio.open(location) as dataset:
            yield dataset
    except RasterioError as error:
        cause = str(error.__cause__ or error).strip().rstrip(".")
        raise InputError(_unreadable(location, cause)) from None


def _unreadable(location: str, cause: str) -> str:
    suffix = Path(without_secrets(location)).suffix.lower()
    if suffix in _ARCHIVE_SUFFIXES:
        return f"{location} is an archive. Unpack it, and give the file or folder that comes out."
    if suffix == ".hdr":
        return f"{location} is an ENVI header. Give the data file beside it, or their folder."
    if suffix not in RASTER_SUFFIXES and "not recognized" in cause:
        return f"Cannot read {location} as a raster: it is in another format. Give a GeoTIFF, or convert it to one."
    return (
        f"Cannot read {location} as a raster: {cause}. If the file is incomplete or damaged, copy or export it again."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class RasterFile:
    """Anything that GDAL opens. It is reopened for each read, so threads and workers share nothing."""

    location: str = field(repr=False)
    header: Header
    has_remote_parts: bool

    @classmethod
    def open(cls, location: str | Path) -> RasterFile:
        remote = is_remote(str(location))
        if not remote:
            require_utf8_name(Path(location))
            if not Path(location).exists():
                raise InputError(f"{location} does not exist. Check the path.")
            location = Path(location).absolute()
        location = str(location)
        name = without_secrets(location)
        with open_raster(location) as dataset:
            if not dataset.count:
                raise InputError(f"{name} holds no raster band. Export it as a GeoTIFF.")
            if not dataset.crs or dataset.transform.is_identity:
                raise InputError(
                    f"{name} has no CRS or no position. Assign one, for example with "
                    "`gdal_edit -a_srs EPSG:32631 FILE`, or in QGIS with Raster > Projections."
                )
            if not remote:
                # A truncated file lacks its last block.
                last = Window(dataset.height - 1, dataset.width - 1, 1, 1)
                dataset.read(dataset.count, window=last.ranges)
            has_remote_parts = remote or any(map(is_remote, dataset.files))
            return cls(location=location, header=_header(dataset, name), has_remote_parts=has_remote_parts)

    def read(self, indexes: Sequence[int], window: Window) -> Array:
        bands = [index + 1 for index in indexes]
        with open_raster(self.location) as dataset:
            if len(set(dataset.dtypes)) == 1:
                values: Array = dataset.read(bands, window=window.ranges)
            else:
                values = np.stack([dataset.read(band, window=window.ranges) for band in bands])
            nodata = dataset.nodatavals
            for layer, index in zip(values, indexes, strict=True):
                zero_missing(layer, nodata[index])
            if MaskFlags.per_dataset in dataset.mask_flag_enums[indexes[0]]:
                values *= dataset.read_masks(bands[0], window=window.ranges) > 0
        return values

    def fingerprint(self) -> str:
        return unknowable() if self.has_remote_parts else files_digest(self.header.files)


def _header(dataset: Any, name: str) -> Header:
    local_parts = [Path(file) for file in _parts(dataset) if not is_remote(file)]
    return Header(
        name=name,
        grid=Grid(dataset.crs.to_wkt(), dataset.transform, dataset.height, dataset.width),
        block=dataset.block_shapes[0],
        dtype=np.result_type(*dataset.dtypes).name,
        layer_names=tuple(description or "" for description in dataset.descriptions),
        scales=tuple(zip(dataset.scales, dataset.offsets, strict=True)),
        tags=dataset.tags(),
        files=tuple(file for file in local_parts if file.exists()),
    )


def _parts(dataset: Any) -> list[str]:
    """The files behind a raster, through VRTs of VRTs."""
    files: list[str] = list(dataset.files)
    for nested in [file for file in files[1:] if file.lower().endswith(".vrt")]:
        with open_raster(nested) as inner:
            files += _parts(inner)[1:]
    return files
