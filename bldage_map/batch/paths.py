"""Turn a manifest's paths into absolute ones, with their placeholders filled in."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bldage_map.errors import InputError
from bldage_map.recipes import recipe_file
from bldage_map.urls import is_remote, without_secrets

# Under a pattern, these lie in each city's folder.
_OWN_INPUTS = {"city", "shots", "mask", "zones", "buildings", "boundary"}
_PATH_KEYS = _OWN_INPUTS | {"output", "source", "source_labels", "recipe", "catalog", "cache_dir"}
_MAY_BE_SEVERAL = {"city", "shots", "source"}


@dataclass(frozen=True, kw_only=True)
class PathResolver:
    """`folder` is the city's own, if a pattern matched it."""

    manifest_folder: Path
    folder: Path | None
    name: str

    def resolve(self, key: str, value: Any) -> Any:
        """The value of any key, with its paths made absolute."""
        if key not in _PATH_KEYS:
            return value
        if key in _MAY_BE_SEVERAL and isinstance(value, list):
            return [self._resolve_one(key, item) for item in value]
        return self._resolve_one(key, value)

    def _resolve_one(self, key: str, value: Any) -> Any:
        if key == "shots" and isinstance(value, dict):
            if "file" not in value:
                raise InputError('A table among the shots has no file. Write it like {file = "a.csv", layer = "b"}.')
            return value | {"file": self._absolute(key, value["file"])}
        return self._absolute(key, value)

    def _absolute(self, key: str, value: Any) -> str:
        text = checked_text(key, value)
        if _is_a_name(key, text):
            return text
        text = text.replace("{name}", self.name).replace("{folder}", str(self.folder or "."))
        if not text or is_remote(text):
            return text
        base = self.folder if self.folder and key in _OWN_INPUTS else self.manifest_folder
        return os.path.normpath(base / _typed_path(text))


def checked_text(key: str, value: Any) -> str:
    """A path or a name, which may hold placeholders."""
    if not isinstance(value, str):
        raise InputError(f"{key} is {value!r}. It must be text in quotes.")
    # In double quotes, TOML reads the backslash of a Windows path as an escape.
    if re.search(r"[\x00-\x1f]", value):
        raise InputError(f"{key} is {value!r}. It must be text without escapes; write paths with /.")
    for word in re.findall(r"\{\w*\}", value):
        if word not in ("{name}", "{folder}"):
            raise InputError(f"{key} holds {word}, which is not filled in. Use {{name}} or {{folder}}.")
    return value


def matching_folders(pattern: str, base: Path) -> list[Path]:
    matches = glob.iglob(str(_typed_path(pattern)), root_dir=base)  # noqa: PTH207
    folders = sorted(base / match for match in matches if (base / match).is_dir())
    if not folders:
        raise InputError(f"The pattern {pattern!r} matches no folder under {base}. Correct it, or add a city's folder.")
    return folders


def name_from_path(path: str) -> str:
    """The last part of a path that tells one city from another.

    >>> name_from_path("data/oslo/city.tif"), name_from_path("lyon/*.tif")
    ('oslo', 'lyon')
    """
    without_query = without_secrets(path).partition("?")[0]
    stems = [Path(part).stem for part in Path(without_query).parts if not glob.has_magic(part)]
    return next((stem for stem in reversed(stems) if stem != "city"), "city")


def _is_a_name(key: str, text: str) -> bool:
    """Recipes and catalogues may be given by name."""
    if key == "recipe":
        return not recipe_file(text)
    return key == "catalog" and "." not in text


def _typed_path(text: str) -> Path:
    """Backslashes count as separators everywhere, so that a manifest typed on Windows runs on the server."""
    return Path(text.replace("\\", "/")).expanduser()
