"""The gate's cues: a pixel's surface, how mottled it is, and what lies around it."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Features, Flags
from bldage_map.features.surface import UNIT, Cover, Surface
from bldage_map.kernels import kernel

_NEAR_METRES = 65
_WIDE_METRES = 150
# One glaring roof must not make a whole field look mottled.
_ROUGHEST = 120
_SMOOTHEST = np.float32(0.003)
_NO_CONTRAST = -1

_OWN = (
    Surface.NDVI,
    Surface.BRIGHTNESS,
    Surface.SWIR1_TO_NIR,
    Surface.SWIR1_TO_SWIR2,
    Surface.SWIR1_TO_GREEN,
    Surface.GREENING,
)
_NEAR = (*_OWN, Surface.RED_TO_BLUE)
_WIDE = (Surface.NDVI, Surface.SWIR1_TO_SWIR2, Surface.SWIR1_TO_GREEN)
_MOTTLED = (Surface.BRIGHTNESS, Surface.VISIBLE_BRIGHTNESS, Surface.NDVI)

NAMES = (
    "cover",
    "shore",
    *(layer.name.lower() for layer in _OWN),
    *(f"near_{layer.name.lower()}" for layer in _NEAR),
    *(f"wide_{layer.name.lower()}" for layer in _WIDE),
    *(f"near_mottled_{layer.name.lower()}" for layer in _MOTTLED),
    "mottled_brightness",
    "wide_mottled_brightness",
)


def is_land(cues: Features) -> Flags:
    return np.asarray(cues[NAMES.index("cover")] == Cover.LAND)


def is_seen(cues: Features) -> Flags:
    return np.asarray(cues[NAMES.index("cover")] != Cover.UNSEEN)


def cue_halo(pixel_metres: float) -> int:
    """Contrast looks one pixel further than the widest mean, and asks whether that pixel is on a shore."""
    return _radius(_WIDE_METRES, pixel_metres) + 2


def cues_of(surface: Array, pixel_metres: float) -> Features:
    """The (cue, y, x) cues of a surface, less its halo."""
    halo = cue_halo(pixel_metres)
    near = _radius(_NEAR_METRES, pixel_metres)
    wide = _radius(_WIDE_METRES, pixel_metres)
    inner = np.s_[halo:-halo, halo:-halo]
    cover = surface[Surface.COVER]
    on_land = cover == Cover.LAND
    water_around = box_sums((cover == Cover.WATER).astype(np.int16), 1)
    # A shore pixel is part water, which makes any ground look mottled.
    is_inland = on_land & (water_around == 0)

    def means(layers: list[Array], counted: Flags, radius: int) -> list[Array]:
        """The layers must be 0 where they are not counted."""
        counts = box_sums(counted.astype(np.int16), radius)[inner]
        divisor = (UNIT * np.maximum(counts, 1)).astype(np.float32)
        return [box_sums(layer, radius)[inner].astype(np.float32) / divisor for layer in layers]

    contrasts = [least_contrast(surface[layer], is_inland) for layer in _MOTTLED]
    has_contrast = contrasts[0] != _NO_CONTRAST
    contrasts = [contrast * has_contrast for contrast in contrasts]
    mottling = [
        *means(contrasts, has_contrast, near),
        *means(contrasts[:1], has_contrast, 1),
        *means(contrasts[:1], has_contrast, wide),
    ]
    cues = [
        cover[inner],
        water_around[inner].astype(np.float32) / 9,
        *(surface[layer][inner] / np.float32(UNIT) for layer in _OWN),
        *means([surface[layer] for layer in _NEAR], on_land, near),
        *means([surface[layer] for layer in _WIDE], on_land, wide),
        *(np.log(mean + _SMOOTHEST) for mean in mottling),
    ]
    return np.array(cues, np.float32)


def _radius(metres: float, pixel_metres: float) -> int:
    return max(1, round(metres / pixel_metres))


@kernel
def box_sums(values: Array, radius: int) -> Array:
    """The sum of the square round each pixel. It is 0 where the square does not fit."""
    height, width = values.shape
    sums = np.zeros((height, width), np.int32)
    columns = np.zeros(width, np.int32)
    side = 2 * radius + 1
    for row in range(height):
        for col in range(width):
            columns[col] += values[row, col]
        if row < side - 1:
            continue
        centres = sums[row - radius, radius:]
        for shift in range(side):
            shifted = columns[shift:]
            for col in range(width - side + 1):
                centres[col] += shifted[col]
        leaving = values[row - side + 1]
        for col in range(width):
            columns[col] -= leaving[col]
    return sums


@kernel
def least_contrast(values: Array, counted: Flags) -> Array:
    """Each pixel's mean difference from its two neighbours, in the direction in which that is least.

    Roofs, streets and shadows differ in every direction, while a field's edge is even along itself.
    """
    height, width = values.shape
    contrasts = np.full((height, width), _NO_CONTRAST, np.int16)
    for row in range(1, height - 1):
        for col in range(1, width - 1):
            if not counted[row, col]:
                continue
            own = np.int64(values[row, col])
            least = _ROUGHEST
            is_measured = False
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
                if counted[row + down, col + across] and counted[row - down, col - across]:
                    ahead = abs(values[row + down, col + across] - own)
                    behind = abs(values[row - down, col - across] - own)
                    least = min(least, (ahead + behind) // 2)
                    is_measured = True
            if is_measured:
                contrasts[row, col] = least
    return contrasts
