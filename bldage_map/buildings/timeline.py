"""Distributions over a register's years, as (building, year) arrays of probabilities."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse, special

from bldage_map.arrays import Array, Indexes
from bldage_map.estimators.years.distribution import bell_below
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.settings.breaks import Breaks

# A slip such as 1196 for 1996 must not stretch every distribution over centuries.
_STRAY_SHARE = 0.005
_STRAY_YEARS = 100
# Registers heap on round years. The heaps count for half once there are this many years to show them.
_HEAPING_YEARS = 300
_MOST_HEAPING = 0.9
_TAIL = 0.001
# A building that shares a neighbour's year has it exactly this often, and otherwise to within a few years.
_EXACT_SHARE = 0.6
_SLACK_YEARS = 3.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Timeline:
    """The years that a building can have, and each known range among them.

    Attributes
    ----------
    scale
        On which the known years, heaps and all, are a standard normal.
    ranges
        For each site, the index of its range among the distinct ones. An undated site's holds every year.
    firsts, lasts
        The indexes of each distinct range's end years.
    spans, echoes
        (range, year): the year of a building of that range, and of one that was built with it.
    """

    scale: YearScale
    ranges: Indexes
    firsts: Indexes
    lasts: Indexes
    spans: Array
    echoes: Array

    @classmethod
    def of(cls, every: YearRanges, known: Indexes, breaks: Breaks, last_image: int) -> Timeline:
        scale = _scale(every.take(known), breaks, last_image)
        year_count = len(scale.scores) - 1
        firsts = np.nan_to_num(every.low - scale.first_year, nan=0).clip(0, year_count - 1).astype(int)
        lasts = np.nan_to_num(every.high - scale.first_year, nan=year_count).clip(0, year_count - 1).astype(int)
        distinct, ranges = np.unique(firsts * year_count + lasts, return_inverse=True)
        firsts, lasts = np.divmod(distinct, year_count)
        columns = np.arange(year_count)
        within = ((firsts[:, None] <= columns) & (columns <= lasts[:, None])) * np.diff(special.ndtr(scale.scores))
        within = normalised(within)
        slack = normalised(ndimage.gaussian_filter1d(within, _SLACK_YEARS, mode="constant"))
        echoes = _EXACT_SHARE * within + (1 - _EXACT_SHARE) * slack
        return cls(scale=scale, ranges=ranges, firsts=firsts, lasts=lasts, spans=within, echoes=echoes)

    @property
    def years(self) -> Array:
        return self.scale.first_year + np.arange(len(self.scale.scores) - 1)

    def year_ranges(self, sites: Indexes | slice) -> YearRanges:
        """The sites' ranges, held to the timeline."""
        ranges = self.ranges[sites]
        return YearRanges(low=self.years[self.firsts[ranges]], high=self.years[self.lasts[ranges]])

    def middles(self) -> Array:
        """For each site, the median year of its range."""
        return self.scale.draw(self.year_ranges(slice(None)), np.array(0.5))

    def allowed(self, sites: Indexes) -> Array:
        """(site, year): True within its range."""
        ranges = self.year_ranges(sites)
        return np.asarray((ranges.low[:, None] <= self.years) & (self.years <= ranges.high[:, None]))

    def bells(self, centres: Array, spreads: Array) -> Array:
        """Around years, with spreads on the scale. They lean and heap as the register's years do."""
        below = bell_below(self.scale.scores, self.scale.score_at(centres)[:, None], spreads[:, None])
        return normalised(np.diff(below, axis=1) + 1e-12)

    def echo_within(self, sites: Indexes, candidates: Indexes) -> Array:
        """(site, candidate): the chance of the site's known range, if it was built with the candidate."""
        below = np.pad(np.cumsum(self.echoes, axis=1), ((0, 0), (1, 0)))
        own = self.ranges[sites, None]
        theirs = self.ranges[candidates]
        return np.asarray(below[theirs, self.lasts[own] + 1] - below[theirs, self.firsts[own]])

    def echo(self, candidates: Indexes, weights: Array) -> Array:
        """The sum of the candidates' echoes, by their (site, candidate) weights."""
        return np.asarray(shares_in(self.ranges[candidates], weights, len(self.echoes)) @ self.echoes)

    def quantiles(self, distributions: Array, levels: Array) -> Array:
        """(level, building): the first year by whose end each level is reached."""
        reached = np.cumsum(distributions, axis=1)[:, :-1]
        return np.array([self.scale.first_year + (reached < level).sum(axis=1) for level in levels])

    def by_class(self, distributions: Array) -> Array:
        """(class, building) probabilities."""
        return np.add.reduceat(distributions, self.scale.class_starts[:-1], axis=1).T


def shares_in(columns: Indexes, shares: Array, width: int) -> sparse.csr_array:
    """A matrix that has, in each row, these shares in these columns."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape=(len(columns), width))


def normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _scale(known: YearRanges, breaks: Breaks, last_image: int) -> YearScale:
    ends = np.concatenate([known.low, known.high])
    ends = ends[np.isfinite(ends)]
    last_year = int(ends.max(initial=last_image))
    earliest = min(np.quantile(ends, _STRAY_SHARE, method="higher") - _STRAY_YEARS, breaks.years[0])
    low = np.where(np.isfinite(known.low), np.maximum(known.low, earliest), known.low)
    held = YearRanges(low=low, high=np.maximum(known.high, earliest))
    smooth = YearScale.of(held, breaks.years, last_year)

    masses = np.diff(special.ndtr(smooth.scores))
    exact = held.low[held.is_exact].astype(int) - smooth.first_year
    heaping = _MOST_HEAPING * len(exact) / (len(held.low) + _HEAPING_YEARS)
    heaps = np.bincount(exact, minlength=len(masses)) / max(len(exact), 1)
    cumulative = np.cumsum(np.append(0, (1 - heaping) * masses + heaping * heaps))
    return replace(smooth, scores=special.ndtri(_TAIL + (1 - 2 * _TAIL) * cumulative / cumulative[-1]))
