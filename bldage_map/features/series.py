"""Each pixel's yearly series: gathered from a block, calibrated and freed of gaps."""

import numpy as np

from bldage_map.arrays import Array, Counts, Flags, Indexes
from bldage_map.kernels import kernel

_NO_YEAR = -1


@kernel
def gather(counts: Counts, offsets: Indexes) -> tuple[Counts, Flags]:
    """From a (year, band, y, x) block: the (year, band, pixel) counts, and (year, pixel) flags for clear years."""
    years, bands = counts.shape[:2]
    planes = counts.reshape(years, bands, -1)
    raw = np.empty((years, bands, len(offsets)), np.uint16)
    clear = np.zeros((years, len(offsets)), np.bool_)
    for year in range(years):
        seen = clear[year]
        for band in range(bands):
            plane = planes[year, band]
            out = raw[year, band]
            for pixel in range(len(offsets)):
                out[pixel] = plane[np.uint64(offsets[pixel])]
            for pixel in range(len(offsets)):
                seen[pixel] |= out[pixel] != 0
    return raw, clear


@kernel
def fill(raw: Counts, clear: Flags, gain: Array, offset: Array, years: Array, timeline: Array, out: Array) -> None:
    """Write (band, time, pixel): linear between clear years, and the nearest one beyond them.

    Every pixel must have a clear year.
    """
    year_count, bands, pixels = raw.shape
    before, after = _nearest_clear_years(clear)
    gaps = np.empty(pixels, np.int32)
    for time in range(len(timeline)):
        at = np.searchsorted(years, timeline[time])
        has_image = at < year_count and years[at] == timeline[time]
        if has_image:
            for band in range(bands):
                counts = raw[at, band]
                values = out[band, time]
                scale = gain[at, band]
                shift = offset[at, band]
                for pixel in range(pixels):
                    values[pixel] = counts[pixel] * scale + shift

        # Listed without branching: a pixel that is no gap is overwritten by the next.
        gap_count = 0
        for pixel in range(pixels):
            gaps[gap_count] = pixel
            gap_count += not (has_image and clear[at, pixel])

        for pixel in gaps[:gap_count]:
            left = before[at - 1, pixel] if at else _NO_YEAR
            right = after[at, pixel] if at < year_count else _NO_YEAR
            if left == _NO_YEAR:
                left = right
            if right == _NO_YEAR:
                right = left
            weight = 0.0
            if left != right:
                weight = (timeline[time] - years[left]) / (years[right] - years[left])
            for band in range(bands):
                start = raw[left, band, pixel] * gain[left, band] + offset[left, band]
                end = raw[right, band, pixel] * gain[right, band] + offset[right, band]
                out[band, time, pixel] = start + weight * (end - start)


@kernel
def _nearest_clear_years(clear: Flags) -> tuple[Array, Array]:
    """For each year and pixel, the last clear year up to it and the first from it on, or _NO_YEAR."""
    years, pixels = clear.shape
    before = np.full((years + 1, pixels), _NO_YEAR, np.int16)
    after = np.full((years + 1, pixels), _NO_YEAR, np.int16)
    for year in range(years):
        back = years - 1 - year
        for pixel in range(pixels):
            before[year + 1, pixel] = year if clear[year, pixel] else before[year, pixel]
        for pixel in range(pixels):
            after[back, pixel] = back if clear[back, pixel] else after[back + 1, pixel]
    return before[1:], after[:years]


@kernel
def moments(series: Array, mean: Array, std: Array) -> None:
    """The mean over time of a (time, pixel) array, and the sample standard deviation: 0 for a single value."""
    mean[:] = 0
    std[:] = 0
    for values in series:
        for pixel in range(len(mean)):
            mean[pixel] += values[pixel]
    for pixel in range(len(mean)):
        mean[pixel] /= mean.dtype.type(len(series))
    for values in series:
        for pixel in range(len(mean)):
            deviation = values[pixel] - mean[pixel]
            std[pixel] += deviation * deviation
    degrees_of_freedom = std.dtype.type(max(1, len(series) - 1))
    for pixel in range(len(mean)):
        std[pixel] = np.sqrt(std[pixel] / degrees_of_freedom)
