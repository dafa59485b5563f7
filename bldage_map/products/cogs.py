"""Rasters as Cloud Optimized GeoTIFFs, written window by window."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from bldage_map.arrays import Array
from bldage_map.errors import WriteError
from bldage_map.grid import Grid, Window
from bldage_map.imagery.writing import FILE_BLOCK, create_raster
from bldage_map.products.legend import Colour
from bldage_map.products.rasters import MapRaster

_GDAL_CACHE_BYTES = 32 * 2**20


@dataclass(frozen=True, kw_only=True)
class Cog:
    """A file to write. Only the `filled` windows hold data."""

    path: Path
    raster: MapRaster
    grid: Grid
    read: Callable[[Window], Array]
    filled: Sequence[Window]
    colours: Sequence[Colour]
    tags: dict[str, str]

    def write(self, scratch: Path) -> None:
        plain = scratch / f"plain-{self.path.name}"
        try:
            with rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_PAM_ENABLED="NO"):
                self._write_plain(plain)
                self._compress(plain)
                plain.unlink()
                is_whole = self._reads_back()
        except (RasterioError, CPLE_BaseError, SystemError):
            is_whole = False
        if not is_whole:
            raise WriteError(self.path.name)

    @property
    def _windows(self) -> list[Window]:
        """The file's own blocks that hold data."""
        cells = {cell for window in self.filled for cell in window.cells(FILE_BLOCK, FILE_BLOCK)}
        return [window for cell in sorted(cells) if (window := cell.overlap(self.grid.window))]

    def _write_plain(self, path: Path) -> None:
        raster = self.raster
        settings = {
            "nodata": raster.nodata,
            "compress": "none",
            "sparse_ok": True,
            "photometric": "palette" if self.colours else "minisblack",
        }
        with create_raster(path, self.grid, len(raster.band_names), raster.dtype, **settings) as file:
            file.descriptions = raster.band_names
            file.update_tags(**self.tags)
            if self.colours:
                opaque = {value: (*colour, 255) for value, colour in enumerate(self.colours, 1)}
                file.write_colormap(1, {0: (0, 0, 0, 0)} | opaque)
            for window in self._windows:
                file.write(self.read(window), window=window.ranges)

    def _compress(self, plain: Path) -> None:
        rasterio.shutil.copy(
            plain,
            self.path,
            driver="COG",
            compress="deflate",
            level=1,
            blocksize=FILE_BLOCK,
            bigtiff="if_safer",
            overview_resampling=self._resampling,
        )

    @property
    def _resampling(self) -> str:
        """Any blend of classes would invent others, and other whole numbers may be codes too."""
        if self.colours:
            return "mode"
        is_continuous = np.issubdtype(self.raster.variables[0].dtype, np.floating)
        return "average" if is_continuous else "nearest"

    def _reads_back(self) -> bool:
        """GDAL can lose blocks on a full disk without raising."""
        may_hold_nan = np.issubdtype(self.raster.dtype, np.floating)
        with rasterio.open(self.path) as file:
            return all(
                np.array_equal(file.read(window=window.ranges), self.read(window), equal_nan=may_hold_nan)
                for window in self._windows
            )
