"""Class shares as a user gives them."""

from __future__ import annotations

from bldage_map.errors import InputError
from bldage_map.settings.lists import parse_numbers

_ROUNDING = 0.05


def parse_shares(given: object, class_count: int) -> tuple[float, ...]:
    """Fractions, percentages or counts, oldest class first, as fractions.

    >>> parse_shares("10%, 40%, 50%", 3)
    (0.1, 0.4, 0.5)
    """
    in_percent = isinstance(given, str) and "%" in given
    values = parse_numbers(str(given).replace("%", "") if in_percent else given)
    if values is None or len(values) != class_count or min(values) < 0 or not any(values):
        raise InputError(
            f"Cannot use the class shares {given!r}. Give --class-shares as {class_count} numbers of 0 or more, "
            "oldest class first."
        )
    total = sum(values)
    if not _add_up(values, in_percent):
        raise InputError(
            f"The class shares {given!r} add up to {total:g}. Give --class-shares as fractions that add up to 1, "
            "percentages that add up to 100, or whole counts."
        )
    return tuple(value / total for value in values)


def _add_up(values: list[float], in_percent: bool) -> bool:
    """Whether they are whole, allowing for rounding, so that a slip of one digit is not scaled away."""
    wholes = (100,) if in_percent else (1, 100)
    if any(abs(sum(values) / whole - 1) <= _ROUNDING for whole in wholes):
        return True
    return not in_percent and all(value.is_integer() for value in values)
