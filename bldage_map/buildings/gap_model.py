"""The model for one kind of gap: learnt, calibrated and scored on known years that are hidden in that way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.buildings.alone import AloneModel
from bldage_map.buildings.calibration import Calibration
from bldage_map.buildings.evidence import Evidence
from bldage_map.buildings.gaps import FOLDS, Hiding
from bldage_map.buildings.imagery import Imagery, PixelModel
from bldage_map.buildings.kinship import KinshipModel
from bldage_map.buildings.neighbours import Neighbours, Town
from bldage_map.buildings.scores import HeldOutScore, score
from bldage_map.buildings.training import Trainer

# More buildings than this teach little more, and would make the fit grow with the city.
_MOST_TRAINING_BUILDINGS = 20_000
BATCH = 8000


@dataclass(frozen=True, kw_only=True, eq=False)
class Viewpoint:
    """The known years that may be seen, through the neighbours and through the pixel model."""

    neighbours: Neighbours
    pixel_model: PixelModel
    imagery: Imagery

    def evidence(self, sites: Indexes, radii: Array) -> Evidence:
        readings = self.pixel_model.read(self.imagery.under(sites))
        return Evidence.of(sites, self.neighbours.describe(sites, radii), readings)


@dataclass(frozen=True, kw_only=True, eq=False)
class Lessons:
    """What all models learn from. `known` are the dated sites, in an order of chance; a `Hiding` follows it."""

    town: Town
    known: Indexes
    imagery: Imagery
    trainer: Trainer
    gaps_leave: int

    def viewpoint(self, hiding: Hiding | None = None, fold: int | None = None) -> Viewpoint:
        """That of one fold's buildings, or else that of the undated ones."""
        others = self.known[hiding.folds != fold] if hiding else self.known
        visible = others if hiding and hiding.whole_folds else self.known
        return Viewpoint(
            neighbours=Neighbours.of(self.town, visible, self.gaps_leave),
            pixel_model=self.imagery.fit(others),
            imagery=self.imagery,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Mixture:
    alone: AloneModel
    kinship: KinshipModel

    def predict(self, evidence: Evidence) -> Array:
        """(building, year) probabilities."""
        return self.kinship.mix(evidence, self.alone.predict(evidence))


@dataclass(frozen=True, kw_only=True, eq=False)
class GapModel:
    """Each fold's viewpoint and mixture have not seen its years. The `whole` mixture has seen all."""

    viewpoints: list[Viewpoint]
    by_fold: list[Mixture]
    whole: Mixture
    calibration: Calibration
    score: HeldOutScore | None

    @classmethod
    def fit(cls, lessons: Lessons, hiding: Hiding, advance: Callable[[], None]) -> GapModel:
        trainer = lessons.trainer
        viewpoints = []
        parts = []
        for fold in range(FOLDS):
            viewpoints.append(lessons.viewpoint(hiding, fold))
            members = np.flatnonzero(hiding.folds == fold)[: _MOST_TRAINING_BUILDINGS // FOLDS]
            parts.append(viewpoints[fold].evidence(lessons.known[members], hiding.radii[members]))
            advance()
        evidence = Evidence.concatenate(parts)
        folds = np.repeat(np.arange(FOLDS), [len(part.sites) for part in parts])

        alone_models = [AloneModel.fit(evidence.take(folds != fold), trainer) for fold in range(FOLDS)]
        alone = np.concatenate(list(map(AloneModel.predict, alone_models, parts)))
        by_fold = []
        for fold, alone_model in enumerate(alone_models):
            kinship = KinshipModel.fit(evidence.take(folds != fold), alone[folds != fold], trainer)
            by_fold.append(Mixture(alone=alone_model, kinship=kinship))
            advance()

        held_out = np.concatenate(list(map(Mixture.predict, by_fold, parts)))
        calibration = Calibration.fit(held_out, evidence.sites, trainer.timeline)
        return cls(
            viewpoints=viewpoints,
            by_fold=by_fold,
            whole=Mixture(alone=AloneModel.fit(evidence, trainer), kinship=KinshipModel.fit(evidence, alone, trainer)),
            calibration=calibration,
            score=score(held_out, evidence, calibration, trainer.timeline, lessons.town.sites),
        )
