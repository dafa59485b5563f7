"""The ground to fetch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from rasterio.features import geometry_mask
from shapely.affinity import translate

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.fetching.antimeridian import unwrapped
from bldage_map.fingerprints import digest
from bldage_map.grid import DEGREES, Grid, landsat_grid, parse_crs, reproject, utm_crs
from bldage_map.labels.vectors import read_features
from bldage_map.settings.files import LabelFile
from bldage_map.settings.lists import parse_numbers

MAX_SIDE_KM = 300
_KM_PER_DEGREE = 111.2
_LANDSAT_LATITUDE = 83
_LATTICE = 40
_LONGEST_EDGE_DEGREES = 0.01


@dataclass(frozen=True)
class Area:
    """A polygon in degrees. Across the antimeridian, its longitudes run on past 180."""

    shape: shapely.Geometry

    @classmethod
    def of_bbox(cls, given: str | Sequence[float]) -> Area:
        edges = parse_numbers(given)
        if edges is None or len(edges) != 4:
            raise InputError(
                f"Cannot read the box {given!r}. Give west,south,east,north in degrees, like 4.7,52.3,5.1,52.4."
            )
        west, south, east, north = edges
        if west - east > 180 and west <= 180:
            east += 360
        if west >= east or south >= north:
            raise InputError(f"The box {given!r} is empty. Give west,south,east,north in that order.")
        return cls._checked(shapely.box(west, south, east, north), f"The box {given!r}")

    @classmethod
    def of_boundary(cls, file: LabelFile) -> Area:
        shapes = unwrapped(read_features(file)[0].geometry.dropna().to_crs(DEGREES).to_numpy())
        shapes = shapely.make_valid(shapes, method="structure")
        polygons = shapes[shapely.area(shapes) > 0]
        if not polygons.size:
            raise InputError(f"{file.name} has no polygons. Give the city's outline, or use --bbox.")
        return cls._checked(shapely.union_all(polygons), file.name)

    @classmethod
    def _checked(cls, shape: shapely.Geometry, name: str) -> Area:
        if -360 < shape.bounds[0] < -180:
            shape = translate(shape, 360)
        elif 180 <= shape.bounds[0] < 360:
            shape = translate(shape, -360)
        west, south, east, north = shape.bounds
        if abs(west) > 180 or east > 360 or max(abs(south), abs(north)) > _LANDSAT_LATITUDE:
            raise InputError(
                f"{name} is not in degrees, or lies beyond Landsat's reach. Give longitudes first, and check its CRS."
            )
        middle_latitude = (south + north) / 2
        width = (east - west) * _KM_PER_DEGREE * np.cos(np.radians(middle_latitude))
        height = (north - south) * _KM_PER_DEGREE
        if max(width, height) > MAX_SIDE_KM:
            raise InputError(
                f"{name} spans {width:,.0f} x {height:,.0f} km; the limit is {MAX_SIDE_KM} km a side. Give one city "
                "at a time."
            )
        return cls(shapely.normalize(shape))

    @property
    def fingerprint(self) -> str:
        return digest(shapely.get_coordinates(self.shape).round(6))

    @property
    def home_crs(self) -> str:
        return utm_crs(self.shape.centroid.x)

    def probes(self) -> Array:
        """Points all over the area and along its edge, each of which needs scenes."""
        west, south, east, north = self.shape.bounds
        longitudes = np.linspace(west, east, _LATTICE)
        latitudes = np.linspace(south, north, _LATTICE)
        lattice = shapely.points(*np.meshgrid(longitudes, latitudes)).ravel()
        edge = shapely.line_interpolate_point(self.shape.boundary, np.linspace(0, 1, 10 * _LATTICE), normalized=True)
        return np.concatenate([lattice[shapely.intersects(self.shape, lattice)], edge])

    def grid(self, crs: str) -> Grid:
        return landsat_grid(self._projected(crs).bounds, parse_crs(crs).to_wkt())

    def covers(self, grid: Grid) -> Array:
        """The pixels that the area touches."""
        return np.asarray(
            geometry_mask([self._projected(grid.crs)], grid.window.shape, grid.transform, all_touched=True, invert=True)
        )

    def _projected(self, crs: str) -> shapely.Geometry:
        # Parallels curve in UTM, so long edges need more points.
        dense = shapely.segmentize(self.shape, _LONGEST_EDGE_DEGREES)
        return shapely.transform(dense, partial(reproject, source=DEGREES, target=crs), interleaved=False)
