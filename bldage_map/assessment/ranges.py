"""Answers such as "1980s", shared among the classes that they span."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.settings.breaks import Breaks

# The oldest class has no start. Its last years are a period of their own, as only they compete with the next class.
_OLDEST_PERIOD_STARTS = (100, 20)
_ROUNDS = 50


def class_fractions(ranges: Array, strata: Indexes, breaks: Breaks, last_year: int) -> Array:
    """(point, class) chances, from each point's first and last possible year.

    Each stratum is taken to have been built at a steady rate within each class. EM fits those rates to its answers.
    """
    oldest_starts = [breaks.years[0] - age for age in _OLDEST_PERIOD_STARTS]
    edges = np.array([*oldest_starts, *breaks.years, last_year])
    lengths = np.diff(edges)
    years = np.ceil(ranges).clip(edges[0] + 1, last_year)
    rows = np.column_stack([strata, years]).astype(np.int64)
    answers, answer_of_point, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    stratum, first, last = answers.T

    # (answer, period): the years that they have in common.
    overlap_starts = np.maximum(first[:, None] - 1, edges[:-1])
    overlap_ends = np.minimum(last[:, None], edges[1:])
    overlaps = (overlap_ends - overlap_starts).clip(0)
    answered_strata, stratum_of_answer = np.unique(stratum, return_inverse=True)
    points_by_stratum = (answered_strata[:, None] == stratum) * counts

    # The prior spreads each answer evenly over its years. Without it, wide ranges all fall into one class.
    prior = points_by_stratum @ (overlaps / overlaps.sum(axis=1, keepdims=True))
    rates = np.ones_like(prior)
    for _ in range(_ROUNDS):
        chances = overlaps * rates[stratum_of_answer]
        chances /= chances.sum(axis=1, keepdims=True)
        rates = (points_by_stratum @ chances + prior) / lengths

    class_of_period = breaks.classify(edges[1:])
    by_class = chances @ np.eye(breaks.class_count)[class_of_period]
    by_class /= by_class.sum(axis=1, keepdims=True)
    return np.asarray(by_class[answer_of_point.ravel()])
