import datetime
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import InputError
from bldage_map.labels.years import NoYear, Span, parse_year
from bldage_map.settings.breaks import Breaks

SPELLINGS = ["%Y", " %Y ", "%Y.0", "%Y,0", "'%Y", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%Y-%m"]
SPELLINGS += ["%d %B %Y", "%b %d, %Y", "%d-%b-%Y", "%Y-%m-%dT00:00:00+01:00", "%Y/%m/%d 12:30", "built %Y"]


@given(st.dates(datetime.date(1500, 1, 1), datetime.date(2024, 12, 31)))
def test_every_spelling_of_a_date_gives_its_year(date):
    grouped = [f"{date.year:,}".replace(",", mark) for mark in ",. \u00a0"]
    for value in (date, date.year, float(date.year), *grouped, *map(date.strftime, SPELLINGS)):
        assert parse_year(value) == (date.year, date.year), value


@given(st.one_of(st.text(), st.floats(), st.integers(), st.text("0123456789-.,;~?<>se ")))
def test_anything_gives_an_ordered_span_or_a_reason(value):
    parsed = parse_year(value)
    assert isinstance(parsed, NoYear) or parsed.first <= parsed.last


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("~1909", 1907, 1911),
        ("c. 1909", 1907, 1911),
        ("2012?", 2010, 2014),
        ("1960's", 1960, 1969),
        ("1865;1890", 1865, 1890),
        ("1954 \u2013 1960", 1954, 1960),
        ("1985-90", 1985, 1990),
        ("1975-1977?", 1975, 1977),
        ("19th century", 1801, 1900),
        ("before 1939", -math.inf, 1938),
        ("Pre-1945", -math.inf, 1944),
        ("1945 or earlier", -math.inf, 1945),
        ("after 1905..1908", 1906, math.inf),
        ("1970s-80s", 1970, 1989),
        ("1990-00s", 1990, 2009),
        ("1999-00", 1999, 2000),
        ("1950 \u00b1 20", 1930, 1970),
        ("1950+/-5", 1945, 1955),
        ("not before 1950", 1950, math.inf),
        ("not after 1950", -math.inf, 1950),
        ("after 1946 and before 1960", 1947, 1959),
        ("2005+", 2005, math.inf),
        ("\u0661\u0669\u0668\u0665", 1985, 1985),
    ],
)
def test_vague_years(text, first, last):
    assert parse_year(text) == Span(first, last)


@pytest.mark.parametrize(
    "value", [0, "0", 9999, 1005, -1, 2150, "N/A", "unknown", "?", "9999-12-31", "0000-00-00", math.nan]
)
def test_unknown_years(value):
    assert parse_year(value) == NoYear.UNKNOWN


@pytest.mark.parametrize(
    "text", ["", "1984,1945", "1945,1945", "45,84", "1945.5", "old", ",".join(map(str, range(1990, 2006)))]
)
def test_bad_breaks(text):
    with pytest.raises(InputError, match="breaks"):
        Breaks.parse(text)
