"""The city's class shares: as the user gives them, or estimated without trusting the source's or the shots'."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Flags, Probabilities
from bldage_map.decision import share_evidence
from bldage_map.estimators.folds import evidence_weights
from bldage_map.estimators.years.scale import YearRanges, YearScale

_TYPICAL_MEMBER_PERCENTILE = 90
_TELLING_SHOTS = 10
_CLEAR_STANDARD_ERRORS = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalShares:
    """Shots speak for the ground within `reach` pixels of them. By twice that, shares have faded towards those
    `elsewhere`: wholly if the shots have `covered` little of the city, and hardly if they have covered most.
    The `doubted` classes may not exist in the city.
    """

    among_shots: Array
    elsewhere: Array
    reach: float = 1.0
    covered: float = 0.0
    doubted: Flags | None = None

    @property
    def fade_end(self) -> float:
        return 2 * self.reach

    def nearness(self, distances: Array) -> Array:
        """1 among the shots, fading to 0."""
        return np.asarray(np.clip(2 - distances / self.reach, 0, 1))

    def at(self, distances: Array) -> Array:
        """(class, pixel) shares at these distances from the nearest shot."""
        trust = np.maximum(self.nearness(distances), self.covered)
        shares: Array = self.among_shots[:, None] * trust + self.elsewhere[:, None] * (1 - trust)
        return shares


def default_shares(
    city: Probabilities, held_out: Probabilities, classes: Classes, weights: Array, *, source_is_real: bool = True
) -> tuple[Array, Flags]:
    """Even shares, except for a class older or newer than every shot; and flags for those that may not exist at all.

    No shot is of such a class, so its probability among them measures false alarms. Only what the city has beyond
    that, by a clear margin, counts, and only on the word of a real source.
    """
    class_count = len(city)
    shares = np.full(class_count, 1 / class_count)
    is_doubted = np.zeros(class_count, bool)
    # The shots of someone who knows one era only say nothing against the others.
    if classes.min() == classes.max():
        return shares, is_doubted
    evidence = evidence_weights(classes, weights)
    # A few shots easily miss a class.
    lowest = shares[0] / (1 + (evidence.sum() / _TELLING_SHOTS) ** 2)
    every_class = np.arange(class_count)
    unseen = (every_class < classes.min()) | (every_class > classes.max())
    for index in np.flatnonzero(unseen):
        false_alarms = np.average(held_out[index], weights=evidence)
        margin = _CLEAR_STANDARD_ERRORS * city[index].std() / np.sqrt(evidence.sum())
        excess = city[index].mean() - false_alarms
        typical_member = np.percentile(city[index], _TYPICAL_MEMBER_PERCENTILE)
        is_doubted[index] = not source_is_real or excess <= margin
        shown = 0 if is_doubted[index] else excess / max(typical_member - false_alarms, 1e-6)
        shares[index] = np.clip(shown, lowest, 1 / class_count)
    shares[~unseen] = (1 - shares[unseen].sum()) / np.count_nonzero(~unseen)
    return shares, is_doubted


@dataclass(frozen=True, kw_only=True, eq=False)
class DatedShots:
    """Each shot's range, and a year drawn from it."""

    ranges: YearRanges
    years: Array
    scale: YearScale

    def says_more_than(self, classes: Classes) -> Flags:
        firsts, lasts = self.scale.class_years
        # The oldest class is open at its start, as is a label that only names it.
        starts = np.where(classes == 0, -np.inf, firsts[classes])
        return np.asarray((self.ranges.low > starts) | (self.ranges.high < lasts[classes]))


def estimate_shares(
    city: Probabilities,
    held_out: Probabilities,
    classes: Classes,
    weights: Array,
    defaults: Array,
    *,
    dated: DatedShots | None = None,
    label_counts: Array | None = None,
) -> Array:
    """The posterior mean of the shares among the shots. Both probabilities are (class, pixel).

    With few shots, or a weak model, it stays near equal shares. A class with under two independent shots keeps its
    default.
    """
    sizes = np.bincount(classes, weights, len(city)).round()
    measured = np.flatnonzero(sizes >= 2)
    if len(measured) < 2 or not city.shape[1]:
        return defaults
    kept = np.isin(classes, measured)
    belief = share_evidence.from_evenness(sizes[measured])
    if dated and (telling := kept & dated.says_more_than(classes)).any():
        _, lasts = dated.scale.class_years
        breaks = tuple(lasts[:-1].tolist())
        belief += share_evidence.from_years(dated.years[telling], weights[telling], breaks, int(lasts[-1]), measured)
    renumbered = np.searchsorted(measured, classes[kept])
    belief = share_evidence.with_imagery(belief, city[measured], held_out[measured][:, kept], renumbered, weights[kept])

    counts = np.bincount(classes, minlength=len(city)) if label_counts is None else label_counts
    shares = defaults.copy()
    shares[measured] = share_evidence.shares_given_counts(belief, counts[measured]) * defaults[measured].sum()
    return shares
