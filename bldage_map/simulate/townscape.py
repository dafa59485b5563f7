"""The map of a simulated city: what covers the land, and when each pixel was built on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import ndimage

from bldage_map.arrays import Array, Flags, Indexes
from bldage_map.simulate.climates import Climate

UNBUILT = 0
_NEIGHBOURHOOD_PIXELS = 110
_FIELD_HEIGHT = 9
_FIELD_WIDTH = 14
_FIELD_STAGGER = 5
_CROPLAND_SHARE = 0.45
_WATER_SHARE = 0.04
_SHORTEST_LIFE_YEARS = 20
_OLDEST_CLASS_YEARS = 60
_REBUILT_SHARE = 0.13


class Cover(IntEnum):
    WATER = 0
    FOREST = 1
    CROPLAND = 2
    OPEN_LAND = 3


@dataclass(frozen=True, kw_only=True)
class Townscape:
    """`year` is UNBUILT where nothing is built. `first_year` is earlier where a building replaced another."""

    cover: Array
    fields: Array
    neighbourhoods: Array
    year: Array
    first_year: Array

    @property
    def built(self) -> Flags:
        return np.not_equal(self.year, UNBUILT)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], scale: float) -> Array:
    """A random surface of unit variance that varies over about `scale` pixels."""
    down = _knot_weights(shape[0], scale)
    across = _knot_weights(shape[1], scale)
    surface: Array = down @ rng.standard_normal((down.shape[1], across.shape[1])) @ across.T
    return np.array((surface - surface.mean()) / surface.std(), np.float32)


def _knot_weights(size: int, scale: float) -> Array:
    """(pixel, knot) Gaussian weights along one axis, with a knot every two scales."""
    positions = np.linspace(0, size / (2 * scale), size)
    knots = np.arange(-1, positions[-1] + 2)
    weights: Array = np.exp(-((positions[:, None] - knots) ** 2) / 0.8)
    return weights


def lay_out(
    rng: np.random.Generator,
    shape: tuple[int, int],
    climate: Climate,
    *,
    edges: Sequence[int],
    shares: Array,
    built_share: float,
) -> Townscape:
    """`edges` are the breaks and then the last year; `shares` say how much is first built in each class."""
    fields = _fields(shape)
    cover = _cover(rng, fields, climate)
    neighbourhoods, outward = _neighbourhoods(rng, shape)
    built = (outward <= np.quantile(outward, built_share)) & (cover != Cover.WATER)

    # Cities grow outwards, but leapfrog.
    order = outward + 0.09 * rng.standard_normal(neighbourhoods.max() + 1)[neighbourhoods]
    timeline = [edges[0] - _OLDEST_CLASS_YEARS, *edges]
    planned = np.interp(_rank(order[built]), np.cumsum([0, *shares]), timeline)
    finished = np.ceil(planned + rng.normal(0, 1.5, len(planned)))
    last_year = edges[-1]
    first_year = np.full(shape, UNBUILT)
    first_year[built] = np.minimum(finished, last_year)
    year = np.full(shape, UNBUILT)
    year[built] = _rebuild_some(rng, first_year[built], last_year)
    return Townscape(cover=cover, fields=fields, neighbourhoods=neighbourhoods, year=year, first_year=first_year)


def _fields(shape: tuple[int, int]) -> Indexes:
    """Each pixel's field. Fields lie in strips, staggered like bricks."""
    rows, cols = np.indices(shape)
    strip = rows // _FIELD_HEIGHT
    stagger = strip * _FIELD_STAGGER % _FIELD_WIDTH
    fields_per_strip = shape[1] // _FIELD_WIDTH + 2
    fields: Indexes = strip * fields_per_strip + (cols + stagger) // _FIELD_WIDTH
    return fields


def _cover(rng: np.random.Generator, fields: Indexes, climate: Climate) -> Array:
    is_cropland = rng.random(fields.max() + 1) < _CROPLAND_SHARE
    cover = np.where(is_cropland[fields], Cover.CROPLAND, Cover.OPEN_LAND)
    woods = smooth_noise(rng, fields.shape, 12)
    cover[_rank(woods) < climate.forest_share] = Cover.FOREST
    # Rivers follow the lines on which a surface crosses zero.
    from_river = np.abs(smooth_noise(rng, fields.shape, 45))
    cover[_rank(from_river) < _WATER_SHARE] = Cover.WATER
    return cover


def _neighbourhoods(rng: np.random.Generator, shape: tuple[int, int]) -> tuple[Indexes, Array]:
    """Each pixel's neighbourhood, grown from the nearest of some seeds, and how far out of town that lies."""
    height, width = shape
    is_seed = rng.random(shape) < 1 / _NEIGHBOURHOOD_PIXELS
    is_seed[height // 2, width // 2] = True
    seed_rows, seed_cols = ndimage.distance_transform_edt(~is_seed, return_distances=False, return_indices=True)
    _, neighbourhoods = np.unique(seed_rows * width + seed_cols, return_inverse=True)
    rows, cols = np.indices(shape)
    from_centre = np.hypot(rows / height - 0.5, cols / width - 0.5)
    outward = from_centre + 0.05 * smooth_noise(rng, shape, 15)
    return neighbourhoods.reshape(shape), outward[seed_rows, seed_cols]


def _rebuild_some(rng: np.random.Generator, first_years: Array, last_year: int) -> Array:
    """The year of the building that now stands on each plot."""
    earliest = first_years + _SHORTEST_LIFE_YEARS
    replaced = np.ceil(rng.uniform(np.minimum(earliest, last_year), last_year))
    is_chosen = rng.random(len(first_years)) < _REBUILT_SHARE
    return np.where(is_chosen & (earliest < last_year), replaced, first_years)


def _rank(values: Array) -> Array:
    """Each value's quantile. Equal values keep their order, so a neighbourhood is built over some years."""
    ranks = np.empty(values.size)
    ranks[np.argsort(values, axis=None, kind="stable")] = (np.arange(values.size) + 0.5) / values.size
    return ranks.reshape(values.shape)
