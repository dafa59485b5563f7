"""The chance that a pixel's mapped class is right, learnt from held-out shots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.estimators.folds import evidence_weights
from bldage_map.estimators.pooling import fit_logit
from bldage_map.kernels import kernel

REACH = 64
_HALF_CLOSENESS_PIXELS = 8
# The prior takes the class's probability at face value. Its terms: a constant, the log odds, the margin,
# the lowest, mean and highest probability in 3 x 3 pixels against the pixel's own, and closeness to a shot.
_EXPECTED = np.array([0, 1, 0, 0, 0, 0, 0.0])
# Held-out shots lie near other shots, so they can hardly show that a map is less sure far from them.
_CLOSENESS, _EXPECTED_CLOSENESS = 6, 0.6
_SPREADS = np.array([0.2, 0.25, 0.4, 0.7, 0.7, 0.7, 0.4])
_CLASS_SPREAD = 0.15


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each pixel: (class, pixel) probabilities under the city's shares, the mapped class, the
    (3, pixel) differences of that class's probability around it, and the distance to a shot in pixels."""

    probabilities: Array
    classes: Array
    around: Array
    distances: Array

    def terms(self) -> Array:
        is_mapped = np.arange(len(self.probabilities))[:, None] == self.classes
        own = np.clip((self.probabilities * is_mapped).sum(axis=0), 0.01, 0.99)
        margin = own - (self.probabilities * ~is_mapped).max(axis=0)
        closeness = 1 / (1 + np.minimum(self.distances, REACH) / _HALF_CLOSENESS_PIXELS)
        return np.array([np.ones(len(own)), np.log(own / (1 - own)), margin, *self.around, closeness - 0.5, *is_mapped])


@dataclass(frozen=True, eq=False)
class Confidence:
    coefficients: Array

    @classmethod
    def unlearnt(cls, count: int) -> Confidence:
        return cls(np.concatenate([_EXPECTED, np.zeros(count)]))

    @classmethod
    def learn(cls, shots: Evidence, truth: Array, weights: Array, shares: Array) -> Confidence:
        """Shots are usually balanced and cities are not, so each class weighs as much as its share."""
        terms, spreads = shots.terms(), np.concatenate([_SPREADS, np.full(len(shares), _CLASS_SPREAD)])
        right, effective = (shots.classes == truth).astype(int), evidence_weights(truth, weights, shares)
        expected = cls.unlearnt(len(shares)).coefficients
        expected[0], expected[_CLOSENESS] = -_EXPECTED_CLOSENESS * terms[_CLOSENESS].mean(), _EXPECTED_CLOSENESS
        return cls(fit_logit(np.stack([0 * terms, terms], axis=1), right, effective, expected, spreads))

    def of(self, evidence: Evidence) -> Array:
        chance: Array = 1 / (1 + np.exp(-(self.coefficients[:, None] * evidence.terms()).sum(axis=0)))
        return chance


@kernel
def differences_around(probabilities: Array, rows: Array, cols: Array, classes: Array) -> Array:
    """The lowest, mean and highest probability of each pixel's class among the mapped of its 3 x 3 pixels,
    less its own. `probabilities` is (class, y, x), and 0 where unmapped."""
    out = np.empty((3, len(rows)))
    for pixel in range(len(rows)):
        plane, row, col = probabilities[classes[pixel]], rows[pixel], cols[pixel]
        own = plane[row, col]
        lowest, highest, total, mapped = 1.0, 0.0, 0.0, 0
        for down in range(-1, 2):
            for across in range(-1, 2):
                value = plane[row + down, col + across]
                if value > 0:
                    lowest, highest, total, mapped = (
                        min(lowest, value),
                        max(highest, value),
                        total + value,
                        mapped + 1,
                    )
        out[0, pixel], out[1, pixel], out[2, pixel] = (lowest - own, total / max(mapped, 1) - own, highest - own)
    return out


def distances_to(shots: Array, rows: Array, cols: Array, reach: float = REACH) -> Array:
    """From each pixel to the nearest of the (2, shot) positions; `reach` where that is nearer."""
    low, high = np.array([[rows.min()], [cols.min()]]) - reach, np.array([[rows.max()], [cols.max()]]) + reach
    near = shots[:, ((shots >= low) & (shots <= high)).all(axis=0)].astype(np.float32)
    squares = np.full(len(rows), reach**2, np.float32)
    _nearest_squares(near[0].copy(), near[1].copy(), rows.astype(np.float32), cols.astype(np.float32), squares)
    return np.sqrt(squares)


@kernel
def _nearest_squares(shot_rows: Array, shot_cols: Array, rows: Array, cols: Array, squares: Array) -> None:
    for shot in range(len(shot_rows)):
        row, col = shot_rows[shot], shot_cols[shot]
        for i in range(len(squares)):
            square = (rows[i] - row) * (rows[i] - row) + (cols[i] - col) * (cols[i] - col)
            squares[i] = square if square < squares[i] else squares[i]
