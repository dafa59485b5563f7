"""Which records of a register are no building that stands."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bldage_map.arrays import Array, Flags, Reasons
from bldage_map.labels.field_names import is_demolition, speaks_of_years
from bldage_map.labels.fields import distinct_values, field_names
from bldage_map.labels.names import plain_name
from bldage_map.labels.years import Span, parse_year

DEMOLISHED = "demolished"
# As the Dutch BAG and INSPIRE name and spell them.
_STATUS_FIELDS = {"status", "pandstatus", "conditionofconstruction"}
_NOT_STANDING = {
    DEMOLISHED: ("pandgesloopt", "demolished"),
    "not built yet": ("bouwvergunningverleend", "bouwaanvraagontvangen", "nietgerealiseerdpand", "projected"),
    "registered in error": ("pandtenonrechteopgevoerd",),
}
_YES = {"yes", "y", "true", "ja", "oui", "si", "sim"}
_FLAGS = {"0", "1", "0.0", "1.0"}
_END_OF_RECORD_FIELDS = {"eindgeldigheid", "eindgeldig", "einddatumtijdvakgeldigheid"}


def retired_records(table: pd.DataFrame, built: Array | float = np.nan) -> Reasons:
    """For each record, why it is no standing building, or ''. `built` is its earliest year, where that is known."""
    reasons = np.full(len(table), "", object)
    names = {plain_name(name): name for name in field_names(table)}
    for plain, name in names.items():
        # OpenStreetMap's end_date closes its start_date.
        if is_demolition(name) or (plain == "enddate" and "startdate" in names):
            reasons[_is_demolished(table[name], built)] = DEMOLISHED
    for name in sorted(_STATUS_FIELDS & names.keys()):
        statuses, codes = distinct_values(table[names[name]])
        for reason, spellings in _NOT_STANDING.items():
            reasons[np.isin([plain_name(status) for status in statuses], spellings)[codes]] = reason
    for name in _END_OF_RECORD_FIELDS & names.keys():
        ends = table[names[name]]
        # Some extracts mark the current record with an end date centuries ahead.
        ended = ends.notna() & ends.astype(str).str.match(r".*(19\d\d|20\d\d)")
        reasons[ended.to_numpy(bool)] = "superseded"
    return reasons


def _is_demolished(column: pd.Series, built: Array | float) -> Flags:
    values, codes = distinct_values(column)
    # In a field of years, 1 is a placeholder.
    if not speaks_of_years(str(column.name)) and {str(value) for value in values[:-1]} <= _FLAGS:
        is_flagged: Flags = pd.to_numeric(column).eq(1).fillna(False).to_numpy(bool)
        return is_flagged
    years = np.array([_demolition_year(value) for value in values])[codes]
    # A demolition that came first cleared the plot for this building.
    is_demolished: Flags = ~np.isnan(years) & ~(years <= built)
    return is_demolished


def _demolition_year(value: object) -> float:
    """The latest that it can be; NaN if there was none."""
    if plain_name(value) in _YES:
        return np.inf
    span = parse_year(value)
    return span.last if isinstance(span, Span) else np.nan
