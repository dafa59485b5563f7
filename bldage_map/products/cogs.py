"""Byte rasters as Cloud Optimized GeoTIFFs, written window by window."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from bldage_map.arrays import Array
from bldage_map.errors import WriteError
from bldage_map.grid import Grid, Window
from bldage_map.imagery.writing import FILE_BLOCK, create_raster
from bldage_map.products.legend import Colour

_GDAL_CACHE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class ByteRaster:
    path: Path
    band_names: Sequence[str]
    read: Callable[[Window], Array]
    nodata: int
    colours: Sequence[Colour] = ()
    tags: dict[str, str] = field(default_factory=dict)


def write_cog(raster: ByteRaster, grid: Grid, windows: Sequence[Window], scratch: Path) -> None:
    """Only `windows`, which follow the file's blocks, hold data."""
    try:
        _write(raster, grid, windows, scratch)
        whole = _reads_back(raster, windows)
    except (RasterioError, CPLE_BaseError, SystemError):
        whole = False
    if not whole:
        raise WriteError(raster.path.name)


def _write(raster: ByteRaster, grid: Grid, windows: Sequence[Window], scratch: Path) -> None:
    plain = scratch / f"plain-{raster.path.name}"
    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_PAM_ENABLED="NO"):
        settings = {
            "nodata": raster.nodata,
            "compress": "none",
            "sparse_ok": True,
            "photometric": "palette" if raster.colours else "minisblack",
        }
        with create_raster(plain, grid, len(raster.band_names), "uint8", **settings) as file:
            file.descriptions = raster.band_names
            file.update_tags(**raster.tags)
            if raster.colours:
                file.write_colormap(1, {0: (0, 0, 0, 0)} | {i: (*c, 255) for i, c in enumerate(raster.colours, 1)})
            for window in windows:
                file.write(raster.read(window), window=window.ranges)
        rasterio.shutil.copy(
            plain, raster.path, driver="COG", compress="deflate", level=1, blocksize=FILE_BLOCK, bigtiff="if_safer",
            # Any blend of classes would invent others.
            overview_resampling="mode" if raster.colours else "average",
        )  # fmt: skip
        plain.unlink()


def _reads_back(raster: ByteRaster, windows: Sequence[Window]) -> bool:
    """GDAL can lose blocks on a full disk without raising."""
    with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES), rasterio.open(raster.path) as file:
        return all((file.read(window=window.ranges) == raster.read(window)).all() for window in windows)
