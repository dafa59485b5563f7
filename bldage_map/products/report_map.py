"""What the report's map shows: a picture of the classes, and each mapped pixel's values for the page to unpack."""

from __future__ import annotations

import base64
import math
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import MemoryFile

from bldage_map.arrays import Array, Flags
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, Grid, Window, reproject
from bldage_map.products.legend import Colour
from bldage_map.products.stored import UNMAPPED, StoredMap

# These two bound the page's size. A larger map is shown by every second pixel, or third, and so on.
MOST_PICTURE_PIXELS = 4_500_000
MOST_MAPPED_PIXELS = 1_500_000
_READ_SIDE = 1024
_LATTICE_SIDE = 17
# The page's name for each band of the rasters beside the classes.
_BANDS = {"confidence": ("confidence",), "year": ("year", "low", "high")}


@dataclass(frozen=True, kw_only=True)
class ReportMap:
    """`frame` places the map. Of `planes`, "mapped" has a bit for each pixel, and the rest a value for each set bit."""

    picture: str
    frame: dict[str, Any]
    planes: dict[str, dict[str, Any]]

    @classmethod
    def of(cls, stored: StoredMap, mapped_pixels: int, colours: list[Colour]) -> ReportMap:
        grid = stored.grid
        excess = max(grid.height * grid.width / MOST_PICTURE_PIXELS, mapped_pixels / MOST_MAPPED_PIXELS)
        step = math.ceil(math.sqrt(excess))
        (classes,) = _sampled(stored.files.classes, step)
        mapped = classes != UNMAPPED
        # GDAL and zlib release the GIL.
        with ThreadPoolExecutor(2) as executor:
            picture = executor.submit(_png, classes, colours)
            values = {"class": classes[mapped]} | _companion_values(stored, step, mapped)
            values["mapped"] = np.packbits(mapped)
            planes = dict(zip(values, executor.map(_packed, values.values()), strict=True))
        frame = {
            "step": step,
            "width": classes.shape[1],
            "height": classes.shape[0],
            "metres": math.sqrt(grid.pixel_area()),
            "focus": _focus(mapped, step),
            "lattice": _lattice(grid),
        }
        return cls(picture=picture.result(), frame=frame, planes=planes)


def _companion_values(stored: StoredMap, step: int, mapped: Flags) -> dict[str, Array]:
    values: dict[str, Array] = {}
    for raster, names in _BANDS.items():
        path = stored.files.raster(raster)
        # Maps by 0.1.0 have no years, and a file of that name may be someone else's.
        with suppress(InputError):
            stored.companion(path)
            bands = _sampled(path, step, wanted=mapped)
            values |= {name: band[mapped] for name, band in zip(names, bands, strict=True)}
    return values


def _sampled(path: Path, step: int, wanted: Flags | None = None) -> Array:
    """Every `step`th pixel. Overviews would give a class, a year and a confidence that are not one pixel's."""
    with rasterio.open(path) as raster:
        shape = (raster.count, math.ceil(raster.height / step), math.ceil(raster.width / step))
        values = np.zeros(shape, raster.dtypes[0])
        for window in Window(0, 0, *raster.shape).split(_READ_SIDE, _READ_SIDE):
            rows, cols = (slice(math.ceil(start / step), math.ceil(stop / step)) for start, stop in window.ranges)
            if wanted is None or wanted[rows, cols].any():
                block = raster.read(window=window.ranges)
                values[:, rows, cols] = block[:, -window.row % step :: step, -window.col % step :: step]
    return values


def _packed(values: Array) -> dict[str, Any]:
    """Deflated, in as few bytes as hold the values less their `offset`."""
    offset = int(values.min()) if values.size else 0
    above = values - offset
    size = 1 if above.max(initial=0) < 2**8 else 2
    # The values are too noisy for a search for repeats to be worth its time.
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    data = deflate.compress(above.astype(f"<u{size}").tobytes()) + deflate.flush()
    return {"offset": offset, "size": size, "data": base64.b64encode(data).decode()}


def _focus(mapped: Flags, step: int) -> list[int]:
    """The left, top, right and bottom of what is mapped."""
    rows = np.flatnonzero(mapped.any(axis=1))
    cols = np.flatnonzero(mapped.any(axis=0))
    if not len(rows):
        height, width = mapped.shape
        return [0, 0, width * step, height * step]
    return [int(edge) * step for edge in (cols[0], rows[0], cols[-1] + 1, rows[-1] + 1)]


def _lattice(grid: Grid) -> dict[str, Any]:
    """Degrees at points across the grid, for the page to interpolate. Longitudes run on past 180."""
    along = np.linspace(0, 1, _LATTICE_SIDE)
    rows, cols = np.meshgrid(along * grid.height, along * grid.width, indexing="ij")
    longitudes, latitudes = reproject(*grid.to_world(rows.ravel(), cols.ravel()), grid.crs, DEGREES)
    return {
        "rowStep": rows[1, 0],
        "colStep": cols[0, 1],
        "longitudes": np.unwrap(longitudes, period=360).reshape(rows.shape).round(6).tolist(),
        "latitudes": latitudes.reshape(rows.shape).round(6).tolist(),
    }


def _png(classes: Array, colours: list[Colour]) -> str:
    """A data URL, which shows even where a mail program runs no scripts."""
    height, width = classes.shape
    palette = {value: (*colour, 255) for value, colour in enumerate(colours, 1)}
    palette[UNMAPPED] = (0, 0, 0, 0)
    bits = 4 if len(palette) <= 2**4 else 8
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), MemoryFile() as memory:
        with memory.open("PNG", width=width, height=height, count=1, dtype="uint8", nbits=bits, zlevel=1) as picture:
            picture.write(classes, 1)
            picture.write_colormap(1, palette)
        return "data:image/png;base64," + base64.b64encode(memory.read()).decode()
