"""How the models' scores are blended into one probability."""

from __future__ import annotations

# How far, as standard deviations, the shots may move a weight (relative to its size) and a class's offset.
from dataclasses import dataclass

import numpy as np
from pydantic import StrictBool

from bldage_map.arrays import Array
from bldage_map.estimators.probability import softmax
from bldage_map.settings.base import Settings, within

_WEIGHT_SPREAD = 0.8
_SMALLEST_WEIGHT_SPREAD = 0.08
_OFFSET_SPREAD = 0.08


class Pooling(Settings):
    anchor_shots: float = within(10.0, 0, 1e6)
    fitted: StrictBool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """A weight for each model's scores, the anchor's first, and an offset for each class."""

    weights: Array
    offsets: Array

    def probabilities(self, scores: Array) -> Array:
        """From (model, class, pixel) scores."""
        return softmax((self.weights[:, None, None] * scores).sum(axis=0) + self.offsets[:, None])

    def fitted(self, scores: Array, classes: Array, weights: Array) -> Pool:
        """Refit on held-out scores of the shots. These values are the prior, so few shots move them little."""
        models, count, shots = scores.shape
        offsets = np.broadcast_to(np.eye(count)[:, :, None], (count, count, shots))
        spreads = np.concatenate(
            [np.maximum(_WEIGHT_SPREAD * self.weights, _SMALLEST_WEIGHT_SPREAD), np.full(count, _OFFSET_SPREAD)]
        )
        # Shots say nothing about a class that has none.
        present, renumbered = np.unique(classes, return_inverse=True)
        terms = np.concatenate([scores, offsets])[:, present]
        found = fit_logit(terms, renumbered, weights, np.concatenate([self.weights, self.offsets]), spreads)
        return Pool(weights=np.maximum(found[:models], 0), offsets=found[models:])


def fit_logit(terms: Array, outcomes: Array, weights: Array, expected: Array, spreads: Array) -> Array:
    """Coefficients of (term, outcome, row) values in a softmax, under a normal prior, by damped Newton steps."""
    chosen, precision = terms[:, outcomes, np.arange(len(outcomes))], 1 / spreads**2

    def loss(values: Array) -> float:
        own = softmax(np.tensordot(values, terms, 1))[outcomes, np.arange(len(outcomes))]
        return float(precision @ (values - expected) ** 2 / 2 - weights @ np.log(own + 1e-300))

    coefficients = expected.astype(np.float64)
    for _ in range(25):
        probabilities = softmax(np.tensordot(coefficients, terms, 1))
        means = (terms * probabilities).sum(axis=1)
        deviations = ((terms - means[:, None]) * np.sqrt(probabilities * weights)).reshape(len(terms), -1)
        slope = (means - chosen) @ weights + precision * (coefficients - expected)
        step = np.linalg.solve(deviations @ deviations.T + np.diag(precision), slope)
        while np.abs(step).max() > 1e-6 and loss(coefficients - step) > loss(coefficients):
            step /= 2
        coefficients -= step
        if np.abs(step).max() <= 1e-6:
            break
    return coefficients
