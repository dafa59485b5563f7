"""Step 5: sample the smoothed probabilities for the city-wide rule, then apply it to any window."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, PixelNumbers, position_hash
from bldage_map.decision.city_rule import CityRule, RuleSample
from bldage_map.decision.smoothing import Smoothing, halo_of, smoothed
from bldage_map.decision.years import within_labels
from bldage_map.engine import blocks as blocking
from bldage_map.engine.predict import ProbabilityMap
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.engine.workspace import Workspace
from bldage_map.estimators.years.scale import YearRanges
from bldage_map.grid import Grid, Window
from bldage_map.labels.masks import PixelSet
from bldage_map.variables import VARIABLES, Variable

RULE_SAMPLE_PIXELS = 60_000
_RULE_SAMPLE_BLOCKS = 256


@dataclass(frozen=True, kw_only=True, eq=False)
class _Sampler:
    probabilities: Store
    smoothing: Smoothing | None
    grid: Grid
    rate: float
    seed: int

    def sample(self, block: Window) -> RuleSample:
        dense = smoothed(self.probabilities.read(block.grown(halo_of(self.smoothing))), self.smoothing)
        mapped = dense[0] > 0
        pixels = blocking.pixel_numbers(mapped, block, self.grid)
        chosen = position_hash(pixels, self.seed) < self.rate
        rows, cols = np.divmod(pixels[chosen], self.grid.width)
        return RuleSample(probabilities=dense[:, rows - block.row, cols - block.col], rows=rows, cols=cols)


def sample_for_rule(probabilities: ProbabilityMap, smoothing: Smoothing | None, workspace: Workspace) -> RuleSample:
    """Pixels chosen by hash, from a bounded number of blocks."""
    city = probabilities.featuriser.city
    runner = workspace.runner
    blocks = blocking.hashed_blocks(list(city.mapped_per_block), city.grid, _RULE_SAMPLE_BLOCKS, workspace.seed)
    with runner.timed("predict"):
        probabilities.fill([block.grown(halo_of(smoothing)) for block in blocks], runner)
    rate = RULE_SAMPLE_PIXELS / sum(city.mapped_per_block[block] for block in blocks)
    sampler = _Sampler(
        probabilities=probabilities.store, smoothing=smoothing, grid=city.grid, rate=rate, seed=workspace.seed
    )
    with runner.timed("decide"):
        parts = runner.over_blocks("Solving the rule", _Sampler.sample, sampler, blocks).values()
    return RuleSample(
        probabilities=np.concatenate([part.probabilities for part in parts], axis=1),
        rows=np.concatenate([part.rows for part in parts]),
        cols=np.concatenate([part.cols for part in parts]),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class AgeMap:
    """All that it takes to work out any window of a map. The `kept` pixels keep their shots' classes and years."""

    probabilities: ProbabilityMap
    rule: CityRule
    kept: PixelSet
    kept_classes: Classes
    kept_years: YearRanges

    @property
    def grid(self) -> Grid:
        return self.probabilities.featuriser.city.grid

    @property
    def class_count(self) -> int:
        return self.probabilities.classifier.anchor.class_count

    def layers_of(self, variable: Variable) -> tuple[int, ...]:
        return (self.class_count,) if variable.by_class else ()

    def blocks_behind(self, window: Window) -> list[Window]:
        """The blocks whose probabilities must be worked out before the window is read."""
        store = self.probabilities.store
        return store.pieces_in(window.grown(self.rule.halo)) if store.pieces_in(window) else []

    def read(self, window: Window) -> dict[str, Array]:
        """Each variable's (..., y, x) values in a window of whole blocks."""
        rasters = self._blank(window.shape)
        for block in self.probabilities.store.pieces_in(window):
            probabilities = self.probabilities.store.read(block.grown(self.rule.halo))
            verdicts = self.rule.decide(probabilities, self.probabilities.timing.read(block), block)
            if verdicts:
                rows = verdicts.rows + block.row - window.row
                cols = verdicts.cols + block.col - window.col
                for name, values in verdicts.values.items():
                    rasters[name][..., rows, cols] = values
        rasters["built"][:] = self.probabilities.featuriser.city.chance_built(window)
        # A class is right only if there is a building.
        rasters["confidence"] *= rasters["built"]
        self._keep_labels(rasters, window)
        return rasters

    def values_at(self, pixels: PixelNumbers, runner: Runner) -> dict[str, Array]:
        """Each variable's (..., pixel) values."""
        blocks = blocking.blocks_of(pixels, self.grid)
        wanted = PixelSet(pixels=pixels, width=self.grid.width)
        self.probabilities.fill([block.grown(self.rule.halo) for block in blocks], runner)
        found = self._blank((len(pixels),))
        for block, values in runner.over_blocks("Deciding", _values_in_block, (self, wanted), blocks).items():
            for name in found:
                found[name][..., wanted.indexes_in(block)] = values[name]
        return found

    def _blank(self, shape: tuple[int, ...]) -> dict[str, Array]:
        return {each.name: np.full((*self.layers_of(each), *shape), each.nodata, each.dtype) for each in VARIABLES}

    def _keep_labels(self, rasters: dict[str, Array], window: Window) -> None:
        indexes = self.kept.indexes_in(window)
        is_mapped = rasters["age_class"][self.kept.positions(indexes, window)] > 0
        indexes = indexes[is_mapped]
        rows, cols = self.kept.positions(indexes, window)
        estimated = {name: raster[..., rows, cols] for name, raster in rasters.items()}
        kept = within_labels(estimated, self.kept_years.take(indexes), self.kept_classes[indexes], self.rule.scale)
        for name, values in kept.items():
            rasters[name][..., rows, cols] = values


def _values_in_block(shared: tuple[AgeMap, PixelSet], block: Window) -> dict[str, Array]:
    age_map, wanted = shared
    rows, cols = wanted.positions(wanted.indexes_in(block), block)
    return {name: raster[..., rows, cols] for name, raster in age_map.read(block).items()}
