import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bldage_map import InputError
from bldage_map.products.spreadsheets import MAX_ROWS, Sheet, write_xlsx


def written(tmp_path, table, **options):
    write_xlsx(tmp_path / "t.xlsx", [Sheet(name="Table", table=pd.DataFrame(table), **options)])
    return openpyxl.load_workbook(tmp_path / "t.xlsx")["Table"]


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "https://example.org", "<r>a & b</r>", " São "]
    cells = [cell for (cell,) in written(tmp_path, {"=name": texts})]
    assert [cell.value for cell in cells] == ["=name", *texts]
    assert {cell.data_type for cell in cells} == {"s"}
    assert not any(cell.hyperlink for cell in cells)


def test_values_keep_their_types_unless_excel_would_change_them(tmp_path):
    table = {
        "id": pd.array([2**60 + 1, 7, None]),
        "flag": pd.array([True, False, None]),
        "size": [1.5, np.inf, np.nan],
        "day": [datetime.date(1990, 5, 1), datetime.date(1850, 5, 1), None],
        "time": pd.to_datetime(["2001-02-03 04:05", None, None], utc=True),
        "list": [np.array([1, 2]), None, None],
    }
    assert list(written(tmp_path, table).values)[1:3] == [
        (str(2**60 + 1), True, 1.5, datetime.datetime(1990, 5, 1), datetime.datetime(2001, 2, 3, 4, 5), "[1 2]"),
        (7, False, "inf", "1850-05-01", None, None),
    ]


def test_formats_and_the_total_row(tmp_path):
    sheet = written(tmp_path, {"share": [0.25, 1.0]}, number_formats={"share": "0%"}, ends_with_total=True)
    assert [(cell.number_format, bool(cell.font.b)) for cell in sheet["A"][1:]] == [("0%", False), ("0%", True)]


@pytest.mark.parametrize(("values", "message"), [(np.zeros(MAX_ROWS + 1), "1,048,576 rows"), (["x" * 40_000], "cell")])
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=f"{message}.*gpkg"):
        written(tmp_path, {"a": values})
