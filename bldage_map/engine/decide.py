"""Step 4: sample the smoothed probabilities for the city-wide rule, then apply it block by block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array, position_hash
from bldage_map.decision.confidence import distances_to
from bldage_map.decision.decider import Decided, Decider, Sample, halo_of, smoothed
from bldage_map.engine.runner import BLOCK, Runner
from bldage_map.engine.store import Store
from bldage_map.engine.survey import hashed_blocks, pixel_numbers
from bldage_map.grid import Grid, Window
from bldage_map.labels.masks import PixelSet

RULE_SAMPLE_PIXELS = 60_000
FAR_METRES = 1000
_RULE_SAMPLE_BLOCKS = 256


class Probabilities(Protocol):
    def read(self, window: Window) -> Array:
        """(class, y, x), and 0 where unmapped."""


def rule_sample(
    probabilities: Probabilities,
    grid: Grid,
    sizes: dict[Window, int],
    smoothing: recipes.Smoothing | None,
    runner: Runner,
    seed: int,
) -> Sample:
    """Pixels chosen by hash. `sizes` counts each block's pixels."""
    blocks = hashed_blocks(list(sizes), grid, _RULE_SAMPLE_BLOCKS, seed)
    rate = RULE_SAMPLE_PIXELS / sum(sizes[block] for block in blocks)
    parts = runner.over_blocks(
        "Solving the rule", _sample_block, (probabilities, smoothing, grid.width, rate, seed), blocks
    )
    return Sample(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts.values(), strict=True)))


def _sample_block(
    shared: tuple[Probabilities, recipes.Smoothing | None, int, float, int], block: Window
) -> tuple[Array, Array]:
    probabilities, smoothing, width, rate, seed = shared
    dense = smoothed(probabilities.read(block.grown(halo_of(smoothing))), smoothing)
    mapped = dense[0] > 0
    pixels = pixel_numbers(mapped, block, width)
    chosen = position_hash(pixels, seed) < rate
    values = dense.reshape(len(dense), -1).take(np.flatnonzero(mapped)[chosen], axis=1)
    return values, np.array(np.divmod(pixels[chosen], width))


def decide_block(decider: Decider, probabilities: Probabilities, block: Window) -> Decided:
    return decider.decide(probabilities.read(block.grown(halo_of(decider.smoothing))), block)


@dataclass(frozen=True, eq=False)
class Deciding:
    """`labelled` are all the shots' pixels; with `kept_classes`, one each, they keep their labels."""

    decider: Decider
    probabilities: Store
    grid: Grid
    labelled: PixelSet
    kept_classes: Array | None


@dataclass(frozen=True, eq=False)
class Tally:
    pixels: Array
    square_metres: Array
    far_pixels: int
    confidence_sum: float


@dataclass(frozen=True)
class Layers:
    """Every byte is stored one higher than it is published, except the class, so that 0 means nodata."""

    classes: Store
    probabilities: Store
    confidence: Store


def decide(deciding: Deciding, runner: Runner, folder: Path) -> tuple[Layers, Tally]:
    (count,), blocks = deciding.probabilities.layers, sorted(deciding.probabilities.present)
    stores = (
        Store(folder / name, deciding.grid.window, (BLOCK, BLOCK), (bands,), "uint8").created().holding(blocks)
        for name, bands in (("classes", 1), ("probabilities", count), ("confidence", 1))
    )
    layers = Layers(*stores)
    return layers, _total(list(runner.over_blocks("Deciding", _decide_and_store, (deciding, layers), blocks).values()))


def _decide_and_store(shared: tuple[Deciding, Layers], block: Window) -> Tally:
    deciding, layers = shared
    decided, count = (decide_block(deciding.decider, deciding.probabilities, block), len(deciding.decider.city_shares))
    values: Array = np.zeros((count + 2, block.height * block.width), np.uint8)
    # A confidence of 100 is kept for labelled pixels.
    chosen = decided.rows * block.width + decided.cols
    values[:, chosen] = (
        np.vstack(
            [decided.classes, np.rint(100 * decided.probabilities), np.minimum(np.rint(100 * decided.confidence), 99)]
        )
        + 1
    )
    values = values.reshape(-1, *block.shape)
    if deciding.kept_classes is not None:
        _keep_labels(values, deciding.labelled, deciding.kept_classes, block)
    for store, part in (
        (layers.classes, values[:1]),
        (layers.probabilities, values[1:-1]),
        (layers.confidence, values[-1:]),
    ):
        store.write(block, part)
    area = deciding.grid.pixel_area(block.row + block.height / 2, block.col + block.width / 2)
    reach = FAR_METRES / math.sqrt(area)
    far = (
        distances_to(deciding.decider.shot_positions, decided.rows + block.row, decided.cols + block.col, reach + 1)
        > reach
    )
    far &= ~deciding.labelled.read(block)[decided.rows, decided.cols]
    pixels = np.bincount(values[0].ravel(), minlength=count + 1)[1:]
    return Tally(pixels, pixels * area, int(far.sum()), (float(values[-1].sum()) - len(chosen)) / 100)


def _keep_labels(values: Array, labelled: PixelSet, classes: Array, block: Window) -> None:
    indexes = labelled.indexes_in(block)
    indexes = indexes[values[0][labelled.positions(indexes, block)] > 0]
    certain = 100 * np.eye(len(values) - 2, dtype=int)[:, classes[indexes]]
    values[(slice(None), *labelled.positions(indexes, block))] = (
        np.vstack([classes[indexes], certain, np.full(len(indexes), 100)]) + 1
    )


def _total(tallies: Sequence[Tally]) -> Tally:
    return Tally(
        np.sum([tally.pixels for tally in tallies], axis=0),
        np.sum([tally.square_metres for tally in tallies], axis=0),
        sum(tally.far_pixels for tally in tallies),
        sum(tally.confidence_sum for tally in tallies),
    )
