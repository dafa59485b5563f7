"""The units that a raster's numbers can have, and how they become Collection 2 counts."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.imagery.landsat import HIGHEST_VALID_COUNT, LOWEST_VALID_COUNT, OFFSET, SCALE
from bldage_map.imagery.sources import UNSCALED
from bldage_map.kernels import kernel

UNITS_TAG = "BLDAGE_UNITS"


@dataclass(frozen=True)
class Units:
    """Reflectance is value * scale + offset. 8-bit counts have no fixed scale and are kept as they are."""

    name: str
    _: KW_ONLY
    scale: float = SCALE
    offset: float = OFFSET

    def to_counts(self, values: Array) -> Array:
        if values.dtype in (np.uint8, np.uint16) and (self.scale, self.offset) == (SCALE, OFFSET):
            return values
        counts = np.empty(values.shape, np.uint16)
        gain = self.scale / SCALE
        bias = (self.offset - OFFSET) / SCALE
        _rescale(np.ascontiguousarray(values).reshape(-1), gain, bias, counts.reshape(-1))
        return counts


COUNTS = Units("counts")
EIGHT_BIT = Units("8bit")
REFLECTANCE = Units("reflectance", scale=1.0, offset=0.0)
TEN_THOUSANDTHS = Units("reflectance-x10000", scale=0.0001, offset=0.0)
# Values never settle these two, which look like brighter ground in the units above.
FORTY_THOUSANDTHS = Units("reflectance-x40000", scale=0.000025, offset=0.0)
NO_OFFSET = Units("reflectance-no-offset", scale=1.0, offset=OFFSET)
UNITS = {units.name: units for units in (COUNTS, REFLECTANCE, TEN_THOUSANDTHS, FORTY_THOUSANDTHS, NO_OFFSET, EIGHT_BIT)}


@kernel
def _rescale(values: Array, gain: float, bias: float, counts: Array) -> None:
    for i in range(len(values)):
        count = values[i] * gain + bias + 0.5
        # Nothing real lies outside the counts' range: such values are untagged fill, like -9999.
        counts[i] = np.uint16(count) if values[i] != 0 and 1.0 <= count < 65536.0 else np.uint16(0)


def named_units(name: str) -> Units:
    if name.lower() not in UNITS:
        raise InputError(f"Unknown units {name!r}. Choose from {', '.join(UNITS)}.")
    return UNITS[name.lower()]


def tagged_units(scale: float, offset: float) -> Units | None:
    if math.isclose(scale, SCALE, rel_tol=1e-4):
        return COUNTS
    if (scale, offset) == UNSCALED:
        return None
    return Units(f"value x {scale:g} {offset:+g}", scale=scale, offset=offset)


def is_plausible(units: Units, sample: Array, brightest: float = 1.0) -> bool:
    """Whether land and water could look like this sample of non-zero values."""
    middle = float(np.median(sample))
    if units == EIGHT_BIT:
        return 1 <= middle <= 255
    reflectance = middle * units.scale + units.offset
    largest = float(np.abs(sample).max()) * units.scale
    return -0.02 <= reflectance <= brightest and largest > 0.02


def units_from_values(sample: Array) -> Units | None:
    """The one unit that fits a sample of non-zero values, if only one does.

    >>> units_from_values(np.array([9000, 12000, 15000])).name, units_from_values(np.array([0.05, 0.3])).name
    ('counts', 'reflectance')
    """
    low, middle, high = np.percentile(sample, [2, 50, 98])
    # Counts scaled without their offset start at 0.2, and with Collection 1's 0.0001 at 0.73. Even desert is darker
    # than that in blue.
    if -0.2 <= low < 0.2 and high <= 1.7 and np.any(sample % 1):
        return REFLECTANCE
    if low >= 1 and high > 8 and sample.max() <= 255:
        # Fractions up to 100 could as well be percent reflectance; medians of counts end in .0 or .5.
        could_be_percent = np.any(sample * 2 % 1) and high <= 100
        return None if could_be_percent else EIGHT_BIT
    if low >= 6000 and LOWEST_VALID_COUNT <= middle <= HIGHEST_VALID_COUNT:
        return COUNTS
    if -2000 <= low < 5000 and 100 <= middle <= 6000 and high > 500:
        return TEN_THOUSANDTHS
    return None
