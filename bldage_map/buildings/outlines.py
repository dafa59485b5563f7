"""Where each building stands and what shape it has, in metres."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import shapely

from bldage_map.arrays import Array, Geometries, Indexes
from bldage_map.grid import reproject

_BATCH = 50_000
# Added to sizes before their logs are taken, so that points and slivers have one.
_SMALLEST_METRES = 0.1


class Form(IntEnum):
    """The columns of a (building, form) array. Length and width are those of the smallest box around it."""

    LOG_AREA = 0
    LOG_WIDTH = 1
    LOG_LENGTH = 2
    BOX_FILL = 3
    COMPACTNESS = 4
    LOG_CORNERS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Outlines:
    """`centres` are NaN without a position. `angles` are those of the boxes' long sides, in radians."""

    centres: Array
    angles: Array
    forms: Array

    @classmethod
    def measure(cls, geometries: Geometries, crs: str, metric_crs: str) -> Outlines:
        batches = [geometries[start : start + _BATCH] for start in range(0, len(geometries), _BATCH)]
        return cls.concatenate([_measure(_projected(batch, crs, metric_crs)) for batch in batches])

    @classmethod
    def concatenate(cls, parts: list[Outlines]) -> Outlines:
        return cls(
            centres=np.concatenate([part.centres for part in parts]),
            angles=np.concatenate([part.angles for part in parts]),
            forms=np.concatenate([part.forms for part in parts]),
        )

    def take(self, indexes: Indexes) -> Outlines:
        return Outlines(centres=self.centres[indexes], angles=self.angles[indexes], forms=self.forms[indexes])

    def placing(self, buildings: Indexes, others: Indexes) -> dict[str, Array]:
        """How each of the (building, other) `others` stands to its building. A `gap` of 0 or less is touching."""
        offsets = self.centres[others] - self.centres[buildings, None]
        east = offsets[..., 0].astype(np.float32)
        north = offsets[..., 1].astype(np.float32)
        own_angles = self.angles[buildings, None]
        other_angles = self.angles[others]
        parallel = np.abs(np.cos(other_angles - own_angles))
        square = np.abs(np.sin(other_angles - own_angles))

        def clearance(first: Array, second: Array, angles: Array) -> tuple[Array, Array, Array]:
            along = np.abs(east * np.cos(angles) + north * np.sin(angles))
            across = np.abs(north * np.cos(angles) - east * np.sin(angles))
            length = np.exp(second[..., Form.LOG_LENGTH])
            width = np.exp(second[..., Form.LOG_WIDTH])
            reach_along = np.exp(first[..., Form.LOG_LENGTH]) + length * parallel + width * square
            reach_across = np.exp(first[..., Form.LOG_WIDTH]) + length * square + width * parallel
            return along, across, np.maximum(along - reach_along / 2, across - reach_across / 2)

        # Two boxes are apart if a side of either one separates them.
        own_forms = self.forms[buildings, None]
        other_forms = self.forms[others]
        along, across, own_gap = clearance(own_forms, other_forms, own_angles)
        _, _, other_gap = clearance(other_forms, own_forms, other_angles)
        return {
            "distance": np.hypot(east, north),
            "gap": np.maximum(own_gap, other_gap),
            "along": along,
            "across": across,
            "turn": np.minimum(parallel, square),
        }


def _projected(geometries: Geometries, crs: str, metric_crs: str) -> Geometries:
    """None for a shape with a vertex that cannot be placed."""

    def project(points: Array) -> Array:
        return np.column_stack(reproject(points[:, 0], points[:, 1], crs, metric_crs))

    with np.errstate(invalid="ignore"):
        shapes: Geometries = shapely.transform(_finite(geometries), project)
    return _finite(shapes)


def _finite(geometries: Geometries) -> Geometries:
    vertices, owners = shapely.get_coordinates(geometries, return_index=True)
    finite = geometries.copy()
    finite[shapely.is_empty(geometries)] = None
    finite[owners[~np.isfinite(vertices).all(axis=1)]] = None
    return finite


def _measure(shapes: Geometries) -> Outlines:
    is_broken = ~shapely.is_valid(shapes)
    shapes[is_broken] = shapely.make_valid(shapes[is_broken])
    centroids = shapely.centroid(shapes)
    area = np.nan_to_num(shapely.area(shapes))
    sides = _box_sides(shapes, area > 0)
    lengths = np.linalg.norm(sides, axis=2)
    long_side = sides[np.arange(len(sides)), lengths.argmax(axis=1)]
    lengths += _SMALLEST_METRES

    forms = np.empty((len(shapes), len(Form)), np.float32)
    forms[:, Form.LOG_AREA] = np.log(area + _SMALLEST_METRES**2)
    forms[:, Form.LOG_WIDTH] = np.log(lengths.min(axis=1))
    forms[:, Form.LOG_LENGTH] = np.log(lengths.max(axis=1))
    forms[:, Form.BOX_FILL] = area / lengths.prod(axis=1)
    forms[:, Form.COMPACTNESS] = 4 * np.sqrt(area) / (np.nan_to_num(shapely.length(shapes)) + _SMALLEST_METRES)
    forms[:, Form.LOG_CORNERS] = np.log1p(shapely.get_num_coordinates(shapes))
    return Outlines(
        centres=np.column_stack([shapely.get_x(centroids), shapely.get_y(centroids)]),
        angles=np.arctan2(long_side[:, 1], long_side[:, 0]).astype(np.float32),
        forms=forms,
    )


def _box_sides(shapes: Geometries, has_area: Array) -> Array:
    """(shape, side, xy): two sides that meet, of the smallest box around each shape."""
    with np.errstate(all="ignore"):
        boxes = shapely.oriented_envelope(shapes[has_area])
    is_box = shapely.get_num_coordinates(boxes) == 5
    corners = shapely.get_coordinates(boxes[is_box]).reshape(-1, 5, 2)
    sides = np.zeros((len(shapes), 2, 2))
    sides[np.flatnonzero(has_area)[is_box]] = np.diff(corners[:, :3], axis=1)
    return sides
