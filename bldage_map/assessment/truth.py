"""A city whose years are all known, to be mapped from many sets of shots."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Indexes
from bldage_map.assessment import draws
from bldage_map.decision.validation import YearCheck, check_years, confusion
from bldage_map.errors import InputError
from bldage_map.estimators.years.scale import YearRanges
from bldage_map.inputs.checks import require_something_to_learn_from
from bldage_map.inputs.reading import Inputs
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import Labels, read_labels, require_classed
from bldage_map.model import AgeModel
from bldage_map.settings.files import TRUTH
from bldage_map.settings.inputs import InputFiles

MAX_TRUTH_PIXELS = 500_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    confusion: Array
    years: YearCheck | None


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownCity:
    """The truth's pixels are the city's buildings, as if they had been given as its mask.

    With `classes_only`, shots give their class and not their year.
    """

    inputs: Inputs
    truth: Labels
    classes_only: bool = False

    @classmethod
    def read(cls, files: InputFiles, model: AgeModel) -> KnownCity:
        """The `files` have the truth as their shots."""
        if files.mask or files.boundary:
            raise InputError("An evaluation maps exactly the truth's pixels. Leave out the mask and the boundary.")
        inputs = model.read(replace(files, shots=()))
        stack = inputs.stack
        truth = require_classed(read_labels(list(files.shots), stack.grid, inputs.breaks, stack.years[-1]), TRUTH)
        if len(truth.pixels) > MAX_TRUTH_PIXELS:
            raise InputError(
                f"The truth labels {len(truth.pixels):,} pixels; the limit is {MAX_TRUTH_PIXELS:,}. Clip it to some "
                "districts."
            )
        inputs = replace(inputs, files=files, shots=truth, mask=PixelSet(pixels=truth.pixels, width=stack.grid.width))
        with model.workspace() as workspace:
            _, inputs = model.survey(inputs, workspace)
        return cls(inputs=inputs, truth=inputs.shots or truth)

    @property
    def positions(self) -> tuple[Indexes, Indexes]:
        return np.divmod(self.truth.pixels, self.inputs.stack.grid.width)

    def require_learnable(self, model: AgeModel) -> None:
        require_something_to_learn_from(self.inputs, model.recipe)

    def shots(self, picked: Indexes) -> Labels:
        shots = self.truth.where(np.sort(picked))
        if not self.classes_only:
            return shots
        firsts, lasts = self.inputs.breaks.bounds(self.inputs.stack.years[-1])
        return replace(shots, year_low=firsts[shots.classes], year_high=lasts[shots.classes])

    def map(self, model: AgeModel, shots: Labels) -> dict[str, Array]:
        """The values of the map's variables at each of the truth's pixels."""
        return model.fit(replace(self.inputs, shots=shots)).values_at(self.truth.pixels)

    def map_from_afar(self, model: AgeModel, shots_per_class: int, draw: int) -> dict[str, Array]:
        """The same, when each spatial fold is mapped from shots in the others."""
        folds = draws.spatial_folds(*self.positions)
        joined: dict[str, Array] = {}
        for fold in np.unique(folds):
            inside = folds == fold
            picked = draws.card_draw(self.truth.classes, shots_per_class, draw, among=~inside)
            for name, values in self.map(model, self.shots(picked)).items():
                joined.setdefault(name, values)[..., inside] = values[..., inside]
        return joined

    def score(self, mapped: dict[str, Array], picked: Indexes = NO_PIXELS) -> Outcome:
        """Of the pixels that were not `picked` as shots."""
        scored = np.delete(np.arange(len(self.truth.pixels)), picked)
        values = {name: every[..., scored] for name, every in mapped.items()}
        classes = values["age_class"].astype(np.int64) - 1
        return Outcome(
            confusion=confusion(self.truth.classes[scored], classes, self.inputs.breaks.class_count),
            years=check_years(values, YearRanges(low=self.truth.year_low[scored], high=self.truth.year_high[scored])),
        )

    def try_shots(self, model: AgeModel, picked: Indexes) -> Outcome:
        return self.score(self.map(model, self.shots(picked)), picked)
