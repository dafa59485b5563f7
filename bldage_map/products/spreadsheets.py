"""Tables as an Excel workbook, in which users' text stays text."""

from __future__ import annotations

import datetime
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxFileError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from bldage_map.errors import BldageError, InputError

# Excel's limits. One of its rows is the header.
MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_LARGEST_EXACT = 10**15 - 1
_FIRST_DATED_YEAR = 1901

_REMEDY = "Write a .gpkg or a .csv instead."
_MEASURED_ROWS = 200
_NARROWEST = 12
_WIDEST = 110
_HEADER_STYLE = {"bold": True, "text_wrap": True, "valign": "top", "bottom": 1}
_TOTAL_STYLE = {"bold": True, "top": 1}


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A table without geometry. `number_formats` gives Excel's code, such as "0%", for any of its columns."""

    name: str
    table: pd.DataFrame
    number_formats: Mapping[str, str] = field(default_factory=dict)
    ends_with_total: bool = False


def require_rows_fit(row_count: int) -> None:
    """Call this before long work whose result would not fit a sheet."""
    if row_count > MAX_ROWS:
        raise InputError(f"The table has {row_count:,} rows, and an .xlsx sheet holds {MAX_ROWS:,}. {_REMEDY}")


def write_xlsx(path: Path, sheets: Sequence[Sheet]) -> None:
    """No text becomes a formula, a link or a number. What Excel would round or misdate is written as text."""
    for sheet in sheets:
        require_rows_fit(len(sheet.table))
        if sheet.table.shape[1] > _MAX_COLUMNS:
            raise InputError(f"The table has over {_MAX_COLUMNS:,} fields, which is all that .xlsx holds. {_REMEDY}")
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
        "remove_timezone": True,
        "use_zip64": True,
    }
    try:
        with tempfile.TemporaryDirectory() as scratch, Workbook(path, options | {"tmpdir": scratch}) as workbook:
            for sheet in sheets:
                _write_sheet(workbook, sheet)
    except (XlsxFileError, OSError) as error:
        raise BldageError(f"Could not write {path.name}: {error}. Check that the disk has space.") from error


def _write_sheet(workbook: Workbook, sheet: Sheet) -> None:
    table = sheet.table
    worksheet = workbook.add_worksheet(sheet.name)
    worksheet.freeze_panes(1, 0)
    header_format = workbook.add_format(_HEADER_STYLE)
    for column, (name, values) in enumerate(table.items()):
        worksheet.set_column(column, column, _width(values))
        _write_text(worksheet, 0, column, str(name), header_format)

    styles = [_style(values, sheet.number_formats.get(name)) for name, values in table.items()]
    formats = [workbook.add_format(style) if style else None for style in styles]
    for row, values in enumerate(table.itertuples(index=False, name=None), 1):
        if sheet.ends_with_total and row == len(table):
            formats = [workbook.add_format(style | _TOTAL_STYLE) for style in styles]
        for column, value in enumerate(values):
            _write_cell(worksheet, row, column, value, formats[column])


def _style(values: pd.Series, number_format: str | None) -> dict[str, object]:
    if number_format:
        return {"num_format": number_format}
    return {"num_format": "yyyy-mm-dd hh:mm:ss"} if values.dtype.kind == "M" else {}


def _width(values: pd.Series) -> int:
    longest = max((len(str(value)) for value in values.head(_MEASURED_ROWS)), default=0)
    return min(max(longest + 2, _NARROWEST), _WIDEST)


def _write_cell(worksheet: Worksheet, row: int, column: int, value: object, cell_format: Format | None) -> None:
    if isinstance(value, np.number | np.bool):
        value = value.item()
    if pd.isna(value) is True:
        worksheet.write_blank(row, column, None, cell_format)
    elif isinstance(value, bool):
        worksheet.write_boolean(row, column, value, cell_format)
    elif _is_exact_number(value):
        worksheet.write_number(row, column, value, cell_format)
    elif isinstance(value, datetime.date) and value.year >= _FIRST_DATED_YEAR:
        worksheet.write_datetime(row, column, value, cell_format)
    else:
        _write_text(worksheet, row, column, str(value), cell_format)


def _is_exact_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) <= _LARGEST_EXACT


def _write_text(worksheet: Worksheet, row: int, column: int, text: str, cell_format: Format | None) -> None:
    if len(text) > _MAX_CHARACTERS:
        raise InputError(
            f"Field {column + 1} of row {row:,} has {len(text):,} characters, and an .xlsx cell holds "
            f"{_MAX_CHARACTERS:,}. {_REMEDY}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for markup of its own. In pieces, it is escaped.
        worksheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        worksheet.write_string(row, column, text, cell_format)
