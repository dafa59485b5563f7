"""The 60 features that the Hack4Dev organisers defined, on which FINAL-2 was built."""

import numpy as np

from bldage_map.arrays import Array
from bldage_map.features.series import moments
from bldage_map.features.spectral import INDICES, ratio
from bldage_map.imagery.landsat import BANDS
from bldage_map.kernels import kernel


def _means_then_stds(prefix: str, channels: tuple[str, ...]) -> list[str]:
    return [f"{prefix}{channel}_{statistic}" for statistic in ("mean", "std") for channel in channels]


NAMES = (
    *_means_then_stds("", BANDS),
    *_means_then_stds("", INDICES),
    *_means_then_stds("early_", BANDS),
    *_means_then_stds("late_", BANDS),
    *_means_then_stds("diff_", BANDS),
    "has_early_data",
    "has_late_data",
)
HAS_EARLY_DATA = NAMES.index("has_early_data")
HAS_LATE_DATA = NAMES.index("has_late_data")
# The first row of each statistic; the other bands or indices follow it.
_BAND_MEANS = NAMES.index("blue_mean")
_BAND_STDS = NAMES.index("blue_std")
_INDEX_MEANS = NAMES.index("ndvi_mean")
_INDEX_STDS = NAMES.index("ndvi_std")
_EARLY_MEANS = NAMES.index("early_blue_mean")
_EARLY_STDS = NAMES.index("early_blue_std")
_LATE_MEANS = NAMES.index("late_blue_mean")
_LATE_STDS = NAMES.index("late_blue_std")
_DIFF_MEANS = NAMES.index("diff_blue_mean")
_DIFF_STDS = NAMES.index("diff_blue_std")
_INDEX_COUNT = len(INDICES)


@kernel
def statistics(series: Array, late_start: int, weights: Array, out: Array) -> None:
    """Write the means and standard deviations of a float64 (band, time, pixel) series of counts."""
    bands, times, pixels = series.shape
    derived = np.empty((times, pixels))
    for index in range(_INDEX_COUNT):
        ratio(series, weights[index], derived)
        moments(derived, out[_INDEX_MEANS + index], out[_INDEX_STDS + index])
    differences = derived[: times - 1]
    for band in range(bands):
        moments(series[band], out[_BAND_MEANS + band], out[_BAND_STDS + band])
        moments(series[band, :late_start], out[_EARLY_MEANS + band], out[_EARLY_STDS + band])
        moments(series[band, late_start:], out[_LATE_MEANS + band], out[_LATE_STDS + band])
        for time in range(times - 1):
            for pixel in range(pixels):
                differences[time, pixel] = series[band, time + 1, pixel] - series[band, time, pixel]
        moments(differences, out[_DIFF_MEANS + band], out[_DIFF_STDS + band])
