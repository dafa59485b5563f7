"""Gather values at scattered pixels, block by block."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from bldage_map.arrays import Array, Indexes, PixelNumbers
from bldage_map.engine.blocks import blocks_of
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.grid import Grid, Window
from bldage_map.labels.masks import PixelSet

# Gives (..., pixel) values for the rows and columns of some pixels of one block.
BlockReader = Callable[[Indexes, Indexes], Array]


def gather(read: BlockReader, pixels: PixelNumbers, grid: Grid, out: Array, runner: Runner | None, label: str) -> Array:
    """Fill `out`, which is (..., pixel). Reading a few bytes a pixel is not worth a `runner`."""
    wanted = PixelSet(pixels=pixels, width=grid.width)
    blocks = blocks_of(pixels, grid)
    if runner:
        parts = runner.over_blocks(label, _read_block, (read, wanted), blocks)
    else:
        parts = {block: _read_block((read, wanted), block) for block in blocks}
    while parts:
        block, values = parts.popitem()
        out[..., wanted.indexes_in(block)] = values
    return out


def values_at(store: Store, pixels: PixelNumbers, grid: Grid, runner: Runner | None = None) -> Array:
    out = np.empty((*store.layers, len(pixels)), store.dtype)
    return gather(partial(_stored_values, store), pixels, grid, out, runner, "Sampling")


def _read_block(shared: tuple[BlockReader, PixelSet], block: Window) -> Array:
    read, wanted = shared
    return read(*np.divmod(wanted.pixels[wanted.indexes_in(block)], wanted.width))


def _stored_values(store: Store, rows: Indexes, cols: Indexes) -> Array:
    window = Window.around(rows, cols)
    values: Array = store.read(window)[..., rows - window.row, cols - window.col]
    return values
