"""Choose the pixels whose labels would teach the classifier most."""

from __future__ import annotations

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.decision.confidence import distances_to
from bldage_map.estimators.process import prior_covariance
from bldage_map.estimators.rows import Pixels

CANDIDATES = 3000
APART_PIXELS = 3
_ANCHOR_VARIANCE = 1.0


def most_informative(candidates: Pixels, answered: Pixels, axes: Array, count: int) -> Array:
    """Indexes of up to `count` candidates, best first.

    Each pick is the one that most lowers the Gaussian process's variance, summed over the candidates.
    That spreads picks over the city and over kinds of pixel, and away from what is already known. Favouring
    doubtful pixels scores worse: such shots no longer stand for their classes.
    """
    settings = recipes.Process()
    covariance = _covariance(candidates, candidates, axes, settings)
    is_free = np.ones(len(covariance), bool)
    if len(answered.rows):
        across = _covariance(answered, candidates, axes, settings)
        known = _covariance(answered, answered, axes, settings) + np.float32(settings.noise) * np.eye(
            len(across), dtype=np.float32
        )
        covariance -= across.T @ np.linalg.solve(known, across)
        is_free = (
            distances_to(np.array([answered.rows, answered.cols]), candidates.rows, candidates.cols) >= APART_PIXELS
        )
    variances, reach = (
        np.diagonal(covariance).astype(np.float64),
        (covariance**2).sum(axis=1, dtype=np.float64),
    )
    # The covariance after the picks so far is `covariance - explained.T @ explained`.
    picked, explained = list[int](), np.zeros((min(count, len(covariance)), len(covariance)), np.float32)
    while len(picked) < count and is_free.any():
        best, so_far = (
            int(np.argmax(np.where(is_free, reach / (variances + settings.noise), -np.inf))),
            explained[: len(picked)],
        )
        effect = (covariance[best] - so_far[:, best] @ so_far) / np.sqrt(variances[best] + settings.noise)
        narrow = effect.astype(np.float32)
        reach += effect * (effect * (effect @ narrow) - 2 * (covariance @ narrow - (so_far @ narrow) @ so_far))
        variances -= effect**2
        explained[len(picked)] = effect
        picked.append(best)
        is_free &= (
            np.hypot(candidates.rows - candidates.rows[best], candidates.cols - candidates.cols[best]) >= APART_PIXELS
        )
    return np.array(picked, np.int64)


def _covariance(first: Pixels, second: Pixels, axes: Array, settings: recipes.Process) -> Array:
    """Pixels that the source puts in one class share its error, so picks also spread over its classes."""
    even = 1 / max(len(first.prior), 1)
    same_class = ((first.prior - even).T @ (second.prior - even)).astype(np.float32)
    covariance: Array = prior_covariance(first, second, axes, settings) + np.float32(_ANCHOR_VARIANCE) * same_class
    return covariance
