"""The named array types, and the position hash behind every sample."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# An array of any type and shape. The names below say what one holds; docs/architecture.md has the vocabulary.
Array: TypeAlias = NDArray[Any]

# Booleans.
Flags: TypeAlias = Array
# Integers that index another array.
Indexes: TypeAlias = Array
# Ascending integers, each `row * width + col`.
PixelNumbers: TypeAlias = Array
# Integers, one a pixel, counted from 0.
Classes: TypeAlias = Array
# uint16 imagery, (year, band, ...).
Counts: TypeAlias = Array
# float32, (feature, pixel).
Features: TypeAlias = Array
# (class, ...), summing to 1 over the classes, or 0 where nothing is mapped.
Probabilities: TypeAlias = Array
# (class, ...), whose softmax gives probabilities.
Scores: TypeAlias = Array
# Shapely geometries, None where one is missing.
Geometries: TypeAlias = Array
# Strings, one a label: why it is dropped, or empty if it is kept.
Reasons: TypeAlias = Array

NO_PIXELS: PixelNumbers = np.empty(0, np.int64)


def position_hash(positions: Array, seed: int = 0) -> Array:
    """A number in [0, 1) for each position, so that samples do not depend on tiles or order (SplitMix64)."""
    bits = (positions.astype(np.uint64) + np.uint64((seed << 40) % 2**64 + 1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    unit: Array = ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
    return unit


def position_keys(rows: Array, cols: Array) -> Array:
    """A number to hash for each position, where the grid's width is not at hand."""
    keys: Array = rows * 100_003 + cols
    return keys


def hashed_subset(positions: Array, count: int, seed: int = 0) -> Array:
    """Ascending indexes of at most `count` positions, chosen by their hash."""
    if len(positions) <= count:
        return np.arange(len(positions))
    return np.sort(np.argpartition(position_hash(positions, seed), count)[:count])
