"""Neighbour smoothing as a convolution that is blind to unmapped pixels."""

import math

import numpy as np

from bldage_map.arrays import Array
from bldage_map.kernels import kernel
from bldage_map.settings.base import Settings, within


class Smoothing(Settings):
    radius: float = within(6.0, 1, 32)
    strength: float = within(0.5, 0, 1)


def disc(radius: float) -> Array:
    """The (row, col) offsets within a radius, the centre included.

    >>> len(disc(1)), len(disc(1.5)), len(disc(6))
    (5, 9, 113)
    """
    reach = math.floor(radius)
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    return np.ascontiguousarray(offsets[np.hypot(*offsets.T) <= radius])


def halo_of(smoothing: Smoothing | None) -> int:
    """At least the one pixel that confidence looks at."""
    return math.floor(smoothing.radius) if smoothing else 1


def smoothed(probabilities: Array, smoothing: Smoothing | None) -> Array:
    """Of (class, y, x) probabilities that include the halo."""
    settings = smoothing or Smoothing(radius=1, strength=0)
    return smooth(probabilities, halo_of(smoothing), settings.radius, settings.strength)


def smooth(probabilities: Array, halo: int, radius: float, strength: float) -> Array:
    """Blend each pixel with the mean of the mapped pixels in a disc, and cut off the halo.

    `probabilities` is (class, y, x), and 0 where unmapped.
    """
    classes, height, width = probabilities.shape
    out = np.zeros((classes, height - 2 * halo, width - 2 * halo), np.float32)
    _smooth(probabilities, disc(radius) + halo, halo, np.float32(strength), out)
    return out


@kernel
def _smooth(probabilities: Array, offsets: Array, halo: int, strength: np.float32, out: Array) -> None:
    """Every pixel adds its neighbours in the same order, so that its sum is the same in any window."""
    classes, height, width = out.shape
    around = np.empty((classes, width), np.float32)
    for row in range(height):
        around[:] = 0
        for index in range(classes):
            total = around[index]
            for down, across in offsets:
                neighbours = probabilities[index, row + down, across : across + width]
                for col in range(width):
                    total[col] += neighbours[col]
        for col in range(width):
            # A mapped pixel's probabilities sum to 1, so these sums count mapped pixels.
            own = mapped = np.float32(0)
            for index in range(classes):
                own += probabilities[index, row + halo, col + halo]
                mapped += around[index, col]
            for index in range(classes if own > 0 else 0):
                value = probabilities[index, row + halo, col + halo]
                out[index, row, col] = value + strength * (around[index, col] / mapped - value)
