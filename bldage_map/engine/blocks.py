"""Blocks, the unit of computation. They are anchored to the grid, so how tiles group them cannot change a result."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from bldage_map.arrays import Flags, Indexes, PixelNumbers, position_hash
from bldage_map.grid import Grid, Window

BLOCK = 128


def all_blocks(window: Window) -> list[Window]:
    return window.split(BLOCK, BLOCK)


def blocks_touching(window: Window, grid: Grid) -> list[Window]:
    return [block for cell in window.cells(BLOCK, BLOCK) if (block := cell.overlap(grid.window))]


def blocks_of(pixels: PixelNumbers, grid: Grid) -> list[Window]:
    rows, cols = np.divmod(pixels, grid.width)
    corners = np.unique((rows - rows % BLOCK) * grid.width + cols - cols % BLOCK)
    first_pixels = [Window(corner // grid.width, corner % grid.width, 1, 1) for corner in corners.tolist()]
    return [block for pixel in first_pixels for block in blocks_touching(pixel, grid)]


def tile_side(wanted: int) -> int:
    """The side of a tile, rounded up to whole blocks."""
    return -(-wanted // BLOCK) * BLOCK


def pixel_numbers(flags: Flags, block: Window, grid: Grid) -> PixelNumbers:
    rows, cols = np.nonzero(flags)
    return (rows + block.row) * grid.width + cols + block.col


def hashed_order(blocks: Iterable[Window], grid: Grid, seed: int) -> Indexes:
    corners = np.array([block.row * grid.width + block.col for block in blocks], np.int64)
    return np.argsort(position_hash(corners, seed))


def hashed_blocks(blocks: list[Window], grid: Grid, count: int, seed: int) -> list[Window]:
    """At most `count` of the blocks, in their own order."""
    return [blocks[index] for index in np.sort(hashed_order(blocks, grid, seed + 1)[:count])]
