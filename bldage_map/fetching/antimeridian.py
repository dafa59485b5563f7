"""Shapes in degrees that reach across 180 degrees. Their longitudes run on, as from 179.9 to 180.1."""

from __future__ import annotations

import numpy as np
import shapely
from shapely.affinity import translate

from bldage_map.arrays import Array
from bldage_map.grid import Bounds

# No city or scene that touches the antimeridian reaches this far from it.
_NEAR_LONGITUDE = 160


def unwrapped(shapes: Array) -> Array:
    """The shapes in one piece, if their longitudes jump from 180 to -180."""
    longitudes = shapely.get_coordinates(shapes)[:, 0]
    on_both_sides = (longitudes > 0).any() and (longitudes < 0).any()
    # A box from -180 to 180 is the whole world.
    if not on_both_sides or np.abs(longitudes).min() < _NEAR_LONGITUDE or np.abs(longitudes).min() == 180:
        return shapes
    return np.asarray(shapely.transform(shapes, lambda x, y: (x % 360, y), interleaved=False))


def with_twin(shape: shapely.Geometry) -> shapely.Geometry:
    """Near the antimeridian, the shape under both numberings, so that it meets an area under either."""
    west, _, east, _ = shape.bounds
    if east > _NEAR_LONGITUDE:
        return shape.union(translate(shape, -360))
    if west < -_NEAR_LONGITUDE:
        return shape.union(translate(shape, 360))
    return shape


def split_box(bounds: Bounds) -> list[Bounds]:
    """Boxes within -180 to 180, which every catalogue understands.

    >>> split_box((179.5, 0, 180.5, 1))
    [(179.5, 0, 180, 1), (-180, 0, -179.5, 1)]
    """
    west, south, east, north = bounds
    if east <= 180:
        return [bounds]
    return [(west, south, 180, north), (-180, south, east - 360, north)]
