"""Choose the shots to train on, and give them their features."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bldage_map.arrays import Array, position_hash
from bldage_map.estimators.model import PATCH_CENTRE, Shots
from bldage_map.grid import Grid
from bldage_map.labels.reading import Labels

# Fitting grows with the cube of this. Further labels still keep their own pixels.
MAX_TRAINING_SHOTS = 2400


def training_shots(labels: Labels) -> Labels:
    """At most MAX_TRAINING_SHOTS, as even among the classes as their numbers allow."""
    labels = labels.where(labels.trains)
    luck = position_hash(labels.pixels)
    order = np.lexsort((luck, labels.classes))
    turn = np.empty(len(order), np.int64)
    turn[order] = np.arange(len(order)) - np.searchsorted(labels.classes[order], labels.classes[order])
    return labels.where(np.sort(np.lexsort((luck, turn))[:MAX_TRAINING_SHOTS]))


def with_patches(
    labels: Labels, grid: Grid, is_mapped: Callable[[Array], Array], features_of: Callable[[Array], Array]
) -> Shots:
    """Both functions take ascending pixels."""
    down, across = np.mgrid[-1:2, -1:2].reshape(2, 1, -1)
    rows, cols = np.divmod(labels.pixels[:, None], grid.width)
    around = np.where(grid.holds(rows + down, cols + across), (rows + down) * grid.width + cols + across, -1)
    candidates = np.unique(around[around >= 0])
    mapped = candidates[is_mapped(candidates)]
    pixels, counted = np.union1d(mapped, labels.pixels), np.isin(around, mapped)
    counted[:, PATCH_CENTRE] = True
    patches = np.where(counted, np.searchsorted(pixels, around), -1)
    return Shots(features_of(pixels), *np.divmod(pixels, grid.width), patches, labels.classes)
