"""One grid for many rasters, and reading any raster on it without blending values."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from affine import Affine

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window, landsat_grid, parse_crs, same_crs, utm_crs
from bldage_map.imagery.sources import Raster

Shift = tuple[int, int]


def common_grid(grids: Sequence[Grid]) -> Grid:
    """The lattice that most rasters share, extended to hold them all. Degrees become 30 m UTM pixels."""
    lattices = Counter(map(_lattice, grids))
    reference = max(grids, key=lambda grid: lattices[_lattice(grid)])
    if parse_crs(reference.crs).is_geographic:
        crs = parse_crs(utm_crs(reference.centre_degrees[0])).to_wkt()
        reference = landsat_grid(reference.bounds(crs), crs)
    elif not _north_up(reference):
        reference = _turned_north_up(reference)
    windows = [_placed(grid, reference) for grid in dict.fromkeys(grids)]
    rows = np.array([(window.row, window.row + window.height - 1) for window in windows])
    cols = np.array([(window.col, window.col + window.width - 1) for window in windows])
    return reference.cropped(Window.around(rows, cols))


@lru_cache(maxsize=4096)
def shift_between(raster: Grid, target: Grid) -> Shift | None:
    """Where the raster's first pixel lies on the target, if their pixels have one size and direction.

    An offset of exactly half a pixel rounds towards no shift: such headers confuse corner and centre.
    """
    ours, theirs = raster.transform, target.transform
    drift = max(abs(ours[i] - theirs[i]) for i in (0, 1, 3, 4)) * max(raster.height, raster.width)
    if drift > 0.01 * abs(theirs.a) or not same_crs(raster.crs, target.crs):
        return None
    rows, cols = target.to_pixels(np.array(ours.c), np.array(ours.f), target.crs)
    row, col = (int(math.copysign(math.floor(abs(at) + 0.499), at)) for at in (float(rows), float(cols)))
    return row, col


def read_aligned(raster: Raster, indexes: Sequence[int], grid: Grid, window: Window) -> Array | None:
    """The raster's nearest pixels for a window of `grid`, or None if it lies elsewhere."""
    own = raster.header.grid
    if (shift := shift_between(own, grid)) is None:
        return _resampled(raster, indexes, grid, window)
    wanted = Window(window.row - shift[0], window.col - shift[1], *window.shape)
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
    span, offsets, inside = nearest
    values = raster.read(indexes, span).reshape(len(indexes), -1).take(offsets, axis=1)
    values *= inside
    return values


@lru_cache(maxsize=4)
def _nearest_pixels(own: Grid, grid: Grid, window: Window) -> tuple[Window, Array, Array] | None:
    """Remembered, because a scene's band files all ask in turn."""
    reach = _footprint(own, grid)
    if reach and not reach.grown(1).overlap(window):
        return None
    rows, cols = np.mgrid[window.row : window.row + window.height, window.col : window.col + window.width]
    rows, cols = own.to_pixels(*grid.to_world(rows + 0.5, cols + 0.5), grid.crs)
    inside = own.holds(rows, cols)
    if not inside.any():
        return None
    rows, cols = (np.where(inside, at, at[inside][0]).astype(np.int64) for at in (rows, cols))
    span = Window.around(rows, cols)
    return span, (rows - span.row) * span.width + cols - span.col, inside


_footprint = lru_cache(maxsize=4096)(Grid.footprint_on)


def _placed(grid: Grid, reference: Grid) -> Window:
    if shift := shift_between(grid, reference):
        return Window(*shift, grid.height, grid.width)
    if window := grid.footprint_on(reference):
        return window
    raise InputError(f"An image in {grid.crs_name} has no place in {reference.crs_name}. Check its CRS.")


def _lattice(grid: Grid) -> tuple[object, ...]:
    t = grid.transform
    phase = (round(t.c / t.a % 1, 2) % 1, round(t.f / t.e % 1, 2) % 1) if t.a and t.e else ()
    return grid.crs, f"{t.a:.6g} {t.b:.6g} {t.e:.6g}", phase


def _north_up(grid: Grid) -> bool:
    t = grid.transform
    return bool(t.a > 0 > t.e and t.b == t.d == 0)


def _turned_north_up(grid: Grid) -> Grid:
    t = grid.transform
    across, down = math.hypot(t.a, t.d), math.hypot(t.b, t.e)
    left, bottom, right, top = grid.bounds(grid.crs)
    shape = round((top - bottom) / down), round((right - left) / across)
    return Grid(grid.crs, Affine(across, 0, left, 0, -down, top), *shape)
