"""Put a city's features on a common scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.kernels import kernel

_IQR_OF_A_NORMAL = 1.349


@dataclass(frozen=True, eq=False)
class Scaler:
    """A missing value becomes the feature's typical one."""

    centre: Array
    spread: Array
    typical: Array
    limit: float

    @classmethod
    def robust(cls, sample: Array, limit: float) -> Scaler:
        """By median and IQR, of a (feature, pixel) sample. Where the IQR is 0, the standard deviation serves."""
        low, middle, high = _quartiles(sample)
        spread = (high - low) / _IQR_OF_A_NORMAL
        flat = spread <= 1e-6 * np.abs(middle)
        spread[flat] = _filled(sample[flat], middle[flat]).std(axis=1)
        return cls(middle, spread, middle, limit)

    @classmethod
    def standard(cls, sample: Array, limit: float) -> Scaler:
        middle = _quartiles(sample)[1]
        filled = _filled(sample, middle)
        return cls(filled.mean(axis=1, dtype=np.float64), filled.std(axis=1, dtype=np.float64), middle, limit)

    @classmethod
    def identity(cls, sample: Array) -> Scaler:
        return cls(np.zeros(len(sample)), np.ones(len(sample)), _quartiles(sample)[1], np.inf)

    def apply(self, features: Array) -> Array:
        """Scale a float32 (feature, pixel) array in place."""
        _scale(features, self.centre, self.spread, self.typical, np.float32(self.limit))
        return features


def _quartiles(sample: Array) -> Array:
    ordered = np.sort(sample, axis=1)  # NaN sorts last.
    known = np.maximum(np.count_nonzero(~np.isnan(sample), axis=1), 1)
    ranks = np.rint(np.array([[0.25], [0.5], [0.75]]) * (known - 1)).astype(int)
    return np.array(np.nan_to_num(ordered[np.arange(len(sample)), ranks]), np.float64)


def _filled(sample: Array, typical: Array) -> Array:
    return np.where(np.isnan(sample), typical.astype(sample.dtype)[:, None], sample)


@kernel
def _scale(features: Array, centre: Array, spread: Array, typical: Array, limit: np.float32) -> None:
    for row in range(len(features)):
        values, middle, usual = features[row], np.float32(centre[row]), np.float32(typical[row])
        # A feature that is constant in a city says nothing about its pixels.
        factor = np.float32(1 / spread[row] if spread[row] > 1e-6 * abs(centre[row]) else 0)
        for pixel in range(len(values)):
            scaled = ((values[pixel] if values[pixel] == values[pixel] else usual) - middle) * factor
            scaled = scaled if scaled < limit else limit
            values[pixel] = scaled if scaled > -limit else -limit
