"""The edges of zones or a boundary, thinned to what a report can draw. They are kept as WKT, in columns and rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import shapely
from shapely.affinity import translate

from bldage_map.arrays import Array
from bldage_map.grid import Grid, Window
from bldage_map.products.zone_shapes import lay_on_grid

if TYPE_CHECKING:
    import geopandas as gpd

    from bldage_map.products.boundary import Boundary

# More rings than this are buildings or blocks, whose edges would hide the map.
MOST_RINGS = 2000
MOST_POINTS = 20_000
_FINEST_PIXELS = 0.25
_SMALLEST_RING_PIXELS = 4


def zone_outlines(zones: gpd.GeoDataFrame, grid: Grid) -> str | None:
    """Of the zones near the grid. A file of footprints is given up after its first few thousand."""
    near: list[shapely.Geometry] = []
    geometries = zones.geometry.to_numpy()
    for start in range(0, len(zones), MOST_RINGS):
        shapes = lay_on_grid(geometries[start : start + MOST_RINGS], zones.crs.to_wkt(), grid).on_grid
        near.extend(shapes[shapely.is_geometry(shapes)])
        if len(near) > MOST_RINGS:
            return None
    return outlines_of(_in_pixels(np.array(near, object), grid))


def boundary_outlines(boundary: Boundary, grid: Grid, own_grid: Grid) -> str | None:
    """Of a boundary that was laid on `grid`, for a map on `own_grid`, which may be finer."""
    on_ground = shapely.transform(boundary.shape, lambda points: np.column_stack(grid.to_world(*points.T[::-1])))
    return outlines_of(_in_pixels(np.array([on_ground]), own_grid))


def outlines_of(polygons: Array) -> str | None:
    """Of polygons in columns and rows. None if they are too many to draw."""
    rings = shapely.get_rings(shapely.get_parts(polygons))
    rings = rings[shapely.length(rings) >= _SMALLEST_RING_PIXELS]
    if not 0 < len(rings) <= MOST_RINGS:
        return None
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    lines = shapely.multilinestrings(shapely.linestrings(points, indices=ring_of_point))
    tolerance = _FINEST_PIXELS
    lines = shapely.simplify(lines, tolerance, preserve_topology=False)
    while shapely.get_num_coordinates(lines) > MOST_POINTS:
        tolerance *= 2
        lines = shapely.simplify(lines, tolerance, preserve_topology=False)
    return _as_text(lines)


def counted_in(outlines: str, window: Window) -> str:
    return _as_text(translate(shapely.from_wkt(outlines), -window.col, -window.row))


def svg_path(outlines: str) -> str:
    """
    >>> svg_path("MULTILINESTRING ((0 0, 4 0.5), (1 1, 2 2))")
    'M0 0 4 0.5M1 1 2 2'
    """
    lines = shapely.get_parts(shapely.from_wkt(outlines))
    return "".join("M" + " ".join(map("{:g}".format, shapely.get_coordinates(line).ravel().tolist())) for line in lines)


def _in_pixels(polygons: Array, grid: Grid) -> Array:
    def cols_and_rows(points: Array) -> Array:
        rows, cols = grid.to_pixels(points[:, 0], points[:, 1], grid.crs)
        return np.column_stack([cols, rows])

    return np.asarray(shapely.transform(polygons, cols_and_rows))


def _as_text(lines: shapely.Geometry) -> str:
    return str(shapely.to_wkt(lines, rounding_precision=1))
