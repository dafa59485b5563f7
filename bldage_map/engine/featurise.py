"""Features of a surveyed city's pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Counts, Features, Flags, Indexes, PixelNumbers
from bldage_map.engine.gathering import gather
from bldage_map.engine.runner import Runner
from bldage_map.engine.survey import City
from bldage_map.estimators.scaling import Scaler
from bldage_map.features.extraction import Extractor
from bldage_map.features.layout import Layout
from bldage_map.features.position import position_grids
from bldage_map.features.sightings import Sighting
from bldage_map.grid import Window


@dataclass(frozen=True, kw_only=True, eq=False)
class Featuriser:
    """Its features are scaled once it has a `scaler`."""

    city: City
    extractor: Extractor
    scaler: Scaler | None = None

    @classmethod
    def of(cls, city: City, layout: Layout, sample: Counts, *, level_years: bool) -> Featuriser:
        grids = np.empty((3, 0, 0), np.float32)
        if "position" in layout.groups:
            grids = position_grids(city.mapped_per_cell, city.ground.water_per_cell)
        extractor = Extractor(
            layout=layout,
            years=np.array(city.years),
            calibration=city.calibration,
            levelled=city.calibration.levelled(sample) if level_years else city.calibration,
            relative=city.calibration.relative(sample),
            pixel_metres=city.pixel_metres,
            sensors=city.sensors,
            position_grids=grids,
            needed=np.ones(len(layout.names), bool),
        )
        return cls(city=city, extractor=extractor)

    @property
    def layout(self) -> Layout:
        return self.extractor.layout

    def only(self, needed: Flags) -> Featuriser:
        """One that may leave the other features at 0."""
        return replace(self, extractor=replace(self.extractor, needed=needed))

    def batches(self, rows: Indexes, cols: Indexes) -> Iterator[tuple[slice, Features]]:
        """For consecutive runs of some pixels of one block, which must have imagery."""
        window = Window.around(rows, cols).grown(self.extractor.halo)
        counts = self.city.counts.read(window)
        for part, features in self.extractor.batches(counts, self.city.mapped.read(window), window, rows, cols):
            yield part, self.scaler.apply(features) if self.scaler else features

    def sightings(self, rows: Indexes, cols: Indexes) -> Array:
        """For some pixels of one block."""
        window = Window.around(rows, cols)
        return self.extractor.sightings(self.city.counts.read(window), window, rows, cols)

    def sightings_table(self, pixels: PixelNumbers, runner: Runner, label: str) -> Array:
        out = np.empty((len(Sighting), len(pixels)), np.float32)
        return gather(self.sightings, pixels, self.city.grid, out, runner, label)

    def table(self, pixels: PixelNumbers, runner: Runner, label: str) -> Features:
        """For any pixels that have imagery."""
        out = np.empty((len(self.layout.names), len(pixels)), np.float32)
        return gather(self._of_block, pixels, self.city.grid, out, runner, label)

    def _of_block(self, rows: Indexes, cols: Indexes) -> Features:
        return np.concatenate([features for _, features in self.batches(rows, cols)], axis=1)
