"""Any file of features as one GeoDataFrame with a CRS."""

from __future__ import annotations

import warnings
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyarrow import ArrowException
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError, FieldError, GeometryError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from bldage_map.errors import InputError
from bldage_map.grid import parse_crs
from bldage_map.labels.fields import field_names, year_field_candidates
from bldage_map.labels.integrity import require_every_geojson_feature, require_whole_last_line, require_whole_shapefile
from bldage_map.labels.names import find_name
from bldage_map.labels.tables import (
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    distinct_names,
    looks_like_degrees,
    read_sheets,
    with_geometry,
)
from bldage_map.settings.files import BOUNDARY, MASK, ZONES, LabelFile
from bldage_map.urls import is_remote, web_address

MAX_FEATURES = 5_000_000
MAX_TEXT_BYTES = 2**30
_JSON_SUFFIXES = {".geojson", ".json", ".geojsonl", ".geojsons"}
_GML_SUFFIXES = {".gml", ".xml"}
# These must be parsed to the end before their features can be counted.
_UNCOUNTED_SUFFIXES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES | _JSON_SUFFIXES | _GML_SUFFIXES | {".kml"}
_PARQUET_SUFFIXES = {".parquet", ".geoparquet", ".pq"}
# Read in place, these would hang every thread for as long as a server stalls.
_DOWNLOADED_SUFFIXES = _UNCOUNTED_SUFFIXES | _PARQUET_SUFFIXES | {".gpkg", ".fgb", ".shp", ".zip"}
_ARCHIVE_SUFFIXES = {".zip", ".gz", ".7z", ".rar", ".tar"}
_PROBED_FEATURES = 2000
_NULLABLE_TYPES = {
    "int16": pd.Int16Dtype(),
    "int32": pd.Int32Dtype(),
    "int64": pd.Int64Dtype(),
    "bool": pd.BooleanDtype(),
}
_NULLABLE = {"types_mapper": lambda kind: _NULLABLE_TYPES.get(str(kind))}
_READ_ERRORS = (DataSourceError, DataLayerError, FeatureError, FieldError, GeometryError, ArrowException, ShapelyError)


def read_features(labels: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    """The features and the name of the layer that they came from."""
    _check_options(labels)
    url = web_address(str(labels.data)) if labels.is_path else None
    if url and Path(labels.name).suffix.lower() in _DOWNLOADED_SUFFIXES:
        from bldage_map.labels.downloading import downloaded

        with downloaded(url, labels.name) as copy:
            return read_features(labels.but(data=copy))
    try:
        with warnings.catch_warnings():
            # GDAL remarks on mixed types, measures and odd dates, all of which are handled further on.
            warnings.simplefilter("ignore")
            features, layer = _read(labels)
    except (*_READ_ERRORS, OSError, UnicodeError) as error:
        cause = str(error).split(";")[0].strip().rstrip(".")
        remedy = "If it is incomplete or damaged, export it again, for example as a GeoPackage"
        if Path(labels.name).suffix.lower() in _ARCHIVE_SUFFIXES:
            remedy = "Unpack it, and name the file inside"
        if is_remote(labels.name):
            remedy = f"Check the address, and that its signature is still valid. {remedy}"
        raise InputError(f"Cannot read {labels.name}: {cause}. {remedy}.") from error
    if not len(features):
        raise InputError(f"{labels.name} holds no features. Add some, and save the layer's edits.")
    if labels.crs and not (labels.shares_options and _has_own_crs(features)):
        return features.set_crs(labels.crs, allow_override=True), layer
    if _lacks_crs(features):
        raise InputError(
            f"{labels.name} does not say which CRS its coordinates are in. "
            f"Give it with {labels.role.crs_option}, like {labels.role.crs_option} EPSG:28992."
        )
    return features, layer


def _lacks_crs(features: gpd.GeoDataFrame) -> bool:
    return features.crs is None or features.crs.is_engineering or features.crs.name.startswith("Undefined")


def _has_own_crs(features: gpd.GeoDataFrame) -> bool:
    """GeoJSON that states no CRS is reported as in degrees, whatever its coordinates are."""
    if _lacks_crs(features):
        return False
    return not features.crs.is_geographic or looks_like_degrees(features.geometry.to_numpy(), limit=360)


def _check_options(labels: LabelFile) -> None:
    labels.require_present()
    if bool(labels.x_field) != bool(labels.y_field):
        raise InputError("--x-field and --y-field go together. Give both.")
    try:
        if labels.crs:
            parse_crs(labels.crs)
    except CRSError:
        raise InputError(f"Unknown CRS {labels.crs!r}. Give {labels.role.crs_option} a code like EPSG:28992.") from None


def _read(labels: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    if not labels.is_path:
        return _from_frame(labels), ""
    path, suffix = labels.path, Path(labels.name).suffix.lower()
    if path and suffix in _UNCOUNTED_SUFFIXES and path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{labels.name} is over 1 GiB, the limit for {suffix} files. Clip it, or convert it to a GeoPackage."
        )
    if path and suffix == ".shp":
        require_whole_shapefile(path)
    if path and suffix in TEXT_SUFFIXES | WORKBOOK_SUFFIXES:
        sheets = read_sheets(path, labels)
        sheet = _choose_layer(sheets, labels)
        return sheets[sheet], sheet
    if path and suffix in _PARQUET_SUFFIXES:
        return _read_parquet(path, labels), ""
    features, layer = _read_with_gdal(str(labels.data), labels, suffix)
    if path and suffix in _JSON_SUFFIXES:
        require_every_geojson_feature(path, len(features))
        require_whole_last_line(path)
    return features, layer


def _from_frame(labels: LabelFile) -> gpd.GeoDataFrame:
    data = labels.data.to_frame("geometry") if isinstance(labels.data, gpd.GeoSeries) else labels.data
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The {labels.role.name} must be a path, a GeoDataFrame or a DataArray.")
    table = data.reset_index(drop=True).set_axis(distinct_names(list(map(str, data.columns))), axis=1)
    has_geometry = isinstance(table, gpd.GeoDataFrame) and table.active_geometry_name in table.columns
    return table if has_geometry else with_geometry(table, labels)


def _read_parquet(path: Path, labels: LabelFile) -> gpd.GeoDataFrame:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    _require_within_limit(metadata.num_rows, labels)
    if b"geo" in (metadata.metadata or {}):
        return gpd.read_parquet(path, to_pandas_kwargs=_NULLABLE if labels.role == ZONES else None).reset_index(
            drop=True
        )
    return with_geometry(pd.read_parquet(path).reset_index(drop=True), labels)


def _read_with_gdal(location: str, labels: LabelFile, suffix: str) -> tuple[gpd.GeoDataFrame, str]:
    # Left to itself, the GML driver writes a .gfs file beside its input and downloads schemas.
    options = {"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO"} if suffix in _GML_SUFFIXES | {".zip"} else {}
    names = _layers_to_choose_from(location, options, labels, suffix)
    # Zones are written out again, so their whole numbers must not turn into floats beside an empty value.
    how = {"use_arrow": True, "arrow_to_pandas_kwargs": _NULLABLE} if labels.role == ZONES else {"force_2d": True}

    def read(layer: str, count: int | None = None) -> gpd.GeoDataFrame:
        return pyogrio.read_dataframe(
            location, layer=layer or 0, max_features=count, on_invalid="fix", **how, **options
        )

    layer = _choose_layer({name: read(name, _PROBED_FEATURES) if names[1:] else None for name in names}, labels)
    if suffix not in _UNCOUNTED_SUFFIXES:
        _require_within_limit(pyogrio.read_info(location, layer=layer, **options)["features"], labels)
    features = read(layer)
    return features if isinstance(features, gpd.GeoDataFrame) else with_geometry(features, labels), layer


def _layers_to_choose_from(location: str, options: dict[str, str], labels: LabelFile, suffix: str) -> list[str]:
    """Each look at a text format parses all of it, so a lone layer goes unnamed."""
    if suffix == ".geojson":
        return [""]
    if suffix in _GML_SUFFIXES:
        try:
            pyogrio.read_info(location, layer=1, **options)
        except DataLayerError:
            return [""]
    names = [name for name, geometry in pyogrio.list_layers(location) if geometry] if not options else []
    return names or _layer_names(location, options, labels)


def _layer_names(location: str, options: dict[str, str], labels: LabelFile) -> list[str]:
    """Layers one by one, because `list_layers` takes no open options."""
    names: list[str] = []
    while True:
        try:
            names.append(pyogrio.read_info(location, layer=len(names), **options)["layer_name"])
        except DataLayerError:
            if not names:
                raise InputError(f"{labels.name} holds no layer of features. Export it again.") from None
            return names


def _choose_layer(layers: dict[str, gpd.GeoDataFrame], labels: LabelFile) -> str:
    names, option = list(layers), labels.role.layer_option
    if labels.layer and names != [""]:
        if found := find_name(labels.layer, names):
            return found
        if not labels.shares_options:
            raise InputError(f"{labels.name} has no layer {labels.layer!r}. Give {option} one of: {', '.join(names)}.")
    if len(names) == 1:
        return names[0]
    fitting = [name for name in names if year_field_candidates(layers[name], labels)]
    if labels.year_field:
        fitting = [name for name in fitting if find_name(labels.year_field, field_names(layers[name]))] or fitting
    if labels.role == MASK:
        # Dated points in a project's file are its shots, not its buildings.
        fitting = [name for name in fitting if _has_areas(layers[name])]
    if labels.role in (ZONES, BOUNDARY):
        fitting = [name for name in names if _has_areas(layers[name])]
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f"Several layers of {labels.name} could be the {labels.role.name}: {', '.join(fitting or names)}. "
        f"Pick one with {option}."
    )


def _has_areas(features: pd.DataFrame) -> bool:
    return isinstance(features, gpd.GeoDataFrame) and bool(features.geom_type.isin(["Polygon", "MultiPolygon"]).any())


def _require_within_limit(count: int, labels: LabelFile) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{labels.name} has {count:,} features; the limit is {MAX_FEATURES:,}. Clip it to the city.")
