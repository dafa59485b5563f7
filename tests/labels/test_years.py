import datetime
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import InputError
from bldage_map.labels.years import NoYear, Span, parse_year
from bldage_map.settings.breaks import Breaks

SPELLINGS = ["%Y", " %Y ", "%Y.0", "%Y,0", "'%Y", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%Y-%m"]
SPELLINGS += ["%d %B %Y", "%b %d, %Y", "%d-%b-%Y", "%Y-%m-%dT00:00:00+01:00", "%Y/%m/%d 09:30", "built %Y"]


ZERO_DATES = {"1601-01-01", "1753-01-01", "1899-12-29", "1899-12-30", "1899-12-31"}


@given(st.dates(datetime.date(1500, 1, 1), datetime.date(2024, 12, 31)).filter(lambda day: str(day) not in ZERO_DATES))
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


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("Scotland: before 1919", -math.inf, 1918),
        ("Northern Ireland: 1976 onwards", 1976, math.inf),
        ("Klasse E 1958-1968", 1958, 1968),
        ("bis 1918", -math.inf, 1918),
        ("von 1949 bis 1978", 1949, 1978),
        ("2011 und sp\u00e4ter", 2011, math.inf),
        ("avant 1948", -math.inf, 1947),
        ("de 1946 \u00e0 1970", 1946, 1970),
        ("Antes de 1900", -math.inf, 1899),
        ("f\u00f6re 1931", -math.inf, 1930),
        ("f\u00f8r 1900", -math.inf, 1899),
        ("from 1950 to 1960", 1950, 1960),
        ("1990 to present", 1990, math.inf),
        (">=1950 <1960", 1950, 1959),
        ("PRE_1919", -math.inf, 1918),
        ("0-1918", -math.inf, 1918),
        ("1000-1918", -math.inf, 1918),
        ("2011-9999", 2011, math.inf),
        ("1950 - 59", 1950, 1959),
        ("1985-90?", 1985, 1990),
        ("1950,1960", 1950, 1960),
        ("tot en met 1945", -math.inf, 1945),
        ("19451231230000", 1946, 1946),
        ("1800s", 1800, 1899),
        ("\u662d\u548c56\u5e74\u4ee5\u524d", -math.inf, 1981),
        ("\u5e73\u6210\u5143\u5e74", 1989, 1989),
        ("1985\u5e743\u6708", 1985, 1985),
        ("1960\u5e74\u4ee3", 1960, 1969),
    ],
)
def test_bands_as_registers_word_them(text, first, last):
    assert parse_year(text) == Span(first, last)


@given(st.text("bgkqwz\u0436\u6771", min_size=2), st.sampled_from(["{} 1950", "1950 {}", "{}: 1950", "{} 1950s"]))
def test_an_unknown_word_never_gives_an_exact_year(word, form):
    assert parse_year(form.format(word)) == NoYear.UNREADABLE


@pytest.mark.parametrize("text", ["1712 Mill Road", "1950 AB", "1950/20417", "rebuilt 1985", "not built before 1950"])
def test_other_text_with_four_digits(text):
    assert parse_year(text) == NoYear.UNREADABLE


@pytest.mark.parametrize(
    "value",
    [
        *("12/30/1899 12:00:00 AM", "30.12.1899", "30-Dec-1899", 18991230, datetime.datetime(1899, 12, 30)),
        *("1/0/1900", "1753-01-01", "01/01/0001", "1000-01-01", "0001", 1, 1000, "NO DATA!", "\u4e0d\u660e"),
    ],
)
def test_placeholders(value):
    assert parse_year(value) == NoYear.UNKNOWN


@given(st.integers(1900, 2020), st.integers(-11 * 4, 14 * 4))
def test_new_year_in_any_zone_keeps_its_year_in_utc(year, quarter_hours):
    zone = datetime.timezone(datetime.timedelta(minutes=15 * quarter_hours))
    moment = datetime.datetime(year, 1, 1, tzinfo=zone).astimezone(datetime.UTC)
    for value in (moment, moment.isoformat(), moment.strftime("%m/%d/%Y %I:%M:%S %p UTC")):
        assert parse_year(value) == (year, year), value


@pytest.mark.parametrize("time", ["", "T00:00:00Z", " 12:00", "T23:59:59Z"])
def test_the_last_day_of_a_year_stays_in_it(time):
    assert parse_year(f"1984-12-31{time}") == (1984, 1984)


@pytest.mark.parametrize("text", ["-1945", "- 1945", "\u20131945", "\u2013 1945"])
def test_a_dash_ahead_of_a_year_leaves_the_start_open(text):
    assert parse_year(text) == (-float("inf"), 1945)
