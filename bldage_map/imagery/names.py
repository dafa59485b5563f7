"""What a band's or a file's name says about its year, band and sensor."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise

from bldage_map.imagery.codings import UNKNOWN_MASK
from bldage_map.imagery.landsat import SENSOR_OF_SATELLITE

# The band of a layer that is named as something of no use here, like NDVI.
OTHER = "other"
# The level of a scene under the identifier that USGS gave before its collections.
PRE_COLLECTION = "pre-collection"

_YEAR = r"(?:19[7-9]\d|20\d\d)"
_EXPORT_PIECE = re.compile(r"-\d{10}-\d{10}")
_EPSG_CODE = re.compile(r"epsg_?\d+")
# The spread of a composite's bands, and the records that FORCE keeps of how it chose their pixels.
_AUXILIARY = re.compile(r"(?<![a-z])(std|stddev|stdev|variance|level3_[a-z\d]+_(inf|scr))(?![a-z])")
_PRODUCT = re.compile(rf"l[cote]0([45789])_(?:(l[12][a-z]{{2}})_|cu_|ak_|hi_)?(\d{{6}})_({_YEAR}\d{{4}})(?:_\d{{8}})?")
# Other archives' names for one scene: USGS before the collections, Digital Earth Australia, and FORCE.
_OLD_USGS_ID = re.compile(rf"(?<![a-z])l[cote](?P<satellite>[45789])(?P<place>\d{{6}})(?={_YEAR}\d{{3}}(?!\d))")
_SCENE_IDS = (
    _OLD_USGS_ID,
    re.compile(r"ga_ls(?P<satellite>[5789])[tec]_[a-z]+_[\d_]*?(?P<place>\d{6})_"),
    re.compile(r"level2_lnd0(?P<satellite>[45789])"),
)
_HLS = re.compile(r"(?<![a-z])hls_?([ls])30")
# HLS keeps Sentinel-2's own band numbers.
_SENTINEL_BANDS = {"02": "blue", "03": "green", "04": "red", "8a": "nir", "11": "swir1", "12": "swir2"}
_DAY_OF_YEAR = re.compile(rf"(?<!\d)({_YEAR})(?:_?doy_?)?([0-3]\d\d)(?!\d)")
_MONTH = re.compile(rf"(?<!\d){_YEAR}_(0?[1-9]|1[0-2])(?![a-z\d])")
_DATE = re.compile(rf"(?<!\d)({_YEAR})(_?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?!\d)")
_LONE_YEAR = re.compile(rf"(?<!\d){_YEAR}(?!\d)")
_SATELLITE = re.compile(r"(?<![a-z])(?:landsat_?|l[cotes]?)0?([45789])(?![a-z\d])")
_SENSOR = re.compile(r"(?<![a-z])(tm|etm|oli)(?![a-z])")
_BAND_NUMBER = re.compile(r"(?<![a-z])(?:b|band_?)0?(\d\d?)(?![a-z\d])")
_SURFACE_REFLECTANCE = re.compile(r"(?<![a-z])sr(?![a-z])")
_DERIVED = re.compile(
    r"(?<![a-z])(st_b\d+|thermal|lwir\d*|tir\d*|coastal|pan|red_?edge|nir_?09|nd[a-z]{2}|mndwi|evi|savi|nbr2?"
    r"|std|stddev|stdev|var|variance|count|min|max|ratio|aerosol|st_[a-z]+|opacity"
    r"|(?:solar|sensor)_(?:azimuth|zenith)|bt_b(?:and)?\d+|cfmask_conf|lineage_?qa|sr_?aerosol_?qa)(?![a-z])"
)
_BAND_WORDS = {
    band: re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")
    for band, pattern in {
        "blue": "blue",
        "green": "green",
        "red": "red",
        "nir": r"nir(?:_?08|_narrow)?|near_infra_?red",
        "swir1": r"swir_?(?:16|1)(?!\d)",
        "swir2": r"swir_?(?:22|2)(?!\d)",
        "qa_pixel": "qa_pixel",
        "qa_radsat": "qa_radsat|radsat_?qa",
        "pixel_qa": "pixel_?qa",
    }.items()
}
# These words also describe images, as in fmask_1990_blue, so they count only in a name with no band.
_MASK_WORDS = {
    band: re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")
    for band, pattern in {
        "cfmask": "cfmask",
        "oa_fmask": r"oa_(?:[\d_]+_[a-z]+_)?fmask",
        "qai": "qai",
        "fmask": "fmask",
        UNKNOWN_MASK: r"(?:pixel_?)?quality|b?qa|qa60|qc|qf|pq|scl|(?:cloud|clear|shadow)s?_?(?:mask|flag)s?"
        r"|clouds?(?:_?shadows?)?(?=[\d_]*$)|^[\d_]*(?:mask|valid|clear)(?=[\d_]*$)",
    }.items()
}


@dataclass(frozen=True, kw_only=True)
class NameFacts:
    """What is known of one raster layer. `band` is a band's name, a number, or OTHER."""

    year: int | None = None
    date: datetime.date | None = None
    month: int | None = None
    band: str | int | None = None
    sensor: str | None = None
    scene: str | None = None
    level: str | None = None

    def completed_by(self, other: NameFacts) -> NameFacts:
        """These facts, with their gaps filled from a less specific name."""
        merged = {field.name: getattr(self, field.name) or getattr(other, field.name) for field in fields(self)}
        if self.year is not None:
            merged["date"] = self.date
            merged["month"] = self.month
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
        return _product_facts(product, text[product.end() :])
    if hls := _HLS.search(text):
        return _hls_facts(text, is_sentinel=hls[1] == "s")
    return _scene_facts(text).completed_by(NameFacts(band=_band(text), sensor=_sensor(text)))


def dated(date: datetime.date | None) -> NameFacts:
    return NameFacts(year=date.year, date=date, month=date.month) if date else NameFacts()


def is_auxiliary(name: str) -> bool:
    """Whether a file says something about an image, and is not one."""
    return bool(_AUXILIARY.search(_normalised(name)))


def is_surface_reflectance(name: str) -> bool:
    return bool(_SURFACE_REFLECTANCE.search(_normalised(name)))


def are_positions(names: Sequence[str]) -> bool:
    """Whether the names only count the bands, as ArcGIS and ENVI do whatever a file holds.

    >>> are_positions(["Band_1", "Band_2"]), are_positions(["Band 5", "Band 7"])
    (True, False)
    """
    return all(re.fullmatch(rf"band_?0*{number}", _normalised(name)) for number, name in enumerate(names, 1))


def without_band(name: str) -> str:
    """What the names of one observation's layers have in common."""
    text = _underscored(name)
    for pattern in (*_BAND_WORDS.values(), *_MASK_WORDS.values(), _BAND_NUMBER, _SURFACE_REFLECTANCE):
        text = pattern.sub("", text)
    return re.sub("_+", "_", text).strip("_")


def _normalised(name: str) -> str:
    """Lower-case words between underscores, without the numbers that could pass for years."""
    text = _EXPORT_PIECE.sub("", name)
    return _EPSG_CODE.sub("", _underscored(text))


def _underscored(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower())


def _product_facts(product: re.Match[str], rest: str) -> NameFacts:
    """Read a USGS product identifier, and the band in the rest of the name."""
    satellite, level, path_row, day = product.groups()
    return NameFacts(
        year=int(day[:4]),
        date=_date(day[:4], day[4:6], day[6:]),
        month=int(day[4:6]),
        band=_band(rest),
        sensor=SENSOR_OF_SATELLITE[int(satellite)],
        scene=satellite + path_row,
        level=level,
    )


def _scene_facts(text: str) -> NameFacts:
    """When the view was taken and, if an archive's identifier says so, by which satellite."""
    for pattern in _SCENE_IDS:
        if scene := pattern.search(text):
            when = _when(f"{text[: scene.start()]}_{text[scene.end() :]}")
            sensor = SENSOR_OF_SATELLITE[int(scene["satellite"])]
            level = PRE_COLLECTION if pattern is _OLD_USGS_ID else None
            return replace(when, sensor=sensor, scene="".join(scene.groups()), level=level)
    return _when(text)


def _hls_facts(text: str, is_sentinel: bool) -> NameFacts:
    band = _band(text)
    if band == "fmask":
        band = "hls_fmask"
    if not is_sentinel:
        return replace(_when(text), band=band, sensor="oli", scene="l30")
    if number := re.search(r"_b(\d[\da]?)(?![a-z\d])", text):
        band = _SENTINEL_BANDS.get(number[1].zfill(2), OTHER)
    return replace(_when(text), band=band, scene="s30")


def _when(text: str) -> NameFacts:
    """A year, a month or a date is known only if the name holds exactly one."""
    dates = [_date(year, month, day) for year, _, month, day in _DATE.findall(text)]
    years = {int(year) for year in _LONE_YEAR.findall(text)}
    if not dates:
        days = [_day_of_year(int(year), int(day)) for year, day in _DAY_OF_YEAR.findall(text)]
        # Beside another year, seven digits are more likely a tile's number.
        dates = [day for day in days if day and years <= {day.year}]
    years |= {date.year for date in dates if date}
    if len(years) != 1:
        return NameFacts()
    if len(dates) == 1 and dates[0]:
        return dated(dates[0])
    months = _MONTH.findall(text)
    return NameFacts(year=years.pop(), month=int(months[0]) if len(months) == 1 else None)


def _day_of_year(year: int, day: int) -> datetime.date | None:
    date = datetime.date(year, 1, 1) + datetime.timedelta(day - 1)
    return date if date.year == year else None


def _date(year: str, month: str, day: str) -> datetime.date | None:
    try:
        return datetime.date(int(year), int(month), int(day))
    except ValueError:
        return None


def _band(text: str) -> str | int | None:
    text = _last_mention(text.replace("infra_red", "infrared"))
    if _DERIVED.search(text):
        return OTHER
    if words := [band for band, pattern in _BAND_WORDS.items() if pattern.search(text)]:
        return words[0] if len(words) == 1 else OTHER
    numbers = _BAND_NUMBER.findall(text)
    if numbers:
        return int(numbers[0]) if len(numbers) == 1 else None
    return next((mask for mask, pattern in _MASK_WORDS.items() if pattern.search(text)), None)


def _last_mention(text: str) -> str:
    """Cut off band words that another word parts from the last ones, as in red_deer_1990_b1."""
    patterns = (_DERIVED, _BAND_NUMBER, *_BAND_WORDS.values())
    spans = sorted(match.span() for pattern in patterns for match in pattern.finditer(text))
    parted = [start for (_, end), (start, _) in pairwise(spans) if re.search("[a-z]{3}", text[end:start])]
    return text[max(parted, default=0) :]


def _sensor(text: str) -> str | None:
    named = {SENSOR_OF_SATELLITE[int(number)] for number in _SATELLITE.findall(text)}
    named |= set(_SENSOR.findall(text))
    return named.pop() if len(named) == 1 else None
