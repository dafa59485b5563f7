"""Step 1: decode the imagery, decide which pixels are mapped, and measure the city."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Counts, Flags, PixelNumbers, hashed_subset
from bldage_map.engine import blocks as blocking
from bldage_map.engine.decoding import decode
from bldage_map.engine.gathering import values_at
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import InputError
from bldage_map.features import gate, position
from bldage_map.features.calibration import Calibration
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.landsat import BANDS, SENSORS
from bldage_map.imagery.opening import require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import Mask
from bldage_map.products.boundary import Boundary

SAMPLE_PIXELS = 10_000
SAMPLE_BLOCKS = 128
_MASK_WINDOW = 1024
_CALIBRATION_BLOCKS = 64
_CALIBRATION_STRIDE = 5
# Pixels at a boundary's edge are judged by the ground this far beyond it.
_BOUNDARY_HALO = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class City:
    """A surveyed city. `key` stands for its imagery and mask. The cells are those of `features.position`."""

    key: str
    grid: Grid
    years: tuple[int, ...]
    sensors: Array
    counts: Store
    decoded_blocks: frozenset[Window]
    calibration: Calibration
    mapped: Store
    mapped_per_block: dict[Window, int]
    mapped_per_cell: Array
    water_per_cell: Array
    seen_pixels: int
    clear_shares: Array

    @property
    def mapped_pixels(self) -> int:
        return sum(self.mapped_per_block.values())

    @property
    def pixel_metres(self) -> float:
        return round(math.sqrt(self.grid.pixel_area()), 1)

    def is_mapped(self, pixels: PixelNumbers) -> Flags:
        return values_at(self.mapped, pixels, self.grid)

    def counts_at(self, pixels: PixelNumbers, runner: Runner) -> Counts:
        return values_at(self.counts, pixels, self.grid, runner)

    def has_imagery(self, pixels: PixelNumbers, runner: Runner) -> Flags:
        found = self.is_mapped(pixels)
        found[~found] = self.counts_at(pixels[~found], runner).any(axis=(0, 1))
        return found

    def mapped_in(self, block: Window) -> PixelNumbers:
        return blocking.pixel_numbers(self.mapped.read(block), block, self.grid)

    def sample(self, seed: int) -> PixelNumbers:
        """Mapped pixels chosen by hash, from a bounded number of blocks so that the cost is bounded too."""
        blocks = blocking.hashed_blocks(list(self.mapped_per_block), self.grid, SAMPLE_BLOCKS, seed)
        pixels = np.concatenate([self.mapped_in(block) for block in blocks])
        return np.sort(pixels[hashed_subset(pixels, SAMPLE_PIXELS, seed)])


@dataclass(frozen=True, kw_only=True, eq=False)
class _BuildingFinder:
    counts: Store
    mapped: Store
    mask: Mask | None
    boundary: Boundary | None
    calibration: Calibration
    years: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class _BlockCensus:
    mapped_per_cell: Array
    water_per_cell: Array
    seen_pixels: int
    clear_by_year: list[int]


def survey(
    stack: Stack,
    mask: Mask | None,
    workspace: Workspace,
    *,
    boundary: Boundary | None = None,
    also: PixelNumbers = NO_PIXELS,
    earlier: City | None = None,
    most_blocks: int | None = None,
) -> City:
    """Survey a city, unless an `earlier` survey serves.

    `also` are pixels whose imagery is needed though they may lie outside the mask. With `most_blocks`, only a sample
    of the city is surveyed.
    """
    grid = stack.grid
    key = digest(stack.fingerprint, mask and mask.fingerprint, boundary and boundary.fingerprint)
    further_blocks = set(blocking.blocks_of(also, grid))
    if earlier and earlier.key == key and further_blocks <= earlier.decoded_blocks:
        return earlier

    blocks = _blocks_to_search(grid, mask, workspace.runner)
    if boundary:
        blocks = [block for block in blocks if boundary.touches(block.grown(_BOUNDARY_HALO))]
    if most_blocks:
        blocks = blocking.hashed_blocks(blocks, grid, most_blocks, seed=0)
    decoded_blocks = further_blocks.union(blocks)
    counts = decode(stack, decoded_blocks, workspace)
    blocks = [block for block in blocks if counts.pieces_in(block)]

    calibration = _calibrate(stack, counts, blocks)
    mapped = Store(
        folder=workspace.scratch / f"mapped-{key}", extent=grid.window, piece_shape=(blocking.BLOCK,) * 2, dtype="bool"
    )
    finder = _BuildingFinder(
        counts=counts, mapped=mapped, mask=mask, boundary=boundary, calibration=calibration, years=stack.years
    )
    censuses = workspace.runner.over_blocks("Finding buildings", _find_buildings, finder, blocks)
    sizes = {block: int(census.mapped_per_cell.sum()) for block, census in censuses.items()}
    mapped_per_block = {block: size for block, size in sizes.items() if size}
    if not mapped_per_block:
        raise _nothing_to_map(stack, mask, boundary)

    clear_shares = np.sum([census.clear_by_year for census in censuses.values()], axis=0) / sum(sizes.values())
    require_enough_years(np.array(stack.years)[clear_shares > 0].tolist(), stack.name)
    return City(
        key=key,
        grid=grid,
        years=stack.years,
        sensors=np.array([SENSORS.index(sensor) for sensor in stack.sensors or ()], np.int64),
        counts=counts,
        decoded_blocks=frozenset(decoded_blocks),
        calibration=calibration,
        mapped=mapped.holding(mapped_per_block),
        mapped_per_block=mapped_per_block,
        mapped_per_cell=_mosaic({block: census.mapped_per_cell for block, census in censuses.items()}, grid),
        water_per_cell=_mosaic({block: census.water_per_cell for block, census in censuses.items()}, grid),
        seen_pixels=sum(census.seen_pixels for census in censuses.values()),
        clear_shares=clear_shares,
    )


def _nothing_to_map(stack: Stack, mask: Mask | None, boundary: Boundary | None) -> InputError:
    if boundary:
        return InputError(f"Found no building with imagery inside {boundary.name}. Give a wider --boundary.")
    if mask:
        return InputError(f"{stack.name} has no imagery under any building. Check that it covers them.")
    return InputError(
        f"Found no built-up pixel in {stack.name}. Check its bands and units with `bldage-map inspect`, or give --mask."
    )


def _blocks_to_search(grid: Grid, mask: Mask | None, runner: Runner) -> list[Window]:
    if not mask:
        return blocking.all_blocks(grid.window)
    found = runner.map("Reading the mask", _occupied_blocks, mask, grid.window.split(_MASK_WINDOW, _MASK_WINDOW))
    return sorted(block for blocks in found for block in blocks)


def _occupied_blocks(mask: Mask, window: Window) -> list[Window]:
    built = mask.read(window)
    return [block for block in blocking.all_blocks(window) if built[block.within(window)].any()]


def _calibrate(stack: Stack, counts: Store, blocks: list[Window]) -> Calibration:
    if not stack.is_eight_bit:
        return Calibration.collection_2(len(stack.years))
    samples = [np.zeros((len(stack.years), len(BANDS), 0), np.uint16)]
    for index in blocking.hashed_order(blocks, stack.grid, seed=0):
        sample = counts.read(blocks[index])[..., ::_CALIBRATION_STRIDE, ::_CALIBRATION_STRIDE]
        # Whether a block is stored depends on the file's layout; whether it has data does not.
        if sample.any():
            samples.append(sample.reshape(*counts.layers, -1))
        if len(samples) > _CALIBRATION_BLOCKS:
            break
    return Calibration.eight_bit(np.concatenate(samples, axis=2))


def _find_buildings(finder: _BuildingFinder, block: Window) -> _BlockCensus:
    window = block if finder.mask else block.grown(gate.HALO)
    inner = block.within(window)
    counts = finder.counts.read(window)
    surface = gate.recent_surface(counts, finder.calibration, finder.years)
    mapped = finder.mask.read(block) & surface.seen if finder.mask else gate.built_up(surface)[inner]
    inside = finder.boundary.read(block) if finder.boundary else True
    mapped &= inside
    if mapped.any():
        finder.mapped.write(block, mapped)
    return _BlockCensus(
        mapped_per_cell=position.cell_counts(mapped),
        water_per_cell=position.cell_counts(surface.water[inner]),
        seen_pixels=int((surface.seen[inner] & inside).sum()),
        clear_by_year=[int(np.count_nonzero(year.max(axis=0)[inner] * mapped)) for year in counts],
    )


def _mosaic(cells_by_block: dict[Window, Array], grid: Grid) -> Array:
    whole = Window(0, 0, -(-grid.height // position.CELL), -(-grid.width // position.CELL))
    mosaic = np.zeros(whole.shape, np.uint16)
    for block, cells in cells_by_block.items():
        place = Window(block.row // position.CELL, block.col // position.CELL, *cells.shape)
        mosaic[place.within(whole)] = cells
    return mosaic
