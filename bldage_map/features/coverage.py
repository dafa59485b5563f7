"""How often a pixel was seen, and by which sensors."""

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Features, Flags, Indexes
from bldage_map.imagery.landsat import SENSORS
from bldage_map.kernels import kernel


class Coverage(IntEnum):
    """The rows that `clear_shares` writes."""

    CLEAR_SHARE = 0
    CLEAR_SHARE_EARLY = 1
    CLEAR_SHARE_LATE = 2
    LONGEST_GAP = 3


SENSOR_SHARES = tuple(f"{sensor}_share{span}" for span in ("", "_early", "_late") for sensor in SENSORS)
_SENSOR_COUNT = len(SENSORS)
# The first row of each span of years; the other sensors follow it.
_ALL_YEARS = SENSOR_SHARES.index("tm_share")
_EARLY_YEARS = SENSOR_SHARES.index("tm_share_early")
_LATE_YEARS = SENSOR_SHARES.index("tm_share_late")


@kernel
def clear_shares(clear: Flags, years: Array, late_year: int, out: Features) -> None:
    """The share of the stack's years that are clear (all, early, late), and the longest run that is not."""
    early_years = int(np.searchsorted(years, late_year))
    late_years = len(years) - early_years
    for pixel in range(clear.shape[1]):
        seen = 0
        seen_early = 0
        gap = 0
        longest_gap = 0
        for year in range(len(years)):
            seen += clear[year, pixel]
            seen_early += clear[year, pixel] and year < early_years
            gap = 0 if clear[year, pixel] else gap + 1
            longest_gap = max(longest_gap, gap)
        out[Coverage.CLEAR_SHARE.value, pixel] = seen / len(years)
        out[Coverage.CLEAR_SHARE_EARLY.value, pixel] = seen_early / max(early_years, 1)
        out[Coverage.CLEAR_SHARE_LATE.value, pixel] = (seen - seen_early) / max(late_years, 1)
        out[Coverage.LONGEST_GAP.value, pixel] = longest_gap / len(years)


@kernel
def sensor_shares(clear: Flags, years: Array, late_year: int, sensors: Indexes, out: Features) -> None:
    """Write SENSOR_SHARES: each sensor's share of a pixel's clear years."""
    out[:] = 0
    for year in range(len(years)):
        half = _EARLY_YEARS if years[year] < late_year else _LATE_YEARS
        for pixel in range(clear.shape[1]):
            out[_ALL_YEARS + sensors[year], pixel] += clear[year, pixel]
            out[half + sensors[year], pixel] += clear[year, pixel]
    for span in (_ALL_YEARS, _EARLY_YEARS, _LATE_YEARS):
        for pixel in range(clear.shape[1]):
            total = 0.0
            for sensor in range(_SENSOR_COUNT):
                total += out[span + sensor, pixel]
            total = max(total, 1.0)
            for sensor in range(_SENSOR_COUNT):
                out[span + sensor, pixel] /= total
