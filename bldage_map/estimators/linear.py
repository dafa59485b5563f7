"""Classifiers by distance to class means: the anchor's discriminant, and the two published baselines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Indexes, Scores
from bldage_map.estimators.probability import balanced_weights
from bldage_map.estimators.protocol import Estimator, Labelled, Model, Pixels, Training
from bldage_map.settings.base import positive, within

_NEVER = -1e4
_FEWEST_TO_ALIGN = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearModel:
    weights: Array
    bias: Array

    @property
    def used(self) -> Indexes:
        return np.flatnonzero(self.weights.any(axis=0))

    def scores(self, pixels: Pixels) -> Scores:
        return self.scores_of(pixels.features)

    def scores_of(self, features: Features) -> Scores:
        scores: Scores = self.weights @ features + self.bias[:, None]
        return scores


class Discriminant(Estimator):
    """Shrinkage LDA on the source.

    Each alignment round gives every class the mean and covariance of its pseudo-labelled pixels in the city, which
    is what class-wise CORAL comes to for this model.
    """

    shrinkage: float = positive(0.3, 1000)
    # A simulation gets the classes' broad differences right, and their fine correlations wrong.
    simulated_shrinkage: float = positive(4.0, 1000)
    alignment_rounds: int = within(0, 0, 10)

    learns_from = "source"

    @property
    def prepares_on_city(self) -> bool:
        return self.alignment_rounds > 0

    def prepare(self, training: Training) -> dict[str, Array]:
        shrinkage = self.simulated_shrinkage if training.source_is_simulated else self.shrinkage
        model = _discriminant(training.source, training.class_count, shrinkage)
        for _ in range(self.alignment_rounds):
            guessed = model.scores_of(training.city_sample).argmax(axis=0)
            if np.bincount(guessed, minlength=training.class_count).min() < _FEWEST_TO_ALIGN:
                break
            pseudo_labelled = Labelled(features=training.city_sample, classes=guessed)
            model = _discriminant(pseudo_labelled, training.class_count, shrinkage)
        return {"weights": model.weights, "bias": model.bias}

    def fit(self, training: Training) -> Model:
        return LinearModel(**training.prepared)


class NearestMean(Estimator):
    metric: Literal["euclidean", "mahalanobis"] = "euclidean"

    def fit(self, training: Training) -> Model:
        shots = Labelled(features=training.shots.features, classes=training.classes)
        if self.metric == "euclidean":
            means = _class_means(shots, training.class_count)
            return _towards(means, weights=means, classes=shots.classes)
        # The fewer shots for each feature, the less their covariance is worth.
        shrinkage = 0.1 + len(shots.features) / len(shots.classes)
        return _discriminant(shots, training.class_count, shrinkage)


def _discriminant(rows: Labelled, class_count: int, shrinkage: float) -> LinearModel:
    means = _class_means(rows, class_count)
    residuals = rows.features - means.T.astype(np.float32)[:, rows.classes]
    residuals *= np.sqrt(balanced_weights(rows.classes) / len(rows.classes)).astype(np.float32)
    covariance = residuals @ residuals.T + shrinkage * np.eye(len(residuals))
    return _towards(means, weights=np.linalg.solve(covariance, means.T).T, classes=rows.classes)


def _class_means(rows: Labelled, class_count: int) -> Array:
    members = np.eye(class_count, dtype=np.float32)[rows.classes]
    sizes = np.maximum(members.sum(axis=0), 1)
    means: Array = (rows.features @ members / sizes).T.astype(np.float64)
    return means


def _towards(means: Array, *, weights: Array, classes: Classes) -> LinearModel:
    present = np.bincount(classes, minlength=len(means)) > 0
    bias = np.where(present, -0.5 * (weights * means).sum(axis=1), _NEVER)
    return LinearModel(weights=weights.astype(np.float32), bias=bias)
