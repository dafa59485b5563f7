"""Reflectance of materials, blue to SWIR2, and how two climates mix them."""

from dataclasses import dataclass

import numpy as np

LEAVES = np.array([0.030, 0.060, 0.035, 0.320, 0.160, 0.070], np.float32)
WATER = np.array([0.030, 0.042, 0.030, 0.020, 0.010, 0.008], np.float32)
SHADOW = np.array([0.020, 0.022, 0.022, 0.035, 0.030, 0.025], np.float32)
# Bitumen and asphalt, clay tiles, concrete and metal.
ROOFS = np.array(
    [
        [0.060, 0.070, 0.080, 0.100, 0.120, 0.110],
        [0.065, 0.095, 0.165, 0.225, 0.290, 0.250],
        [0.170, 0.200, 0.225, 0.255, 0.285, 0.255],
    ],
    np.float32,
)


@dataclass(frozen=True, kw_only=True)
class Climate:
    soil: tuple[float, ...]
    roof_brightness: float
    open_land_leaves: float
    garden_leaves: float
    forest_share: float
    cloud_share: float
    yearly_noise: float


# Levels, cloud and noise follow the published summaries of Amsterdam's and Madrid's built pixels.
TEMPERATE = Climate(
    soil=(0.10, 0.13, 0.16, 0.22, 0.28, 0.23),
    roof_brightness=0.80,
    open_land_leaves=0.85,
    garden_leaves=0.75,
    forest_share=0.25,
    cloud_share=0.22,
    yearly_noise=0.075,
)
ARID = Climate(
    soil=(0.10, 0.15, 0.21, 0.28, 0.36, 0.30),
    roof_brightness=1.20,
    open_land_leaves=0.08,
    garden_leaves=0.40,
    forest_share=0.03,
    cloud_share=0.06,
    yearly_noise=0.045,
)
