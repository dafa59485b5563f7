"""The imagery that a stored map was made from."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from bldage_map.errors import InputError
from bldage_map.imagery.averaging import at_landsat_scale
from bldage_map.imagery.opening import read_stack
from bldage_map.imagery.stack import Stack
from bldage_map.products.stored import StoredMap
from bldage_map.settings.files import ImageryFile
from bldage_map.settings.keywords import ImageryInput, ImageryOptions
from bldage_map.urls import is_remote


def imagery_of(stored: StoredMap, city: ImageryInput | None, options: ImageryOptions) -> Stack | None:
    """The `city`, or else the local imagery that the map's record names, if it still reads as it did."""
    if city is not None:
        return _open(city, options)
    record = stored.record
    recorded = next((each for each in record["inputs"] if each["role"] == "city"), None) if record else None
    if recorded is None or is_remote(recorded["name"]):
        return None
    name = Path(recorded["name"])
    folder = stored.files.classes.parent
    # The name is as it was typed, in a working folder that is not recorded.
    for path in dict.fromkeys((name, folder / name, folder.absolute().parent / name, folder / name.name)):
        with suppress(InputError, OSError):
            stack = _open(path, options)
            if stack.fingerprint == recorded["fingerprint"]:
                return stack
    return None


def _open(city: ImageryInput, options: ImageryOptions) -> Stack:
    return at_landsat_scale(read_stack(ImageryFile.of(city, options)))
