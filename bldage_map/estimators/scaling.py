"""Put a city's features on a common scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Features
from bldage_map.kernels import kernel

_IQR_OF_A_NORMAL = 1.349
# A spread under this share of a feature's level is rounding error.
_NEGLIGIBLE_SPREAD = 1e-6


@dataclass(frozen=True, eq=False, kw_only=True)
class Scaler:
    """A missing value becomes the feature's typical one."""

    centre: Array
    spread: Array
    typical: Array
    limit: float

    @classmethod
    def robust(cls, sample: Features, limit: float) -> Scaler:
        """By median and IQR, of a (feature, pixel) sample. Where the IQR is 0, the standard deviation serves."""
        low, middle, high = _quartiles(sample)
        spread = (high - low) / _IQR_OF_A_NORMAL
        flat = spread <= _NEGLIGIBLE_SPREAD * np.abs(middle)
        spread[flat] = _filled(sample[flat], middle[flat]).std(axis=1)
        return cls(centre=middle, spread=spread, typical=middle, limit=limit)

    @classmethod
    def standard(cls, sample: Features, limit: float) -> Scaler:
        """By mean and standard deviation."""
        _, middle, _ = _quartiles(sample)
        filled = _filled(sample, middle)
        mean = filled.mean(axis=1, dtype=np.float64)
        std = filled.std(axis=1, dtype=np.float64)
        return cls(centre=mean, spread=std, typical=middle, limit=limit)

    @classmethod
    def identity(cls, sample: Features) -> Scaler:
        """Only fill missing values."""
        _, middle, _ = _quartiles(sample)
        return cls(centre=np.zeros(len(sample)), spread=np.ones(len(sample)), typical=middle, limit=np.inf)

    def apply(self, features: Features) -> Features:
        """Scale a float32 (feature, pixel) array in place."""
        _scale(features, self.centre, self.spread, self.typical, np.float32(self.limit))
        return features


def _quartiles(sample: Features) -> Array:
    ordered = np.sort(sample, axis=1)  # NaN sorts last.
    known = np.maximum(np.count_nonzero(~np.isnan(sample), axis=1), 1)
    ranks = np.rint(np.array([[0.25], [0.5], [0.75]]) * (known - 1)).astype(int)
    quartiles = ordered[np.arange(len(sample)), ranks]
    return np.array(np.nan_to_num(quartiles), np.float64)


def _filled(sample: Features, typical: Array) -> Array:
    return np.where(np.isnan(sample), typical.astype(sample.dtype)[:, None], sample)


@kernel
def _scale(features: Features, centre: Array, spread: Array, typical: Array, limit: np.float32) -> None:
    for row in range(len(features)):
        values = features[row]
        middle = np.float32(centre[row])
        usual = np.float32(typical[row])
        # A feature that is constant in a city says nothing about its pixels.
        varies = spread[row] > _NEGLIGIBLE_SPREAD * abs(centre[row])
        factor = np.float32(1 / spread[row] if varies else 0)
        for pixel in range(len(values)):
            value = usual if np.isnan(values[pixel]) else values[pixel]
            scaled = (value - middle) * factor
            scaled = scaled if scaled < limit else limit
            values[pixel] = scaled if scaled > -limit else -limit
