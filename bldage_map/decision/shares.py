"""The city's class shares: as the user gives them, or estimated without trusting the source's or the shots'."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.estimators.folds import evidence_weights

# A Dirichlet prior this flat expects shares like a real city's: uneven, but rarely under a few percent.
_EVENNESS = 2.5
# A handful of shots a class misjudge their own spread too, so the prior starts firmer.
_FIRMER_SHOTS = 50
_CANDIDATES = 20_000
_TYPICAL_MEMBER_PERCENTILE, _TELLING_SHOTS = 90, 10
# Shots are never a perfect sample of their class; this is the error that more of them do not remove.
_SELECTION_VARIANCE = 0.001


@dataclass(frozen=True, eq=False)
class LocalShares:
    """Shots speak for the ground within `reach` pixels of them. By twice that, shares have faded towards those
    `elsewhere`: wholly if the shots have `covered` little of the city, and hardly if they have covered most.
    """

    among_shots: Array
    elsewhere: Array
    reach: float = 1.0
    covered: float = 0.0

    @property
    def fade_end(self) -> float:
        return 2 * self.reach

    def at(self, distances: Array) -> Array:
        """(class, pixel) shares at these distances from the nearest shot."""
        trust = np.clip(2 - distances / self.reach, self.covered, 1)
        shares: Array = self.among_shots[:, None] * trust + self.elsewhere[:, None] * (1 - trust)
        return shares


def default_shares(city: Array, held_out: Array, classes: Array, weights: Array) -> Array:
    """Even shares, except for a class older or newer than every shot, which the city may not have at all.

    No shot is of that class, so its probability among them measures false alarms. Only what the city has beyond
    that, by more than a standard error, counts.
    """
    count, evidence = len(city), evidence_weights(classes, weights)
    # A class is easily missed by a few shots, or by those of someone who knows one era only.
    lowest = 1 / count / (1 + (evidence.sum() / _TELLING_SHOTS) ** 2 * (classes.min() < classes.max()))
    shares, unseen = np.zeros(count), (np.arange(count) < classes.min()) | (np.arange(count) > classes.max())
    for index in np.flatnonzero(unseen):
        false_alarms = np.average(held_out[index], weights=evidence)
        excess = city[index].mean() - false_alarms - city[index].std() / np.sqrt(evidence.sum())
        typical_member = np.percentile(city[index], _TYPICAL_MEMBER_PERCENTILE)
        shares[index] = np.clip(excess / max(typical_member - false_alarms, 1e-6), lowest, 1 / count)
    shares[~unseen] = (1 - shares.sum()) / np.count_nonzero(~unseen)
    return shares


def estimate_shares(city: Array, held_out: Array, classes: Array, weights: Array, defaults: Array) -> Array:
    """The mix of classes whose held-out probabilities would average to the city's, as a posterior mean.

    Both arrays are (class, pixel). The match allows for how few shots measure each class's average, so with
    few shots, or a weak model, the answer stays near equal shares. A class with under two independent shots
    keeps its default.
    """
    all_sizes = np.bincount(classes, weights, len(city)).round()
    measured = np.flatnonzero(all_sizes >= 2)
    if len(measured) < 2 or not city.shape[1]:
        return defaults
    count, sizes, kept = len(measured), all_sizes[measured], np.isin(classes, measured)
    values = (held_out[measured] / held_out[measured].sum(axis=0))[:-1, kept].T
    classes = np.searchsorted(measured, classes[kept])
    means = np.array([np.average(values, 0, weights[kept] * (classes == index)) for index in range(count)])
    residuals = values - means[classes]
    precision = np.linalg.inv(residuals.T @ residuals / (len(classes) - count) + 1e-4 * np.eye(count - 1))
    candidates = np.random.default_rng(0).dirichlet(
        np.full(count, _EVENNESS + _FIRMER_SHOTS * count / sizes.sum()), _CANDIDATES
    )
    misses = candidates @ means - (city[measured] / city[measured].sum(axis=0))[:-1].mean(axis=1, dtype=np.float64)
    variance = (candidates**2 / sizes).sum(axis=1) + _SELECTION_VARIANCE
    evidence = -0.5 * ((misses @ precision * misses).sum(axis=1) / variance + (count - 1) * np.log(variance))
    shares = defaults.copy()
    shares[measured] = np.average(candidates, 0, np.exp(evidence - evidence.max())) * defaults[measured].sum()
    return shares
