"""Years on a scale on which the labels' own years are a standard normal."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from bldage_map.arrays import Array, Classes

# Labels' worth of years that are spread evenly over the classes, so that no year is ruled out.
_PRIOR_LABELS = 4
_TAIL = 0.002
# The oldest class thins out by a factor of e in this many usual class widths, and is cut after four of those.
_OLDEST_DECAY_WIDTHS = 1.5
_OLDEST_DECAYS = 4
_EARLIEST_YEAR = 1000
_NARROWEST_BLUR_YEARS = 1.5


@dataclass(frozen=True, kw_only=True, eq=False)
class YearRanges:
    """Inclusive ends, infinite where they are open."""

    low: Array
    high: Array

    @property
    def is_exact(self) -> Array:
        return np.equal(self.low, self.high)

    def take(self, index: Array) -> YearRanges:
        return YearRanges(low=self.low[index], high=self.high[index])


@dataclass(frozen=True, kw_only=True, eq=False)
class YearScale:
    """`scores` lie at the starts of the years from `first_year` on, and at the last one's end.

    `class_starts` are the indexes in it at which each class begins, and then its last.
    """

    first_year: int
    scores: Array
    class_starts: Array

    @classmethod
    def of(cls, ranges: YearRanges, breaks: tuple[int, ...], last_year: int) -> YearScale:
        decay = oldest_decay(breaks, last_year)
        ends = np.concatenate([ranges.low, ranges.high])
        expected_first = max(breaks[0] - _OLDEST_DECAYS * decay, min(_EARLIEST_YEAR, breaks[0]))
        first_year = int(ends[np.isfinite(ends)].min(initial=expected_first)) - 1
        years = np.arange(first_year, last_year + 1)
        classes = np.digitize(years, breaks, right=True)
        # A heavy tail, as the oldest buildings can be centuries older than the first break.
        prior = (1 + np.maximum(breaks[0] - years, 0) / (3 * decay)) ** -4
        prior /= np.bincount(classes, prior)[classes] * (len(breaks) + 1)

        labelled = _spread_over_years(ranges, first_year, prior)
        blurred = ndimage.gaussian_filter1d(labelled, _blur_years(labelled))
        cumulative = np.concatenate([[0], np.cumsum(blurred + _PRIOR_LABELS * prior)])
        levels = _TAIL + (1 - 2 * _TAIL) * cumulative / cumulative[-1]
        class_starts = np.array([first_year - 1, *breaks, last_year]) + 1 - first_year
        return cls(first_year=first_year, scores=special.ndtri(levels), class_starts=class_starts)

    @property
    def class_count(self) -> int:
        return len(self.class_starts) - 1

    @property
    def class_years(self) -> tuple[Array, Array]:
        """Each class's first and last year."""
        return self.first_year + self.class_starts[:-1], self.first_year + self.class_starts[1:] - 1

    @cached_property
    def class_edges(self) -> Array:
        """The scores between the classes."""
        return np.asarray(self.scores[self.class_starts[1:-1]])

    @cached_property
    def class_masses(self) -> Array:
        """The share of the labels' years in each class."""
        return np.asarray(np.diff(special.ndtr(self.class_edges), prepend=0, append=1))

    def score_at(self, moments: Array) -> Array:
        """A year runs from half below its number to half above it."""
        return np.asarray(np.interp(moments, self._moments, self.scores))

    def bounds(self, ranges: YearRanges) -> tuple[Array, Array]:
        return self.score_at(ranges.low - 0.5), self.score_at(ranges.high + 0.5)

    def classify(self, years: Array) -> Classes:
        return np.digitize(self.score_at(years), self.class_edges)

    def moments(self, ranges: YearRanges) -> tuple[Array, Array]:
        """The mean and variance of the scores within each range."""
        low, high = self.bounds(ranges)
        mass = np.maximum(special.ndtr(high) - special.ndtr(low), 1e-12)
        at_low = _normal_density(low) / mass
        at_high = _normal_density(high) / mass
        mean = np.clip(at_low - at_high, low, high)
        variance = 1 + low * at_low - high * at_high - mean**2
        return mean, np.clip(variance, 0, np.minimum((high - low) ** 2 / 12, 0.9))

    def memberships(self, ranges: YearRanges) -> Array:
        """(class, label): the share of each range that lies in each class."""
        low, high = special.ndtr(self.bounds(ranges))
        below = (special.ndtr(self.class_edges)[:, None] - low) / np.maximum(high - low, 1e-12)
        return np.asarray(np.diff(below.clip(0, 1), axis=0, prepend=0, append=1))

    def draw(self, ranges: YearRanges, luck: Array) -> Array:
        """A year within each range, from numbers between 0 and 1."""
        low, high = special.ndtr(self.bounds(ranges))
        years = np.interp(special.ndtri(low + luck * (high - low)), self.scores, self._moments)
        return np.asarray(np.clip(np.rint(years), ranges.low, ranges.high))

    @cached_property
    def _moments(self) -> Array:
        return self.first_year - 0.5 + np.arange(len(self.scores))


def oldest_decay(breaks: tuple[int, ...], last_year: int) -> float:
    """The years in which the oldest class is taken to thin out, until labels say otherwise."""
    return _OLDEST_DECAY_WIDTHS * float(np.median(np.diff([*breaks, last_year])))


def _spread_over_years(ranges: YearRanges, first_year: int, prior: Array) -> Array:
    """How many labels each year holds, if a range is shared among its years by the prior."""
    starts = np.clip(np.rint(ranges.low) - first_year, 0, len(prior) - 1).astype(int)
    ends = np.clip(np.rint(ranges.high) - first_year, starts, len(prior) - 1).astype(int) + 1
    cumulative = np.concatenate([[0], np.cumsum(prior)])
    rates = 1 / (cumulative[ends] - cumulative[starts])
    changes = np.bincount(starts, rates, len(cumulative)) - np.bincount(ends, rates, len(cumulative))
    return np.asarray(np.maximum(np.cumsum(changes)[:-1], 0) * prior)


def _blur_years(labelled: Array) -> float:
    """Half of Silverman's bandwidth."""
    total = labelled.sum()
    lower, upper = np.searchsorted(np.cumsum(labelled), [total / 4, 3 * total / 4])
    return max(_NARROWEST_BLUR_YEARS, 0.5 * float(upper - lower) / 1.35 * max(total, 1) ** -0.2)


def _normal_density(scores: Array) -> Array:
    return np.asarray(np.exp(-0.5 * scores**2) / np.sqrt(2 * np.pi))
