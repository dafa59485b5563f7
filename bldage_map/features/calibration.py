"""Counts to reflectance, and the removal of what a whole city shares in one year."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Counts
from bldage_map.features.bands import BAND_COUNT, BLUE, NIR, RED, SWIR1
from bldage_map.imagery.landsat import OFFSET, SCALE

# Landsat 5 TM's radiance per count, as top-of-atmosphere reflectance under a sun 50 degrees high.
_TM_GAINS = np.array([0.00158, 0.00331, 0.00279, 0.00348, 0.00224, 0.00323])
_TM_OFFSETS = np.array([-0.0047, -0.0098, -0.0059, -0.0095, -0.0091, -0.0106])
_VISIBLE = slice(BLUE, RED + 1)
_DARKEST_REFLECTANCE = 0.015
_DARKEST_PERCENTILE = 0.5
_FEWEST_PIXELS = 30
# What scenes have in common: the colour of their barest land, and the NIR plus SWIR1 of their median land.
_BARE_COLOUR = np.array([0.09, 0.11, 0.125, 0.155, 0.18, 0.16])
_BAREST_PERCENTILE = 10
_LAND_INFRARED = 0.42
_SCENE_ROUNDS = 2


@dataclass(frozen=True)
class Calibration:
    """Reflectance is count * gain + offset, each (year, band)."""

    gain: Array
    offset: Array

    @classmethod
    def collection_2(cls, years: int) -> Calibration:
        shape = (years, BAND_COUNT)
        return cls(gain=np.full(shape, SCALE), offset=np.full(shape, OFFSET))

    @classmethod
    def eight_bit(cls, sample: Counts) -> Calibration:
        """Nominal gains. `sample` is (year, band, pixel)."""
        return cls._hazeless(np.tile(_TM_GAINS, (len(sample), 1)), _percentiles(sample, [_DARKEST_PERCENTILE])[0])

    @classmethod
    def by_scene(cls, sample: Counts) -> Calibration:
        """For 8-bit counts of unknown gain: those that give each year's land its usual colour and brightness."""
        darkest = _percentiles(sample, [_DARKEST_PERCENTILE])[0]
        calibration = cls.eight_bit(sample)
        # The haze depends on the gains, and the colours on the haze.
        for _ in range(_SCENE_ROUNDS):
            gain = calibration.gain.copy()
            for year, counts in enumerate(sample):
                clear = counts[:, counts.any(axis=0)]
                if clear.shape[1] >= _FEWEST_PIXELS:
                    gain[year] *= _scene_factors(clear * gain[year, :, None] + calibration.offset[year, :, None])
            calibration = cls._hazeless(gain, darkest)
        return calibration

    @classmethod
    def _hazeless(cls, gain: Array, darkest: Array) -> Calibration:
        """With each year's haze taken from its darkest counts."""
        offset = np.tile(_TM_OFFSETS, (len(gain), 1))
        offset[:, _VISIBLE] = (_DARKEST_REFLECTANCE - darkest * gain)[:, _VISIBLE]
        return cls(gain=gain, offset=offset)

    def levelled(self, sample: Counts) -> Calibration:
        """Give every year the median and spread that the sample has in a typical year."""
        low, middle, high = _percentiles(sample, [25, 50, 75]) * self.gain + self.offset
        spread = np.maximum(high - low, self.gain)
        stretch = np.median(spread, axis=0) / spread
        typical_middle = np.median(middle, axis=0)
        offset = (self.offset - middle) * stretch + typical_middle
        return Calibration(gain=self.gain * stretch, offset=offset)

    def relative(self, sample: Counts) -> Calibration:
        """To each band's share of the median that the sample has in that year."""
        median = np.maximum(_percentiles(sample, [50])[0] * self.gain + self.offset, _DARKEST_REFLECTANCE)
        return Calibration(gain=self.gain / median, offset=self.offset / median)

    def as_counts(self) -> Calibration:
        """To Collection 2 counts instead of reflectance: the identity for a stack that holds them."""
        return Calibration(gain=self.gain / SCALE, offset=(self.offset - OFFSET) / SCALE)


def _scene_factors(reflectance: Array) -> Array:
    """A factor for each band of (band, pixel) values."""
    reflectance = np.maximum(reflectance, _DARKEST_REFLECTANCE)
    land = reflectance[:, reflectance[SWIR1] > np.percentile(reflectance[SWIR1], 95) / 3]
    greenness = land[NIR] / land[RED]
    barest = land[:, greenness <= np.percentile(greenness, _BAREST_PERCENTILE)]
    balance = _BARE_COLOUR / np.median(barest, axis=1)
    infrared = np.median(balance[NIR] * land[NIR] + balance[SWIR1] * land[SWIR1])
    return np.asarray(balance * _LAND_INFRARED / infrared)


def _percentiles(sample: Counts, levels: list[float]) -> Array:
    """(level, year, band). A year with few clear pixels takes the figures of the fullest year."""
    clear = sample.max(axis=1) > 0
    clear_pixels = clear.sum(axis=1)
    if not clear_pixels.any():
        return np.ones((len(levels), *sample.shape[:2]))
    has_enough = clear_pixels >= min(_FEWEST_PIXELS, clear_pixels.max())
    years = np.where(has_enough, np.arange(len(sample)), clear_pixels.argmax())
    by_year = [sorted_percentiles(sample[year][:, clear[year]], levels) for year in years]
    return np.stack(by_year, axis=1)


def sorted_percentiles(values: Array, levels: list[float]) -> Array:
    """Nearest-rank percentiles along the last axis. NumPy's vectorised sort outruns its own `percentile`."""
    ranks = np.rint(np.array(levels) / 100 * (values.shape[-1] - 1)).astype(int)
    return np.sort(values, axis=-1)[..., ranks].T.astype(float)
