"""Each mapped class's mean greenness and brightness, year by year, from the city's sample."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Classes, Counts
from bldage_map.features.calibration import Calibration
from bldage_map.features.layout import CHANNELS
from bldage_map.features.spectral import LOWEST_REFLECTANCE, RATIO_WEIGHTS, ratio
from bldage_map.imagery.landsat import BANDS

_FEWEST_PIXELS = 5


def class_trajectories(
    counts: Counts, calibration: Calibration, classes: Classes, class_count: int
) -> dict[str, list[list[float | None]]]:
    """By channel, class and year. None where a class was hardly seen."""
    gain = calibration.gain[..., None].astype(np.float32)
    offset = calibration.offset[..., None].astype(np.float32)
    reflectance = np.maximum(counts * gain + offset, LOWEST_REFLECTANCE)
    by_band = np.ascontiguousarray(reflectance.swapaxes(0, 1))
    clear = (counts.max(axis=1) > 0).astype(np.float32)
    members = np.eye(class_count, dtype=np.float32)[classes]
    seen = (clear @ members).T

    trajectories = {}
    values = np.empty(clear.shape, np.float32)
    for name in ("ndvi", "brightness"):
        ratio(by_band, RATIO_WEIGHTS[CHANNELS.index(name) - len(BANDS)].astype(np.float32), values)
        means = ((values * clear) @ members).T.astype(float) / np.maximum(seen, 1)
        trajectories[name] = np.where(seen >= _FEWEST_PIXELS, means.round(4), np.array(None)).tolist()
    return trajectories
