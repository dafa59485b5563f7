"""Where a pixel lies in its city, from a coarse grid of water and mapped pixels."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Features, Flags
from bldage_map.grid import Grid, Window
from bldage_map.kernels import kernel

NAMES = ("distance_to_centre", "distance_to_water", "district_density")
CELL = 16
_DISTRICT_SIGMA_CELLS = 1.5
_WATER_SHARE = 0.1
_FARTHEST_WATER_CELLS = 16


def cell_counts(flags: Flags) -> Array:
    """How many pixels are set in each cell of a window that starts on a cell's corner."""
    height, width = flags.shape
    strips = np.add.reduceat(flags.astype(np.uint16), np.arange(0, height, CELL), axis=0)
    return np.add.reduceat(strips, np.arange(0, width, CELL), axis=1)


def mosaic(cells_by_block: dict[Window, Array], grid: Grid) -> Array:
    """The cell counts of a whole grid, from those of its blocks."""
    whole = Window(0, 0, -(-grid.height // CELL), -(-grid.width // CELL))
    counts = np.zeros(whole.shape, np.uint16)
    for block, cells in cells_by_block.items():
        place = Window(block.row // CELL, block.col // CELL, *cells.shape)
        counts[place.within(whole)] = cells
    return counts


def position_grids(mapped: Array, water: Array) -> Array:
    """Each cell's relative distance to the city's centre, its distance to water, and the density around it."""
    from scipy import ndimage

    rows, cols = np.ogrid[: mapped.shape[0], : mapped.shape[1]]
    weights = mapped / mapped.sum()
    centre_row = (rows * weights).sum()
    centre_col = (cols * weights).sum()
    squared_distances = (rows - centre_row) ** 2 + (cols - centre_col) ** 2
    squared_radius = max((squared_distances * weights).sum(), 1)

    dry = water < _WATER_SHARE * CELL**2
    to_water = np.full(dry.shape, np.inf) if dry.all() else ndimage.distance_transform_edt(dry)
    grids = {
        "distance_to_centre": np.sqrt(squared_distances / squared_radius),
        "distance_to_water": np.minimum(to_water, _FARTHEST_WATER_CELLS),
        "district_density": ndimage.gaussian_filter(mapped / CELL**2, _DISTRICT_SIGMA_CELLS, mode="constant"),
    }
    return np.stack([grids[name] for name in NAMES]).astype(np.float32)


@kernel
def interpolate(grids: Array, rows: Array, cols: Array, out: Features) -> None:
    """The grids at pixel positions, bilinear between cell centres."""
    _, height, width = grids.shape
    for pixel in range(len(rows)):
        y = min(max((rows[pixel] + 0.5) / CELL - 0.5, 0.0), height - 1.0)
        x = min(max((cols[pixel] + 0.5) / CELL - 0.5, 0.0), width - 1.0)
        top = int(y)
        left = int(x)
        bottom = min(top + 1, height - 1)
        right = min(left + 1, width - 1)
        for i in range(len(grids)):
            upper = grids[i, top, left] + (x - left) * (grids[i, top, right] - grids[i, top, left])
            lower = grids[i, bottom, left] + (x - left) * (grids[i, bottom, right] - grids[i, bottom, left])
            out[i, pixel] = upper + (y - top) * (lower - upper)
