"""The imagery round places to label."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bldage_map.arrays import Array, Counts, Indexes
from bldage_map.features.calibration import Calibration
from bldage_map.features.spectral import LOWEST_REFLECTANCE
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.stack import Stack

CHIP_HALO = 6
CHIP_SIDE = 2 * CHIP_HALO + 1
_HAZE_SAMPLE_HALO = 64


def read_chips(stack: Stack, rows: Indexes, cols: Indexes) -> Iterator[tuple[int, Array]]:
    """Each place's index and its chip of reflectance, (year, band, y, x), with NaN where nothing was seen.

    They come in the order of the files' blocks, so that each block is decoded once and few chips are held.
    """
    chips = [Window(row, col, 1, 1).grown(CHIP_HALO) for row, col in zip(rows.tolist(), cols.tolist(), strict=True)]
    if not chips:
        return
    calibration = _calibration(stack, chips[0])
    chips_in_cell = defaultdict(list)
    last_cell = {}
    for index, chip in enumerate(chips):
        for cell in chip.cells(*stack.read_shape):
            if cell.overlap(stack.grid.window):
                chips_in_cell[cell].append(index)
                last_cell[index] = cell

    shape = (len(stack.years), len(BANDS), CHIP_SIDE, CHIP_SIDE)
    unfinished: dict[int, Counts] = defaultdict(lambda: np.zeros(shape, np.uint16))
    for cell, indexes in sorted(chips_in_cell.items()):
        needed = Window.around(rows[indexes], cols[indexes]).grown(CHIP_HALO)
        window = _shared(_shared(needed, cell), stack.grid.window)
        counts = stack.read(window)
        for index in indexes:
            part = _shared(chips[index], window)
            unfinished[index][..., *part.within(chips[index])] = counts[..., *part.within(window)]
            if cell == last_cell[index]:
                yield index, _reflectance(unfinished.pop(index), calibration)


def _shared(first: Window, second: Window) -> Window:
    overlap = first.overlap(second)
    assert overlap
    return overlap


def _calibration(stack: Stack, near: Window) -> Calibration:
    if not stack.is_eight_bit:
        return Calibration.collection_2(len(stack.years))
    sample = stack.read(_shared(near.grown(_HAZE_SAMPLE_HALO), stack.grid.window))
    return Calibration.eight_bit(sample.reshape(*sample.shape[:2], -1))


def _reflectance(counts: Counts, calibration: Calibration) -> Array:
    gain = calibration.gain[..., None, None].astype(np.float32)
    offset = calibration.offset[..., None, None].astype(np.float32)
    is_seen = counts.any(axis=1, keepdims=True)
    return np.where(is_seen, np.maximum(counts * gain + offset, LOWEST_REFLECTANCE), np.float32(np.nan))
