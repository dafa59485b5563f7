"""Choose the pixels whose labels would teach the classifier most."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.decision.confidence import distances_to
from bldage_map.estimators.process import GaussianProcess
from bldage_map.estimators.protocol import Pixels

CANDIDATES = 3000
APART_PIXELS = 3
_ANCHOR_VARIANCE = 1.0


def most_informative(candidates: Pixels, answered: Pixels, axes: Array, count: int) -> Indexes:
    """Up to `count` of the candidates, best first.

    Each pick is the one that most lowers the Gaussian process's variance, summed over the candidates.
    That spreads picks over the city and over kinds of pixel, and away from what is already known. Favouring
    doubtful pixels scores worse: such shots no longer stand for their classes.
    """
    noise = GaussianProcess().noise
    covariance = _covariance(candidates, candidates, axes)
    is_free = np.ones(len(covariance), bool)
    if len(answered.rows):
        across = _covariance(answered, candidates, axes)
        known = _covariance(answered, answered, axes) + np.float32(noise) * np.eye(len(across), dtype=np.float32)
        covariance -= across.T @ np.linalg.solve(known, across)
        answered_positions = np.array([answered.rows, answered.cols])
        is_free = distances_to(answered_positions, candidates.rows, candidates.cols) >= APART_PIXELS

    variances = np.diagonal(covariance).astype(np.float64)
    influence = (covariance**2).sum(axis=1, dtype=np.float64)
    # The covariance after the picks so far is `covariance - explained.T @ explained`.
    explained = np.zeros((min(count, len(covariance)), len(covariance)), np.float32)
    picked: list[int] = []
    while len(picked) < count and is_free.any():
        best = int(np.argmax(np.where(is_free, influence / (variances + noise), -np.inf)))
        so_far = explained[: len(picked)]
        effect = (covariance[best] - so_far[:, best] @ so_far) / np.sqrt(variances[best] + noise)
        narrow = effect.astype(np.float32)
        spread = covariance @ narrow - (so_far @ narrow) @ so_far
        influence += effect * (effect * (effect @ narrow) - 2 * spread)
        variances -= effect**2
        explained[len(picked)] = effect
        picked.append(best)
        distances = np.hypot(candidates.rows - candidates.rows[best], candidates.cols - candidates.cols[best])
        is_free &= distances >= APART_PIXELS
    return np.array(picked, np.int64)


def _covariance(first: Pixels, second: Pixels, axes: Array) -> Array:
    """Pixels that the source puts in one class share its error, so picks also spread over its classes."""
    even = 1 / len(first.prior)
    same_class = ((first.prior - even).T @ (second.prior - even)).astype(np.float32)
    covariance: Array = GaussianProcess().prior_covariance(first, second, axes) + _ANCHOR_VARIANCE * same_class
    return covariance
