"""CSV files and spreadsheets as people save them: from a file to a table under its header row."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import geopandas as gpd
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from bldage_map.errors import InputError
from bldage_map.labels.columns import position_columns, position_remedy, with_geometry
from bldage_map.labels.layers import UNNAMED
from bldage_map.labels.names import distinct_names
from bldage_map.settings.files import LabelFile

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
Rows: TypeAlias = Sequence[Sequence[object]]

_SEPARATORS = ",;\t| "
_HEADER_SEARCH_ROWS = 100
# The WKT of one footprint can pass the csv module's own limit.
_MAX_CELL_CHARACTERS = 2**30


def read_sheets(path: Path, file: LabelFile) -> dict[str, gpd.GeoDataFrame]:
    """Every sheet that has positions, by name. A CSV file is one sheet."""
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    sheets = _workbook_rows(path) if is_workbook else {UNNAMED: _csv_rows(path, file)}
    features = {}
    for name, rows in sheets.items():
        header_row = _find_header_row(rows, file)
        if header_row is not None:
            features[name] = with_geometry(_table_under(header_row, rows, file), file)
    if not features:
        raise _no_header_error(sheets, file)
    return features


def _workbook_rows(path: Path) -> dict[str, Rows]:
    try:
        book = CalamineWorkbook.from_path(path)
        return {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a spreadsheet: {error}. Save it again.") from error


def _csv_rows(path: Path, file: LabelFile) -> Rows:
    text = str(charset_normalizer.from_path(path).best() or "")
    lines = io.StringIO(text, newline=None).readlines()
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    separator = _header_separator(lines, file)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if len(rows) < len(lines):
        # Either a cell holds a line break, or a stray quote has swallowed the rows below it.
        _require_strict_csv(lines, separator, file)
    return rows


def _header_separator(lines: list[str], file: LabelFile) -> str:
    """The separator that gives columns of positions. Lines above the header mislead `csv.Sniffer`."""
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        first_rows = list(itertools.islice(reader, _HEADER_SEARCH_ROWS))
        if _find_header_row(first_rows, file) is not None:
            return separator
    return ","


def _require_strict_csv(lines: list[str], separator: str, file: LabelFile) -> None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    sound_lines = 0
    try:
        for _ in reader:
            sound_lines = reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {sound_lines + 1} of {file.name} has a stray quote ({error}). Remove it.") from None


def _find_header_row(rows: Rows, file: LabelFile) -> int | None:
    """The first row that names columns of positions; a title may stand above it."""
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        if position_columns(row, file):
            return index
    return None


def _no_header_error(sheets: dict[str, Rows], file: LabelFile) -> InputError:
    top_rows = [row for rows in sheets.values() for row in rows[:10]]
    widest_row = max(top_rows, key=len, default=[])
    headings = ", ".join(map(str, widest_row))[:200]
    return InputError(
        f"Found no coordinate columns in {file.name}; it has: {headings or 'no rows'}. {position_remedy(file)}"
    )


def _table_under(header_row: int, rows: Rows, file: LabelFile) -> pd.DataFrame:
    """The rows below the header, with blank cells missing and blank rows left out."""
    header = [str(cell).strip() for cell in rows[header_row]]
    width = len(header)
    body = list(rows[header_row + 1 :])
    for line, row in enumerate(body, start=header_row + 2):
        if len(row) > width and any(str(cell).strip() for cell in row[width:]):
            raise InputError(
                f"Line {line} of {file.name} has {len(row)} values under {width} headings. Put "
                "quotes round values that hold the separator, such as numbers with a decimal comma."
            )
    cells = pd.DataFrame(body, dtype=object).reindex(columns=range(width))
    is_blank = cells.apply(lambda column: column.astype(str).str.strip() == "")
    cells = cells.mask(cells.isna() | is_blank)
    cells.columns = distinct_names(header)
    return cells.dropna(how="all").reset_index(drop=True)
