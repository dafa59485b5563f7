"""Accuracy and area from a stratified random sample.

These are ratio estimators, so they also hold where the strata are not the map's classes (Stehman 2014).
Where they are, they equal those of Olofsson et al. (2014). The intervals come from Dirichlet draws of each stratum's
shares: a normal interval leaves 0-100%, and has no width where a stratum's few points agree.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bldage_map.arrays import Array, Classes, Flags, Indexes

_DRAWS = 4000
_TAIL = 0.025
# Jeffreys' half point. Each stratum gets it on the side that widens the interval.
_UNSEEN_POINTS = 0.5


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A figure from a sample, with its 95% interval. Every attribute is None where the sample says nothing.

    Attributes
    ----------
    value : float or None
        The best estimate.
    margin : float or None
        The distance from it to the farther end of the interval.
    low, high : float or None
        The ends of the interval.
    """

    value: float | None = None
    margin: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def between(cls, low: float, value: float, high: float) -> Estimate:
        """An estimate whose interval is widened, if need be, to hold its value."""
        margin = max(value - low, high - value)
        return cls(value=value, margin=margin, low=min(low, value), high=max(high, value))

    def __repr__(self) -> str:
        """
        >>> Estimate.between(0.5, 2 / 3, 0.75), Estimate()
        (0.667 (0.500 to 0.750), unknown)
        """
        if self.value is None:
            return "unknown"
        return f"{self.value:,.3f} ({self.low:,.3f} to {self.high:,.3f})"


@dataclass(frozen=True, eq=False, kw_only=True)
class StratifiedSample:
    """Each point's stratum and mapped class, and each stratum's area.

    `truth` is (point, class): 1 for a point's true class, or fractions for the classes that its answer allows.
    """

    strata: Indexes
    mapped: Classes
    truth: Array
    areas: Array

    def overall_accuracy(self) -> Estimate:
        agreement = self.truth[np.arange(len(self.mapped)), self.mapped]
        return self._share_of(agreement, self._every_point)

    def users_accuracy(self, index: int) -> Estimate:
        return self._share_of(self.truth[:, index], self.mapped == index)

    def producers_accuracy(self, index: int) -> Estimate:
        found = self.mapped == index
        in_class = self.truth[:, index]
        return self._ratio(self._tally(in_class, found), self._tally(in_class, ~found))

    def share(self, index: int) -> Estimate:
        return self._share_of(self.truth[:, index], self._every_point)

    def area(self, index: int) -> Estimate:
        share = self.share(index)
        total = float(self.areas.sum())
        return Estimate.between(
            low=total * (share.low or 0),
            value=total * (share.value or 0),
            high=total * (share.high or 0),
        )

    def true_given_mapped(self, index: int) -> Array:
        """How the area mapped as a class divides over the true ones. A class that no point met stays as mapped."""
        weights = (self.areas / self._sizes)[self.strata] * (self.mapped == index)
        if not weights.any():
            return np.asarray(np.eye(self.truth.shape[1])[index])
        return np.asarray(weights @ self.truth / weights.sum())

    def confusion(self) -> Array:
        """Whole points, (mapped, true), rounded so that each row keeps its total."""
        counts = np.array([self.truth[self.mapped == index].sum(axis=0) for index in range(self.truth.shape[1])])
        return np.diff(counts.cumsum(axis=1).round(), prepend=0).astype(int)

    @property
    def _every_point(self) -> Flags:
        return np.ones(len(self.mapped), bool)

    @cached_property
    def _sizes(self) -> Array:
        return np.maximum(np.bincount(self.strata, minlength=len(self.areas)), 1)

    def _share_of(self, fractions: Array, among: Flags) -> Estimate:
        return self._ratio(self._tally(fractions, among), self._tally(1 - fractions, among))

    def _tally(self, fractions: Array, among: Flags) -> _Tally:
        def by_stratum(values: Array) -> Array:
            return np.bincount(self.strata[among], values[among], len(self.areas))

        return _Tally(
            expected=by_stratum(fractions),
            fewest=by_stratum(fractions == 1),
            most=by_stratum(fractions > 0),
            unseen=_UNSEEN_POINTS * (by_stratum(among) > 0),
        )

    def _ratio(self, hits: _Tally, misses: _Tally) -> Estimate:
        """The area of hits, as a share of that of hits and misses."""
        hit_area = float(self.areas @ (hits.expected / self._sizes))
        miss_area = float(self.areas @ (misses.expected / self._sizes))
        if not hit_area + miss_area:
            return Estimate()
        low = self._low_end(hits, misses)
        high = 1 - self._low_end(misses, hits)
        return Estimate.between(low, hit_area / (hit_area + miss_area), high)

    def _low_end(self, hits: _Tally, misses: _Tally) -> float:
        """Every answer that may count against the share does: no sample can tell where in a range its years lie."""
        others = self._sizes - hits.fewest - misses.most
        counts = np.array([hits.fewest, misses.most + misses.unseen, others])
        draws = np.random.default_rng(0).standard_gamma(counts, (_DRAWS, *counts.shape))
        stratum_shares = draws / draws.sum(axis=1, keepdims=True)
        hit_areas, miss_areas, _ = (stratum_shares @ self.areas).T
        shares = np.divide(hit_areas, hit_areas + miss_areas, out=np.zeros(_DRAWS), where=hit_areas > 0)
        return float(np.quantile(shares, _TAIL))


@dataclass(frozen=True, kw_only=True)
class _Tally:
    """Points of one kind in each stratum. `unseen` is 0 where the map rules the kind out."""

    expected: Array
    fewest: Array
    most: Array
    unseen: Array
