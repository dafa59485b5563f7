"""CSV files and spreadsheets with coordinates or WKT, as people save them."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj.exceptions import CRSError
from python_calamine import CalamineError, CalamineWorkbook

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, parse_crs
from bldage_map.labels.names import plain_name
from bldage_map.labels.positions import parse_coordinates, parse_geometries
from bldage_map.settings.files import LabelFile

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
# The key, in a frame's attrs, of the columns that gave its positions.
POSITIONS = "positions"
Rows = Sequence[Sequence[object]]

_HEADER_SEARCH_ROWS = 100
_DEGREE_PAIRS = (*itertools.product(("longitude", "lon", "lng", "long", "longitud"), ("latitude", "lat", "latitud")),)
_PLANE_PAIRS = (
    *(("x", "y"), ("xcoord", "ycoord"), ("easting", "northing"), ("pointx", "pointy"), ("coordx", "coordy")),
    *(("xcoordinate", "ycoordinate"), ("east", "north"), ("rdx", "rdy")),
)
_WKT_FIELDS = ("wkt", "geometry", "geom", "thegeom", "wktgeom", "geometrywkt", "wkbgeometry")
# These may as well hold a description, so coordinates outrank them.
_LAST_RESORTS = ("shape", "geo")


def read_sheets(path: Path, labels: LabelFile) -> dict[str, gpd.GeoDataFrame]:
    """Every sheet that has positions. A CSV file is one sheet."""
    sheets = _workbook_rows(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else {"": _text_rows(path, labels)}
    headers = {name: _header_row(rows, labels) for name, rows in sheets.items()}
    if all(row is None for row in headers.values()):
        widest = max((row for rows in sheets.values() for row in rows[:10]), key=len, default=[])
        raise InputError(
            f"Found no coordinate columns in {labels.name}; it has: "
            f"{', '.join(map(str, widest))[:200] or 'no rows'}. Add a header row that calls them lon and "
            "lat, x and y, or wkt, or name them with --x-field and --y-field."
        )
    return {
        name: with_geometry(_table(sheets[name], row, labels), labels)
        for name, row in headers.items()
        if row is not None
    }


def _workbook_rows(path: Path) -> dict[str, Rows]:
    try:
        book = CalamineWorkbook.from_path(path)
        return {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}. Save it again.") from error


def _text_rows(path: Path, labels: LabelFile) -> Rows:
    text = str(charset_normalizer.from_path(path).best() or "")
    csv.field_size_limit(2**30)  # The WKT of one footprint can pass the default limit.

    for separator in ",;\t| ":
        if _header_row(_first_rows(text, separator), labels) is not None:
            return _all_rows(text, separator, labels)
    return _first_rows(text, ",")


def _first_rows(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text[: 2**20], newline=None), delimiter=separator, skipinitialspace=True)
    return list(itertools.islice(reader, _HEADER_SEARCH_ROWS))


def _all_rows(text: str, separator: str, labels: LabelFile) -> Rows:
    """A quote that is never closed would swallow the rows below it, so cells over several lines must be sound."""
    lines = io.StringIO(text, newline=None).readlines()
    reader, rows, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], 0
    for row in reader:
        if reader.line_num > start + 1 and not _is_well_quoted(lines[start : reader.line_num], separator):
            raise InputError(f"Line {start + 1} of {labels.name} opens a quote that it does not close. Remove it.")
        rows.append(row)
        start = reader.line_num
    return rows


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    try:
        return bool(list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)))
    except csv.Error:
        return False


def _header_row(rows: Rows, labels: LabelFile) -> int | None:
    found = [i for i, row in enumerate(rows[:_HEADER_SEARCH_ROWS]) if _position_choices(row, labels)]
    return found[0] if found else None


def _position_choices(header: Sequence[object], labels: LabelFile) -> list[list[int]]:
    """Each pair of x and y columns and each geometry column, best first."""
    whole = [plain_name(cell) for cell in header]
    bare = [_bare_name(cell) for cell in header]
    projected = labels.crs is not None and parse_crs(labels.crs).is_projected
    choices: list[tuple[str, ...]] = [(name,) for name in _WKT_FIELDS]
    choices += [*_PLANE_PAIRS, *_DEGREE_PAIRS] if projected else [*_DEGREE_PAIRS, *_PLANE_PAIRS]
    choices += [(name,) for name in _LAST_RESORTS]
    if labels.x_field and labels.y_field:
        choices.insert(0, (plain_name(labels.x_field), plain_name(labels.y_field)))
    columns = {name: names.index(name) for names in (bare, whole) for name in names}
    return [[columns[name] for name in choice] for choice in choices if set(choice) <= columns.keys()]


def _bare_name(heading: object) -> str:
    """A unit in brackets is no part of a name."""
    return plain_name(re.sub(r"[(\[].*", "", str(heading)))


def _table(rows: Rows, header_row: int, labels: LabelFile) -> pd.DataFrame:
    header = [str(cell).strip() for cell in rows[header_row]]
    for line, row in enumerate(rows[header_row + 1 :], header_row + 2):
        if len(row) > len(header) and any(str(cell).strip() for cell in row[len(header) :]):
            raise InputError(
                f"Line {line} of {labels.name} has {len(row)} values under {len(header)} headings. Put "
                "quotes round values that hold the separator, such as numbers with a decimal comma."
            )
    cells = pd.DataFrame(list(rows[header_row + 1 :]), dtype=object).reindex(columns=range(len(header)))
    cells = cells.mask(cells.isna() | cells.apply(lambda column: column.astype(str).str.strip() == ""))
    cells.columns = distinct_names(header)
    return cells.dropna(how="all").reset_index(drop=True)


def distinct_names(header: Sequence[str]) -> list[str]:
    """A repeated heading keeps a name of its own, so that the year's field shows as ambiguous."""
    return [name + "'" * header[:i].count(name) for i, name in enumerate(header)]


def with_geometry(table: pd.DataFrame, labels: LabelFile) -> gpd.GeoDataFrame:
    choices = _position_choices(list(table.columns), labels)
    if not choices:
        raise InputError(f"{labels.name} has no geometry. Add columns lon and lat, x and y, or wkt.")
    for columns in choices:
        geometry, crs = _positions(table.iloc[:, columns], labels)
        # A column called `geometry` may hold just a word like Point.
        if len(columns) > 1 or not shapely.is_missing(geometry).all():
            break
    fields = pd.DataFrame(table.drop(columns=[*table.columns[columns], "geometry"], errors="ignore"))
    try:
        features = gpd.GeoDataFrame(fields, geometry=geometry, crs=crs)
    except CRSError:
        raise InputError(f"{labels.name} states the unknown CRS {crs}. Give {labels.role.crs_option}.") from None
    features.attrs[POSITIONS] = " and ".join(map(repr, table.columns[columns]))
    return features


def _positions(columns: pd.DataFrame, labels: LabelFile) -> tuple[Array, str | None]:
    """The geometries, and their CRS unless the option gives it."""
    if columns.shape[1] == 1:
        geometry, stated = parse_geometries(columns.iloc[:, 0], labels.name)
    else:
        called_degrees = labels.shares_options and tuple(map(_bare_name, columns.columns)) in _DEGREE_PAIRS
        in_degrees = called_degrees or labels.crs is None or parse_crs(labels.crs).is_geographic
        x, y = (parse_coordinates(columns.iloc[:, axis], in_degrees) for axis in (0, 1))
        geometry, stated = shapely.points(x, y), None
        geometry[~(np.isfinite(x) & np.isfinite(y))] = None
    if labels.crs and not labels.shares_options:
        return geometry, None
    option_fits_degrees = labels.crs is not None and parse_crs(labels.crs).is_geographic
    if stated or option_fits_degrees:
        return geometry, stated
    return geometry, DEGREES if looks_like_degrees(geometry) else None


def looks_like_degrees(geometry: Array, limit: float = 180) -> bool:
    reach = np.abs(shapely.bounds(geometry)).max(axis=1)
    return bool(np.count_nonzero(reach <= limit) >= np.count_nonzero(reach > limit))
