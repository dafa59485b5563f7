"""Indices and other channels that derive from the six bands."""

import numpy as np

from bldage_map.arrays import Array
from bldage_map.features.bands import BLUE, GREEN, NIR, RED, SWIR1, SWIR2
from bldage_map.kernels import kernel

# Pixels at a time. More outgrow a core's cache; fewer make the threads queue for the GIL.
BATCH = 1024
# Dark pixels can come out negative, and would make indices explode.
LOWEST_REFLECTANCE = 0.002

# Each channel is a ratio of two weighted sums of the bands, blue to SWIR2; no denominator means 1.
_NO_DENOMINATOR = (0, 0, 0, 0, 0, 0)
_VISIBLE = (1, 1, 1, 0, 0, 0)
_INDICES = {
    "ndvi": ((0, 0, -1, 1, 0, 0), (0, 0, 1, 1, 0, 0)),
    "ndbi": ((0, 0, 0, -1, 1, 0), (0, 0, 0, 1, 1, 0)),
    "ui": ((0, 0, 0, -1, 0, 1), (0, 0, 0, 1, 0, 1)),
    "mndwi": ((0, 1, 0, 0, -1, 0), (0, 1, 0, 0, 1, 0)),
    "bsi": ((-1, 0, 1, -1, 1, 0), (1, 0, 1, 1, 1, 0)),
}
# Crist (1985).
_TASSELED_CAP = {
    "brightness": ((0.2043, 0.4158, 0.5524, 0.5741, 0.3124, 0.2303), _NO_DENOMINATOR),
    "greenness": ((-0.1603, -0.2819, -0.4934, 0.7940, -0.0002, -0.1446), _NO_DENOMINATOR),
    "wetness": ((0.0315, 0.2021, 0.3102, 0.1594, -0.6806, -0.6109), _NO_DENOMINATOR),
}
_CHROMATICITY = {
    "blue_share": ((1, 0, 0, 0, 0, 0), _VISIBLE),
    "green_share": ((0, 1, 0, 0, 0, 0), _VISIBLE),
    "red_share": ((0, 0, 1, 0, 0, 0), _VISIBLE),
}
_RATIOS = _INDICES | _TASSELED_CAP | _CHROMATICITY

INDICES = tuple(_INDICES)
RATIO_NAMES = tuple(_RATIOS)
# (ratio, numerator or denominator, band)
RATIO_WEIGHTS = np.array(list(_RATIOS.values()), np.float64)
_NUMERATOR, _DENOMINATOR = range(2)


@kernel
def ratio(series: Array, weights: Array, out: Array) -> None:
    """One derived channel, (time, pixel), of a (band, time, pixel) series."""
    blue = series[BLUE].reshape(-1)
    green = series[GREEN].reshape(-1)
    red = series[RED].reshape(-1)
    nir = series[NIR].reshape(-1)
    swir1 = series[SWIR1].reshape(-1)
    swir2 = series[SWIR2].reshape(-1)
    # As scalars, the weights stay in registers.
    a0, a1, a2, a3, a4, a5 = weights[_NUMERATOR]
    b0, b1, b2, b3, b4, b5 = weights[_DENOMINATOR]
    has_denominator = weights[_DENOMINATOR].any()
    floor = out.dtype.type(1e-6 if has_denominator else 1.0)
    flat = out.reshape(-1)
    for i in range(len(flat)):
        above = a0 * blue[i] + a1 * green[i] + a2 * red[i] + a3 * nir[i] + a4 * swir1[i] + a5 * swir2[i]
        below = b0 * blue[i] + b1 * green[i] + b2 * red[i] + b3 * nir[i] + b4 * swir1[i] + b5 * swir2[i]
        flat[i] = above / (below + floor)
