"""An estimator as one of a classifier's members: with the features that it sees, and what it has prepared."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Indexes, Scores
from bldage_map.estimators.protocol import Estimator, Model, Pixels, Training, features_used


@dataclass(frozen=True, kw_only=True, eq=False)
class Member:
    """`features` are the indexes of those that it sees; None for all."""

    estimator: Estimator
    features: Indexes | None
    prepared: dict[str, Array]

    def fit(self, training: Training) -> Model:
        training = replace(training, prepared=self.prepared)
        if self.features is None:
            return self.estimator.fit(training)
        return _OnSomeFeatures(model=self.estimator.fit(training.on_features(self.features)), features=self.features)


@dataclass(frozen=True, kw_only=True, eq=False)
class _OnSomeFeatures:
    model: Model
    features: Indexes

    @property
    def used(self) -> Indexes:
        return np.asarray(self.features[features_used(self.model, len(self.features))])

    def scores(self, pixels: Pixels) -> Scores:
        return self.model.scores(replace(pixels, features=pixels.features[self.features]))
