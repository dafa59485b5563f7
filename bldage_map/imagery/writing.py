"""Write stacks and year rasters as GeoTIFFs that describe themselves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from bldage_map.errors import BldageError
from bldage_map.grid import Grid
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE
from bldage_map.imagery.units import COUNTS, UNITS_TAG

# The side of a written GeoTIFF's tiles, in pixels.
FILE_BLOCK = 256


def band_names(years: Sequence[int]) -> list[str]:
    return [f"{year}_{band}" for year in years for band in BANDS]


def create_raster(path: Path, grid: Grid, count: int, dtype: str, **settings: object) -> Any:
    """An open, tiled, compressed GeoTIFF with nodata 0."""
    defaults = {"nodata": 0, "compress": "deflate", "interleave": "band", "bigtiff": "if_safer"}
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=count,
        crs=grid.crs,
        transform=grid.transform,
        dtype=dtype,
        tiled=True,
        blockxsize=FILE_BLOCK,
        blockysize=FILE_BLOCK,
        **(defaults | settings),
    )


@contextmanager
def create_stack(
    path: Path, grid: Grid, years: Sequence[int], tags: dict[str, str], nodata: int | None = 0
) -> Iterator[Any]:
    """An open stack of Collection 2 counts, with its bands named and scaled."""
    names = band_names(years)
    with create_raster(
        path, grid, len(names), "uint16", predictor=2, zlevel=1, nodata=nodata, num_threads="all_cpus"
    ) as raster:
        raster.descriptions = names
        raster.scales = [SCALE] * len(names)
        raster.offsets = [OFFSET] * len(names)
        raster.update_tags(**{UNITS_TAG: COUNTS.name}, **tags)
        yield raster


def require_readable(path: Path) -> None:
    """GDAL can lose blocks on a full disk without raising, so a file is read back before it is published."""
    try:
        with rasterio.open(path) as raster:
            for _, window in raster.block_windows(1):
                for band in raster.indexes:
                    raster.block_size(band, window.row_off // FILE_BLOCK, window.col_off // FILE_BLOCK)
            raster.read(window=window)
    except RasterioError as error:
        raise BldageError(f"{path.name} came out damaged. Check that the disk has space, and run again.") from error
