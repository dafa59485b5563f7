"""A manifest's keys: the command line's options, and a few of the batch's own."""

import math
import re
from typing import Any

from bldage_map.errors import InputError
from bldage_map.settings.keywords import FetchOptions, MapOptions

MAP_KEYS = [key for key in MapOptions.__annotations__ if key not in ("quiet", "progress")]
KEYS = [
    "name",
    "pattern",
    "city",
    "shots",
    "output",
    "time_limit",
    "memory_limit",
    "settle",
    "quiet",
    "zones",
    "zones_layer",
    "zones_crs",
    *(key for key in FetchOptions.__annotations__ if key not in MapOptions.__annotations__),
    *MAP_KEYS,
]
# Under a pattern, these lie in each city's folder.
OWN_INPUTS = {"city", "shots", "mask", "zones", "boundary"}
PATHS = OWN_INPUTS | {"output", "source", "source_labels", "recipe", "catalog", "cache_dir"}
# These change how a city is run, never its map.
OPERATIONAL = {
    "workers",
    "tile_size",
    "scheduler",
    "cache_dir",
    "overwrite",
    "quiet",
    "time_limit",
    "memory_limit",
    "settle",
    "folder",
}

_SWITCHES = {"overwrite", "band_major", "source_band_major", "quiet"}
_LOWEST = {"seed": 0, "workers": 1, "tile_size": 1, "scenes_per_year": 1}
_SEVERAL_PATHS = {"city", "shots", "source"}
_LISTS = {"bbox", "breaks", "source_breaks", "years", "source_years", "bands", "source_bands", "class_shares"}
_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_MEGABYTES = {"": 1, "m": 1, "mb": 1, "mib": 1, "g": 1024, "gb": 1024, "gib": 1024}
_AMOUNTS = {"time_limit": _SECONDS, "settle": _SECONDS, "memory_limit": _MEGABYTES}


def checked(key: str, value: Any) -> Any:
    """The value as the command line would take it.

    >>> checked("breaks", [1945, 1984]), checked("time_limit", "1.5 h"), checked("workers", "2")
    ('1945,1984', 5400.0, 2)
    """
    if value == "":
        return value
    if key in _SWITCHES:
        return _require(key, value, isinstance(value, bool), "true or false, without quotes")
    if key in _LOWEST:
        return int(
            _require(
                key,
                value,
                str(value).isdecimal() and int(value) >= _LOWEST[key],
                f"a whole number from {_LOWEST[key]} up",
            )
        )
    if key in _AMOUNTS:
        return _amount(key, value)
    if key in _LISTS and not isinstance(value, dict | bool):
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)
    texts = value if key in _SEVERAL_PATHS and isinstance(value, list) else [value]
    _require(key, value, all(isinstance(text, str) for text in texts), "text in quotes")
    if key in PATHS or key == "name":
        _require_known_placeholders(key, texts)
    # In double quotes, TOML reads the backslash of a Windows path as an escape.
    escaped = re.search(r"[\x00-\x1f]", "".join(texts))
    return _require(key, value, not escaped, "text without escapes; write paths with /")


def _require_known_placeholders(key: str, texts: list[str]) -> None:
    for word in re.findall(r"\{\w*\}", " ".join(texts)):
        if word not in ("{name}", "{folder}"):
            raise InputError(f"{key} holds {word}, which is not filled in. Use {{name}} or {{folder}}.")


def _amount(key: str, value: Any) -> float:
    units = _AMOUNTS[key]
    match = re.fullmatch(r"(\d+\.?\d*) *([a-z]*)", str(value).lower().strip())
    amount = float(match[1]) * units.get(match[2], math.nan) if match else math.nan
    example = 'seconds, or text like "30m" or "2h"' if units is _SECONDS else 'megabytes, or text like "4GB"'
    _require(key, value, amount > 0 or (amount == 0 and key == "settle"), example)
    return amount


def _require(key: str, value: Any, holds: bool, expected: str) -> Any:
    if not holds:
        raise InputError(f"{key} is {value!r}. It must be {expected}.")
    return value
