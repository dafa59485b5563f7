"""Coordinates and geometries as a table's cells spell them."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import Array, Geometries
from bldage_map.errors import InputError
from bldage_map.labels.curves import straightened

_ANGLE = re.compile(
    r"(?P<side_before>[nsew])?"
    r"(?P<degrees>-?[\d.]+)[\u00b0\u00ba]?"
    r"(?:(?P<minutes>[\d.]+)['\u2032\u2019])?"
    r"(?:(?P<seconds>[\d.]+)(?:[\"\u2033]|''))?"
    r"(?P<side_after>[nsew])?"
)
# The full-width forms that East Asian keyboards type, in the order of ASCII's printable characters.
_FULL_WIDTH_TO_ASCII = dict(zip(range(0xFF01, 0xFF5F), map(chr, range(0x21, 0x7F)), strict=True))
_TO_ASCII = _FULL_WIDTH_TO_ASCII | {ord("\N{MINUS SIGN}"): "-"}
# Spaces of any kind, and the apostrophe that marks a spreadsheet's cell as text.
_PADDING = "[\\s\u00a0\u202f\u200b]|^'"
_APOSTROPHES = "['\u2019]"
_SRID_PREFIX = re.compile(r"(?i)srid=(\d+);")
# What Shapely gives for a geometry without an SRID, and for a missing geometry.
_NO_SRID = {0, -1}
_GEOMETRY_PARSERS = {"wkt": shapely.from_wkt, "wkb": shapely.from_wkb, "geojson": shapely.from_geojson}


def parse_geometries(column: pd.Series, file_name: str) -> tuple[Geometries, str | None]:
    """WKT, WKB or GeoJSON cells, None where unreadable, and the CRS if they state one, as PostGIS does."""
    cells = np.full(len(column), None, object)
    notations = np.full(len(column), None, object)
    srids = set()
    for row, value in enumerate(column.to_numpy(object, na_value=None)):
        if value is None:
            continue
        cell = value if isinstance(value, bytes) else str(value).strip()
        if isinstance(cell, str) and (prefix := _SRID_PREFIX.match(cell)):
            srids.add(int(prefix[1]))
            cell = cell[prefix.end() :]
        cells[row] = cell
        notations[row] = _notation(cell)

    geometries = np.full(len(column), None, object)
    for notation, parse in _GEOMETRY_PARSERS.items():
        rows = notations == notation
        try:
            geometries[rows] = parse(cells[rows], on_invalid="ignore")
        except NotImplementedError:
            geometries[rows] = straightened(cells[rows])

    srids.update(np.unique(shapely.get_srid(geometries)).tolist())
    stated = sorted(srids - _NO_SRID)
    if len(stated) > 1:
        raise InputError(f"{file_name} mixes the SRIDs {stated[0]} and {stated[1]}. Transform it to one.")
    crs = f"EPSG:{stated[0]}" if stated else None
    return geometries, crs


def _notation(cell: str | bytes) -> str:
    # WKB in hexadecimal begins with its byte order, 00 or 01.
    if isinstance(cell, bytes) or cell.startswith("0"):
        return "wkb"
    return "geojson" if cell.startswith("{") else "wkt"


def parse_coordinates(column: pd.Series, in_degrees: bool) -> Array:
    """Numbers with either decimal mark, grouped digits, or degrees and minutes; NaN where there is none.

    >>> parse_coordinates(pd.Series(["52,37", "4°30'W"]), in_degrees=True).tolist()
    [52.37, -4.5]
    >>> parse_coordinates(pd.Series(["1.015.158,5", "985.289"]), in_degrees=False).tolist()
    [1015158.5, 985289.0]
    """
    numbers = _plain_numbers(column)
    is_text = np.array([isinstance(value, str) for value in column.to_numpy(object)], bool)
    text = column[is_text].astype(str).str.strip()
    all_parsed = not np.isnan(numbers[is_text]).any()
    # In metres, 985.289 parses but may still be grouped.
    if all_parsed and (in_degrees or not _grouping_mark(text, in_degrees)):
        return numbers
    numbers[is_text] = _typed_numbers(text, in_degrees)
    return numbers


def _plain_numbers(column: pd.Series) -> Array:
    numbers: Array = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True)
    return numbers


def _typed_numbers(text: pd.Series, in_degrees: bool) -> Array:
    text = text.str.lower().str.translate(_TO_ASCII)
    text = text.str.replace(_PADDING, "", regex=True)
    if not in_degrees:
        # Here they group digits; in degrees they mark minutes.
        text = text.str.replace(_APOSTROPHES, "", regex=True)
    grouping_mark = _grouping_mark(text, in_degrees)
    if grouping_mark:
        text = text.str.replace(grouping_mark, "", regex=False)
    text = text.str.replace(",", ".", regex=False)
    numbers = _plain_numbers(text)
    unparsed = np.isnan(numbers)
    numbers[unparsed] = [_angle(value) for value in text[unparsed]]
    return numbers


def _grouping_mark(text: pd.Series, in_degrees: bool) -> str | None:
    """The mark that groups thousands in this column."""
    for mark, decimal_mark in ((".", ","), (",", ".")):
        fits = text.str.fullmatch(rf"-?\d{{1,3}}(\{mark}\d{{3}})+(\{decimal_mark}\d*)?")
        if not fits.any():
            continue
        has_several_marks = text.str.count(r"[.,]") > 1
        if (fits & has_several_marks).any():
            return mark
        # No city lies within 1 km of its projection's origin.
        has_mark = text.str.contains(mark, regex=False)
        if not in_degrees and fits[has_mark].all():
            return mark
    return None


def _angle(text: str) -> float:
    """Degrees, minutes and seconds as decimal degrees; NaN for other text."""
    match = _ANGLE.fullmatch(text)
    if match is None:
        return np.nan
    try:
        degrees = abs(float(match["degrees"]))
        minutes = float(match["minutes"] or 0)
        seconds = float(match["seconds"] or 0)
    except ValueError:
        return np.nan
    angle = degrees + minutes / 60 + seconds / 3600
    side = match["side_before"] or match["side_after"]
    is_negative = side in ("s", "w") or "-" in text
    return -angle if is_negative else angle
