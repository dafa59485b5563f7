"""Decode imagery once, into scratch files, so that halos never decode, warp or composite a file's block again."""

from __future__ import annotations

import numpy as np

from bldage_map.engine.limits import require_space
from bldage_map.engine.store import Store
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import InputChangedError
from bldage_map.features.calibration import Calibration
from bldage_map.features.surface import recent_surface
from bldage_map.fingerprints import digest, stamps
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.stack import Stack

_PIECE_WIDTH = 256
# The surface, the probabilities, and the rasters before they are compressed.
_LATER_BYTES_PER_PIXEL = 68


def decode(stack: Stack, blocks: set[Window], workspace: Workspace) -> Store:
    """The (year, band, y, x) counts of at least these blocks."""
    before = stamps(stack.files)
    height, width = stack.read_shape
    splits_evenly = width % _PIECE_WIDTH == 0 or width >= stack.grid.width
    store = Store(
        folder=workspace.scratch / f"counts-{digest(stack.fingerprint)}",
        extent=stack.grid.window,
        piece_shape=(height, _PIECE_WIDTH if splits_evenly else width),
        layers=(len(stack.years), len(BANDS)),
        dtype="uint16",
    )
    cells = sorted({cell for block in blocks for cell in block.cells(height, width)})
    windows = [window for cell in cells if (window := cell.overlap(stack.grid.window))]

    pieces = [piece for window in windows for piece in window.split(*store.piece_shape)]
    needed = sum(store.size_of(piece) for piece in pieces if not store.has(piece))
    needed += _LATER_BYTES_PER_PIXEL * sum(block.height * block.width for block in blocks)
    require_space(store.folder, needed, "Free some, or give another --cache-dir.")

    written = workspace.runner.map("Reading imagery", _decode_window, (stack, store), windows)
    if stamps(stack.files) != before:
        raise InputChangedError(stack.name)
    return store.holding(piece for some in written for piece in some)


def _decode_window(shared: tuple[Stack, Store], window: Window) -> list[Window]:
    """The window's pieces that hold data."""
    stack, store = shared
    if window.row == window.col == 0:
        # Numba starts on one core, which is best spent while the others decode.
        recent_surface(np.zeros((1, len(BANDS), 1, 1), np.uint16), Calibration.collection_2(1), stack.years[:1])
    pieces = window.split(*store.piece_shape)
    if all(map(store.has, pieces)):
        return pieces
    counts = stack.read(window)
    filled = []
    for piece in pieces:
        values = counts[(..., *piece.within(window))]
        if any(year.any() for year in values):
            store.write(piece, values)
            filled.append(piece)
    return filled
