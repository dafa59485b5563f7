"""Any file or frame of features as one GeoDataFrame with a CRS."""

from __future__ import annotations

import os
import re
import warnings

import geopandas as gpd
import pandas as pd
from pyarrow import ArrowException
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError, FieldError, GeometryError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from bldage_map.errors import InputError
from bldage_map.grid import parse_crs
from bldage_map.labels.columns import NoGeometryError, looks_like_degrees, with_geometry
from bldage_map.labels.coverage import has_position
from bldage_map.labels.formats import PARQUET_SUFFIXES, UNCOUNTED_SUFFIXES, read_file, suffix_of
from bldage_map.labels.layers import UNNAMED
from bldage_map.labels.names import distinct_names, find_name
from bldage_map.settings.files import LabelFile
from bldage_map.urls import is_remote, web_address

# Read in place, these would hang every thread for as long as a server stalls.
_DOWNLOADED_SUFFIXES = UNCOUNTED_SUFFIXES | PARQUET_SUFFIXES | {".gpkg", ".fgb", ".shp", ".zip"}
_ARCHIVE_SUFFIXES = {".zip", ".gz", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst"}
_CITY_MODELS = {"CityJSON": rb'"CityJSON|"CityObjects"', "CityGML": rb"opengis\.net/citygml"}
_HEAD_BYTES = 2**16
_FOOTPRINTS_REMEDY = "Export the buildings' 2D footprints with their fields, for example as a GeoPackage."
_GDAL_ERRORS = (DataSourceError, DataLayerError, FeatureError, FieldError, GeometryError)
_READ_ERRORS = (*_GDAL_ERRORS, ArrowException, ShapelyError, OSError, UnicodeError, NotImplementedError)


def read_features(file: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    """The features and the name of the layer that they came from."""
    file.require_present()
    _check_options(file)
    url = web_address(str(file.data)) if file.is_path else None
    if url and suffix_of(file) in _DOWNLOADED_SUFFIXES:
        from bldage_map.labels.downloading import downloaded

        with downloaded(url, file.name) as copy:
            return read_features(file.but(data=copy))
    try:
        with warnings.catch_warnings():
            # GDAL remarks on mixed types, measures and odd dates, all of which are handled further on.
            warnings.simplefilter("ignore")
            features, layer = read_file(file) if file.is_path else _read_frame(file)
    except _READ_ERRORS as error:
        _refuse_city_model(file)
        raise _unreadable_error(file, error) from error
    except NoGeometryError:
        _refuse_city_model(file)
        raise
    features = _with_named_geometry(features, file)
    if not has_position(features.geometry.to_numpy()).any():
        _refuse_city_model(file)
    if not len(features):
        raise InputError(f"{file.name} holds no features. Add some, and save the layer's edits.")
    return _with_crs(features, file), layer


def _check_options(file: LabelFile) -> None:
    if bool(file.x_field) != bool(file.y_field):
        raise InputError("--x-field and --y-field go together. Give both.")
    if not file.crs:
        return
    try:
        parse_crs(file.crs)
    except CRSError:
        raise InputError(f"Unknown CRS {file.crs!r}. Give {file.role.crs_option} a code like EPSG:28992.") from None


def _read_frame(file: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    frame = file.data
    if isinstance(frame, gpd.GeoSeries):
        frame = frame.to_frame("geometry")
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The {file.role.name} must be a path, a GeoDataFrame or a DataArray.")
    names = distinct_names([str(name) for name in frame.columns])
    table = frame.reset_index(drop=True).set_axis(names, axis=1)
    if isinstance(table, gpd.GeoDataFrame) and table.active_geometry_name in table.columns:
        return table, UNNAMED
    return with_geometry(table, file), UNNAMED


def _with_named_geometry(features: gpd.GeoDataFrame, file: LabelFile) -> gpd.GeoDataFrame:
    """A frame or a GeoParquet file can have several geometry columns."""
    if not file.geometry_field:
        return features
    name = find_name(file.geometry_field, features.select_dtypes("geometry").columns)
    return features.set_geometry(name) if name else features


def _refuse_city_model(file: LabelFile) -> None:
    """Name the cause, if a file that gave no shapes is a sound 3D model."""
    if not (file.path and file.path.is_file() and os.access(file.path, os.R_OK)):
        return
    with file.path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    for kind, mark in _CITY_MODELS.items():
        if re.search(mark, head) and suffix_of(file) not in _ARCHIVE_SUFFIXES:
            raise InputError(f"{file.name} is a {kind} model, whose 3D solids are not read. {_FOOTPRINTS_REMEDY}")


def _unreadable_error(file: LabelFile, error: Exception) -> InputError:
    """The library's own cause, without its advice to programmers, and a remedy."""
    cause = str(error).split(";")[0].strip().rstrip(".")
    if isinstance(error, GeometryError | NotImplementedError):
        return InputError(f"{file.name} holds 3D solids or other shapes that are not read. {_FOOTPRINTS_REMEDY}")
    if suffix_of(file) in _ARCHIVE_SUFFIXES:
        cause = "it is an archive"
        remedy = "Unpack it, and name the file inside"
    elif file.path and file.path.is_dir():
        cause = "it is a folder"
        remedy = "Name the file inside"
    elif "not recognized" in cause:
        remedy = "If it is whole, convert it to a format that is read, such as GeoPackage"
    else:
        remedy = "If it is incomplete or damaged, export it again, for example as a GeoPackage"
    if is_remote(file.name):
        remedy = f"Check the address, and that its signature is still valid. {remedy}"
    return InputError(f"Cannot read {file.name}: {cause}. {remedy}.")


def _with_crs(features: gpd.GeoDataFrame, file: LabelFile) -> gpd.GeoDataFrame:
    """The option overrides a file's own CRS, unless it was given for several files."""
    keeps_own_crs = not file.crs or (file.shares_options and _has_own_crs(features))
    if not keeps_own_crs:
        return features.set_crs(file.crs, allow_override=True)
    if _lacks_crs(features):
        option = file.role.crs_option
        raise InputError(
            f"{file.name} does not say which CRS its coordinates are in. "
            f"Give it with {option}, like {option} EPSG:28992."
        )
    return features


def _lacks_crs(features: gpd.GeoDataFrame) -> bool:
    return features.crs is None or features.crs.is_engineering or features.crs.name.startswith("Undefined")


def _has_own_crs(features: gpd.GeoDataFrame) -> bool:
    """GeoJSON that states no CRS is reported as in degrees, whatever its coordinates are."""
    if _lacks_crs(features):
        return False
    return not features.crs.is_geographic or looks_like_degrees(features.geometry.to_numpy(), limit=360)
