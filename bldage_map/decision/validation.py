"""Scores of classes against the truth, and what cross-validation says about a run's shots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Probabilities
from bldage_map.estimators.years.scale import YearRanges

_FEWEST_EXACT_YEARS = 8
_RESAMPLES = 1000
# A shot is doubtful when its own class gets under a third of an even share, and another over half of all.
_DOUBTFUL_OWN = 1 / 3
_DOUBTFUL_OTHER = 0.55


def confusion(truth: Classes, mapped: Classes, class_count: int, weights: Array | None = None) -> Array:
    """Counts with a row for each true class and a column for each mapped one."""
    cells = truth * class_count + mapped
    return np.bincount(cells, weights, class_count**2).reshape(class_count, class_count)


def class_f1(matrix: Array) -> Array:
    """F1 of each class; NaN for one that is not in the truth. Leading axes hold further matrices.

    >>> class_f1(np.array([[3, 1], [1, 1]])).tolist()
    [0.75, 0.5]
    """
    truths = matrix.sum(axis=-1)
    mapped = matrix.sum(axis=-2)
    right = np.diagonal(matrix, axis1=-2, axis2=-1)
    f1 = 2 * right / np.maximum(truths + mapped, 1e-12)
    return np.where(truths > 0, f1, np.nan)


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    """Held-out scores on the shots, each class weighing the same, with 95% intervals. Not a map accuracy.

    Attributes
    ----------
    shots : int
        How many shots were held out in turn.
    macro_f1, balanced_accuracy : float
        The means over the classes of F1 and of recall.
    macro_f1_interval, balanced_accuracy_interval : tuple of float
        Their 95% intervals.
    chance : float
        The balanced accuracy of guessing.
    beats_chance : bool
        Whether the balanced accuracy's whole interval lies above that.
    confusion : list of list of int
        Shots by true class (rows) and held-out class (columns).
    """

    shots: int
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    balanced_accuracy: float
    balanced_accuracy_interval: tuple[float, float]
    chance: float
    beats_chance: bool
    confusion: list[list[int]]


def cross_validate(probabilities: Probabilities, classes: Classes, weights: Array) -> CrossValidation | None:
    """None unless two classes have two independent shots each."""
    mapped = probabilities.argmax(axis=0)
    class_count = len(probabilities)
    matrix = confusion(classes, mapped, class_count, weights)
    sizes = matrix.sum(axis=1).round()
    if np.count_nonzero(sizes >= 2) < 2:
        return None
    # A Bayesian bootstrap of each class's row; its one pseudo-count keeps five right of five from looking certain.
    draws = np.random.default_rng(0).gamma(matrix + 1 / len(matrix), size=(_RESAMPLES, *matrix.shape))
    has_shots = sizes > 0
    estimate_then_draws = np.concatenate([matrix[None], draws]) * has_shots[:, None]
    rates = estimate_then_draws / np.maximum(estimate_then_draws.sum(axis=2, keepdims=True), 1e-300)
    f1 = np.nanmean(class_f1(rates), axis=1)
    recalls = np.diagonal(rates, axis1=1, axis2=2)
    accuracy = recalls[:, has_shots].mean(axis=1)
    lowest_accuracy, highest_accuracy = _interval(accuracy)
    chance = 1 / int(np.count_nonzero(has_shots))
    return CrossValidation(
        shots=len(classes),
        macro_f1=_rounded(f1[0]),
        macro_f1_interval=_interval(f1),
        balanced_accuracy=_rounded(accuracy[0]),
        balanced_accuracy_interval=(lowest_accuracy, highest_accuracy),
        chance=_rounded(chance),
        beats_chance=lowest_accuracy > chance,
        confusion=confusion(classes, mapped, class_count).tolist(),
    )


@dataclass(frozen=True, kw_only=True)
class YearCheck:
    """How far years lie from the true ones: the mean error, the share within their range, and its mean width."""

    count: int
    mean_error: float
    in_range: float
    range_width: float


def check_years(values: dict[str, Array], truth: YearRanges, weights: Array | None = None) -> YearCheck | None:
    """Of the map's variables, where the true year is known exactly. None if that is so of too few."""
    known = truth.is_exact
    if np.count_nonzero(known) < _FEWEST_EXACT_YEARS:
        return None
    years = np.rint(truth.low[known])
    low, median, high = (values[name][known].astype(float) for name in ("year_low", "year", "year_high"))
    weights = None if weights is None else weights[known]
    return YearCheck(
        count=len(years),
        mean_error=round(float(np.average(np.abs(median - years), weights=weights)), 2),
        in_range=_rounded(np.average((low <= years) & (years <= high), weights=weights)),
        range_width=round(float(np.average(high - low, weights=weights)), 2),
    )


def doubtful(probabilities: Probabilities, classes: Classes, weights: Array) -> Array:
    """The shots that look mislabelled, the worst first."""
    own = probabilities[classes, np.arange(len(classes))]
    suspect = (own < _DOUBTFUL_OWN / len(probabilities)) & (probabilities.max(axis=0) > _DOUBTFUL_OTHER)
    # A class's only group always looks wrong when it is held out.
    independent_shots = np.bincount(classes, weights).round()
    found = np.flatnonzero(suspect & (independent_shots[classes] > 2))
    return found[np.argsort(own[found], kind="stable")]


def _interval(estimate_then_draws: Array) -> tuple[float, float]:
    estimate = estimate_then_draws[0]
    low, high = np.percentile(estimate_then_draws[1:], [2.5, 97.5])
    return _rounded(min(low, estimate)), _rounded(max(high, estimate))


def _rounded(score: float) -> float:
    return round(float(score), 4)
