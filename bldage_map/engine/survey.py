"""Step 1: decode the imagery, decide which pixels are mapped, and measure the city."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Counts, Flags, PixelNumbers, hashed_subset
from bldage_map.engine import blocks as blocking
from bldage_map.engine.gathering import values_at
from bldage_map.engine.gating import EVEN, UNKNOWN, GateFinder, MaskFinder
from bldage_map.engine.ground import Ground, survey_ground
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import InputError
from bldage_map.features import position
from bldage_map.features.calibration import Calibration
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.imagery.landsat import SENSORS
from bldage_map.imagery.opening import require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import Mask
from bldage_map.products.boundary import Boundary

SAMPLE_PIXELS = 10_000
SAMPLE_BLOCKS = 128
_MASK_WINDOW = 1024
# Pixels at a boundary's edge are judged by the ground this far beyond it.
_BOUNDARY_HALO = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class City:
    """A surveyed city. `key` stands for its imagery and mapped pixels. The cells are those of `features.position`.

    `found_share` is the share of held-out shots that the gate found.
    """

    key: str
    grid: Grid
    years: tuple[int, ...]
    sensors: Array
    ground: Ground
    percent_built: Store
    found_share: float | None
    mapped: Store
    mapped_per_block: dict[Window, int]
    mapped_per_cell: Array
    seen_pixels: int
    clear_shares: Array

    @property
    def counts(self) -> Store:
        return self.ground.counts

    @property
    def calibration(self) -> Calibration:
        return self.ground.calibration

    @property
    def mapped_pixels(self) -> int:
        return sum(self.mapped_per_block.values())

    @property
    def pixel_metres(self) -> float:
        return self.ground.surfaces.pixel_metres

    def chance_built(self, window: Window) -> Array:
        """From 0 to 1, and NaN where it is not known."""
        percent = self.percent_built.read(window)
        return np.where(percent == UNKNOWN, np.nan, percent / np.float32(100))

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
class _BlockMapper:
    finder: GateFinder | MaskFinder
    boundary: Boundary | None
    counts: Store
    percent_built: Store
    mapped: Store


@dataclass(frozen=True, kw_only=True)
class _BlockCensus:
    mapped_per_cell: Array
    seen_pixels: int
    clear_by_year: list[int]


def survey(
    stack: Stack,
    mask: Mask | None,
    workspace: Workspace,
    *,
    boundary: Boundary | None = None,
    built: PixelNumbers = NO_PIXELS,
    unbuilt: PixelNumbers = NO_PIXELS,
    earlier: City | None = None,
    most_blocks: int | None = None,
) -> City:
    """Survey a city, keeping as much of an `earlier` survey as serves.

    The `built` and `unbuilt` pixels teach the gate, and their imagery is read even outside a mask or boundary.
    With `most_blocks`, only a sample of the city is surveyed.
    """
    grid = stack.grid
    runner = workspace.runner
    ground_key = digest(stack.fingerprint, mask and mask.fingerprint, boundary and boundary.fingerprint)
    key = ground_key if mask else digest(ground_key, built, unbuilt)
    answered_blocks = set(blocking.blocks_of(np.union1d(built, unbuilt), grid))
    if earlier and earlier.ground.key == ground_key and answered_blocks <= earlier.ground.decoded_blocks:
        if earlier.key == key:
            return earlier
        ground = earlier.ground
    else:
        blocks = _blocks_to_search(grid, mask, runner)
        if boundary:
            blocks = [block for block in blocks if boundary.touches(block.grown(_BOUNDARY_HALO))]
        if most_blocks:
            blocks = blocking.hashed_blocks(blocks, grid, most_blocks, seed=0)
        ground = survey_ground(
            stack, workspace, key=ground_key, blocks=blocks, further_blocks=answered_blocks, for_gate=not mask
        )

    finder: GateFinder | MaskFinder
    if mask:
        finder = MaskFinder(surfaces=ground.surfaces, mask=mask)
    else:
        finder = GateFinder.learn(ground, built=built, unbuilt=unbuilt, runner=runner)
        if finder.finds_nothing:
            raise _nothing_to_map(stack, mask, boundary)
    folder = workspace.scratch / f"mapped-{key}"
    mapped = Store(folder=folder, extent=grid.window, piece_shape=(blocking.BLOCK,) * 2, dtype="bool")
    percent_built = replace(mapped, folder=folder / "percent", dtype="uint8", fill=UNKNOWN).holding(ground.blocks)
    mapper = _BlockMapper(
        finder=finder, boundary=boundary, counts=ground.counts, percent_built=percent_built, mapped=mapped
    )
    found = runner.over_blocks("Finding buildings", _map_block, mapper, ground.blocks)
    censuses = {block: census for block, census in found.items() if census.mapped_per_cell.any()}
    if not censuses:
        raise _nothing_to_map(stack, mask, boundary)

    mapped_per_block = {block: int(census.mapped_per_cell.sum()) for block, census in censuses.items()}
    clear_by_year = np.sum([census.clear_by_year for census in censuses.values()], axis=0)
    require_enough_years(np.array(stack.years)[clear_by_year > 0].tolist(), stack.name)
    return City(
        key=key,
        grid=grid,
        years=stack.years,
        sensors=np.array([SENSORS.index(sensor) for sensor in stack.sensors or ()], np.int64),
        ground=ground,
        percent_built=percent_built,
        found_share=finder.found_share,
        mapped=mapped.holding(mapped_per_block),
        mapped_per_block=mapped_per_block,
        mapped_per_cell=position.mosaic({block: census.mapped_per_cell for block, census in censuses.items()}, grid),
        seen_pixels=sum(census.seen_pixels for census in found.values()),
        clear_shares=clear_by_year / sum(mapped_per_block.values()),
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


def _map_block(mapper: _BlockMapper, block: Window) -> _BlockCensus:
    percent = mapper.finder.percent_built(block)
    if mapper.boundary:
        percent[~mapper.boundary.read(block)] = UNKNOWN
    mapper.percent_built.write(block, percent)
    is_known = percent != UNKNOWN
    mapped = is_known & (percent >= EVEN)
    clear_by_year = []
    if mapped.any():
        mapper.mapped.write(block, mapped)
        clear_by_year = [int(np.count_nonzero(year.max(axis=0) * mapped)) for year in mapper.counts.read(block)]
    return _BlockCensus(
        mapped_per_cell=position.cell_counts(mapped), seen_pixels=int(is_known.sum()), clear_by_year=clear_by_year
    )
