"""Classifiers by distance to class means: the anchor's discriminant, and the two published baselines."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.estimators.rows import Labelled, balanced_weights

_NEVER = -1e4
_FEWEST_TO_ALIGN = 20


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Array
    bias: Array

    @property
    def used(self) -> Array:
        return np.flatnonzero(self.weights.any(axis=0))

    def scores(self, features: Array) -> Array:
        result: Array = self.weights @ features + self.bias[:, None]
        return result

    def widened(self, columns: Array, width: int) -> Linear:
        """The same model over all features, of which it was fitted on `columns`."""
        weights = np.zeros((len(self.weights), width), np.float32)
        weights[:, columns] = self.weights
        return Linear(weights, self.bias)


def fit_discriminant(source: Labelled, target: Array, count: int, settings: recipes.AnchorLinear) -> Linear:
    """Shrinkage LDA. Each alignment round gives every class the mean and covariance of its pseudo-labelled
    target pixels, which is what class-wise CORAL comes to for this model."""
    model = _discriminant(source, count, settings.shrinkage)
    for _ in range(settings.alignment_rounds):
        guessed = model.scores(target).argmax(axis=0)
        if np.bincount(guessed, minlength=count).min() < _FEWEST_TO_ALIGN:
            break
        model = _discriminant(Labelled(target, guessed), count, settings.shrinkage)
    return model


def fit_nearest_mean(shots: Labelled, count: int, settings: recipes.NearestMean) -> Linear:
    if settings.metric == "euclidean":
        means = _class_means(shots, count)
        return _towards(means, means, shots.classes)
    # The fewer shots for each feature, the less their covariance is worth.
    return _discriminant(shots, count, 0.1 + len(shots.features) / len(shots.classes))


def _discriminant(rows: Labelled, count: int, shrinkage: float) -> Linear:
    means = _class_means(rows, count)
    residuals = rows.features - means.T.astype(np.float32)[:, rows.classes]
    residuals *= np.sqrt(balanced_weights(rows.classes) / len(rows.classes)).astype(np.float32)
    covariance = residuals @ residuals.T + shrinkage * np.eye(len(residuals))
    return _towards(np.linalg.solve(covariance, means.T).T, means, rows.classes)


def _class_means(rows: Labelled, count: int) -> Array:
    members = np.eye(count, dtype=np.float32)[rows.classes]
    means: Array = (rows.features @ members / np.maximum(members.sum(axis=0), 1)).T.astype(np.float64)
    return means


def _towards(weights: Array, means: Array, classes: Array) -> Linear:
    present = np.bincount(classes, minlength=len(means)) > 0
    return Linear(weights.astype(np.float32), np.where(present, -0.5 * (weights * means).sum(axis=1), _NEVER))
