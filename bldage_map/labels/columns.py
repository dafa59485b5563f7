"""Which columns of a table hold its positions, and the features that they give."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import CRSError

from bldage_map.arrays import Geometries
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, parse_crs
from bldage_map.labels.names import plain_name
from bldage_map.labels.positions import parse_coordinates, parse_geometries
from bldage_map.settings.files import BOUNDARY, ZONES, LabelFile

# The key, in a frame's attrs, of the columns that gave its positions.
POSITIONS = "positions"

_LONGITUDES = ("longitude", "lon", "lng", "long", "longitud")
_LATITUDES = ("latitude", "lat", "latitud")
_DEGREE_PAIRS = tuple(itertools.product(_LONGITUDES, _LATITUDES))
_PLANE_PAIRS = (
    ("x", "y"),
    ("xcoord", "ycoord"),
    ("easting", "northing"),
    ("pointx", "pointy"),
    ("coordx", "coordy"),
    ("xcoordinate", "ycoordinate"),
    ("east", "north"),
    ("rdx", "rdy"),
)
_GEOMETRY_NAMES = ("wkt", "geometry", "geom", "thegeom", "wktgeom", "geometrywkt", "wkbgeometry", "geoshape")
# These may as well hold a description, so coordinates outrank them.
_DOUBTFUL_GEOMETRY_NAMES = ("shape", "geo")


class NoGeometryError(InputError):
    """A table has no columns of positions."""


def with_geometry(table: pd.DataFrame, file: LabelFile) -> gpd.GeoDataFrame:
    """The table as features, with its best columns of positions turned into the geometry."""
    choices = position_columns(list(table.columns), file)
    if not choices:
        raise NoGeometryError(f"{file.name} has no geometry. {position_remedy(file)}")
    for indexes in choices:
        columns = table.iloc[:, indexes]
        if len(indexes) == 2:
            geometries = _points(columns, file)
            stated_crs = None
            break
        geometries, stated_crs = parse_geometries(columns.iloc[:, 0], file.name)
        # A column called `geometry` may hold just a word like Point.
        if not shapely.is_missing(geometries).all():
            break
    crs = _own_crs(geometries, stated_crs, file)
    # Coordinates stay among the fields, as they were typed.
    replaced = [] if len(indexes) == 2 else list(columns.columns)
    fields = pd.DataFrame(table.drop(columns=[*replaced, "geometry"], errors="ignore"))
    try:
        features = gpd.GeoDataFrame(fields, geometry=geometries, crs=crs)
    except CRSError:
        raise InputError(f"{file.name} states the unknown CRS {crs}. Give {file.role.crs_option}.") from None
    features.attrs[POSITIONS] = tuple(columns.columns)
    return features


def position_remedy(file: LabelFile) -> str:
    """The commands that take zones or a boundary have no options for columns."""
    if file.role in (ZONES, BOUNDARY):
        return "Give it a column of polygons that is headed wkt."
    return "Head its columns lon and lat, x and y, or wkt. Or give --x-field and --y-field, or --geometry-field."


def position_columns(header: Sequence[object], file: LabelFile) -> list[list[int]]:
    """The indexes of each pair of x and y columns and of each geometry column, best first."""
    index_of = _first_indexes([_name_without_unit(heading) for heading in header])
    index_of |= _first_indexes([plain_name(heading) for heading in header])
    choices = []
    for names in _ranked_position_names(file):
        if all(name in index_of for name in names):
            choices.append([index_of[name] for name in names])
    return choices


def looks_like_degrees(geometries: Geometries, limit: float = 180) -> bool:
    """Whether at least half of the geometries have no coordinate beyond the limit."""
    reach = np.abs(shapely.bounds(geometries)).max(axis=1)
    return bool(np.count_nonzero(reach <= limit) >= np.count_nonzero(reach > limit))


def _ranked_position_names(file: LabelFile) -> list[tuple[str, ...]]:
    ranked: list[tuple[str, ...]] = []
    if file.geometry_field:
        ranked.append((plain_name(file.geometry_field),))
    if file.x_field and file.y_field:
        ranked.append((plain_name(file.x_field), plain_name(file.y_field)))
    ranked += [(name,) for name in _GEOMETRY_NAMES]
    if file.crs is not None and parse_crs(file.crs).is_projected:
        ranked += _PLANE_PAIRS + _DEGREE_PAIRS
    else:
        ranked += _DEGREE_PAIRS + _PLANE_PAIRS
    ranked += [(name,) for name in _DOUBTFUL_GEOMETRY_NAMES]
    return ranked


def _first_indexes(names: list[str]) -> dict[str, int]:
    return {name: names.index(name) for name in names}


def _name_without_unit(heading: object) -> str:
    """A unit in brackets is no part of a name."""
    return plain_name(re.sub(r"[(\[].*", "", str(heading)))


def _points(columns: pd.DataFrame, file: LabelFile) -> Geometries:
    """A point for each x and y; None where either is unreadable."""
    names = tuple(map(_name_without_unit, columns.columns))
    # A projected CRS that was given for several files is not meant for this one's longitudes.
    named_as_degrees = file.shares_options and names in _DEGREE_PAIRS
    in_degrees = named_as_degrees or file.crs is None or parse_crs(file.crs).is_geographic
    x = parse_coordinates(columns.iloc[:, 0], in_degrees)
    y = parse_coordinates(columns.iloc[:, 1], in_degrees)
    points: Geometries = shapely.points(x, y)
    points[~(np.isfinite(x) & np.isfinite(y))] = None
    return points


def _own_crs(geometries: Geometries, stated_crs: str | None, file: LabelFile) -> str | None:
    """The CRS that the table itself shows; None where the option must give it."""
    if file.crs and not file.shares_options:
        return None
    if stated_crs:
        return stated_crs
    if file.crs is not None and parse_crs(file.crs).is_geographic:
        return None
    return DEGREES if looks_like_degrees(geometries) else None
