"""The source: a labelled city, real or simulated, as rows to learn from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import hashed_subset
from bldage_map.engine.survey import City, survey
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import InputError
from bldage_map.imagery.memory import stack_of
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import Labels
from bldage_map.settings.breaks import Breaks


@dataclass(frozen=True, kw_only=True)
class SourceCity:
    stack: Stack
    labels: Labels
    breaks: Breaks

    @classmethod
    def simulated(cls, years: tuple[int, ...], breaks: Breaks) -> SourceCity:
        """The built-in source, with the run's own years and breaks."""
        from bldage_map.simulate.city import simulate_city

        city = simulate_city(years, breaks)
        pixels = np.flatnonzero(city.town.year)
        built = city.town.year.ravel()[pixels]
        return cls(
            stack=stack_of("the simulated reference city", city.grid, years, city.counts),
            labels=Labels(
                pixels=pixels,
                classes=breaks.classify(built),
                year_low=built.astype(float),
                year_high=built.astype(float),
                trains=np.ones_like(pixels, bool),
            ),
            breaks=breaks,
        )

    def survey(self, most_rows: int, workspace: Workspace) -> tuple[City, Labels]:
        """The surveyed city, and some of its labels that have imagery."""
        city = survey(self.stack, PixelSet(pixels=self.labels.pixels, width=self.stack.grid.width), workspace)
        labels = self.labels.where(city.is_mapped(self.labels.pixels))
        labels = labels.where(hashed_subset(labels.pixels, most_rows, workspace.seed))
        if len(np.unique(labels.classes)) < 2:
            raise InputError(f"{self.stack.name} has imagery for labels of one class only. Check that it covers all.")
        return city, labels
