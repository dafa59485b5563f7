"""The shots as the classifier sees them, and what it made of each when it was held out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Flags, Indexes, Probabilities
from bldage_map.estimators.years.scale import YearRanges, YearScale

# A shot's patch is its 3 x 3 pixels, row by row.
PATCH = 9
PATCH_CENTRE = 4
NOT_MAPPED = -1
_DRAWN_CLASS_WEIGHT = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Shots:
    """The features, sightings and positions are those of the patches' pixels. The rest has a value a shot.

    `patches` are (shot, PATCH) indexes of those pixels, or NOT_MAPPED. `years` are drawn from the `ranges`, and where
    a range `spans_classes`, the class is that of the drawn year.
    """

    features: Features
    sightings: Array
    rows: Indexes
    cols: Indexes
    patches: Indexes
    ranges: YearRanges
    years: Array
    classes: Classes
    spans_classes: Flags
    scale: YearScale
    image_count: int

    @property
    def centres(self) -> Indexes:
        return self.patches[:, PATCH_CENTRE]

    @property
    def memberships(self) -> Array:
        """(class, shot): how much of each shot belongs to each class."""
        certain = np.eye(self.scale.class_count)[:, self.classes]
        return np.where(self.spans_classes, self.scale.memberships(self.ranges), certain)


@dataclass(frozen=True, kw_only=True, eq=False)
class HeldOut:
    """The (class, shot, PATCH) probabilities and (timing, shot) of models that had not seen each shot."""

    probabilities: Probabilities
    timing: Array
    classes: Classes
    ranges: YearRanges
    years: Array
    spans_classes: Flags
    rows: Indexes
    cols: Indexes
    folds: Indexes
    weights: Array

    def where(self, kept: Flags) -> HeldOut:
        by_shot = {name: values[kept] for name, values in vars(self).items() if getattr(values, "ndim", 0) == 1}
        return HeldOut(
            probabilities=self.probabilities[:, kept],
            timing=self.timing[:, kept],
            ranges=self.ranges.take(kept),
            **by_shot,
        )


def class_trust(spans_classes: Flags) -> Array:
    """A class that was drawn from a range is often wrong itself, which would pass for errors of the models."""
    return np.where(spans_classes, _DRAWN_CLASS_WEIGHT, 1)
