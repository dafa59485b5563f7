"""Construction years as registers and people spell them."""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from enum import StrEnum
from typing import NamedTuple

from bldage_map.labels import year_words as words

EARLIEST_YEAR = 1000
# Longer text is a description or an encoded picture, in which digits look like years by chance.
LONGEST_TEXT = 200
# "About 1909" is taken as 1907-1911.
_ABOUT_YEARS = 2
_PLACEHOLDERS = {1, 999, 1000, 1001, 1005, 1111, 8888, 9998, 9999, 99999, 99991231, 99999999}
# What spreadsheets and databases show for an empty date: each year, with its day and month in either order.
_ZERO_DATES = {1899: ([12, 29], [12, 30], [12, 31]), 1900: ([0, 1],), 1753: ([1, 1],), 1601: ([1, 1],)}
# New Year comes first at UTC+14, when it is this hour of 31 December in UTC.
_FIRST_NEW_YEAR = "10:00"


class NoYear(StrEnum):
    """Why a value gives no year. The text is the reason reported to the user."""

    BLANK = "no year"
    UNKNOWN = "unknown year"
    UNREADABLE = "unreadable year"
    TWO_DIGIT = "two-digit year"
    SERIAL = "spreadsheet serial, not a year"
    NOT_A_BUILDING = "not a building"


class Span(NamedTuple):
    """The earliest and the latest year that a value allows."""

    first: float
    last: float


_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")
_TWO_YEARS = re.compile(r"(1[5-9]|20)\d\d,(1[5-9]|20)\d\d")
_OPEN_START = re.compile(r"- ?(?=(1[5-9]|20)\d\d$)")
_GROUPED = re.compile(r"[12][., '\u2019]\d{3}([.,]0+)?")
_CLOCK = re.compile(r"[t ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?P<rest>.*)$")
_ERA_YEAR = re.compile(rf"({'|'.join(words.ERAS)}) ?(\d\d?|\u5143)")
_SHORT_DATE = re.compile(r"\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d|[a-z]{3,9}[- ]\d\d|'\d\d|\d0'?s")
_YEAR = re.compile(r"(?<!\d)([12]\d{3})(?:('?s|er|x|\u5e74\u4ee3)\b| ?[-/~] ?(\d\d)(?![-/.:]?\d))?(?!\d)")
_DECADES = re.compile(r"([12]\d\d0)(?:'?s)? ?[-/] ?(\d0)'?s")
_MARGIN = re.compile(r"([12]\d{3}) ?\(?(?:\u00b1|\+/?-) ?(\d\d?)(?!\d).*")
_CENTURY = re.compile(r"(?:(?:early|mid|late)[ -])?(?:c(\d\d)|(\d\d)(?:st|nd|rd|th)[ -]c(?:entury|\.)?)")
# A word, a number too long for a day or a month, a comparison, a price or a serial number.
_MEANINGFUL = re.compile(r"[^\W\d_]|\d{3}|[<>$\u00a3\u20ac#]")


def parse_year(value: object) -> Span | NoYear:
    """
    >>> parse_year("1880..1899"), parse_year("1890s"), parse_year("15/03/1985")
    (Span(first=1880, last=1899), Span(first=1890, last=1899), Span(first=1985, last=1985))
    >>> parse_year(9999).name, parse_year("85").name, parse_year(31121).name
    ('UNKNOWN', 'TWO_DIGIT', 'SERIAL')
    """
    if isinstance(value, datetime.date) and value.month not in (1, 12) and value.year > 99:
        return _from_number(value.year)
    if isinstance(value, float) and math.isfinite(value) and value >= 3:
        return _from_number(value)
    if isinstance(value, str) and len(value.strip()) > LONGEST_TEXT:
        return NoYear.UNREADABLE
    text = "" if value is None else _plain(str(value))
    if not text:
        return NoYear.BLANK
    if words.UNKNOWN.fullmatch(text):
        return NoYear.UNKNOWN
    if words.NOT_A_BUILDING.fullmatch(text):
        return NoYear.NOT_A_BUILDING
    if dash := _OPEN_START.match(text):
        return _from_text(f"..{text[dash.end() :]}")
    if _GROUPED.fullmatch(text):
        return _from_number(int(text[0] + text[2:5]))
    if _NUMBER.fullmatch(text) and not _TWO_YEARS.fullmatch(text):
        return _from_number(float(text.replace(",", ".")))
    return _from_date(text) or _from_text(_ERA_YEAR.sub(_gregorian, _CLOCK.sub("", text)))


def as_decade(value: object) -> object:
    """A value of a field of decades, where a round year stands for ten.

    >>> as_decade(1940.0), as_decade("1947"), as_decade("before 1900")
    ('1940-1949', '1947', 'before 1900')
    """
    span = parse_year(value)
    if isinstance(span, Span) and span.first == span.last and span.first % 10 == 0:
        return f"{span.first:.0f}-{span.first + 9:.0f}"
    return value


def _plain(text: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    plain = "".join(str(unicodedata.decimal(c, c)) for c in letters).lower()
    plain = plain.replace("_", " ").replace("\u301c", "~")
    return re.sub(r"^'(?=\d{4})|^=(?=\")|\"", "", re.sub("[\u2010-\u2015\u2212]", "-", plain).strip()).strip()


def _from_number(number: float) -> Span | NoYear:
    if number <= 0 or number in _PLACEHOLDERS:
        return NoYear.UNKNOWN
    if number < 100:
        return NoYear.TWO_DIGIT
    if number < EARLIEST_YEAR:
        return NoYear.UNREADABLE
    if number < 2200:
        return Span(number, number) if number < datetime.date.today().year + 1 else NoYear.UNKNOWN
    if number < 80_000:
        return NoYear.SERIAL
    if compact := re.fullmatch(r"([12]\d{3})(?:(?:0\d|1[0-2])(?:[0-3]\d(?:\d{6})?)?)", f"{number:.0f}"):
        digits = compact[0]
        clock = f" {digits[8:10]}:{digits[10:12]}" if digits[8:] else ""
        return _from_date(f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}{clock}") or _from_number(int(compact[1]))
    # ArcGIS exports dates as milliseconds since 1970.
    return NoYear.SERIAL if 1e8 <= number < 1e13 else NoYear.UNREADABLE


def _gregorian(era_year: re.Match[str]) -> str:
    """An era's first year has a character of its own."""
    return str(words.ERAS[era_year[1]] + (int(era_year[2]) if era_year[2].isdecimal() else 1))


def _from_date(text: str) -> Span | NoYear | None:
    """The reading of a date that does not mean its own year; None for all else."""
    date = re.sub("dec(ember)?", "12", _CLOCK.sub("", text))
    numbers = sorted(map(int, re.findall(r"(?<!\d)\d{1,4}(?!\d)", date)))
    if len(numbers) != 3:
        return None
    *day_and_month, year = numbers
    clock = _CLOCK.search(text)
    if day_and_month == [12, 31] and year >= EARLIEST_YEAR - 1 and clock and _is_midnight_further_east(clock):
        return _from_date(f"{year + 1}-01-01") or _from_number(year + 1)
    return NoYear.UNKNOWN if day_and_month in _ZERO_DATES.get(year, ()) else None


def _is_midnight_further_east(clock: re.Match[str]) -> bool:
    """Noon with no zone, and the day's last minute, are how programs write the day itself."""
    hour = int(clock["hour"])
    if re.search("[ap]m", clock["rest"]):
        hour = hour % 12 + 12 * ("pm" in clock["rest"])
    time = f"{hour:02}:{clock['minute']}"
    if time == "12:00":
        return bool(re.search("z|utc|gmt|[+]00", clock["rest"]))
    return _FIRST_NEW_YEAR <= time < "23:59"


def _period(text: str) -> Span | None:
    if century := _CENTURY.fullmatch(text):
        start = (int(century[1] or century[2]) - 1) * 100
        return Span(start + 1, start + 100)
    if decades := _DECADES.fullmatch(text):
        start = int(decades[1])
        return Span(start, start + (int(decades[2]) - start) % 100 + 9)
    if margin := _MARGIN.fullmatch(text):
        return Span(int(margin[1]) - int(margin[2]), int(margin[1]) + int(margin[2]))
    return None


def _from_text(text: str) -> Span | NoYear:
    if period := _period(text):
        return _known(period)
    if not _YEAR.search(text):
        if re.match(r"(0000|0001|0100|9999)\b|\d\d?[-/.]\d\d?[-/.](0000|0001|9999)$", text):
            return NoYear.UNKNOWN
        return NoYear.TWO_DIGIT if _SHORT_DATE.fullmatch(text) else NoYear.UNREADABLE
    # And some leave their first band's start at 0, or their last one's end at 9999.
    text = re.sub(r"^0+ ?- ?(?=\d{4}$)|(?<=^\d{4}) ?- ?9999$", "..", text)
    if span := _from_phrase(text):
        return _known(span)
    # A heading, as in "Scotland: before 1919", may name a range. It may not vouch for an exact year.
    _, _, body = text.partition(":")
    span = _from_phrase(body.strip())
    return _known(span) if span and span.first < span.last else NoYear.UNREADABLE


def _from_phrase(text: str) -> Span | None:
    """Years with the words round them. None if a word is unknown, since it may well mean "before"."""
    matches = list(_YEAR.finditer(text))
    if not matches or re.search(r"\b(bc|bce|ah|be)\b", text):
        return None
    years = [year for match in matches for year in _years_in(match)]
    first: float = min(years)
    last: float = max(years)
    head = text[: matches[0].start()].strip()
    middle = text[matches[0].end() : matches[-1].start()].strip()
    tail = text[matches[-1].end() :].strip()
    opening, head = _take(head, words.UP_TO, words.FROM, words.BEFORE, words.AFTER)
    closing, tail = _take(tail, words.OR_LATER, words.OR_EARLIER)
    rest = f"{head} {tail}"

    # Two years that are spelt out bound the range by themselves, whatever it is called.
    is_closed_range = len(matches) > 1 and first < last and not (opening or closing)
    if not is_closed_range and _MEANINGFUL.search(words.NEUTRAL.sub("", words.ABOUT.sub("", rest))):
        return None
    if first == last and words.ABOUT.search(rest):
        first -= _ABOUT_YEARS
        last += _ABOUT_YEARS
    if opening in (words.UP_TO, words.BEFORE) or closing is words.OR_EARLIER:
        return Span(-math.inf, last - (opening is words.BEFORE))

    limit, _ = _take(middle.strip("."), words.UP_TO, words.BEFORE)
    # "From 1950-1960" has an end. In "after 1905..1908", both years are the start.
    has_end = limit is not None or (opening is words.FROM and len(matches) > 1)
    if closing or (opening and not has_end):
        last = math.inf
    span = Span(first + (opening is words.AFTER), last - (limit is words.BEFORE or middle.endswith("<")))
    return span if span.first <= span.last else None


def _take(text: str, *patterns: re.Pattern[str]) -> tuple[re.Pattern[str] | None, str]:
    """The first of the patterns that occurs in the text, and the text without it."""
    for pattern in patterns:
        if pattern.search(text):
            return pattern, pattern.sub(" ", text)
    return None, text


def _years_in(match: re.Match[str]) -> list[int]:
    year, decade, short_end = int(match[1]), match[2], int(match[3] or 0)
    if decade:
        # The 1800s are a century; the 1900s and 2000s, among buildings, are decades.
        return [year, year + (99 if year % 100 == 0 and year < 1900 else 9)]
    # 1938-10 is a month; 1985-90 is a range.
    if short_end > 12 or (match[3] == "00" and year % 100 >= 90):
        return [year, year + (short_end - year) % 100]
    return [year]


def _known(span: Span) -> Span | NoYear:
    if span.first in _PLACEHOLDERS:
        # Some registers begin their oldest band at a placeholder.
        is_band = span.first + 2 * _ABOUT_YEARS < span.last < math.inf
        return Span(-math.inf, span.last) if is_band else NoYear.UNKNOWN
    return NoYear.UNKNOWN if span.first > datetime.date.today().year else span
