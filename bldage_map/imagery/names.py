"""What a band's or a file's name says about its year, band and sensor."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

from bldage_map.imagery.landsat import SENSOR_OF_SATELLITE

OTHER = "other"

_YEAR = r"(?:19[7-9]\d|20\d\d)"
_EXPORT_PIECE = re.compile(r"-\d{10}-\d{10}")
_EPSG_CODE = re.compile(r"epsg_?\d+")
_SPREAD = re.compile(r"(?<![a-z])(std|stddev|stdev|variance)(?![a-z])")
_PRODUCT = re.compile(rf"l[cote]0([45789])_(?:(l[12][a-z]{{2}})_|cu_|ak_|hi_)?(\d{{6}})_({_YEAR}\d{{4}})(?:_\d{{8}})?")
_DATE = re.compile(rf"(?<!\d)({_YEAR})(_?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?!\d)")
_LONE_YEAR = re.compile(rf"(?<!\d){_YEAR}(?!\d)")
_SATELLITE = re.compile(r"(?<![a-z])(?:landsat_?|l[cotes]?)0?([45789])(?![a-z\d])")
_SENSOR = re.compile(r"(?<![a-z])(tm|etm|oli)(?![a-z])")
_NUMBER = re.compile(r"(?<![a-z])(?:b|band_?)0?(\d\d?)(?![a-z\d])")
_DERIVED = re.compile(
    r"(?<![a-z])(st_b\d+|thermal|lwir\d*|tir\d*|coastal|pan|red_?edge|nir_?09|nd[a-z]{2}|mndwi|evi|savi|nbr2?"
    r"|std|stddev|stdev|var|variance|count|min|max|ratio|aerosol|st_[a-z]+|cloud_qa|opacity)(?![a-z])"
)
_WORDS = {
    band: re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")
    for band, pattern in {
        "blue": "blue",
        "green": "green",
        "red": "red",
        "nir": r"nir(?:_?08|_narrow)?|near_infra_?red",
        "swir1": r"swir_?(?:16|1)(?!\d)",
        "swir2": r"swir_?(?:22|2)(?!\d)",
        "qa_pixel": "qa_pixel",
        "qa_radsat": "qa_radsat|radsat_qa",
        "pixel_qa": "pixel_qa",
    }.items()
}


@dataclass(frozen=True)
class NameFacts:
    """What is known of one raster layer. `band` is a band's name, a number, or OTHER."""

    year: int | None = None
    date: datetime.date | None = None
    band: str | int | None = None
    sensor: str | None = None
    scene: str | None = None
    level: str | None = None

    def completed_by(self, other: NameFacts) -> NameFacts:
        """These facts, with their gaps filled from a less specific name."""
        merged = {f.name: getattr(self, f.name) or getattr(other, f.name) for f in fields(self)}
        if self.year is not None:
            merged["date"] = self.date
        return NameFacts(**merged)


def parse_name(name: str) -> NameFacts:
    """Read a band description, a variable name or a file's stem.

    >>> facts = parse_name("1_2_LT05_003048_19841111_SR_B4")
    >>> facts.year, facts.band, facts.sensor
    (1984, 4, 'tm')
    >>> parse_name("Blue_1985").band, parse_name("nbart_swir_1").band
    ('blue', 'swir1')
    """
    text = _normalised(name)
    if product := _PRODUCT.search(text):
        satellite, level, path_row, day = product.groups()
        date = _date(day[:4], day[4:6], day[6:])
        sensor = SENSOR_OF_SATELLITE[int(satellite)]
        return NameFacts(int(day[:4]), date, _band(text[product.end() :]), sensor, satellite + path_row, level)
    years = {int(year) for year in _LONE_YEAR.findall(text)}
    dates = [_date(year, month, day) for year, _, month, day in _DATE.findall(text)]
    years |= {date.year for date in dates if date}
    year = years.pop() if len(years) == 1 else None
    return NameFacts(year, dates[0] if year and len(dates) == 1 else None, _band(text), _sensor(text))


def is_spread(name: str) -> bool:
    """Whether a file holds the spread of its bands' values, not the values."""
    return bool(_SPREAD.search(_normalised(name)))


def are_positions(names: Sequence[str]) -> bool:
    """Whether the names only count the bands, as ArcGIS and ENVI do whatever a file holds.

    >>> are_positions(["Band_1", "Band_2"]), are_positions(["Band 5", "Band 7"])
    (True, False)
    """
    return all(re.fullmatch(rf"band_?0*{number}", _normalised(name)) for number, name in enumerate(names, 1))


def without_band(name: str) -> str:
    """What the names of one observation's layers have in common."""
    text = re.sub(r"[\W_]+", "_", name.lower())
    for pattern in (*_WORDS.values(), _NUMBER, re.compile(r"(?<![a-z])sr(?![a-z])")):
        text = pattern.sub("", text)
    return re.sub("_+", "_", text).strip("_")


def _normalised(name: str) -> str:
    return _EPSG_CODE.sub("", re.sub(r"[\W_]+", "_", _EXPORT_PIECE.sub("", name).lower()))


def _date(year: str, month: str, day: str) -> datetime.date | None:
    try:
        return datetime.date(int(year), int(month), int(day))
    except ValueError:
        return None


def _band(text: str) -> str | int | None:
    text = _last_mention(text.replace("infra_red", "infrared"))
    if _DERIVED.search(text):
        return OTHER
    if words := [band for band, pattern in _WORDS.items() if pattern.search(text)]:
        return words[0] if len(words) == 1 else OTHER
    numbers = _NUMBER.findall(text)
    return int(numbers[0]) if len(numbers) == 1 else None


def _last_mention(text: str) -> str:
    """Cut off band words that another word parts from the last ones, as in red_deer_1990_b1."""
    spans = sorted(
        match.span() for pattern in (_DERIVED, _NUMBER, *_WORDS.values()) for match in pattern.finditer(text)
    )
    parted = [start for (_, end), (start, _) in pairwise(spans) if re.search("[a-z]{3}", text[end:start])]
    return text[max(parted, default=0) :]


def _sensor(text: str) -> str | None:
    named = {SENSOR_OF_SATELLITE[int(number)] for number in _SATELLITE.findall(text)}
    named |= set(_SENSOR.findall(text))
    return named.pop() if len(named) == 1 else None
