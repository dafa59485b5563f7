"""One grid for many rasters, and reading any raster on it without blending values."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from affine import Affine

from bldage_map.arrays import Array, Flags, Indexes
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window, landsat_grid, parse_crs, same_crs, utm_crs
from bldage_map.imagery.sources import Raster

# How far, in pixels, two grids may drift apart from edge to edge and still share a lattice.
_MAX_DRIFT = 0.01


class Shift(NamedTuple):
    rows: int
    cols: int


class _Nearest(NamedTuple):
    """The `span` of a raster to read, each wanted pixel's offset in it, and whether the raster has that pixel."""

    span: Window
    offsets: Indexes
    inside: Flags


def common_grid(grids: Sequence[Grid]) -> Grid:
    """The lattice that most rasters share, extended to hold them all. Degrees become 30 m UTM pixels."""
    lattices = Counter(map(_lattice, grids))
    reference = max(grids, key=lambda grid: lattices[_lattice(grid)])
    if parse_crs(reference.crs).is_geographic:
        longitude, _ = reference.centre_degrees
        crs = parse_crs(utm_crs(longitude)).to_wkt()
        reference = landsat_grid(reference.bounds(crs), crs)
    elif not _north_up(reference):
        reference = _turned_north_up(reference)
    windows = [_placed(grid, reference) for grid in dict.fromkeys(grids)]
    rows = np.array([(window.row, window.row + window.height - 1) for window in windows])
    cols = np.array([(window.col, window.col + window.width - 1) for window in windows])
    return reference.cropped(Window.around(rows, cols))


@lru_cache(maxsize=4096)
def shift_between(own: Grid, target: Grid) -> Shift | None:
    """Where a grid's first pixel lies on the target, if their pixels have one size and direction."""
    ours = own.transform
    theirs = target.transform
    differences = (ours.a - theirs.a, ours.b - theirs.b, ours.d - theirs.d, ours.e - theirs.e)
    drift = max(map(abs, differences)) * max(own.height, own.width)
    if drift > _MAX_DRIFT * abs(theirs.a) or not same_crs(own.crs, target.crs):
        return None
    row, col = target.to_pixels(np.array(ours.c), np.array(ours.f), target.crs)
    return Shift(_whole_pixels(float(row)), _whole_pixels(float(col)))


def _whole_pixels(offset: float) -> int:
    """Exactly half a pixel rounds towards no shift: such headers confuse corner and centre."""
    distance = math.floor(abs(offset) + 0.499)
    return int(math.copysign(distance, offset))


def read_aligned(raster: Raster, indexes: Sequence[int], grid: Grid, window: Window) -> Array | None:
    """The raster's nearest pixels for a window of `grid`, or None if it lies elsewhere."""
    own = raster.header.grid
    shift = shift_between(own, grid)
    if shift is None:
        return _resampled(raster, indexes, grid, window)
    wanted = Window(window.row - shift.rows, window.col - shift.cols, *window.shape)
    present = wanted.overlap(own.window)
    if present is None:
        return None
    values = raster.read(indexes, present)
    if present == wanted:
        return values
    padded = np.zeros((len(indexes), *window.shape), values.dtype)
    padded[(..., *present.within(wanted))] = values
    return padded


def _resampled(raster: Raster, indexes: Sequence[int], grid: Grid, window: Window) -> Array | None:
    nearest = _nearest_pixels(raster.header.grid, grid, window)
    if nearest is None:
        return None
    planes = raster.read(indexes, nearest.span).reshape(len(indexes), -1)
    values = planes.take(nearest.offsets, axis=1)
    values *= nearest.inside
    return values


@lru_cache(maxsize=4)
def _nearest_pixels(own: Grid, grid: Grid, window: Window) -> _Nearest | None:
    """Remembered, because a scene's band files all ask in turn."""
    reach = _footprint(own, grid)
    if reach and not reach.grown(1).overlap(window):
        return None
    rows, cols = np.mgrid[window.row : window.row + window.height, window.col : window.col + window.width]
    rows, cols = own.to_pixels(*grid.to_world(rows + 0.5, cols + 0.5), grid.crs)
    inside = own.holds(rows, cols)
    if not inside.any():
        return None
    # Pixels outside borrow a position inside, so that they do not widen the span.
    rows = np.where(inside, rows, rows[inside][0]).astype(np.int64)
    cols = np.where(inside, cols, cols[inside][0]).astype(np.int64)
    span = Window.around(rows, cols)
    offsets = (rows - span.row) * span.width + cols - span.col
    return _Nearest(span, offsets, inside)


_footprint = lru_cache(maxsize=4096)(Grid.footprint_on)


def _placed(grid: Grid, reference: Grid) -> Window:
    if shift := shift_between(grid, reference):
        return Window(*shift, grid.height, grid.width)
    if window := grid.footprint_on(reference):
        return window
    raise InputError(f"An image in {grid.crs_name} has no place in {reference.crs_name}. Check its CRS.")


def _lattice(grid: Grid) -> tuple[object, ...]:
    """A key that grids share if their pixels' edges coincide."""
    t = grid.transform
    phase = (_phase(t.c, t.a), _phase(t.f, t.e)) if t.a and t.e else ()
    return grid.crs, f"{t.a:.6g} {t.b:.6g} {t.e:.6g}", phase


def _phase(origin: float, step: float) -> float:
    """The share of a pixel by which edges miss the multiples of `step`, where 0.999 is 0."""
    return round(origin / step % 1, 2) % 1


def _north_up(grid: Grid) -> bool:
    t = grid.transform
    return bool(t.a > 0 > t.e and t.b == t.d == 0)


def _turned_north_up(grid: Grid) -> Grid:
    t = grid.transform
    across = math.hypot(t.a, t.d)
    down = math.hypot(t.b, t.e)
    left, bottom, right, top = grid.bounds(grid.crs)
    height = round((top - bottom) / down)
    width = round((right - left) / across)
    return Grid(grid.crs, Affine(across, 0, left, 0, -down, top), height, width)
