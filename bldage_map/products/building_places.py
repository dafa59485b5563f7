"""Where each building stands and how much ground it covers, which is all that a table of zones needs of its shape."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from bldage_map.arrays import Array, Geometries
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, reproject
from bldage_map.labels.coverage import has_position

# What stands in for the shapes in a CSV file or a spreadsheet.
LONGITUDE_FIELD = "age_longitude"
LATITUDE_FIELD = "age_latitude"
AREA_FIELD = "age_footprint_m2"

_CHUNK_BUILDINGS = 50_000
_LOCATED_BUILDINGS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class BuildingPlaces:
    """A point inside each building, as (building, 2) in an equal-area `crs`, and its square metres. NaN for none."""

    crs: str
    places: Array
    areas: Array

    @classmethod
    def of(cls, features: gpd.GeoDataFrame) -> BuildingPlaces:
        geometries = features.geometry.to_numpy()
        own_crs = features.crs.to_wkt()
        crs = _equal_area_crs(geometries[has_position(geometries)], own_crs)
        places = np.empty((len(geometries), 2))
        areas = np.empty(len(geometries))
        for start in range(0, len(geometries), _CHUNK_BUILDINGS):
            part = slice(start, start + _CHUNK_BUILDINGS)
            shapes = shapely.transform(geometries[part], lambda x, y: reproject(x, y, own_crs, crs), interleaved=False)
            shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
            broken = ~shapely.is_valid(shapes)
            shapes[broken] = shapely.make_valid(shapes[broken])
            places[part] = shapely.bounds(shapely.point_on_surface(shapes))[:, :2]
            areas[part] = shapely.area(shapes)
        return cls(crs=crs, places=places, areas=np.where(areas > 0, areas, np.nan))

    def as_fields(self) -> dict[str, Array]:
        longitudes, latitudes = reproject(self.places[:, 0], self.places[:, 1], self.crs, DEGREES)
        return {
            LONGITUDE_FIELD: longitudes.round(7),
            LATITUDE_FIELD: latitudes.round(7),
            AREA_FIELD: self.areas.round(2),
        }


def _equal_area_crs(geometries: Geometries, crs: str) -> str:
    """Centred on a building in the midst of the others, which a stray one cannot move."""
    corners = shapely.bounds(geometries[:: len(geometries) // _LOCATED_BUILDINGS + 1])
    longitudes, latitudes = reproject(corners[:, 0], corners[:, 1], crs, DEGREES)
    on_earth = np.flatnonzero(np.isfinite(longitudes) & (abs(latitudes) <= 90))
    if not len(on_earth):
        raise InputError("No building has a place on Earth. Check their coordinates, and their CRS (--buildings-crs).")
    middle = on_earth[np.argsort(longitudes[on_earth])[len(on_earth) // 2]]
    return f"+proj=laea +lon_0={longitudes[middle]:.2f} +lat_0={latitudes[middle]:.2f} +datum=WGS84 +type=crs"
