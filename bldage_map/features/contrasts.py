"""Contrasts in time of log band ratios, for a pixel and for two blurs of the ground around it.

Ratios cancel what haze and the sun do to all bands alike, and each year is divided by the city's own level first.
"""

from __future__ import annotations

import math
from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Counts, Features, Flags, Indexes
from bldage_map.features.calibration import Calibration
from bldage_map.kernels import kernel

BLUR_METRES = (40, 120)
_BLUR_REACH_SIGMAS = 2.5

# Each channel is a weighted sum of the logs of blue, green, red, NIR, SWIR1 and SWIR2.
_CHANNELS = {
    "brightness": (1 / 6,) * 6,
    "nir_to_red": (0, 0, -1, 1, 0, 0),
    "swir1_to_nir": (0, 0, 0, -1, 1, 0),
    "swir1_to_swir2": (0, 0, 0, 0, 1, -1),
    "red_to_blue": (-1, 0, 1, 0, 0, 0),
    "red_to_green": (0, -1, 1, 0, 0, 0),
}
_MIX = np.array(list(_CHANNELS.values()), np.float32)
# Below this share of the city's level, a band holds mostly noise.
DARKEST_SHARE = np.float32(0.1)


class Contrast(IntEnum):
    MEAN = 0
    TREND = 1
    FIRST = 2
    LAST = 3
    SPREAD = 4
    EARLY = 5
    LATE = 6


_CONTRAST_COUNT = len(Contrast)
_OWN_NAMES = [f"{channel}_{contrast.name.lower()}" for channel in _CHANNELS for contrast in Contrast]
NAMES = tuple(f"contrast{metres}m_{name}" for metres in (0, *BLUR_METRES) for name in _OWN_NAMES)


def blur_taps(pixel_metres: float) -> list[Array]:
    """The weights of each blur along one axis."""
    taps = []
    for metres in BLUR_METRES:
        sigma = metres / pixel_metres
        reach = math.ceil(_BLUR_REACH_SIGMAS * sigma - 0.01)
        taps.append(np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32))
    return taps


def own_contrasts(counts: Counts, relative: Calibration, years_by_period: Flags) -> Array:
    """(contrast, y, x) for a window, 0 where nothing is seen, and then one plane that is 1 where something is."""
    height, width = counts.shape[2:]
    means = np.empty((len(years_by_period), counts.shape[1], height * width), np.float32)
    planes = np.empty((len(_OWN_NAMES) + 1, height * width), np.float32)
    gain = relative.gain.astype(np.float32)
    offset = relative.offset.astype(np.float32)
    _period_means(counts.reshape(*counts.shape[:2], -1), gain, offset, years_by_period, means, planes[-1])
    _contrasts(np.log(means, out=means), _MIX, planes)
    return planes.reshape(-1, height, width)


def gather(planes: Array, rows: Indexes, cols: Indexes, taps: list[Array], out: Features) -> None:
    """All the features of some pixels that lie the widest blur's reach inside the window. Blurs are of seen ground."""
    width = planes.shape[2]
    flat = planes.reshape(len(planes), -1)
    places = rows * width + cols
    own, *blurred = out.reshape(1 + len(taps), len(_OWN_NAMES), -1)
    flat[:-1].take(places, axis=1, out=own, mode="clip")
    seen = np.empty((1, len(places)), np.float32)
    for weights, part in zip(taps, blurred, strict=True):
        _blur_at(flat[:-1], width, places, weights, part)
        _blur_at(flat[-1:], width, places, weights, seen)
        part /= seen


@kernel
def _period_means(counts: Counts, gain: Array, offset: Array, by_period: Flags, means: Array, seen: Array) -> None:
    """A period with no clear view takes the values of the nearest one before it, or else after it."""
    period_count, band_count, pixel_count = means.shape
    views = np.zeros((period_count, pixel_count), np.float32)
    is_clear = np.empty(pixel_count, np.float32)
    means[:] = 0
    for period in range(period_count):
        for year in range(len(counts)):
            if not by_period[period, year]:
                continue
            is_clear[:] = 0
            for band in range(band_count):
                values = counts[year, band]
                for pixel in range(pixel_count):
                    is_clear[pixel] = np.float32(1) if values[pixel] else is_clear[pixel]
            views[period] += is_clear
            for band in range(band_count):
                values = counts[year, band]
                total = means[period, band]
                scale = gain[year, band]
                shift = offset[year, band]
                for pixel in range(pixel_count):
                    value = np.float32(values[pixel]) * scale + shift
                    total[pixel] += is_clear[pixel] * (value if value > DARKEST_SHARE else DARKEST_SHARE)
        divisors = views[period]
        for band in range(band_count):
            total = means[period, band]
            for pixel in range(pixel_count):
                total[pixel] = total[pixel] / divisors[pixel] if divisors[pixel] else np.float32(1)
    _fill_periods(means, views, seen)


@kernel
def _fill_periods(means: Array, views: Array, seen: Array) -> None:
    period_count, band_count, pixel_count = means.shape
    for pixel in range(pixel_count):
        nearest = 0
        while nearest < period_count and not views[nearest, pixel]:
            nearest += 1
        seen[pixel] = nearest < period_count
        for period in range(period_count if nearest < period_count else 0):
            if views[period, pixel]:
                nearest = period
                continue
            for band in range(band_count):
                means[period, band, pixel] = means[nearest, band, pixel]


@kernel
def _contrasts(logs: Array, mix: Array, planes: Array) -> None:
    """A pixel that is never seen has logs of 0, and so contrasts of 0."""
    period_count, band_count, pixel_count = logs.shape
    third = (period_count + 2) // 3
    each = np.float32(1 / period_count)
    planes[:-1] = 0
    channel = np.empty(pixel_count, np.float32)
    for index in range(len(mix)):
        out = planes[index * _CONTRAST_COUNT : (index + 1) * _CONTRAST_COUNT]
        mean = out[Contrast.MEAN.value]
        trend = out[Contrast.TREND.value]
        spread = out[Contrast.SPREAD.value]
        for period in range(period_count):
            channel[:] = 0
            for band in range(band_count):
                if mix[index, band]:
                    _add_scaled(channel, logs[period, band], mix[index, band])
            _add_scaled(mean, channel, each)
            _add_scaled(trend, channel, each * np.float32(2 * period / max(period_count - 1, 1) - 1))
            for pixel in range(pixel_count):
                spread[pixel] += each * channel[pixel] * channel[pixel]
            if period == 0:
                _add_scaled(out[Contrast.FIRST.value], channel, np.float32(1))
            if period == period_count - 1:
                _add_scaled(out[Contrast.LAST.value], channel, np.float32(1))
            if period < third:
                _add_scaled(out[Contrast.EARLY.value], channel, np.float32(1 / third))
            if period >= period_count - third:
                _add_scaled(out[Contrast.LATE.value], channel, np.float32(1 / third))
        _add_scaled(out[Contrast.FIRST.value], mean, np.float32(-1))
        _add_scaled(out[Contrast.LAST.value], mean, np.float32(-1))
        for pixel in range(pixel_count):
            spread[pixel] = np.sqrt(abs(spread[pixel] - mean[pixel] * mean[pixel]))


@kernel
def _add_scaled(total: Array, values: Array, scale: np.float32) -> None:
    for index in range(len(total)):
        total[index] += scale * values[index]


@kernel
def _blur_at(planes: Array, width: int, places: Indexes, taps: Array, out: Features) -> None:
    """All that lies between the first place and the last is blurred as one line, down and then across."""
    reach = len(taps) // 2
    start = places.min()
    length = places.max() - start + 1
    down = np.empty(length + 2 * reach, np.float32)
    across = np.empty(length, np.float32)
    for index in range(len(planes)):
        _convolve(planes[index], start - reach, width, taps, down)
        _convolve(down, reach, 1, taps, across)
        for pixel in range(len(places)):
            out[index, pixel] = across[np.uint64(places[pixel] - start)]


@kernel
def _convolve(line: Array, start: int, stride: int, taps: Array, out: Array) -> None:
    reach = len(taps) // 2
    out[:] = 0
    _add_scaled(out, line[start : start + len(out)], taps[reach])
    for tap in range(1, reach + 1):
        before = line[start - tap * stride :]
        after = line[start + tap * stride :]
        weight = taps[reach + tap]
        for index in range(len(out)):
            out[index] += weight * (before[index] + after[index])
