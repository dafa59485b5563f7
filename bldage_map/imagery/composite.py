"""Several observations of one year become one."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Counts, Flags
from bldage_map.imagery.landsat import BANDS, HIGHEST_VALID_COUNT, SATURATION_BITS, UNCLEAR_BITS
from bldage_map.kernels import kernel
from bldage_map.settings.lists import WHOLE_YEAR, parse_season

# A view is hazy where its blue count is this many times the year's median.
HAZE_RATIO = 1.35
_BLUE = BANDS.index("blue")
_TROPIC = 23.44
# The grades of a view at a pixel. 0 is unusable.
_SATURATED = 1
_CLEAR = 2


def growing_season(latitude: float) -> frozenset[int]:
    if abs(latitude) <= _TROPIC:
        return WHOLE_YEAR
    return parse_season("5-9" if latitude > 0 else "11-3")


def screen_view(counts: Counts, qa_pixel: Array | None, qa_radsat: Array | None, sensor: str | None) -> Array:
    """Grade each pixel of one observation, (band, ...): 0 if it does not show the ground, and higher if better.

    Saturated bands that hold no value get an estimate, in `counts`.
    """
    grades = np.full(counts.shape[1:], _CLEAR, np.uint8)
    if qa_radsat is not None:
        flags = qa_radsat.astype(np.uint16, copy=False)
        bits = _saturation_bits(sensor)
        saturated = (flags & np.bitwise_or.reduce(bits)) != 0
        saturated_bands = (flags[saturated] & bits[:, None]) != 0
        counts[:, saturated] = _estimate_saturated(counts[:, saturated], saturated_bands)
        grades[saturated] = _SATURATED
    grades *= (counts.min(axis=0) > 0) & (counts.max(axis=0) <= HIGHEST_VALID_COUNT)
    if qa_pixel is not None:
        grades *= (qa_pixel.astype(np.uint16, copy=False) & UNCLEAR_BITS) == 0
    return grades


def best_views(grades: Array) -> Flags:
    """Which views, (view, ...), each pixel takes: a saturated one only where there is no clear one."""
    best: Flags = (grades > 0) & (grades == grades.max(axis=0))
    return best


def _saturation_bits(sensor: str | None) -> Array:
    """One mask a band. For an unknown sensor, every bit that may be that band's."""
    candidates = [SATURATION_BITS[sensor]] if sensor else list(SATURATION_BITS.values())
    return np.asarray(np.bitwise_or.reduce(np.array(candidates, np.uint16), axis=0))


def _estimate_saturated(counts: Counts, saturated: Flags) -> Array:
    """USGS writes a code in place of a saturated value. The nearest measured band stands in, the brighter of two."""
    valid = (counts > 0) & (counts <= HIGHEST_VALID_COUNT)
    estimates = counts * valid
    for _ in range(len(counts) - 1):
        padded = np.pad(estimates, ((1, 1), (0, 0)))
        estimates = np.where(estimates > 0, estimates, np.maximum(padded[:-2], padded[2:]))
    return np.where(saturated, estimates, counts)


def seasonal_median(counts: Counts, clear: Flags, in_season: Flags) -> Array:
    """One image from `counts` (view, band, ...) and `clear` (view, ...); 0 where no view is clear.

    `in_season` is one flag a view, or one a view and pixel.
    """
    views, bands, *shape = counts.shape
    flags = np.broadcast_to(in_season.reshape(views, -1), (views, clear[0].size))
    result = np.zeros((bands, clear[0].size), np.uint16)
    _median(
        np.ascontiguousarray(counts, np.uint16).reshape(views, bands, -1),
        clear.reshape(views, -1),
        np.ascontiguousarray(flags),
        result,
    )
    return result.reshape(bands, *shape)


@kernel
def _median(counts: Counts, clear: Flags, in_season: Flags, result: Array) -> None:
    views, bands, pixels = counts.shape
    chosen = np.empty(views, np.int64)
    ordered = np.empty(views, np.int64)
    for pixel in range(pixels):
        found = 0
        for view in range(views):
            if clear[view, pixel]:
                chosen[found] = view
                found += 1
        if not found:
            continue
        _sort_band(counts, _BLUE, pixel, chosen, found, ordered)
        # The lower median, so that one hazy view of two is caught.
        haziest = HAZE_RATIO * ordered[(found - 1) // 2]
        seasonal = False
        for i in range(found):
            seasonal |= in_season[chosen[i], pixel] and counts[chosen[i], _BLUE, pixel] <= haziest
        kept = 0
        for i in range(found):
            if counts[chosen[i], _BLUE, pixel] <= haziest and (in_season[chosen[i], pixel] or not seasonal):
                chosen[kept] = chosen[i]
                kept += 1
        for band in range(bands):
            _sort_band(counts, band, pixel, chosen, kept, ordered)
            result[band, pixel] = (ordered[(kept - 1) // 2] + ordered[kept // 2] + 1) // 2


@kernel
def _sort_band(counts: Counts, band: int, pixel: int, views: Array, count: int, ordered: Array) -> None:
    """Insertion sort: a year has few clear views, and this allocates nothing."""
    for i in range(count):
        value = counts[views[i], band, pixel]
        at = i
        while at and ordered[at - 1] > value:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = value
