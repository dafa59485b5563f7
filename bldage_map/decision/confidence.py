"""The chance that a pixel's mapped class is right, learnt from held-out shots."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bldage_map.arrays import Array, Classes, Probabilities
from bldage_map.estimators.folds import evidence_weights
from bldage_map.estimators.pooling import fit_logit
from bldage_map.kernels import kernel

REACH = 64
_HALF_CLOSENESS_PIXELS = 8
# The rows of `differences_around`.
_AROUND = ("lowest_around", "mean_around", "highest_around")
_LOWEST = _AROUND.index("lowest_around")
_MEAN = _AROUND.index("mean_around")
_HIGHEST = _AROUND.index("highest_around")


class _Prior(NamedTuple):
    mean: float
    spread: float


# The terms of the logistic model, in order; one for each class follows them.
# Their priors take the class's probability at face value.
_PRIORS = {
    "constant": _Prior(mean=0, spread=0.2),
    "log_odds": _Prior(mean=1, spread=0.25),
    "margin": _Prior(mean=0, spread=0.4),
    "lowest_around": _Prior(mean=0, spread=0.7),
    "mean_around": _Prior(mean=0, spread=0.7),
    "highest_around": _Prior(mean=0, spread=0.7),
    "closeness": _Prior(mean=0, spread=0.2),
}
_CLASS_PRIOR = _Prior(mean=0, spread=0.15)
_CONSTANT = list(_PRIORS).index("constant")
_LOG_ODDS = list(_PRIORS).index("log_odds")
# A source's models are surer of another city than they have reason to be. With no shot to say by how much, this
# share of their odds against guessing is believed.
_UNCHECKED_TRUST = 0.75


def _priors(class_count: int) -> list[_Prior]:
    return [*_PRIORS.values()] + [_CLASS_PRIOR] * class_count


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """For each pixel: (class, pixel) probabilities under the city's shares, the mapped class, the
    (3, pixel) differences of that class's probability around it, and the distance to a shot in pixels."""

    probabilities: Probabilities
    classes: Classes
    around: Array
    distances: Array

    def terms(self) -> Array:
        """The (term, pixel) inputs of the logistic model."""
        is_mapped = np.arange(len(self.probabilities))[:, None] == self.classes
        own = np.clip((self.probabilities * is_mapped).sum(axis=0), 0.01, 0.99)
        best_other = (self.probabilities * ~is_mapped).max(axis=0)
        closeness = 1 / (1 + np.minimum(self.distances, REACH) / _HALF_CLOSENESS_PIXELS)
        terms = {
            "constant": np.ones(len(own)),
            "log_odds": np.log(own / (1 - own)),
            "margin": own - best_other,
            **dict(zip(_AROUND, self.around, strict=True)),
            "closeness": closeness - 0.5,
        }
        in_order = [terms[name] for name in _PRIORS]
        return np.array([*in_order, *is_mapped])


@dataclass(frozen=True, eq=False)
class Confidence:
    coefficients: Array

    @classmethod
    def unlearnt(cls, class_count: int) -> Confidence:
        coefficients = np.zeros(len(_priors(class_count)))
        coefficients[_LOG_ODDS] = _UNCHECKED_TRUST
        coefficients[_CONSTANT] = -(1 - _UNCHECKED_TRUST) * np.log(class_count - 1)
        return cls(coefficients)

    @classmethod
    def learn(cls, shots: Evidence, truth: Classes, weights: Array, shares: Array) -> Confidence:
        """Shots are usually balanced and cities are not, so each class weighs as much as its share."""
        terms = shots.terms()
        is_right = (shots.classes == truth).astype(int)
        shot_weights = evidence_weights(truth, weights, shares)
        spreads = np.array([prior.spread for prior in _priors(len(shares))])
        expected = np.array([prior.mean for prior in _priors(len(shares))], float)
        wrong_then_right = np.stack([0 * terms, terms], axis=1)
        return cls(fit_logit(wrong_then_right, is_right, shot_weights, expected, spreads))

    def of(self, evidence: Evidence) -> Array:
        log_odds = (self.coefficients[:, None] * evidence.terms()).sum(axis=0)
        # A class that is likelier than a guess is never less sure than one, whatever noise the shots have taught.
        own = evidence.probabilities[evidence.classes, np.arange(len(log_odds))]
        guess = np.minimum(own, 1 / len(evidence.probabilities))
        return np.asarray(np.maximum(1 / (1 + np.exp(-log_odds)), guess))


@kernel
def differences_around(probabilities: Probabilities, rows: Array, cols: Array, classes: Classes) -> Array:
    """The lowest, mean and highest probability of each pixel's class among the mapped of its 3 x 3 pixels,
    less its own. `probabilities` is (class, y, x), and 0 where unmapped."""
    out = np.empty((len(_AROUND), len(rows)))
    for pixel in range(len(rows)):
        plane = probabilities[classes[pixel]]
        row = rows[pixel]
        col = cols[pixel]
        own = plane[row, col]
        lowest = 1.0
        highest = 0.0
        total = 0.0
        mapped = 0
        for down in range(-1, 2):
            for across in range(-1, 2):
                value = plane[row + down, col + across]
                if value > 0:
                    lowest = min(lowest, value)
                    highest = max(highest, value)
                    total += value
                    mapped += 1
        out[_LOWEST, pixel] = lowest - own
        out[_MEAN, pixel] = total / max(mapped, 1) - own
        out[_HIGHEST, pixel] = highest - own
    return out


def distances_to(shots: Array, rows: Array, cols: Array, reach: float = REACH) -> Array:
    """From each pixel to the nearest of the (2, shot) positions; `reach` where that is nearer."""
    low = np.array([[rows.min()], [cols.min()]]) - reach
    high = np.array([[rows.max()], [cols.max()]]) + reach
    is_near = ((shots >= low) & (shots <= high)).all(axis=0)
    shot_rows, shot_cols = np.ascontiguousarray(shots[:, is_near], np.float32)
    squares = np.full(len(rows), reach**2, np.float32)
    _nearest_squares(shot_rows, shot_cols, rows.astype(np.float32), cols.astype(np.float32), squares)
    return np.sqrt(squares)


@kernel
def _nearest_squares(shot_rows: Array, shot_cols: Array, rows: Array, cols: Array, squares: Array) -> None:
    for shot in range(len(shot_rows)):
        row = shot_rows[shot]
        col = shot_cols[shot]
        for i in range(len(squares)):
            down = rows[i] - row
            across = cols[i] - col
            square = down * down + across * across
            squares[i] = square if square < squares[i] else squares[i]
