"""Read a manifest into jobs, and check all of it before any city runs."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bldage_map.batch.job import Job, JobSettings, has_area_to_fetch
from bldage_map.batch.paths import PathResolver, checked_text, matching_folders, name_from_path
from bldage_map.errors import InputError, LocaleError
from bldage_map.settings.files import ZONES
from bldage_map.settings.keywords import BuildingsOptions, FetchOptions, MapOptions
from bldage_map.spelling import as_keywords, reject_unknown

MAX_CITIES = 10_000

_OPTIONS = {*MapOptions.__annotations__, *FetchOptions.__annotations__, *JobSettings.model_fields}
_FILE_KEYS = {"pattern", "city", "shots", "zones", ZONES.layer_keyword, ZONES.crs_keyword}
_BUILDINGS_KEYS = {"buildings", *BuildingsOptions.__annotations__}
_NOT_TYPED = {"progress", "folder"}
_KEYS = sorted((_OPTIONS | _FILE_KEYS | _BUILDINGS_KEYS) - _NOT_TYPED)

_DEFAULTS = {"output": "{name}_age.tif"}
_PATTERN_DEFAULTS = {"city": "city.tif", "shots": "shots.gpkg", "name": "{folder}"}

Table = dict[str, Any]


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
        with _errors_in(str(path)):
            jobs = _jobs(_plain_keys(content), path.absolute().parent)
            _require_own_outputs_and_names(jobs, path.absolute())
    except UnicodeEncodeError as error:
        raise LocaleError(error.object) from None
    return jobs


@contextmanager
def _errors_in(place: str) -> Iterator[None]:
    """Say where an error lies, and name keys where it names flags."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {as_keywords(str(error))}") from None


def _plain_keys(table: Table) -> Table:
    plain = {key.lower().strip("- ").replace("-", "_"): value for key, value in table.items()}
    if len(plain) < len(table):
        raise InputError(f"A key is given twice, in two spellings, among {', '.join(table)}. Keep one.")
    return plain


def _known_keys(table: Table) -> Table:
    plain = _plain_keys(table)
    reject_unknown(plain, _KEYS, "key")
    return plain


def _jobs(content: Table, base: Path) -> list[Job]:
    defaults, tables = _defaults_and_cities(content)
    with _errors_in("[defaults]"):
        defaults = _known_keys(defaults)
    jobs = []
    for number, table in enumerate(tables, 1):
        with _errors_in(f"[[city]] {number}"):
            entries = _entries(defaults | _known_keys(table), base)
        for entry in entries:
            with _errors_in(entry["name"]):
                jobs.append(Job.parse(entry))
            if len(jobs) > MAX_CITIES:
                raise InputError(f"There are over {MAX_CITIES:,} cities. Split the manifest.")
    return jobs


def _defaults_and_cities(content: Table) -> tuple[Table, list[Table]]:
    reject_unknown(content, ["defaults", "city"], "table")
    defaults = content.get("defaults", {})
    cities = content.get("city", [])
    are_tables = isinstance(cities, list) and all(isinstance(table, dict) for table in (defaults, *cities))
    if not (cities and are_tables):
        raise InputError("Give one [[city]] entry for each city, in double brackets, and at most one [defaults].")
    return defaults, cities


def _entries(table: Table, base: Path) -> list[Table]:
    """One for each city of a [[city]] table, with its name, its defaults and absolute paths."""
    # Empty text cancels a default.
    given = _DEFAULTS | {key: value for key, value in table.items() if value != ""}
    pattern = given.pop("pattern", None)
    _require_one_kind_of_imagery(given, has_pattern=pattern is not None)
    if pattern is None:
        return [_resolved(given, base, folder=None)]
    is_fetched = has_area_to_fetch(given)
    lacks_shots = "shots" not in given and (table.get("shots") == "" or "buildings" in given)
    given = _PATTERN_DEFAULTS | given
    if is_fetched:
        del given["city"]
    if lacks_shots:
        del given["shots"]
    folders = matching_folders(checked_text("pattern", pattern), base)
    return [_resolved(given, base, folder) | {"folder": str(folder)} for folder in folders]


def _require_one_kind_of_imagery(given: Table, *, has_pattern: bool) -> None:
    city = given.get("city")
    if has_area_to_fetch(given):
        if city:
            raise InputError("It has both a `city` and an area to fetch. Keep one, or limit the map with a `boundary`.")
        return
    if not city and (city is not None or not has_pattern):
        raise InputError("It has no imagery. Give it a `city`, a `boundary` or a `pattern` of folders.")
    if not has_pattern and re.search(r"\*[/\\]$", str(city)):
        raise InputError(f"To have a city in each folder, write pattern = {city!r}. Otherwise drop the last slash.")


def _resolved(given: Table, base: Path, folder: Path | None) -> Table:
    name = checked_text("name", given["name"]) if "name" in given else _default_name(given)
    if folder:
        name = name.replace("{folder}", folder.name)
    resolver = PathResolver(manifest_folder=base, folder=folder, name=name)
    return {key: resolver.resolve(key, value) for key, value in given.items()} | {"name": name}


def _default_name(given: Table) -> str:
    imagery = given.get("city") or given.get("boundary") or "city"
    first = imagery[0] if isinstance(imagery, list) else imagery
    return name_from_path(str(first))


def _require_own_outputs_and_names(jobs: list[Job], manifest: Path) -> None:
    writers = _writers(jobs)
    names: set[str] = set()
    for job in jobs:
        if job.name in names:
            raise InputError(f"Two cities are named {job.name!r}. Give each a `name` of its own.")
        names.add(job.name)
        for given in (*job.input_paths, str(manifest)):
            if writer := writers.get(_identity(given)):
                raise InputError(
                    f"{writer.name} would overwrite {given}, an input of {job.name}. Give it another `output`."
                )


def _writers(jobs: list[Job]) -> dict[str, Job]:
    """The one job that writes each file."""
    writers: dict[str, Job] = {}
    for job in jobs:
        stacks = [job.fetched_stack] if job.fetch else []
        for file in (*job.outputs, *stacks):
            first = writers.setdefault(_identity(file), job)
            if first is not job:
                raise InputError(
                    f"{first.name} and {job.name} would both write {file}. Give each a `name` or an `output` of its "
                    "own."
                )
    return writers


def _identity(path: str | Path) -> str:
    """Equal for two spellings of one file, also where the file system ignores case."""
    return os.path.realpath(path).casefold()
