"""Pixels as points, near each other when they look alike, with the year that the source gives each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Features, Indexes
from bldage_map.estimators.protocol import Training
from bldage_map.kernels import kernel

# Between none (0) and whole (0.5) whitening of the principal components.
_WHITENING = 0.25
# A simulation gets the broad signs of age right, and their fine correlations wrong.
_REAL_SHRINKAGE = 0.5
_SIMULATED_SHRINKAGE = 6.0
# The share of a source's own correlation with the year that is expected to hold in the city.
_REAL_CARRY_OVER = 0.85
_SIMULATED_CARRY_OVER = 0.5


def fit_embedding(training: Training, components: int) -> dict[str, Array]:
    """The linear map from features to the city's principal components and, last, to the source's year."""
    sample = training.city_sample
    centred = sample - sample.mean(axis=1, keepdims=True)
    covariance = (centred @ centred.T).astype(np.float64) / sample.shape[1]
    variances, axes = np.linalg.eigh(covariance)
    variances = np.maximum(variances[-components:], 1e-9)
    factors = variances**-_WHITENING
    # Two typical pixels then lie 1 apart.
    factors /= np.sqrt(2 * (factors**2 @ variances))
    direction, correlation = _source_direction(training)
    direction /= np.sqrt(max(direction @ covariance @ direction, 1e-12))
    projection = np.vstack([(axes[:, -components:] * factors).T, direction]).astype(np.float32)
    carry_over = _SIMULATED_CARRY_OVER if training.source_is_simulated else _REAL_CARRY_OVER
    return {
        "projection": projection,
        "centre": projection @ sample.mean(axis=1),
        "source_slope": np.array(carry_over * correlation),
    }


def _source_direction(training: Training) -> tuple[Array, float]:
    """A ridge regression of the source's year on its features, and how well it does there."""
    source = training.source
    if source.year_scores is None or not len(source.classes):
        return np.zeros(len(source.features)), 0.0
    centred = source.features - source.features.mean(axis=1, keepdims=True)
    scores = (source.year_scores - source.year_scores.mean()).astype(np.float32)
    covariance = (centred @ centred.T).astype(np.float64) / len(scores)
    with_year = centred @ scores / len(scores)
    shrinkage = _SIMULATED_SHRINKAGE if training.source_is_simulated else _REAL_SHRINKAGE
    direction = np.linalg.solve(covariance + shrinkage * np.eye(len(covariance)), with_year)
    spreads = np.sqrt(direction @ covariance @ direction * scores.var())
    return direction, float(direction @ with_year / max(spreads, 1e-12))


@dataclass(frozen=True, kw_only=True, eq=False)
class Embedding:
    """Pixels as (component, pixel) points, whose last row is the source's year."""

    features: Indexes
    projection: Array
    centre: Array
    source_slope: Array

    def of(self, features: Features) -> Array:
        first = self.features[0]
        last = self.features[-1]
        # A slice spares a copy.
        own = features[first : last + 1] if last - first < len(self.features) else features[self.features]
        return np.asarray(self.projection @ own - self.centre[:, None])


def likeness(first: Array, second: Array) -> Array:
    """The Cauchy kernel, 1 / (1 + distance squared), between two sets of (component, pixel) points."""
    products: Array = first.T @ second
    _to_likeness(products, (first * first).sum(axis=0), (second * second).sum(axis=0))
    return products


@kernel
def _to_likeness(products: Array, first_squares: Array, second_squares: Array) -> None:
    one = np.float32(1)
    for row in range(len(products)):
        values = products[row]
        start = one + first_squares[row]
        for col in range(len(values)):
            values[col] = one / (start + second_squares[col] - values[col] - values[col])
