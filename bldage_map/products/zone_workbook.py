"""A table of zones as a planner reads it: periods as headers, a total row, round numbers and notes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bldage_map.products.layers import free_name
from bldage_map.products.spreadsheets import Sheet, write_xlsx
from bldage_map.products.zone_estimates import Estimates
from bldage_map.products.zone_fields import estimate_fields, largest_class
from bldage_map.version import VERSION

if TYPE_CHECKING:
    from bldage_map.products.zones import ZoneSource

_SHOWN_DIGITS = 3
_NOTES = (
    "Totals and shares are estimates. A known period counts in full, and everything else by its probabilities.",
    "Low and high are the ends of a 90% interval: expect about one true figure in ten to lie outside its own.",
    "The intervals allow for errors that neighbours share. They are wider where little is dated.",
    "They do not allow for buildings that are missing, or for known years that are wrong.",
    "The main period has the largest estimated share. The typical year is the weighted mean of the years.",
    "The total row adds up the zones, so an overlap counts twice. Its interval is not the sum of theirs.",
    "The sheet Fields has every figure under the name that it has in a GeoPackage or CSV file.",
    f"Made by bldage-map {VERSION}.",
)


def write_workbook(
    path: Path, fields: pd.DataFrame, columns: Mapping[str, str], overall: Estimates, source: ZoneSource
) -> None:
    """`columns` gives the name in `fields` of each added field."""
    notes = pd.DataFrame({"Notes": [*source.notes, *source.warnings, *_NOTES]})
    by_period = _by_period(fields, columns, overall, source)
    write_xlsx(path, [by_period, Sheet(name="Notes", table=notes), Sheet(name="Fields", table=fields)])


def _by_period(fields: pd.DataFrame, columns: Mapping[str, str], overall: Estimates, source: ZoneSource) -> Sheet:
    own = fields.drop(columns=list(columns.values()))
    if own.columns.empty:
        own = pd.DataFrame({"Zone": np.arange(1, len(fields) + 1)})
    table = {name: pd.Series([*values, None], dtype=object) for name, values in own.items()}
    table[own.columns[0]].iloc[-1] = "Total"

    main_classes = np.append(fields[columns["age_class"]].astype(float), largest_class(overall.shares))
    table[free_name("Main period", table)] = pd.Series(main_classes).map(dict(enumerate(source.class_names, 1)))

    total_decimals = _decimals(fields[columns["age_total"]])
    number_formats = {}
    for field in estimate_fields(overall, source.class_names, source.unit):
        if "share" in field.name:
            decimals = 3
            number_format = "0%"
        elif "total" in field.name:
            decimals = total_decimals
            number_format = f"#,##0.{'0' * decimals}".rstrip(".")
        else:
            decimals = 0
            number_format = "0"
        header = free_name(field.alias, table)
        values = np.append(fields[columns[field.name]].astype(float), field.values)
        table[header] = pd.Series(values.round(decimals))
        number_formats[header] = number_format
    return Sheet(name="By period", table=pd.DataFrame(table), number_formats=number_formats, ends_with_total=True)


def _decimals(totals: pd.Series) -> int:
    """None, unless the zones' totals are small numbers, as hectares can be."""
    largest = totals.max()
    return max(_SHOWN_DIGITS - 1 - math.floor(math.log10(largest)), 0) if largest > 0 else 0
