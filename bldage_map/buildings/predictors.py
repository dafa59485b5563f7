"""The user's own fields, such as floors or use, as numbers to learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bldage_map.arrays import Array, Flags
from bldage_map.errors import InputError
from bldage_map.labels.fields import field_names
from bldage_map.labels.names import find_name

_MOST_CATEGORIES = 60
_LEAST_NUMERIC_SHARE = 0.9
# A field that undated buildings fill this much less often than dated ones came with the year.
_LEAST_FILLED_RATIO = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictors:
    """(building, field) values, NaN where empty. Where a field `is_category`, they number its commonest values."""

    names: list[str]
    values: Array
    is_category: Flags

    @classmethod
    def read(cls, table: pd.DataFrame, wanted: Sequence[str], year_field: str | None, is_dated: Flags) -> Predictors:
        names = list(dict.fromkeys(_field(table, name, year_field) for name in wanted))
        values = np.empty((len(table), len(names)), np.float32)
        is_category = np.zeros(len(names), bool)
        for index, name in enumerate(names):
            values[:, index], is_category[index] = _as_numbers(table[name])
            _require_filled(name, ~np.isnan(values[:, index]), is_dated)
        return cls(names=names, values=values, is_category=is_category)


def _field(table: pd.DataFrame, wanted: str, year_field: str | None) -> str:
    fields = field_names(table)
    name = find_name(wanted, fields)
    if name is None:
        listed = ", ".join(fields) or "none"
        raise InputError(f"The buildings have no field {wanted!r}. Their fields are: {listed}. Correct --predictors.")
    if name == year_field:
        raise InputError(f"The field {name!r} holds the year itself. Take it out of --predictors.")
    return name


def _as_numbers(column: pd.Series) -> tuple[Array, bool]:
    """A field's values, and whether they are categories."""
    texts = column.astype("string").str.strip().str.lower().replace("", pd.NA)
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if numbers.count() >= _LEAST_NUMERIC_SHARE * texts.count():
        values = numbers.to_numpy(float, na_value=np.nan)
        return np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan), False
    commonest = texts.value_counts().sort_index().nlargest(_MOST_CATEGORIES).index
    codes = commonest.get_indexer(texts)
    return np.where(codes < 0, np.nan, codes), True


def _require_filled(name: str, is_filled: Flags, is_dated: Flags) -> None:
    if not is_filled.any():
        raise InputError(f"The field {name!r} is empty. Take it out of --predictors.")
    if is_dated.all() or not is_dated.any():
        return
    if is_filled[~is_dated].mean() < _LEAST_FILLED_RATIO * is_filled[is_dated].mean():
        raise InputError(
            f"The field {name!r} is filled only where the year is known, so it would flatter the scores and date "
            "nothing. Take it out of --predictors."
        )
