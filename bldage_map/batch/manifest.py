"""Read a manifest into jobs, and check all of it before any city runs."""

from __future__ import annotations

import glob
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bldage_map.batch.keys import KEYS, OWN_INPUTS, PATHS, checked
from bldage_map.errors import InputError, LocaleError
from bldage_map.products.outputs import MapFiles, journals, output_path
from bldage_map.recipes import load_recipe, recipe_file
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.lists import parse_season, parse_years
from bldage_map.settings.shares import parse_shares
from bldage_map.spelling import reject_unknown
from bldage_map.urls import is_remote, without_secrets

MAX_CITIES = 10_000
_DEFAULTS: dict[str, Any] = {"output": "{name}_age.tif", "time_limit": 6 * 3600, "settle": 5}


@dataclass(frozen=True)
class Job:
    """One city. `settings` holds its manifest keys, with absolute paths."""

    name: str
    settings: dict[str, Any]

    @property
    def files(self) -> MapFiles:
        return MapFiles(Path(self.settings["output"]))

    @property
    def outputs(self) -> list[Path]:
        return [*self.files.all[:-1], *([self.files.zones] if self.settings.get("zones") else []), self.files.record]

    @property
    def disposable(self) -> list[Path]:
        return [*self.files.disposable, *(journals(self.files.zones) if self.settings.get("zones") else [])]

    @property
    def fetches(self) -> bool:
        return _fetches(self.settings)

    def options(self, keys: Iterable[str]) -> dict[str, Any]:
        """Those of the keys that are set, as a quiet function's options."""
        return {key: self.settings[key] for key in keys if self.settings.get(key, "") != ""} | {"quiet": True}

    def paths(self, *keys: str) -> list[str]:
        values = [self.settings.get(key) or [] for key in keys]
        return [path for value in values for path in ([value] if isinstance(value, str) else value)]

    @property
    def inputs(self) -> list[str]:
        others = {"output", "cache_dir", "recipe", "catalog", *(["city"] if self.fetches else [])}
        given = self.paths(*(key for key in PATHS if key not in others))
        return given + [path for path in self.paths("recipe") if recipe_file(path)]


def read_manifest(path: Path) -> list[Job]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}. Check the path.") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f"{path} is not TOML in UTF-8: {error}. Quote text, and write Windows paths with / or in 'single quotes'."
        ) from None
    try:
        jobs = _jobs(_plain_keys(content), path.absolute().parent)
        _check_together(jobs, path.absolute())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeEncodeError as error:
        raise LocaleError(error.object) from None
    return jobs


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    plain = {key.lower().strip("- ").replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"A key is given twice, in two spellings, among {', '.join(table)}. Keep one.")
    return plain


def _jobs(content: dict[str, Any], base: Path) -> list[Job]:
    reject_unknown(content, ["defaults", "city"], "table")
    defaults, entries = content.get("defaults", {}), content.get("city")
    if not (
        isinstance(defaults, dict)
        and entries
        and isinstance(entries, list)
        and all(isinstance(e, dict) for e in entries)
    ):
        raise InputError("Give one [[city]] entry for each city, in double brackets, and at most one [defaults].")
    shared, jobs = _entry(defaults, "[defaults]"), []
    for number, entry in enumerate(entries, 1):
        given = shared | _entry(entry, f"[[city]] {number}")
        # An empty `shots` stays, to cancel a pattern's shots.gpkg too.
        settings = _DEFAULTS | {key: value for key, value in given.items() if value != "" or key == "shots"}
        jobs += [_job(settings, base, folder, number) for folder in _folders(settings.get("pattern"), base)]
        if len(jobs) > MAX_CITIES:
            raise InputError(f"There are over {MAX_CITIES:,} cities. Split the manifest.")
    return jobs


def _entry(table: dict[str, Any], where: str) -> dict[str, Any]:
    try:
        plain = _plain_keys(table)
        reject_unknown(plain, KEYS, "key")
        return {key: checked(key, value) for key, value in plain.items()}
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _folders(pattern: str | None, base: Path) -> list[Path | None]:
    if pattern is None:
        return [None]
    matches = (base / match for match in glob.iglob(str(_typed_path(pattern)), root_dir=base))  # noqa: PTH207
    if not (folders := sorted(match for match in matches if match.is_dir())):
        raise InputError(f"The pattern {pattern!r} matches no folder under {base}. Correct it, or add a city's folder.")
    return [*folders]


def _job(entry: dict[str, Any], base: Path, folder: Path | None, number: int) -> Job:
    settings = {"city": "city.tif", "shots": "shots.gpkg", "name": "{folder}"} | entry if folder else dict(entry)
    if _fetches(entry):
        if entry.get("city"):
            raise InputError(f"[[city]] {number} has both a `city` and an area to fetch. Keep one.")
        settings["city"] = settings.get("boundary") or "city"
    if not settings.get("city"):
        raise InputError(f"[[city]] {number} has no imagery. Give it a `city`, a `boundary` or a `pattern` of folders.")
    if not folder and re.search(r"\*[/\\]$", str(settings["city"])):
        raise InputError(
            f"[[city]] {number}: write pattern = {settings['city']!r} for a city in each folder, or drop the last "
            "slash."
        )
    name = settings.pop("name", None) or _name_from(settings["city"])
    name = name.replace("{folder}", folder.name) if folder else name
    for key in PATHS & settings.keys():
        if _is_path(key, settings[key]):
            settings[key] = _resolved(settings[key], folder if folder and key in OWN_INPUTS else base, name, folder)
    settings.pop("pattern", None)
    if _fetches(settings):
        settings["city"] = str(Path(settings["output"]).with_suffix("")) + "_stack.tif"
    try:
        _check_settings(settings)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return Job(name, settings | ({"folder": str(folder)} if folder else {}))


def _fetches(settings: dict[str, Any]) -> bool:
    return bool(settings.get("boundary") or settings.get("bbox"))


def _is_path(key: str, value: Any) -> bool:
    """Recipes and catalogues may be given by name."""
    return bool(recipe_file(value)) if key == "recipe" else key != "catalog" or "." in value


def _name_from(city: str | list[str]) -> str:
    parts = Path(without_secrets(city if isinstance(city, str) else city[0]).partition("?")[0]).parts
    plain = [Path(part).stem for part in parts if not glob.has_magic(part)]
    return next((part for part in reversed(plain) if part != "city"), "city")


def _resolved(value: str | list[str], base: Path, name: str, folder: Path | None) -> Any:
    if isinstance(value, list):
        return [_resolved(item, base, name, folder) for item in value]
    text = value.replace("{name}", name).replace("{folder}", str(folder or "."))
    return text if not text or is_remote(text) else os.path.normpath(base / _typed_path(text))


def _typed_path(text: str) -> Path:
    """Backslashes count as separators everywhere, so that a manifest typed on Windows runs on the server."""
    return Path(text.replace("\\", "/")).expanduser()


def _check_settings(settings: dict[str, Any]) -> None:
    output_path(settings["output"])
    load_recipe(settings.get("recipe"))
    Breaks.parse(settings.get("source_breaks"))
    count = Breaks.parse(settings.get("breaks")).class_count
    if "class_shares" in settings:
        parse_shares(settings["class_shares"], count)
    parsers = {"years": parse_years, "source_years": parse_years, "season": parse_season, "source_season": parse_season}
    for key, parse in parsers.items():
        if key in settings:
            parse(settings[key])
    if bool(settings.get("source")) != bool(settings.get("source_labels")):
        raise InputError("A source city needs both `source` (its imagery) and `source_labels` (its years).")
    if _fetches(settings):
        _check_fetching(settings)


def _check_fetching(settings: dict[str, Any]) -> None:
    # These load the STAC libraries, which other manifests do without.
    from bldage_map.fetching.area import Area
    from bldage_map.fetching.catalogue import locate

    if "bbox" in settings and "boundary" in settings:
        raise InputError("There is both a `bbox` and a `boundary`. Keep one.")
    if "bbox" in settings:
        Area.of_bbox(settings["bbox"])
    # A saved catalogue is an input like any other: if it is missing, only its city fails.
    if "catalog" in settings and not _is_path("catalog", settings["catalog"]):
        locate(settings["catalog"])


def _check_together(jobs: list[Job], manifest: Path) -> None:
    def place(path: str | Path) -> str:
        """Equal for two spellings of one file, also where the file system ignores case."""
        return os.path.realpath(path).casefold()

    writers: dict[str, Job] = {}
    for job in jobs:
        for file in (*job.outputs, *(job.paths("city") if job.fetches else ())):
            if (other := writers.setdefault(place(file), job)) is not job:
                raise InputError(
                    f"{other.name} and {job.name} would both write {file}. Give each a `name` or an `output` of its "
                    "own."
                )
    names: set[str] = set()
    for job in jobs:
        if job.name in names:
            raise InputError(f"Two cities are named {job.name!r}. Give each a `name` of its own.")
        names.add(job.name)
        for given in (*job.inputs, str(manifest)):
            if writer := writers.get(place(given)):
                raise InputError(
                    f"{writer.name} would overwrite {given}, an input of {job.name}. Give it another `output`."
                )
