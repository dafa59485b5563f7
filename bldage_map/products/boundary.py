"""The area to which a map or a sample is limited."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from bldage_map.arrays import Flags, Indexes, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.labels.placing import elsewhere
from bldage_map.labels.vectors import read_features
from bldage_map.products.zone_shapes import lay_on_grid
from bldage_map.settings.files import LabelFile

# Just off the middle, so that an edge through a row of centres gives them to one side, whatever the rounding.
_CENTRE = 0.5001


@dataclass(frozen=True, kw_only=True, eq=False)
class Boundary:
    """The pixels whose centres lie in any of a file's polygons. The `shape` is in columns and rows."""

    name: str
    shape: shapely.Geometry
    width: int

    @classmethod
    def open(cls, file: LabelFile, grid: Grid) -> Boundary:
        if file.is_raster:
            raise InputError(f"{file.name} is a raster. Give --boundary the area's outline, as polygons.")
        features, _ = read_features(file)
        if not features.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"]).any():
            raise InputError(f"{file.name} has no polygons. Give --boundary the area's outline, as polygons.")
        crs = features.crs.to_wkt()
        polygons = lay_on_grid(features.geometry.to_numpy(), crs, grid).on_grid
        in_pixels = shapely.transform(
            polygons, lambda points: np.column_stack(grid.to_pixels(points[:, 0], points[:, 1], grid.crs)[::-1])
        )
        shape = shapely.union_all(shapely.make_valid(in_pixels)).intersection(_box(grid.window))
        if not shape.area:
            raise elsewhere(file, tuple(features.total_bounds), crs, grid)
        return cls(name=file.name, shape=shape.buffer(0), width=grid.width)

    def touches(self, window: Window) -> bool:
        return bool(self.shape.intersects(_box(window)))

    def read(self, window: Window) -> Flags:
        if not self.touches(window):
            return np.zeros(window.shape, bool)
        # Threads must not share a prepared shape, so each window has its own.
        near = self.shape.intersection(_box(window.grown(1))).buffer(0)
        rows, cols = np.mgrid[window.row : window.row + window.height, window.col : window.col + window.width]
        return _holds_centres(near, rows, cols)

    def holds(self, pixels: PixelNumbers) -> Flags:
        rows, cols = np.divmod(pixels, self.width)
        return _holds_centres(copy.copy(self.shape), rows, cols)

    @cached_property
    def fingerprint(self) -> str:
        return digest(shapely.get_coordinates(shapely.normalize(self.shape)).round(3))


def _holds_centres(shape: shapely.Geometry, rows: Indexes, cols: Indexes) -> Flags:
    shapely.prepare(shape)
    return np.asarray(shapely.contains_xy(shape, cols + _CENTRE, rows + _CENTRE))


def _box(window: Window) -> shapely.Polygon:
    return shapely.box(window.col, window.row, window.col + window.width, window.row + window.height)
