"""Pixel grids and rectangular windows on them."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from affine import Affine
from odc.geo.geobox import GeoBox
from pyproj import CRS, Geod, Transformer

from bldage_map.arrays import Array, Flags, PixelNumbers

if TYPE_CHECKING:
    import xarray as xr

DEGREES = "EPSG:4326"
Bounds = tuple[float, float, float, float]

_OUTLINE_POINTS_A_SIDE = 21
# An edge this share of a pixel past a boundary is rounding error, and claims no further pixel.
_EDGE_TOLERANCE = 1e-3
LANDSAT_PIXEL_METRES = 30
_LANDSAT_EDGE_METRES = 15


class Window(NamedTuple):
    """A rectangle of pixels. It may reach beyond its grid."""

    row: int
    col: int
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def grown(self, halo: int) -> Window:
        return Window(self.row - halo, self.col - halo, self.height + 2 * halo, self.width + 2 * halo)

    def overlap(self, other: Window) -> Window | None:
        row = max(self.row, other.row)
        col = max(self.col, other.col)
        height = min(self.row + self.height, other.row + other.height) - row
        width = min(self.col + self.width, other.col + other.width) - col
        if height <= 0 or width <= 0:
            return None
        return Window(row, col, height, width)

    def within(self, outer: Window) -> tuple[slice, slice]:
        """Where this window lies in an array that covers `outer`."""
        row = self.row - outer.row
        col = self.col - outer.col
        return slice(row, row + self.height), slice(col, col + self.width)

    def cells(self, height: int, width: int) -> list[Window]:
        """The cells that touch this window, in a lattice anchored to pixel (0, 0)."""
        return [
            Window(row, col, height, width)
            for row in range(self.row // height * height, self.row + self.height, height)
            for col in range(self.col // width * width, self.col + self.width, width)
        ]

    def split(self, height: int, width: int) -> list[Window]:
        """This window cut along that lattice.

        >>> [piece.shape for piece in Window(0, 0, 4, 5).split(4, 4)]
        [(4, 4), (4, 1)]
        """
        parts = (cell.overlap(self) for cell in self.cells(height, width))
        return [part for part in parts if part]

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The form that rasterio takes as a window."""
        return (self.row, self.row + self.height), (self.col, self.col + self.width)

    @classmethod
    def around(cls, rows: Array, cols: Array) -> Window:
        row = int(rows.min())
        col = int(cols.min())
        return cls(row, col, int(rows.max()) - row + 1, int(cols.max()) - col + 1)


@lru_cache(maxsize=64)
def parse_crs(crs: str) -> CRS:
    return CRS.from_user_input(crs)


@lru_cache(maxsize=64)
def same_crs(first: str, second: str) -> bool:
    return first == second or parse_crs(first).equals(parse_crs(second), ignore_axis_order=True)


@lru_cache(maxsize=64)
def transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(x: Array, y: Array, source: str, target: str) -> tuple[Array, Array]:
    """Coordinates in another CRS; infinite where they have no place in it."""
    if same_crs(source, target):
        return x, y
    new_x, new_y = transformer(source, target).transform(x, y)
    return np.asarray(new_x), np.asarray(new_y)


@lru_cache(maxsize=64)
def _world_width(crs: str) -> float | None:
    """After how much x repeats, in a CRS that cuts the world at 180 degrees, as degrees and Web Mercator do."""
    parsed = parse_crs(crs)
    if parsed.is_geographic:
        return round(math.tau / parsed.axis_info[0].unit_conversion_factor, 6)
    if not parsed.is_projected:
        return None
    x, _ = reproject(np.array([-180.0, 180, -180, 180]), np.array([0.0, 0, 60, 60]), DEGREES, crs)
    if not np.isfinite(x).all():
        return None
    at_equator = float(x[1] - x[0])
    at_60_north = float(x[3] - x[2])
    is_cylindrical = at_equator > 1 and math.isclose(at_equator, at_60_north)
    return at_equator if is_cylindrical else None


def _wrapped_near(x: Array, middle: float, crs: str) -> Array:
    """The same meridians, numbered on the side of 180 degrees where `middle` lies."""
    width = _world_width(crs)
    if width is None:
        return x
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(x), x - width * np.round((x - middle) / width), x)


@dataclass(frozen=True)
class Grid:
    """Where a raster's pixels lie. A pixel is numbered `row * width + col`.

    It adds to odc-geo's `GeoBox` what mapping needs: exact pixel edges, and longitudes that run on past 180 degrees.
    """

    crs: str
    transform: Affine
    height: int
    width: int

    @property
    def geobox(self) -> GeoBox:
        return GeoBox((self.height, self.width), self.transform, self.crs)

    def coordinates(self) -> dict[Hashable, xr.DataArray]:
        """xarray's coordinates for the dimensions ("y", "x"): the pixels' centres, and `spatial_ref`."""
        from odc.geo.xr import xr_coords

        return dict(xr_coords(self.geobox, dims=("y", "x")))

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    def to_world(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """Coordinates of fractional pixel positions; (0, 0) is the first pixel's outer corner."""
        x, y = self.geobox.pix2wld(cols, rows)
        return x, y

    def to_pixels(self, x: Array, y: Array, crs: str) -> tuple[Array, Array]:
        """Fractional rows and columns of coordinates in `crs`."""
        x, y = reproject(x, y, crs, self.crs)
        middle_x, _ = self._centre
        x = _wrapped_near(x, float(middle_x[0]), self.crs)
        # GeoBox multiplies by a rounded inverse, which can put a point on a pixel's edge in the pixel before.
        t = self.transform
        determinant = t.a * t.e - t.b * t.d
        with np.errstate(invalid="ignore"):
            east = x - t.c
            north = y - t.f
            rows = (t.a * north - t.d * east) / determinant
            cols = (t.e * east - t.b * north) / determinant
        return rows, cols

    def holds(self, rows: Array, cols: Array) -> Flags:
        return (rows >= 0) & (rows < self.height) & (cols >= 0) & (cols < self.width)

    def centres(self, pixels: PixelNumbers) -> tuple[Array, Array]:
        rows, cols = np.divmod(pixels, self.width)
        return self.to_world(rows + 0.5, cols + 0.5)

    def outline(self) -> tuple[Array, Array]:
        """Points along the edge, dense enough to bound the grid in another CRS."""
        # GeoBox's own boundary is in single precision.
        along = np.linspace(0, 1, _OUTLINE_POINTS_A_SIDE)
        zero = np.zeros_like(along)
        one = np.ones_like(along)
        rows = np.concatenate([zero, along, one, along[::-1]]) * self.height
        cols = np.concatenate([along, one, along[::-1], zero]) * self.width
        return self.to_world(rows, cols)

    def bounds(self, crs: str) -> Bounds:
        """Across 180 degrees they run on, as from 179.9 to 180.1."""
        x, y = reproject(*self.outline(), self.crs, crs)
        if not same_crs(self.crs, crs):
            middle, _ = reproject(*self._centre, self.crs, crs)
            if np.isfinite(middle[0]):
                x = _wrapped_near(x, float(middle[0]), crs)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    def footprint_on(self, other: Grid) -> Window | None:
        """The window of `other` that this grid covers, which may reach beyond `other`. None if it cannot be told."""
        world_width = _world_width(self.crs)
        if world_width and abs(self.transform.a) * self.width > world_width / 2:
            # In another CRS, the edge of most of the world does not enclose it.
            return None
        rows, cols = other.to_pixels(*self.outline(), self.crs)
        if not (np.isfinite(rows).all() and np.isfinite(cols).all()):
            return None
        top = math.floor(rows.min() + _EDGE_TOLERANCE)
        left = math.floor(cols.min() + _EDGE_TOLERANCE)
        bottom = math.ceil(rows.max() - _EDGE_TOLERANCE)
        right = math.ceil(cols.max() - _EDGE_TOLERANCE)
        return Window(top, left, bottom - top, right - left)

    def cropped(self, window: Window) -> Grid:
        """The grid of a window, which may reach beyond this one."""
        moved = self.geobox.translate_pix(window.col, window.row)
        return Grid(self.crs, moved.transform, window.height, window.width)

    def refined(self, factor: int) -> Grid:
        """The same ground in pixels `factor` times smaller."""
        # GeoBox's zoom multiplies by a rounded 1 / factor.
        t = self.transform
        finer = Affine(t.a / factor, t.b / factor, t.c, t.d / factor, t.e / factor, t.f)
        return Grid(self.crs, finer, self.height * factor, self.width * factor)

    @property
    def _centre(self) -> tuple[Array, Array]:
        return self.to_world(np.array([self.height / 2]), np.array([self.width / 2]))

    @property
    def centre_degrees(self) -> tuple[float, float]:
        longitude, latitude = reproject(*self._centre, self.crs, DEGREES)
        return float(longitude[0]), float(latitude[0])

    def pixel_area(self, row: float | None = None, col: float | None = None) -> float:
        """Square metres of ground under one pixel (by default the middle one), whatever the projection."""
        top = self.height / 2 if row is None else row
        left = self.width / 2 if col is None else col
        rows = top + np.array([0, 0, 1, 1])
        cols = left + np.array([0, 1, 1, 0])
        corners = reproject(*self.to_world(rows, cols), self.crs, DEGREES)
        signed_area, _ = Geod(ellps="WGS84").polygon_area_perimeter(*corners)
        return abs(signed_area)

    @property
    def crs_name(self) -> str:
        return parse_crs(self.crs).name


def utm_crs(longitude: float) -> str:
    """Landsat's choice: the northern UTM code in both hemispheres."""
    return f"EPSG:{32601 + int((longitude + 180) % 360 // 6)}"


def landsat_grid(bounds: Bounds, crs: str) -> Grid:
    """The 30 m grid over `bounds` whose edges lie where Landsat's do, at 15 modulo 30."""
    size = LANDSAT_PIXEL_METRES
    offset = _LANDSAT_EDGE_METRES
    in_pixels = [(edge - offset) / size for edge in bounds]
    left, bottom = (math.floor(edge + 1e-6) for edge in in_pixels[:2])
    right, top = (math.ceil(edge - 1e-6) for edge in in_pixels[2:])
    transform = Affine(size, 0, left * size + offset, 0, -size, top * size + offset)
    return Grid(crs, transform, top - bottom, right - left)
