"""A city whose years are all known, to be mapped from many sets of shots."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Classes, Indexes
from bldage_map.assessment import draws
from bldage_map.errors import InputError
from bldage_map.inputs.checks import require_something_to_learn_from
from bldage_map.inputs.reading import Inputs
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import Labels, read_labels, require_classed
from bldage_map.model import AgeModel
from bldage_map.settings.files import TRUTH
from bldage_map.settings.inputs import InputFiles

MAX_TRUTH_PIXELS = 500_000


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownCity:
    """The truth's pixels are the city's buildings, as if they had been given as its mask."""

    inputs: Inputs
    truth: Labels

    @classmethod
    def read(cls, files: InputFiles, model: AgeModel) -> KnownCity:
        """The `files` have the truth as their shots."""
        if files.mask:
            raise InputError("An evaluation maps exactly the truth's pixels. Leave out the mask.")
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
        return self.truth.where(np.sort(picked))

    def map(self, model: AgeModel, shots: Labels) -> dict[str, Array]:
        """The values of the map's variables at each of the truth's pixels."""
        return model.fit(replace(self.inputs, shots=shots)).values_at(self.truth.pixels)

    def classes_from(self, model: AgeModel, picked: Indexes) -> Classes:
        """The class mapped at each of the truth's pixels, when the `picked` ones are the shots."""
        return self.map(model, self.shots(picked))["age_class"].astype(np.int64) - 1

    def classes_from_afar(self, model: AgeModel, shots_per_class: int, draw: int) -> Classes:
        """The same, when each spatial fold is mapped from shots in the others."""
        folds = draws.spatial_folds(*self.positions)
        classes = np.empty_like(self.truth.classes)
        for fold in np.unique(folds):
            inside = folds == fold
            picked = draws.card_draw(self.truth.classes, shots_per_class, draw, among=~inside)
            classes[inside] = self.classes_from(model, picked)[inside]
        return classes
