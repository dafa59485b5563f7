"""Step 1: decode the imagery once, decide which pixels are mapped, and measure the city."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bldage_map.arrays import Array, hashed_subset, position_hash
from bldage_map.engine.limits import require_space
from bldage_map.engine.runner import BLOCK, Runner
from bldage_map.engine.store import Store
from bldage_map.errors import InputChangedError, InputError
from bldage_map.features import gate, position
from bldage_map.features.calibration import Calibration
from bldage_map.fingerprints import digest, stamps
from bldage_map.grid import Grid, Window
from bldage_map.imagery.landsat import SENSORS
from bldage_map.imagery.opening import require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import Mask

SAMPLE_PIXELS = 10_000
SAMPLE_BLOCKS = 64
_PIECE_WIDTH = 256
# Probabilities, and the three rasters before they are compressed.
_LATER_BYTES_PER_PIXEL = 48


@dataclass(frozen=True, eq=False)
class City:
    """A surveyed city. `key` stands for its imagery and mask; nothing here depends on the shots."""

    key: str
    grid: Grid
    years: tuple[int, ...]
    sensors: Array
    counts: Store
    mapped: Store
    calibration: Calibration
    cells: Array
    mapped_per_block: dict[Window, int]
    seen_pixels: int
    clear_shares: Array

    @property
    def mapped_pixels(self) -> int:
        return sum(self.mapped_per_block.values())


@dataclass(frozen=True, eq=False)
class _Looking:
    counts: Store
    mapped: Store
    mask: Mask | None
    calibration: Calibration
    years: tuple[int, ...]


@dataclass(frozen=True)
class _Seen:
    mapped_cells: Array
    water_cells: Array
    pixels: int
    clear_by_year: Array


def survey(
    stack: Stack, mask: Mask | None, also: Array, runner: Runner, scratch: Path, most_blocks: int | None = None
) -> City:
    """`also` are pixels whose imagery is needed though they may lie outside the mask.

    With `most_blocks`, only a sample of the city is surveyed.
    """
    before = stamps(stack.files)
    grid, key = stack.grid, digest(stack.fingerprint, mask and mask.fingerprint)
    blocks = grid.window.split(BLOCK, BLOCK)
    if mask:
        blocks = sorted(
            block
            for part in runner.map("Reading the mask", _occupied, mask, grid.window.split(1024, 1024))
            for block in part
        )
    if most_blocks:
        blocks = hashed_blocks(blocks, grid, most_blocks, seed=0)
    counts = _decode(stack, {*blocks, *blocks_of(also, grid)}, runner, scratch / f"counts-{digest(stack.fingerprint)}")
    if stamps(stack.files) != before:
        raise InputChangedError(stack.name)
    blocks = [block for block in blocks if _touches(counts, block)]
    calibration = _calibrate(stack, counts, blocks)
    mapped = Store(scratch / f"mapped-{key}", grid.window, (BLOCK, BLOCK), (), "bool").created()
    seen = runner.over_blocks(
        "Finding buildings", _look, _Looking(counts, mapped, mask, calibration, stack.years), blocks
    )
    per_block = {block: count for block, found in seen.items() if (count := int(found.mapped_cells.sum()))}
    if not per_block:
        raise InputError(
            f"{stack.name} has no imagery under any building. Check that it covers them."
            if mask
            else f"Found no built-up pixel in {stack.name}. Check its bands and units with `bldage-map "
            "inspect`, or give --mask."
        )
    clear = np.sum([found.clear_by_year for found in seen.values()], axis=0) / sum(per_block.values())
    require_enough_years([year for year, share in zip(stack.years, clear, strict=True) if share], stack.name)
    sensors = np.array([SENSORS.index(sensor) for sensor in stack.sensors or ()], np.int64)
    return City(
        key, grid, stack.years, sensors, counts, mapped.holding(per_block), calibration,
        _cells(seen, grid), per_block, sum(found.pixels for found in seen.values()), clear,
    )  # fmt: skip


def blocks_of(pixels: Array, grid: Grid) -> list[Window]:
    rows, cols = np.divmod(pixels, grid.width)
    corners = np.unique(rows // BLOCK * BLOCK * grid.width + cols // BLOCK * BLOCK)
    blocks = (Window(corner // grid.width, corner % grid.width, BLOCK, BLOCK) for corner in corners.tolist())
    return [part for block in blocks if (part := block.overlap(grid.window))]


def pixel_numbers(flags: Array, block: Window, width: int) -> Array:
    rows, cols = np.nonzero(flags)
    return (rows + block.row) * width + cols + block.col


def sample_pixels(city: City, seed: int) -> Array:
    """Mapped pixels chosen by hash, from a bounded number of blocks so that the cost is bounded too."""
    blocks = hashed_blocks(list(city.mapped_per_block), city.grid, SAMPLE_BLOCKS, seed)
    pixels = np.concatenate([pixel_numbers(city.mapped.read(block), block, city.grid.width) for block in blocks])
    return np.sort(pixels[hashed_subset(pixels, SAMPLE_PIXELS, seed)])


def hashed_blocks(blocks: list[Window], grid: Grid, count: int, seed: int) -> list[Window]:
    corners = np.array([block.row * grid.width + block.col for block in blocks])
    return [blocks[index] for index in hashed_subset(corners, count, seed + 1)]


def _occupied(mask: Mask, window: Window) -> list[Window]:
    built = mask.read(window)
    return [block for block in window.split(BLOCK, BLOCK) if built[block.within(window)].any()]


def _touches(counts: Store, block: Window) -> bool:
    return any(cell.overlap(counts.extent) in counts.present for cell in block.cells(*counts.piece_shape))


def _decode(stack: Stack, blocks: set[Window], runner: Runner, folder: Path) -> Store:
    """Later passes read from here, so halos never decode, warp or composite a file's block again."""
    height, width = stack.read_shape
    piece_width = _PIECE_WIDTH if width % _PIECE_WIDTH == 0 or width >= stack.grid.width else width
    store = Store(folder, stack.grid.window, (height, piece_width), (len(stack.years), 6), "uint16").created()
    cells = sorted({cell for block in blocks for cell in block.cells(height, width)})
    windows = [window for cell in cells if (window := cell.overlap(stack.grid.window))]
    needed = sum(store.size_of(p) for window in windows for p in window.split(*store.piece_shape) if not store.has(p))
    require_space(
        folder, needed + _LATER_BYTES_PER_PIXEL * BLOCK**2 * len(blocks), "Free some, or give another --cache-dir."
    )
    written = runner.map("Reading imagery", _decode_window, (stack, store), windows)
    return store.holding(piece for pieces in written for piece in pieces)


def _decode_window(shared: tuple[Stack, Store], window: Window) -> list[Window]:
    stack, store = shared
    if window.row == window.col == 0:
        # Numba starts on one core, which is best spent while the others decode.
        gate.recent_surface(np.zeros((1, 6, 1, 1), np.uint16), Calibration.collection_2(1), stack.years[:1])
    pieces = window.split(*store.piece_shape)
    if all(map(store.has, pieces)):
        return pieces
    counts = stack.read(window)
    filled = [piece for piece in pieces if any(year[(..., *piece.within(window))].any() for year in counts)]
    for piece in filled:
        store.write(piece, counts[(..., *piece.within(window))])
    return filled


def _calibrate(stack: Stack, counts: Store, blocks: list[Window]) -> Calibration:
    if not stack.is_eight_bit:
        return Calibration.collection_2(len(stack.years))
    # Whether a block is stored depends on the file's layout; whether it has data does not.
    corners = np.array([block.row * stack.grid.width + block.col for block in blocks], np.int64)
    samples = [np.zeros((len(stack.years), 6, 0), np.uint16)]
    for index in np.argsort(position_hash(corners)):
        sample = counts.read(blocks[index])[..., ::5, ::5].reshape(len(stack.years), 6, -1)
        samples += [sample] if sample.any() else []
        if len(samples) > SAMPLE_BLOCKS:
            break
    return Calibration.eight_bit(np.concatenate(samples, axis=2))


def _look(looking: _Looking, block: Window) -> _Seen:
    window = block.grown(0 if looking.mask else gate.HALO)
    counts, inner = looking.counts.read(window), block.within(window)
    surface = gate.recent_surface(counts, looking.calibration, looking.years)
    mapped = (looking.mask.read(block) & surface.seen) if looking.mask else gate.built_up(surface)[inner]
    if mapped.any():
        looking.mapped.write(block, mapped)
    clear = [np.count_nonzero((year.max(axis=0)[inner] > 0) & mapped) for year in counts]
    return _Seen(
        position.cell_counts(mapped),
        position.cell_counts(surface.water[inner]),
        int(surface.seen[inner].sum()),
        np.array(clear),
    )


def _cells(seen: dict[Window, _Seen], grid: Grid) -> Array:
    """How many pixels of each coarse cell are mapped, and how many are water."""
    mapped, water = counts = np.zeros((2, -(-grid.height // position.CELL), -(-grid.width // position.CELL)), np.uint16)
    for block, found in seen.items():
        cells = Window(block.row // position.CELL, block.col // position.CELL, *found.mapped_cells.shape)
        place = cells.within(Window(0, 0, *mapped.shape))
        mapped[place], water[place] = found.mapped_cells, found.water_cells
    return counts
