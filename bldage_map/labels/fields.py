"""Which field holds the year, and which records are buildings that stand."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.labels.names import find_name, plain_name
from bldage_map.labels.years import NoYear, Span, parse_year
from bldage_map.settings.breaks import MAX_CLASSES
from bldage_map.settings.files import LabelFile

# Shapefiles cut names to ten letters, so the cut forms count too.
_REGISTER_FIELDS = {
    *("bouwjaar", "oorspronkelijkbouwjaar", "oorspronke", "beginning", "startdate", "yearbuilt", "yrbuilt"),
    *("builtyear", "buildyear", "constructionyear", "yearofconstruction", "cnstrctyr", "baujahr", "gbauj"),
    *("anoconstrucao", "anoconstr", "anoconstruccion", "anodeconstruccion", "anneeconstruction", "byggeaar"),
}
_CONSTRUCTION = re.compile(r"constr|built|bouwj|bauj|completion|(build|bldg)(ing)?(year|yr|date)")
_GENERIC_FIELDS = {"year", "jaar", "jahr", "ano", "anno", "annee", "built"}
_CLASS_FIELDS = {"class", "ageclass", "classid", "klasse", "classe", "clase"}
_NOT_CONSTRUCTION = re.compile(
    r"lifespan|geldigheid|alter|updat|modif|creat|edit|survey|renov|reconstr|rebuil|demol|sloop|timestamp"
    r"|sale|sold|area|document|regist|elev|height|hoogte|altitud|number|nummer|code|price|volume|length|perimet"
    r"|^(end|f?id|objectid|value|zip|z)$"
)
_NOT_STANDING = {
    "demolished": ("pandgesloopt",),
    "not built yet": ("bouwvergunningverleend", "bouwaanvraagontvangen", "nietgerealiseerdpand"),
    "registered in error": ("pandtenonrechteopgevoerd",),
}
_PROBED_VALUES = 500
_DAY = r"\d{4}[-/.]\d\d?[-/.]\d|\d[-/.]\d\d?[-/.]\d{4}"


def year_field_candidates(table: pd.DataFrame, labels: LabelFile) -> list[str]:
    """The best-ranked fields that could hold a year or a class."""
    names = field_names(table)
    if labels.year_field:
        if name := find_name(labels.year_field, names):
            return [name]
        if not labels.shares_options:
            return []
    if registered := [name for name in names if plain_name(name) in _REGISTER_FIELDS and table[name].notna().any()]:
        return registered
    possible = [name for name in names if not _NOT_CONSTRUCTION.search(plain_name(name))]
    described = [name for name in possible if _CONSTRUCTION.search(plain_name(name))]
    generic = [name for name in names if plain_name(name) in _GENERIC_FIELDS and table[name].notna().any()]
    # A bare `year` beside `construction_date` may as well be the year of the survey.
    named = [name for name in names if name in generic or (name in described and _holds_years(table[name]))]
    return (
        [name for name in named if plain_name(name) != "built" or not _is_flag(table[name])]
        or [name for name in possible if _fits(name, table[name])]
        or [name for name in names if plain_name(name) in _REGISTER_FIELDS | _GENERIC_FIELDS | {"age"}]
        or [name for name in described if re.search("date|year", plain_name(name))]
    )


def _fits(name: str, column: pd.Series) -> bool:
    """Whether the values alone make the case. Whole dates do not: most say when the record was made."""
    if is_class_field(name) and holds_classes(column):
        return True
    return _holds_years(column) and not _probe(column).astype(str).str.contains(_DAY).all()


def is_class_field(name: str) -> bool:
    return plain_name(name) in _CLASS_FIELDS


def _is_flag(column: pd.Series) -> bool:
    return set(_probe(column).astype(str).str.lower()) <= {"0", "1", "0.0", "1.0", "true", "false", "yes", "no"}


def _probe(column: pd.Series) -> pd.Series:
    values = column.dropna()
    return values.iloc[:: 1 + len(values) // _PROBED_VALUES]


def choose_year_field(table: pd.DataFrame, labels: LabelFile) -> str:
    candidates = year_field_candidates(table, labels)
    option = labels.role.field_option
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"Several fields of {labels.name} could hold the year: {', '.join(candidates)}. Pick one with {option}."
        )
    problem = f"has no field {labels.year_field!r}" if labels.year_field else "has no field of construction years"
    fields = ", ".join(field_names(table)) or "none"
    raise InputError(f"{labels.name} {problem}. Its fields are: {fields}. Name the year's with {option}.")


def field_names(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if getattr(table[name].dtype, "name", "") != "geometry"]


def holds_classes(column: pd.Series) -> bool:
    numbers = pd.to_numeric(column.dropna().astype(str).str.replace(",", "."), errors="coerce").dropna()
    mostly_numbers = len(numbers) > column.notna().sum() / 2
    return bool(mostly_numbers and numbers.isin(range(MAX_CLASSES + 1)).all() and numbers.any())


def _holds_years(column: pd.Series) -> bool:
    parsed = [parse_year(value) for value in _probe(column)]
    stated = [value for value in parsed if value not in (NoYear.BLANK, NoYear.UNKNOWN)]
    return sum(isinstance(value, Span) and value.last >= 1300 for value in stated) > 0.8 * len(stated)


def retired_records(table: pd.DataFrame) -> Array:
    """For each record of the Dutch BAG, why it is no standing building; '' for all others."""
    reasons = np.full(len(table), "", object)
    names = {plain_name(name): name for name in field_names(table)}
    for name in {"status", "pandstatus"} & names.keys():
        codes, statuses = pd.factorize(table[names[name]].astype(str), use_na_sentinel=False)
        for reason, spellings in _NOT_STANDING.items():
            reasons[np.isin([plain_name(status) for status in statuses], spellings)[codes]] = reason
    for name in {"eindgeldigheid", "eindgeldig", "einddatumtijdvakgeldigheid"} & names.keys():
        ends = table[names[name]]
        # Some extracts mark the current record with an end date centuries ahead.
        ended = ends.notna() & ends.astype(str).str.match(r".*(19\d\d|20\d\d)")
        reasons[ended.to_numpy(bool)] = "superseded"
    return reasons
