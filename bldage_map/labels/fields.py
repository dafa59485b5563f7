"""Which field holds the year. Where that is in doubt, the user is asked."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from bldage_map.arrays import Array, Indexes
from bldage_map.errors import InputError
from bldage_map.labels import field_names as named
from bldage_map.labels.columns import POSITIONS
from bldage_map.labels.names import find_name, plain_name
from bldage_map.labels.years import NoYear, Span, parse_year
from bldage_map.settings.breaks import MAX_CLASSES
from bldage_map.settings.files import LabelFile

_PROBED_VALUES = 500
_SHOWN_VALUES = 3
_QUOTED_CHARACTERS = 40
_DAY_OR_FRACTION = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{4}|\d{6}|^\d{4}[.,]\d*[1-9]\d*$")
_OLDEST_LIKELY_YEAR = 1300
# Under a name that says nothing, values must be spread as a town's years are. Altitudes and codes seldom are.
_LEAST_SPREAD_YEARS = 25
_NEWEST_AT_LEAST = 1950


def choose_year_field(table: pd.DataFrame, file: LabelFile) -> str:
    if name := certain_year_field(table, file):
        return name
    option = file.role.field_option
    if candidates := year_field_candidates(table, file):
        listed = ", ".join(f"{name} ({_samples(table[name])})" for name in candidates)
        if len(candidates) > 1:
            raise InputError(f"Several fields of {file.name} could hold the year: {listed}. Pick one with {option}.")
        raise InputError(
            f"No field of {file.name} clearly holds construction years. If {listed} does, name it with {option}."
        )
    problem = f"has no field {file.year_field!r}" if file.year_field else "has no field of construction years"
    fields = ", ".join(field_names(table)) or "none"
    raise InputError(f"{file.name} {problem}. Its fields are: {fields}. Name the year's with {option}.")


def certain_year_field(table: pd.DataFrame, file: LabelFile) -> str | None:
    """The field that the option names, or the only candidate if its name or its values leave no doubt."""
    candidates = year_field_candidates(table, file)
    if len(candidates) != 1:
        return None
    name = candidates[0]
    if file.year_field and find_name(file.year_field, candidates):
        return name
    if named.is_construction_year(name) or named.is_bare_year(name) or named.is_class_field(name):
        return name
    return name if not named.is_other_event(name) and _holds_only_years(name, table[name]) else None


def year_field_candidates(table: pd.DataFrame, file: LabelFile) -> list[str]:
    """The fields that could hold the year or the class."""
    names = field_names(table)
    if file.year_field:
        if name := find_name(file.year_field, names):
            return [name]
        if not file.shares_options:
            return []
    certain = [name for name in names if named.is_construction_year(name)]
    if filled := [name for name in certain if table[name].notna().any()]:
        return filled

    bare = [name for name in names if named.is_bare_year(name)]
    dated = [name for name in names if not named.is_quantity(name) and _holds_years(table[name])]
    if any(table[name].notna().any() for name in bare):
        # Editors add dates of their own to a layer that someone types years into.
        rivals = [name for name in dated if not named.is_bookkeeping(name)]
    else:
        classes = [name for name in names if named.is_class_field(name) and holds_classes(table[name])]
        if classes and all(map(named.is_other_event, dated)):
            return classes
        rivals = dated + classes
    return [name for name in names if name in certain + bare + rivals]


def field_names(table: pd.DataFrame) -> list[str]:
    """The fields that are no part of a position."""
    positions = table.attrs.get(POSITIONS, ())
    return [name for name, dtype in table.dtypes.items() if dtype.name != "geometry" and name not in positions]


def holds_classes(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column.dropna().astype(str).str.replace(",", "."), errors="coerce").dropna()
    mostly_numbers = len(numbers) > column.notna().sum() / 2
    return bool(mostly_numbers and numbers.isin(range(MAX_CLASSES + 1)).all() and numbers.any())


def distinct_values(column: pd.Series) -> tuple[Array, Indexes]:
    """The distinct values and then None, and each row's index among them."""
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column)
    codes[codes < 0] = len(values)
    return np.array([*values, None], object), codes


def quoted(value: object) -> str:
    """
    >>> quoted(1985.0), quoted("c. 1900")
    ("'1985'", "'c. 1900'")
    """
    return repr(str(value).removesuffix(".0")[:_QUOTED_CHARACTERS])


def _samples(column: pd.Series) -> str:
    return ", ".join(map(quoted, list(_probe(column))[:_SHOWN_VALUES])) or "empty"


def _probe(column: pd.Series) -> dict[str, Span | NoYear]:
    """Distinct values from all over the column that claim to say something, each with its reading."""
    values = column.dropna()
    texts = dict.fromkeys(map(str, values.iloc[:: 1 + len(values) // _PROBED_VALUES]))
    readings = {text: parse_year(text) for text in texts}
    silent = (NoYear.BLANK, NoYear.UNKNOWN, NoYear.NOT_A_BUILDING)
    return {text: reading for text, reading in readings.items() if reading not in silent}


def _likely_years(readings: dict[str, Span | NoYear]) -> list[Span]:
    return [span for span in readings.values() if isinstance(span, Span) and span.last >= _OLDEST_LIKELY_YEAR]


def _holds_years(column: pd.Series) -> bool:
    """Whether most of its values are years or dates."""
    readings = _probe(column)
    return len(_likely_years(readings)) > len(readings) / 2


def _holds_only_years(name: str, column: pd.Series) -> bool:
    """Whole dates do not count, since most say when the record was made; nor do measures like 1841.2."""
    if plain_name(name) in ("built", "age"):
        return True
    readings = _probe(column)
    spans = _likely_years(readings)
    if len(spans) < len(readings) or any(map(_DAY_OR_FRACTION.search, readings)):
        return False
    if named.speaks_of_years(name):
        return True
    newest = max(span.last for span in spans)
    return newest >= _NEWEST_AT_LEAST and newest - min(span.first for span in spans) >= _LEAST_SPREAD_YEARS
