"""Lists as people type them: numbers, years and months."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterable

from bldage_map.errors import InputError

WHOLE_YEAR = frozenset(range(1, 13))
ValueRanges = tuple[tuple[float, float], ...]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e-?\d\d?)?")
_VALUE_RANGE = re.compile(r"(-?\d+\.?\d*)(?:-(\d+\.?\d*))?")
_YEAR = r"19[789]\d|20\d\d"
_YEAR_RUN = re.compile(rf"({_YEAR})(?:-({_YEAR})(?:[:/]([1-9]\d?))?)?")


def split_list(given: object) -> list[str]:
    """The items of a sequence, or of text with commas, semicolons or spaces between them.

    >>> split_list("[blue, green; red]"), split_list((1, 2)), split_list(1984)
    (['blue', 'green', 'red'], ['1', '2'], ['1984'])
    """
    if isinstance(given, Iterable) and not isinstance(given, str):
        return [str(item) for item in given]
    return re.split(r"[,;\s]+", str(given).strip("[](), "))


def parse_numbers(given: object) -> list[float] | None:
    """None if an item is no number. Between semicolons, a comma is the decimal mark.

    >>> parse_numbers("4,5; -52"), parse_numbers("4, 5"), parse_numbers("4, x")
    ([4.5, -52.0], [4.0, 5.0], None)
    """
    if isinstance(given, str):
        text = given.replace("\N{MINUS SIGN}", "-")
        given = re.sub(r"(?<=\d),(?=\d)", ".", text) if ";" in text else text
    items = split_list(given)
    if not all(map(_NUMBER.fullmatch, items)):
        return None
    return [float(item) for item in items]


def parse_whole_numbers(given: object) -> list[int] | None:
    """None if an item is no whole number."""
    numbers = parse_numbers(split_list(given))
    if numbers is None or not all(number.is_integer() for number in numbers):
        return None
    return [int(number) for number in numbers]


def _split_runs(given: object) -> list[str]:
    """The items of a list, with a bare hyphen between the ends of each run."""
    return split_list(re.sub(r"(?<=\d)\s*(?:[-\u2013]|\.\.)\s*", "-", given) if isinstance(given, str) else given)


def parse_value_ranges(given: object) -> ValueRanges:
    """A raster's values and ranges of them, each as its lowest and highest.

    >>> parse_value_ranges("50, 22 - 24"), parse_value_ranges(0)
    (((50.0, 50.0), (22.0, 24.0)), ((0.0, 0.0),))
    """
    ranges = []
    for item in _split_runs(given):
        ends = _VALUE_RANGE.fullmatch(item)
        if not ends or float(ends[2] or ends[1]) < float(ends[1]):
            raise ValueError("It must be numbers or rising ranges, like 1 or 22-24,50")
        ranges.append((float(ends[1]), float(ends[2] or ends[1])))
    return tuple(ranges)


def parse_years(given: object) -> tuple[int, ...]:
    """Years, and runs of years with an optional step.

    >>> parse_years("1985-1987, 1990"), parse_years("1985-1995:5")
    ((1985, 1986, 1987, 1990), (1985, 1990, 1995))
    """
    years: list[int] = []
    for item in _split_runs(given):
        run = _YEAR_RUN.fullmatch(item.removesuffix(".0"))
        if not run or int(run[2] or run[1]) < int(run[1]):
            raise InputError(f"Cannot read the years {given!r}. Write 1984-2025, 1985-2010:5 or 1985,1990,2000.")
        first, last, step = run.groups()
        years += range(int(first), int(last or first) + 1, int(step or 1))
    return tuple(years)


def parse_season(given: object) -> frozenset[int]:
    """Months as a range, which may wrap round the year's end.

    >>> sorted(parse_season("Nov-Feb")), sorted(parse_season("6-7")), len(parse_season("all"))
    ([1, 2, 11, 12], [6, 7], 12)
    """
    text = str(given).strip().lower()
    if text == "all":
        return WHOLE_YEAR
    months = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
    months |= {spelling: number for number in WHOLE_YEAR for spelling in (str(number), f"{number:02}")}
    ends = [months.get(part.strip()[:3]) for part in re.split(r"[-\u2013:]", text)]
    first = ends[0]
    last = ends[-1]
    if first is None or last is None or len(ends) > 2:
        raise InputError(f"Cannot read the season {given!r}. Write months as 5-9, may-sep or all.")
    length = (last - first) % 12 + 1
    return frozenset((first - 1 + step) % 12 + 1 for step in range(length))
