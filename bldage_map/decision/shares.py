"""The city's class shares: as the user gives them, or estimated without trusting the source's or the shots'."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Probabilities
from bldage_map.estimators.folds import evidence_weights

# A Dirichlet prior this flat expects shares like a real city's: uneven, but rarely under a few percent.
_EVENNESS = 2.5
# A handful of shots a class misjudge their own spread too, so the prior starts firmer.
_FIRMER_SHOTS = 50
_CANDIDATES = 20_000
_TYPICAL_MEMBER_PERCENTILE = 90
_TELLING_SHOTS = 10
# Shots are never a perfect sample of their class; this is the error that more of them do not remove.
_SELECTION_VARIANCE = 0.001


@dataclass(frozen=True, eq=False, kw_only=True)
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


def default_shares(city: Probabilities, held_out: Probabilities, classes: Classes, weights: Array) -> Array:
    """Even shares, except for a class older or newer than every shot, which the city may not have at all.

    No shot is of that class, so its probability among them measures false alarms. Only what the city has beyond
    that, by more than a standard error, counts.
    """
    class_count = len(city)
    even_share = 1 / class_count
    evidence = evidence_weights(classes, weights)
    # A class is easily missed by a few shots, or by those of someone who knows one era only.
    lowest = even_share
    if classes.min() < classes.max():
        lowest /= 1 + (evidence.sum() / _TELLING_SHOTS) ** 2
    every_class = np.arange(class_count)
    unseen = (every_class < classes.min()) | (every_class > classes.max())
    shares = np.zeros(class_count)
    for index in np.flatnonzero(unseen):
        false_alarms = np.average(held_out[index], weights=evidence)
        standard_error = city[index].std() / np.sqrt(evidence.sum())
        excess = city[index].mean() - false_alarms - standard_error
        typical_member = np.percentile(city[index], _TYPICAL_MEMBER_PERCENTILE)
        excess_per_member = max(typical_member - false_alarms, 1e-6)
        shares[index] = np.clip(excess / excess_per_member, lowest, even_share)
    shares[~unseen] = (1 - shares.sum()) / np.count_nonzero(~unseen)
    return shares


def estimate_shares(
    city: Probabilities, held_out: Probabilities, classes: Classes, weights: Array, defaults: Array
) -> Array:
    """The mix of classes whose held-out probabilities would average to the city's, as a posterior mean.

    Both arrays are (class, pixel). The match allows for how few shots measure each class's average, so with
    few shots, or a weak model, the answer stays near equal shares. A class with under two independent shots
    keeps its default.
    """
    all_sizes = np.bincount(classes, weights, len(city)).round()
    measured = np.flatnonzero(all_sizes >= 2)
    if len(measured) < 2 or not city.shape[1]:
        return defaults
    class_count = len(measured)
    sizes = all_sizes[measured]
    kept = np.isin(classes, measured)
    shot_values = _free_probabilities(held_out[measured])[:, kept].T
    shot_classes = np.searchsorted(measured, classes[kept])
    means, precision = _class_means_and_precision(shot_values, shot_classes, weights[kept], class_count)
    city_mean = _free_probabilities(city[measured]).mean(axis=1, dtype=np.float64)

    concentration = _EVENNESS + _FIRMER_SHOTS * class_count / sizes.sum()
    candidates = np.random.default_rng(0).dirichlet(np.full(class_count, concentration), _CANDIDATES)
    misses = candidates @ means - city_mean
    squared_misses = (misses @ precision * misses).sum(axis=1)
    variance = (candidates**2 / sizes).sum(axis=1) + _SELECTION_VARIANCE
    log_likelihood = -0.5 * (squared_misses / variance + (class_count - 1) * np.log(variance))
    likelihood = np.exp(log_likelihood - log_likelihood.max())

    shares = defaults.copy()
    shares[measured] = np.average(candidates, axis=0, weights=likelihood) * defaults[measured].sum()
    return shares


def _free_probabilities(probabilities: Array) -> Array:
    """Rescaled to sum to 1, and without the last class, which then follows from the others."""
    rescaled: Array = probabilities / probabilities.sum(axis=0)
    return rescaled[:-1]


def _class_means_and_precision(
    values: Array, classes: Classes, weights: Array, class_count: int
) -> tuple[Array, Array]:
    """Each class's mean of the (shot, value) table, and the inverse of the covariance within classes."""
    means = np.array([np.average(values, axis=0, weights=weights * (classes == index)) for index in range(class_count)])
    residuals = values - means[classes]
    covariance = residuals.T @ residuals / (len(classes) - class_count)
    ridge = 1e-4 * np.eye(class_count - 1)
    return means, np.linalg.inv(covariance + ridge)
