"""Which pixels points and footprints lie on, and how much of each they cover."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import GeometryType

from bldage_map.arrays import NO_PIXELS, Array, Flags, Geometries, Indexes, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.labels.areas import add_cell_areas

MIN_COVER = 0.15
MAX_COVERED_PIXELS = 100_000_000
# A share this small is rounding error.
_NEGLIGIBLE_SHARE = 1e-9
# Keeps a point on a pixel's edge from changing sides with the rounding of its CRS. In pixels.
_EDGE_NUDGE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Cover:
    """One entry for each part of a feature and pixel that meet. A point covers its pixel wholly."""

    features: Indexes
    pixels: Array
    shares: Array

    @classmethod
    def concatenate(cls, covers: Sequence[Cover]) -> Cover:
        return cls(
            features=np.concatenate([part.features for part in covers]),
            pixels=np.concatenate([part.pixels for part in covers]),
            shares=np.concatenate([part.shares for part in covers]),
        )

    def where(self, keep: Flags) -> Cover:
        """Only these entries."""
        return Cover(features=self.features[keep], pixels=self.pixels[keep], shares=self.shares[keep])

    def of_features(self, keep: Flags) -> Cover:
        """Only the entries of these features."""
        return self.where(keep[self.features])

    def own_pixels(self) -> PixelNumbers:
        """The pixel that each feature covers most; of equals, the middle one, which is away from its edge."""
        shares = self.shares.round(6)
        # By feature, and within each from the largest share down.
        order = np.lexsort((self.pixels, -shares, self.features))
        shares = shares[order]
        _, firsts, groups = np.unique(self.features[order], return_index=True, return_inverse=True)
        is_largest = shares == shares[firsts][groups]
        tie_counts = np.bincount(groups[is_largest], minlength=len(firsts))
        return np.unique(self.pixels[order[firsts + tie_counts // 2]])

    def covered_pixels(self) -> PixelNumbers:
        """The pixels that all features together cover by MIN_COVER or more."""
        pixels, slots = np.unique(self.pixels, return_inverse=True)
        total_shares = np.bincount(slots, weights=self.shares, minlength=len(pixels))
        covered: PixelNumbers = pixels[total_shares >= MIN_COVER - _NEGLIGIBLE_SHARE]
        return covered


def cover(geometries: Geometries, crs: str, grid: Grid) -> Cover:
    """What geometries of any kind, valid or not, cover on the grid."""
    parts, features = _valid_parts(geometries)
    is_polygon = shapely.get_type_id(parts) == GeometryType.POLYGON
    # Repair leaves stray lines beside an area; a feature counts as a point only if it has no area at all.
    is_point = ~is_polygon & ~np.isin(features, features[is_polygon])
    by_polygons = _cover_by_polygons(parts[is_polygon], features[is_polygon], crs, grid)
    by_points = _cover_by_centroids(parts[is_point], features[is_point], crs, grid)
    return Cover.concatenate([by_polygons, by_points])


def _valid_parts(geometries: Geometries) -> tuple[Geometries, Indexes]:
    """Simple parts, repaired where they need it."""
    parts, features = _simple_parts(geometries)
    broken = np.flatnonzero(~shapely.is_valid(parts))
    if not len(broken):
        return parts, features
    # A shape with a NaN or infinite vertex cannot be repaired.
    vertices, vertex_parts = shapely.get_coordinates(parts[broken], return_index=True)
    is_finite = np.isfinite(vertices).all(axis=1)
    parts[broken[vertex_parts[~is_finite]]] = None
    parts[broken] = shapely.make_valid(parts[broken])
    repaired, origins = _simple_parts(parts)
    return repaired, features[origins]


def _simple_parts(geometries: Geometries) -> tuple[Geometries, Indexes]:
    """Points, lines and polygons, each with the index of the geometry that it is part of."""
    origins = np.flatnonzero(has_position(geometries))
    parts = geometries[origins]
    # Shapely numbers every multi-part type above the polygon.
    while (is_nested := shapely.get_type_id(parts) > GeometryType.POLYGON).any():
        inner_parts, parents = shapely.get_parts(parts[is_nested], return_index=True)
        parts = np.concatenate([parts[~is_nested], inner_parts])
        origins = np.concatenate([origins[~is_nested], origins[is_nested][parents]])
    is_present = ~shapely.is_empty(parts)
    return parts[is_present], origins[is_present]


def has_position(geometries: Geometries) -> Flags:
    present: Flags = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    return present


def _vertices_in_pixels(parts: Geometries, crs: str, grid: Grid) -> Array:
    """(vertex, 2) columns and rows. Without z, so that a roof's height never enters the projection."""
    x, y = shapely.get_coordinates(parts).T
    rows, cols = grid.to_pixels(x, y, crs)
    return np.column_stack([cols, rows])


def _cover_by_centroids(parts: Geometries, features: Indexes, crs: str, grid: Grid) -> Cover:
    centroids = _vertices_in_pixels(shapely.centroid(parts), crs, grid)
    cols, rows = np.floor(centroids + _EDGE_NUDGE).T
    inside = grid.holds(rows, cols)
    pixels = (rows[inside] * grid.width + cols[inside]).astype(np.int64)
    return Cover(features=features[inside], pixels=pixels, shares=np.ones(len(pixels)))


def _cover_by_polygons(polygons: Geometries, features: Indexes, crs: str, grid: Grid) -> Cover:
    if not len(polygons):
        return Cover(features=features, pixels=NO_PIXELS, shares=np.empty(0))
    vertices = _vertices_in_pixels(polygons, crs, grid)
    ring_starts, first_rings = _ring_offsets(polygons)
    corners, sizes = _bounding_boxes(vertices, ring_starts[first_rings[:-1]], grid)

    # The cells of all boxes lie end to end, each box row by row.
    box_starts = _offsets(sizes.prod(axis=1))
    cell_count = box_starts[-1]
    if cell_count > MAX_COVERED_PIXELS:
        raise InputError(
            f"The polygons span {cell_count:,} pixels; the limit is {MAX_COVERED_PIXELS:,}. "
            "Give building footprints rather than regions, or give a raster."
        )
    shares = np.zeros(cell_count)
    add_cell_areas(vertices, ring_starts, first_rings, corners, sizes, box_starts, shares)

    cells = np.flatnonzero(shares > _NEGLIGIBLE_SHARE)
    boxes = np.searchsorted(box_starts, cells, side="right") - 1
    lefts, tops = corners.T
    widths, _ = sizes.T
    rows, cols = np.divmod(cells - box_starts[boxes], widths[boxes])
    pixels = (tops[boxes] + rows) * grid.width + lefts[boxes] + cols
    return Cover(features=features[boxes], pixels=pixels, shares=shares[cells])


def _ring_offsets(polygons: Geometries) -> tuple[Indexes, Indexes]:
    """Each ring's first vertex and each polygon's first ring. Splitting is slow, so only holed polygons are split."""
    ring_counts = shapely.get_num_interior_rings(polygons) + 1
    has_holes = ring_counts > 1
    ring_lengths = np.repeat(shapely.get_num_coordinates(polygons), ring_counts)
    split_rings = shapely.get_rings(polygons[has_holes])
    ring_lengths[np.repeat(has_holes, ring_counts)] = shapely.get_num_coordinates(split_rings)
    return _offsets(ring_lengths), _offsets(ring_counts)


def _offsets(lengths: Array) -> Indexes:
    """Where each run starts, and then where the last one ends."""
    return np.cumsum(np.append(0, lengths))


def _bounding_boxes(vertices: Array, first_vertices: Indexes, grid: Grid) -> tuple[Array, Array]:
    """Each polygon's box of whole pixels within the grid: its (left, top) and its (width, height)."""
    lows = np.minimum.reduceat(vertices, first_vertices)
    highs = np.maximum.reduceat(vertices, first_vertices)
    # What the projection cannot place covers nothing.
    is_placed = (np.isfinite(lows) & np.isfinite(highs)).all(axis=1)
    lows[~is_placed] = 0
    highs[~is_placed] = 0
    limits = np.array([grid.width, grid.height])
    corners = np.clip(np.floor(lows), 0, limits).astype(np.int64)
    far_corners = np.clip(np.ceil(highs), 0, limits).astype(np.int64)
    return corners, far_corners - corners
