"""Choose the pixels whose labels would teach the classifier most."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.decision.confidence import distances_to
from bldage_map.estimators.protocol import Pixels

CANDIDATES = 3000
APART_PIXELS = 3
NOISE = 0.5

Covariance = Callable[[Pixels, Pixels], Array]


def most_informative(candidates: Pixels, answered: Pixels, covariance_of: Covariance, count: int) -> Indexes:
    """Up to `count` of the candidates, best first.

    Each pick is the one that most lowers the Gaussian process's variance, summed over the candidates.
    That spreads picks over the city and over kinds of pixel, and away from what is already known. Favouring
    doubtful pixels scores worse: such shots no longer stand for their classes.
    """
    covariance = covariance_of(candidates, candidates)
    is_free = np.ones(len(covariance), bool)
    if len(answered.rows):
        across = covariance_of(answered, candidates)
        known = covariance_of(answered, answered) + np.float32(NOISE) * np.eye(len(across), dtype=np.float32)
        covariance -= across.T @ np.linalg.solve(known, across)
        answered_positions = np.array([answered.rows, answered.cols])
        is_free = distances_to(answered_positions, candidates.rows, candidates.cols) >= APART_PIXELS

    variances = np.diagonal(covariance).astype(np.float64)
    influence = (covariance**2).sum(axis=1, dtype=np.float64)
    # The covariance after the picks so far is `covariance - explained.T @ explained`.
    explained = np.zeros((min(count, len(covariance)), len(covariance)), np.float32)
    picked: list[int] = []
    while len(picked) < count and is_free.any():
        best = int(np.argmax(np.where(is_free, influence / (variances + NOISE), -np.inf)))
        so_far = explained[: len(picked)]
        effect = (covariance[best] - so_far[:, best] @ so_far) / np.sqrt(variances[best] + NOISE)
        narrow = effect.astype(np.float32)
        spread = covariance @ narrow - (so_far @ narrow) @ so_far
        influence += effect * (effect * (effect @ narrow) - 2 * spread)
        variances -= effect**2
        explained[len(picked)] = effect
        picked.append(best)
        distances = np.hypot(candidates.rows - candidates.rows[best], candidates.cols - candidates.cols[best])
        is_free &= distances >= APART_PIXELS
    return np.array(picked, np.int64)
