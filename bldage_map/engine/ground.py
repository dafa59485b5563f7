"""The part of the survey that no shot changes: decoded imagery, and each pixel's recent surface."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Counts, Features, Indexes, PixelNumbers, hashed_subset
from bldage_map.engine import blocks as blocking
from bldage_map.engine.decoding import decode
from bldage_map.engine.gathering import gather
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.engine.workspace import Workspace
from bldage_map.features import cues, position
from bldage_map.features.calibration import Calibration
from bldage_map.features.surface import Cover, Surface, recent_surface
from bldage_map.grid import Grid, Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.stack import Stack

_SAMPLE_BLOCKS = 64
_LAND_SAMPLE_PIXELS = 3000
_CALIBRATION_STRIDE = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Surfaces:
    """The stored surface of a city, from which the gate's cues are worked out."""

    store: Store
    grid: Grid
    pixel_metres: float

    def cover(self, window: Window) -> Array:
        return np.asarray(self.store.read(window)[Surface.COVER])

    def cues(self, window: Window) -> Features:
        return cues.cues_of(self.store.read(window.grown(cues.cue_halo(self.pixel_metres))), self.pixel_metres)

    def cues_at(self, pixels: PixelNumbers, runner: Runner) -> Features:
        out = np.empty((len(cues.NAMES), len(pixels)), np.float32)
        return gather(self._cues_in_block, pixels, self.grid, out, runner, "Finding buildings")

    def _cues_in_block(self, rows: Indexes, cols: Indexes) -> Features:
        window = Window.around(rows, cols)
        return self.cues(window)[:, rows - window.row, cols - window.col]


@dataclass(frozen=True, kw_only=True, eq=False)
class Ground:
    """`blocks` are those to search that have imagery. `land` holds the cues of a sample, if the gate is to run."""

    key: str
    counts: Store
    decoded_blocks: frozenset[Window]
    blocks: list[Window]
    calibration: Calibration
    surfaces: Surfaces
    land: Features
    water_per_cell: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class _Looker:
    counts: Store
    surface: Store
    calibration: Calibration
    years: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class _CoverCensus:
    water_per_cell: Array
    land_pixels: int


def survey_ground(
    stack: Stack, workspace: Workspace, *, key: str, blocks: list[Window], further_blocks: set[Window], for_gate: bool
) -> Ground:
    """The `further_blocks` are read too, but do not count as part of the city."""
    grid = stack.grid
    decoded_blocks = further_blocks.union(blocks)
    counts = decode(stack, decoded_blocks, workspace)
    blocks = [block for block in blocks if counts.pieces_in(block)]

    calibration = surface_calibration = Calibration.collection_2(len(stack.years))
    if stack.is_eight_bit:
        sample = _calibration_sample(counts, blocks, grid)
        calibration = Calibration.eight_bit(sample)
        surface_calibration = Calibration.by_scene(sample)

    looked_at = sorted(block for block in decoded_blocks if counts.pieces_in(block))
    store = Store(
        folder=workspace.scratch / f"surface-{key}",
        extent=grid.window,
        piece_shape=(blocking.BLOCK,) * 2,
        layers=(len(Surface) if for_gate else Surface.COVER + 1,),
        dtype="int16",
        present=frozenset(looked_at),
    )
    looker = _Looker(counts=counts, surface=store, calibration=surface_calibration, years=stack.years)
    censuses = workspace.runner.over_blocks("Reading the ground", _look_at, looker, looked_at)
    surfaces = Surfaces(store=store, grid=grid, pixel_metres=round(math.sqrt(grid.pixel_area()), 1))
    with_land = [block for block in blocks if censuses[block].land_pixels]
    return Ground(
        key=key,
        counts=counts,
        decoded_blocks=frozenset(decoded_blocks),
        blocks=blocks,
        calibration=calibration,
        surfaces=surfaces,
        land=surfaces.cues_at(_land_sample(surfaces, with_land) if for_gate else NO_PIXELS, workspace.runner),
        water_per_cell=position.mosaic({block: censuses[block].water_per_cell for block in blocks}, grid),
    )


def _calibration_sample(counts: Store, blocks: list[Window], grid: Grid) -> Counts:
    samples = [np.zeros((counts.layers[0], len(BANDS), 0), np.uint16)]
    for index in blocking.hashed_order(blocks, grid, seed=0):
        sample = counts.read(blocks[index])[..., ::_CALIBRATION_STRIDE, ::_CALIBRATION_STRIDE]
        # Whether a block is stored depends on the file's layout; whether it has data does not.
        if sample.any():
            samples.append(sample.reshape(*counts.layers, -1))
        if len(samples) > _SAMPLE_BLOCKS:
            break
    return np.concatenate(samples, axis=2)


def _look_at(looker: _Looker, block: Window) -> _CoverCensus:
    surface = recent_surface(looker.counts.read(block), looker.calibration, looker.years)
    looker.surface.write(block, surface[: looker.surface.layers[0]])
    cover = surface[Surface.COVER]
    return _CoverCensus(
        water_per_cell=position.cell_counts(cover == Cover.WATER),
        land_pixels=int(np.count_nonzero(cover == Cover.LAND)),
    )


def _land_sample(surfaces: Surfaces, blocks: list[Window]) -> PixelNumbers:
    chosen = blocking.hashed_blocks(blocks, surfaces.grid, _SAMPLE_BLOCKS, seed=0)
    land = [blocking.pixel_numbers(surfaces.cover(block) == Cover.LAND, block, surfaces.grid) for block in chosen]
    pixels = np.concatenate([NO_PIXELS, *land])
    return np.sort(pixels[hashed_subset(pixels, _LAND_SAMPLE_PIXELS)])
