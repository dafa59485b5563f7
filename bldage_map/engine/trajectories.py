"""Each mapped class's mean greenness and brightness, year by year, from the city's sample."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array
from bldage_map.features.calibration import Calibration
from bldage_map.features.layout import CHANNELS
from bldage_map.features.spectral import LOWEST_REFLECTANCE, RATIO_WEIGHTS, ratio

_FEWEST_PIXELS = 5


def class_trajectories(
    counts: Array, calibration: Calibration, classes: Array, count: int
) -> dict[str, list[list[float | None]]]:
    """From (year, band, pixel) counts and classes that count from 1. None where a class was hardly seen."""
    reflectance = counts * calibration.gain[..., None].astype(np.float32) + calibration.offset[..., None].astype(
        np.float32
    )
    series = np.ascontiguousarray(np.maximum(reflectance, LOWEST_REFLECTANCE).swapaxes(0, 1))
    clear, members = (counts.max(axis=1) > 0).astype(np.float32), np.eye(count + 1, dtype=np.float32)[classes, 1:]
    seen, values, found = (clear @ members).T, np.empty(clear.shape, np.float32), {}
    for name in ("ndvi", "brightness"):
        ratio(series, RATIO_WEIGHTS[CHANNELS.index(name) - len(series)].astype(np.float32), values)
        means = ((values * clear) @ members).T.astype(float) / np.maximum(seen, 1)
        found[name] = np.where(seen >= _FEWEST_PIXELS, means.round(4), np.array(None)).tolist()
    return found
