"""Each kind of feature file through its library, within the limits on size."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, GeometryError

from bldage_map.errors import InputError
from bldage_map.labels.columns import with_geometry
from bldage_map.labels.layers import UNNAMED, choose_layer
from bldage_map.labels.names import find_name
from bldage_map.labels.tables import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, read_sheets
from bldage_map.settings.files import BUILDINGS, ZONES, LabelFile

MAX_FEATURES = 5_000_000
MAX_TEXT_BYTES = 2**30

PARQUET_SUFFIXES = {".parquet", ".geoparquet", ".pq"}
_TABLE_SUFFIXES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES
_JSON_SUFFIXES = {".geojson", ".json", ".geojsonl", ".geojsons"}
_GML_SUFFIXES = {".gml", ".xml"}
_KML_SUFFIXES = {".kml", ".kmz"}
# These must be parsed to the end before their features can be counted, so their limit is in bytes.
UNCOUNTED_SUFFIXES = _TABLE_SUFFIXES | _JSON_SUFFIXES | _GML_SUFFIXES | _KML_SUFFIXES

_SAMPLED_FEATURES = 2000
# PolyhedralSurface and TIN.
_SOLID_WKB_TYPES = (15, 16)
# The most of a GeoJSON file that is parsed a second time. Larger files are written by programs, not by hand.
_CHECKED_JSON_BYTES = 2**24
# Where a Shapefile's header states its length, in 16-bit words.
_SHAPEFILE_LENGTH = slice(24, 28)
# These are written out again, so their whole numbers must not turn into floats beside an empty value.
_WRITTEN_BACK = (ZONES, BUILDINGS)
_NULLABLE_TYPES = {
    "int16": pd.Int16Dtype(),
    "int32": pd.Int32Dtype(),
    "int64": pd.Int64Dtype(),
    "bool": pd.BooleanDtype(),
}
_KEEP_WHOLE_NUMBERS = {"types_mapper": lambda arrow_type: _NULLABLE_TYPES.get(str(arrow_type))}


def suffix_of(file: LabelFile) -> str:
    return Path(file.name).suffix.lower()


def read_file(file: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    """The features as the file has them, and the name of their layer."""
    path = file.path
    suffix = suffix_of(file)
    if path is None:
        return _read_with_gdal(file)
    if suffix in UNCOUNTED_SUFFIXES and path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{file.name} is over 1 GiB, the limit for {suffix} files. Clip it, or convert it to a GeoPackage."
        )
    if suffix in _TABLE_SUFFIXES:
        sheets = read_sheets(path, file)
        sheet = choose_layer(list(sheets), lambda name: sheets[name], file)
        return sheets[sheet], sheet
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path, file), UNNAMED
    if suffix == ".shp":
        _require_whole_shapefile(path)
    features, layer = _read_with_gdal(file)
    if suffix in _JSON_SUFFIXES:
        _require_whole_geojson(path, len(features))
    return features, layer


def _read_parquet(path: Path, file: LabelFile) -> gpd.GeoDataFrame:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    _require_within_limit(metadata.num_rows, file)
    is_geoparquet = b"geo" in (metadata.metadata or {})
    if not is_geoparquet:
        return with_geometry(pd.read_parquet(path).reset_index(drop=True), file)
    conversion = _KEEP_WHOLE_NUMBERS if file.role in _WRITTEN_BACK else None
    return gpd.read_parquet(path, to_pandas_kwargs=conversion).reset_index(drop=True)


def _read_with_gdal(file: LabelFile) -> tuple[gpd.GeoDataFrame, str]:
    names = _layer_names(file)
    names_a_layer = file.layer and (find_name(file.layer, names) or not file.shares_options)
    if suffix_of(file) in _KML_SUFFIXES and not names_a_layer:
        return _read_folders(file, names), UNNAMED
    layer = choose_layer(names, partial(_read_layer, file, max_features=_SAMPLED_FEATURES), file)
    key = ""
    if suffix_of(file) not in UNCOUNTED_SUFFIXES:
        key = _checked_layer_key(file, layer)
    features = _read_layer(file, layer, key_as_index=bool(key))
    if key:
        features = _with_key_as_field(features, key)
    if not isinstance(features, gpd.GeoDataFrame):
        features = with_geometry(features, file)
    elif features.geometry.isna().any() and suffix_of(file) not in _JSON_SUFFIXES:
        _require_no_solid(file, layer)
    return features, layer


def _require_no_solid(file: LabelFile, layer: str) -> None:
    """Shapely reads a solid as no geometry at all, so ask GDAL what the features have."""
    _, _, shapes, _ = pyogrio.raw.read(
        str(file.data),
        layer=0 if layer == UNNAMED else layer,
        columns=[],
        force_2d=True,
        **_open_options(file),
    )
    if any(shape and shape[1] in _SOLID_WKB_TYPES for shape in shapes):
        raise GeometryError("3D solids")


def _read_folders(file: LabelFile, names: list[str]) -> gpd.GeoDataFrame:
    """GDAL makes a layer of each folder of a KML file, where they only keep its places tidy."""
    folders = [_read_layer(file, index) for index in range(len(names))]
    return pd.concat([folder for folder in folders if len(folder)] or folders, ignore_index=True)


def _checked_layer_key(file: LabelFile, layer: str) -> str:
    """Check the layer, and name its primary key if the output must carry it."""
    info = pyogrio.read_info(str(file.data), layer=layer, **_open_options(file))
    _require_within_limit(info["features"], file)
    if file.role in _WRITTEN_BACK and info["driver"] == "ESRI Shapefile":
        # Through Arrow, GDAL stops in silence where a .dbf is cut short. Row by row, it raises.
        pyogrio.read_dataframe(str(file.data), layer=layer, read_geometry=False)
    key: str = info["fid_column"]
    return key if file.role in _WRITTEN_BACK and key not in list(info["fields"]) else ""


def _with_key_as_field(features: pd.DataFrame, key: str) -> pd.DataFrame:
    """Users join on the key. A `fid` that only counts the rows needs no field: the output counts them alike."""
    counts_rows = features.index.equals(pd.RangeIndex(1, len(features) + 1))
    if not (key.startswith("fid") and counts_rows):
        features[key] = features.index
    return features.reset_index(drop=True)


def _read_layer(
    file: LabelFile, layer: str | int, max_features: int | None = None, key_as_index: bool = False
) -> pd.DataFrame:
    read = partial(
        pyogrio.read_dataframe,
        str(file.data),
        layer=0 if layer == UNNAMED else layer,
        max_features=max_features,
        fid_as_index=key_as_index,
        on_invalid="fix",
        **_open_options(file),
    )
    if file.role not in _WRITTEN_BACK:
        return read(force_2d=True)
    read_fields = partial(read, use_arrow=True, arrow_to_pandas_kwargs=_KEEP_WHOLE_NUMBERS)
    try:
        return read_fields()
    except NotImplementedError:
        # Only row by row does GDAL turn curves into straight segments.
        return gpd.GeoDataFrame(read_fields(read_geometry=False), geometry=read(columns=[]).geometry)


def _open_options(file: LabelFile) -> dict[str, str]:
    """Left to itself, the GML driver writes a .gfs file beside its input and downloads schemas."""
    if suffix_of(file) in _GML_SUFFIXES | {".zip"}:
        return {"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO"}
    return {}


def _layer_names(file: LabelFile) -> list[str]:
    """The layers to choose from. Each look at a text format parses all of it, so a lone layer goes unnamed."""
    suffix = suffix_of(file)
    if suffix == ".geojson":
        return [UNNAMED]
    if suffix in _GML_SUFFIXES and _layer_name_at(1, file) is None:
        return [UNNAMED]
    if not _open_options(file):
        spatial = [name for name, geometry_type in pyogrio.list_layers(str(file.data)) if geometry_type]
        if spatial:
            return spatial
    # One by one, because `list_layers` takes no open options.
    names: list[str] = []
    while (name := _layer_name_at(len(names), file)) is not None:
        names.append(name)
    if not names:
        raise InputError(f"{file.name} holds no layer of features. Export it again.")
    return names


def _layer_name_at(index: int, file: LabelFile) -> str | None:
    try:
        return str(pyogrio.read_info(str(file.data), layer=index, **_open_options(file))["layer_name"])
    except DataLayerError:
        return None


def _require_within_limit(feature_count: int, file: LabelFile) -> None:
    if feature_count > MAX_FEATURES:
        raise InputError(
            f"{file.name} has {feature_count:,} features; the limit is {MAX_FEATURES:,}. Clip it to the city."
        )


def _require_whole_shapefile(path: Path) -> None:
    """GDAL reads a cut .shp as features with no geometry, and a lost .dbf as no fields, without a warning."""
    for suffix in (".shx", ".dbf"):
        if not (path.with_suffix(suffix).exists() or path.with_suffix(suffix.upper()).exists()):
            raise InputError(f"{path} has no {suffix} file beside it. Copy all the files of the Shapefile together.")
    with path.open("rb") as stream:
        header = stream.read(_SHAPEFILE_LENGTH.stop)
    stated_size = 2 * int.from_bytes(header[_SHAPEFILE_LENGTH], "big")
    size = path.stat().st_size
    if size < stated_size:
        raise InputError(f"{path} is cut short: it has {size:,} of its {stated_size:,} bytes. Copy or export it again.")


def _require_whole_geojson(path: Path, read_count: int) -> None:
    """GDAL skips a sequence's cut last line, and a feature whose type is misspelt, without a warning."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _CHECKED_JSON_BYTES))
        is_all_read = stream.tell() == 0
        text = stream.read()
    _, _, last_line = text.rstrip().rpartition(b"\n")
    if last_line.count(b"{") > last_line.count(b"}"):
        raise InputError(f"{path} is cut short: its last feature is incomplete. Copy or export it again.")
    if not is_all_read:
        return
    try:
        listed_count = len(json.loads(text)["features"])
    except (ValueError, KeyError, TypeError):
        return  # GDAL reads more than strict feature collections.
    if listed_count > read_count:
        raise InputError(
            f'{path} lists {listed_count:,} features, but only {read_count:,} are valid. Give each "type": "Feature".'
        )
