"""Teach the gate a city's answers, and give each pixel of a block its chance of being built."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Indexes, PixelNumbers, hashed_subset, position_hash, position_keys
from bldage_map.engine.ground import Ground, Surfaces
from bldage_map.engine.runner import Runner
from bldage_map.estimators.gate import Gate, found_share
from bldage_map.features.cues import is_seen
from bldage_map.features.surface import Cover
from bldage_map.grid import Window
from bldage_map.labels.masks import Mask, PixelSet

# Chances are kept in percent.
EVEN = 50
CERTAIN = 100
UNKNOWN = 255
_MOST_ANSWERS = 1000
_FOLDS = 5
# Neighbouring shots look alike, so those in a square of this side are held out together.
_FOLD_METRES = 300


@dataclass(frozen=True, kw_only=True, eq=False)
class MaskFinder:
    """A mask is certain, and says nothing of the ground outside it."""

    surfaces: Surfaces
    mask: Mask
    found_share: None = None

    def percent_built(self, block: Window) -> Array:
        is_built = self.mask.read(block) & (self.surfaces.cover(block) != Cover.UNSEEN)
        return np.where(is_built, np.uint8(CERTAIN), np.uint8(UNKNOWN))


@dataclass(frozen=True, kw_only=True, eq=False)
class GateFinder:
    """Answered pixels are as answered, and the gate judges the rest.

    It found `found_share` of held-out shots. If it `finds_nothing`, it refuses every shot and all the sampled land.
    """

    surfaces: Surfaces
    gate: Gate
    built: PixelSet
    unbuilt: PixelSet
    found_share: float | None
    finds_nothing: bool

    @classmethod
    def learn(cls, ground: Ground, *, built: PixelNumbers, unbuilt: PixelNumbers, runner: Runner) -> GateFinder:
        surfaces = ground.surfaces
        shots = built[hashed_subset(built, _MOST_ANSWERS)]
        shot_cues = surfaces.cues_at(shots, runner)
        seen = is_seen(shot_cues)
        examples = {
            "land": ground.land,
            "built": shot_cues[:, seen],
            "unbuilt": surfaces.cues_at(unbuilt[hashed_subset(unbuilt, _MOST_ANSWERS)], runner),
        }
        gate = Gate.learn(**examples)
        finds_any = (gate.log_odds(np.hstack([shot_cues, ground.land])) > 0).any()
        return cls(
            surfaces=surfaces,
            gate=gate,
            built=PixelSet(pixels=built, width=surfaces.grid.width),
            unbuilt=PixelSet(pixels=unbuilt, width=surfaces.grid.width),
            found_share=found_share(**examples, folds=_folds(shots[seen], surfaces)),
            finds_nothing=bool(seen.any() and not finds_any),
        )

    def percent_built(self, block: Window) -> Array:
        cues = self.surfaces.cues(block)
        chance = self.gate.chance(cues.reshape(len(cues), -1)).reshape(block.shape)
        percent = (CERTAIN * chance).astype(np.uint8)
        percent[self.built.read(block)] = CERTAIN
        percent[self.unbuilt.read(block)] = 0
        percent[~is_seen(cues)] = UNKNOWN
        return percent


def _folds(pixels: PixelNumbers, surfaces: Surfaces) -> Indexes:
    side = max(1, round(_FOLD_METRES / surfaces.pixel_metres))
    rows, cols = np.divmod(pixels, surfaces.grid.width)
    return np.asarray(_FOLDS * position_hash(position_keys(rows // side, cols // side)), int)
