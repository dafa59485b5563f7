"""How each pixel looked in its latest clear years: what the gate judges it by."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Counts
from bldage_map.features.bands import BAND_COUNT, BLUE, GREEN, NIR, RED, SWIR1, SWIR2
from bldage_map.features.calibration import Calibration
from bldage_map.kernels import kernel

# Measures are kept as whole thousandths, so that their sums do not depend on where a block starts.
UNIT = 1000
_RECENT_VIEWS = 3
_RECENT_YEARS = 5
_HISTORY_VIEWS = 5
_HISTORY_YEARS = 12
# A smaller rise in NDVI from one view to the next may be weather or haze.
_CROP_GREENING = 0.15
_WATER_NIR = 0.08
_WATER_SWIR1 = 0.035
_DRY_SWIR1 = 0.12
_LOWEST_REFLECTANCE = 0.002
_HIGHEST_REFLECTANCE = 2.0
# Added to a band before its logarithm is taken, so that noise in dark pixels does not swing it.
_DARK_NOISE = 0.01


class Cover(IntEnum):
    UNSEEN = 0
    WATER = 1
    LAND = 2


class Surface(IntEnum):
    """The layers of a surface. Brightness, and each ratio of two bands, is a logarithm."""

    COVER = 0
    NDVI = 1
    BRIGHTNESS = 2
    VISIBLE_BRIGHTNESS = 3
    SWIR1_TO_NIR = 4
    SWIR1_TO_SWIR2 = 5
    SWIR1_TO_GREEN = 6
    RED_TO_BLUE = 7
    GREENING = 8


def recent_surface(counts: Counts, calibration: Calibration, years: tuple[int, ...]) -> Array:
    """The int16 (layer, y, x) surface of (year, band, y, x) counts. All but the cover is 0 off land."""
    surface = np.zeros((len(Surface), *counts.shape[2:]), np.int16)
    by_pixel = counts.reshape(*counts.shape[:2], -1)
    _look_back(by_pixel, calibration.gain, calibration.offset, np.array(years), surface.reshape(len(Surface), -1))
    return surface


@kernel
def _look_back(counts: Counts, gain: Array, offset: Array, years: Array, surface: Array) -> None:
    bands = np.empty(BAND_COUNT)
    recent = np.empty(BAND_COUNT)
    for pixel in range(surface.shape[1]):
        views = recent_views = wet_views = latest_year = 0
        latest_ndvi = later_ndvi = recent_ndvi = greening = 0.0
        is_flooded = is_dry = False
        recent[:] = 0
        for year in range(len(years) - 1, -1, -1):
            if views >= _HISTORY_VIEWS and latest_year - years[year] > _HISTORY_YEARS:
                break
            is_clear = False
            for band in range(BAND_COUNT):
                is_clear |= counts[year, band, pixel] != 0
                reflectance = counts[year, band, pixel] * gain[year, band] + offset[year, band]
                bands[band] = min(max(reflectance, _LOWEST_REFLECTANCE), _HIGHEST_REFLECTANCE)
            if not is_clear:
                continue
            # Silt and glint brighten water, but less in the infrared than in green.
            is_turbid = bands[SWIR1] < min(bands[GREEN], bands[NIR], _DRY_SWIR1) and bands[NIR] < 1.3 * bands[GREEN]
            is_wet = bands[SWIR1] < _WATER_SWIR1 or is_turbid
            ndvi = (bands[NIR] - bands[RED]) / (bands[NIR] + bands[RED])
            if views:
                greening += max(later_ndvi - ndvi - _CROP_GREENING, 0.0)
            else:
                latest_year = years[year]
                latest_ndvi = ndvi
                is_flooded = is_wet and bands[NIR] < _WATER_NIR
                is_dry = bands[SWIR1] >= _DRY_SWIR1
            later_ndvi = ndvi
            views += 1
            wet_views += is_wet
            if recent_views < _RECENT_VIEWS and latest_year - years[year] <= _RECENT_YEARS:
                recent_views += 1
                recent_ndvi += ndvi
                for band in range(BAND_COUNT):
                    recent[band] += bands[band]
        if not views:
            continue
        # Algae and haze hide a lake for some years; new land on it is bright in the latest.
        if (2 * wet_views >= views or is_flooded) and not is_dry:
            surface[Surface.COVER.value, pixel] = Cover.WATER.value
            continue
        for band in range(BAND_COUNT):
            recent[band] = recent[band] / recent_views + _DARK_NOISE
        # A new building shows in the latest view alone.
        ndvi = min(latest_ndvi, recent_ndvi / recent_views)
        # Two views cannot tell a crop from a garden that grew.
        greening = greening / (views - 1) if views > 2 else 0.0
        _describe_land(recent, ndvi, greening, surface, pixel)


@kernel
def _describe_land(bands: Array, ndvi: float, greening: float, surface: Array, pixel: int) -> None:
    visible = bands[BLUE] + bands[GREEN] + bands[RED]
    # NIR is left out, as leaves are bright in it.
    brightness = bands[GREEN] + bands[RED] + bands[SWIR1] + bands[SWIR2]
    surface[Surface.COVER.value, pixel] = Cover.LAND.value
    surface[Surface.NDVI.value, pixel] = UNIT * ndvi
    surface[Surface.BRIGHTNESS.value, pixel] = UNIT * np.log(brightness)
    surface[Surface.VISIBLE_BRIGHTNESS.value, pixel] = UNIT * np.log(visible)
    surface[Surface.SWIR1_TO_NIR.value, pixel] = UNIT * np.log(bands[SWIR1] / bands[NIR])
    surface[Surface.SWIR1_TO_SWIR2.value, pixel] = UNIT * np.log(bands[SWIR1] / bands[SWIR2])
    surface[Surface.SWIR1_TO_GREEN.value, pixel] = UNIT * np.log(bands[SWIR1] / bands[GREEN])
    surface[Surface.RED_TO_BLUE.value, pixel] = UNIT * np.log(bands[RED] / bands[BLUE])
    surface[Surface.GREENING.value, pixel] = UNIT * greening
