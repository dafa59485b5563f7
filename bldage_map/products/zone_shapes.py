"""Polygons of any size and CRS, laid on a map's grid.

An edge is straight in the polygon's own CRS. A map's projection holds only near the map, so polygons are cut to its
surroundings before they are reprojected, and what lies beyond is measured on the ellipsoid.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.affinity import translate

from bldage_map.arrays import Array, Flags
from bldage_map.grid import DEGREES, Grid, parse_crs, reproject, same_crs

_EQUAL_AREA = "EPSG:6933"
_EARTH_RADIUS = 6_371_000
# Reprojection bends an edge of this length by centimetres.
_EDGE_METRES = 1000
_MEASURED_EDGES = 2000
_LATTICE_SIDE = 21
# An edge that spans this much of a full turn of longitude goes the short way round.
_JUMP_TURNS = 0.75


@dataclass(frozen=True, kw_only=True)
class ZoneShapes:
    """`on_grid` holds valid polygons in the grid's CRS, or None for a zone with no area near the grid.

    `square_metres` is the whole ground area of each zone that reaches beyond the grid, and NaN for the others.
    """

    on_grid: Array
    square_metres: Array


def lay_on_grid(geometries: Array, crs: str, grid: Grid) -> ZoneShapes:
    own = geometries.copy()
    bounds = shapely.bounds(own)
    own[~np.isfinite(bounds).all(axis=1)] = None
    if parse_crs(crs).is_geographic:
        _cut_at_antimeridian(own, bounds, _full_turn(crs))
    surroundings = _surroundings(grid, crs)
    near = within(bounds, surroundings)
    own[~near] = repaired(own[~near])

    shapes = np.where(near, own, np.array(None))
    region = shapely.union_all(surroundings)
    reaching = np.flatnonzero(~near)[shapely.intersects(region, own[~near])]
    shapes[reaching] = repaired(shapely.intersection(own[reaching], region))
    shapes = _densified(shapes, _edge_length(crs))
    if parse_crs(crs).is_geographic or not same_crs(crs, grid.crs):
        shapes = shapely.transform(shapes, lambda points: _in_grid_crs(points, crs, grid))
    shapes = repaired(shapes)

    beyond = ~near | ~within(shapely.bounds(shapes), [shapely.box(*grid.bounds(grid.crs))])
    own[beyond & near] = repaired(own[beyond & near])
    square_metres = np.full(len(own), np.nan)
    square_metres[beyond] = _ground_areas(own[beyond], crs)
    return ZoneShapes(on_grid=shapes, square_metres=square_metres)


def _full_turn(crs: str) -> float:
    """360, for a geographic CRS in degrees."""
    return round(math.tau / parse_crs(crs).axis_info[0].unit_conversion_factor, 6)


def _edge_length(crs: str) -> float:
    """The longest edge that may be reprojected by its ends, in the units of `crs`."""
    if parse_crs(crs).is_geographic:
        return _EDGE_METRES / (math.tau * _EARTH_RADIUS) * _full_turn(crs)
    return _EDGE_METRES / parse_crs(crs).axis_info[0].unit_conversion_factor


def within(bounds: Array, boxes: list[shapely.Polygon]) -> Flags:
    inside = np.zeros(len(bounds), bool)
    for box in boxes:
        inside |= (bounds[:, :2] >= box.bounds[:2]).all(axis=1) & (bounds[:, 2:] <= box.bounds[2:]).all(axis=1)
    return inside


def repaired(geometries: Array) -> Array:
    """Valid polygons, with None for whatever has no area."""
    shapes = geometries.copy()
    shapes[~np.isfinite(shapely.length(shapes))] = None
    broken = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    shapes[mixed] = shapely.buffer(shapes[mixed], 0)
    shapes[~(shapely.area(shapes) > 0)] = None
    return shapes


def _densified(geometries: Array, edge_length: float | Array) -> Array:
    shapes = geometries.copy()
    limits = np.broadcast_to(edge_length, len(shapes))
    long = shapely.length(shapes) > 2 * limits
    # GEOS would drop half of a bow tie.
    shapes[long] = shapely.segmentize(repaired(shapes[long]), limits[long])
    return shapes


def _surroundings(grid: Grid, crs: str) -> list[shapely.Polygon]:
    """Boxes in `crs` that hold the grid with room to spare; one on each side if the edge of `crs` runs through it."""
    rows, cols = np.meshgrid(np.linspace(0, grid.height, _LATTICE_SIDE), np.linspace(0, grid.width, _LATTICE_SIDE))
    x, y = grid.to_world(rows.ravel(), cols.ravel())
    points = np.column_stack(reproject(x, y, grid.crs, crs))
    points = points[np.isfinite(points).all(axis=1)]
    if len(points) < 2:
        return []
    points = points[np.argsort(points[:, 0])]
    seams = np.flatnonzero(np.diff(points[:, 0]) > np.ptp(points[:, 0]) / 2)
    sides = np.split(points, seams + 1)
    room = np.sum([np.ptp(side, axis=0) for side in sides], axis=0)
    boxes = [shapely.box(*(side.min(axis=0) - room), *(side.max(axis=0) + room)) for side in sides]
    if not parse_crs(crs).is_geographic:
        return boxes
    turn = _full_turn(crs)
    between_poles = shapely.box(-3 * turn, -turn / 4, 3 * turn, turn / 4)
    return [translate(box, shift) & between_poles for box in boxes for shift in (-turn, 0, turn)]


def _in_grid_crs(points: Array, crs: str, grid: Grid) -> Array:
    x, y = reproject(points[:, 0], points[:, 1], crs, grid.crs)
    if parse_crs(grid.crs).is_geographic:
        left, _, right, _ = grid.bounds(grid.crs)
        turn = _full_turn(grid.crs)
        x = x - turn * np.round((x - (left + right) / 2) / turn)
    return np.column_stack([x, y])


def _cut_at_antimeridian(shapes: Array, bounds: Array, turn: float) -> None:
    """Redraws, in place, the zones whose longitudes jump from one end of the world to the other.

    A zone over 90 degrees high, like the box from -179, -80 to 179, 80, means the long way round.
    """
    width, height = (bounds[:, 2:] - bounds[:, :2]).T
    for index in np.flatnonzero((width >= _JUMP_TURNS * turn) & (height < turn / 4)):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        polygons = [[shapely.get_coordinates(ring) for ring in shapely.get_rings(part)] for part in parts]
        if any(_jumps(ring, turn).any() for rings in polygons for ring in rings):
            filled = [[_enclosed(ring, turn) for ring in rings] for rings in polygons if rings]
            shapes[index] = shapely.union_all([shell - shapely.union_all(holes) for shell, *holes in filled])


def _jumps(ring: Array, turn: float) -> Array:
    """For each edge, 1 or -1 if it crosses the antimeridian. One from -180 to 180 exactly spans the world."""
    steps = np.diff(ring[:, 0])
    crosses = (abs(steps) >= _JUMP_TURNS * turn) & (abs(steps) < turn)
    return np.asarray(np.sign(steps) * crosses)


def _enclosed(ring: Array, turn: float) -> shapely.Geometry:
    """The inside of a ring, as pieces between -180 and 180 degrees."""
    turns = np.append(0, np.cumsum(_jumps(ring, turn)))
    points = np.column_stack([ring[:, 0] - turn * turns, ring[:, 1]])
    if turns[-1]:
        pole = math.copysign(turn / 4, ring[:, 1].mean())
        points = np.vstack([points, (points[-1, 0], pole), (points[0, 0], pole)])
    inside = shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
    world = shapely.box(-turn / 2, -turn / 4, turn / 2, turn / 4)
    return shapely.union_all([translate(inside, shift) & world for shift in (-turn, 0, turn)]).buffer(0)


def _ground_areas(shapes: Array, crs: str) -> Array:
    """Each shape's square metres on the ellipsoid, or NaN for a missing one."""
    edge_lengths = np.fmax(shapely.length(shapes) / _MEASURED_EDGES, _edge_length(crs))
    shapes = _densified(shapes, edge_lengths)
    # Splitting is slow, and a plain footprint is already one ring.
    is_plain = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    is_plain &= shapely.get_num_interior_rings(shapes) == 0
    polygons, zone_of_polygon = shapely.get_parts(np.where(is_plain, np.array(None), shapes), return_index=True)
    split_rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    rings = np.concatenate([split_rings, shapes[is_plain]])
    zone_of_ring = np.concatenate([zone_of_polygon[polygon_of_ring], np.flatnonzero(is_plain)])
    is_shell = np.concatenate([np.diff(polygon_of_ring, prepend=-1) > 0, is_plain[is_plain]])
    ring_areas = _ring_areas(rings, crs)
    areas = np.bincount(zone_of_ring, np.where(is_shell, ring_areas, -ring_areas), len(shapes))
    return np.where(shapely.is_missing(shapes), np.nan, areas)


def _ring_areas(rings: Array, crs: str) -> Array:
    """Square metres, as the sum of the strips between each edge and the nearer pole.

    Unlike a geodesic polygon's area, this also holds for more than half of the Earth.
    """
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    longitudes, latitudes = reproject(points[:, 0], points[:, 1], crs, DEGREES)
    _, northings = reproject(np.zeros(len(points)), latitudes.clip(-90, 90), DEGREES, _EQUAL_AREA)
    (metres_a_degree,), (pole_northing,) = reproject(np.array([1.0]), np.array([90.0]), DEGREES, _EQUAL_AREA)
    poles = np.copysign(pole_northing, np.bincount(ring_of_point, northings))
    heights = northings - poles[ring_of_point]
    with np.errstate(invalid="ignore"):
        steps = np.diff(longitudes)
        widths = metres_a_degree * (steps - 360 * np.round(steps / 360))
    is_edge = np.diff(ring_of_point) == 0
    strips = np.where(is_edge, widths * (heights[1:] + heights[:-1]) / 2, 0)
    return np.abs(np.bincount(ring_of_point[1:], strips, len(rings)))
