"""One city of a batch, parsed into the same settings as the command line's."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from bldage_map.products.outputs import MapFiles, journals, output_path
from bldage_map.recipes import Recipe, load_recipe, recipe_file
from bldage_map.settings.base import Settings, Whole
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.computing import Computing
from bldage_map.settings.files import ZONES, ImageryFile, LabelFile
from bldage_map.settings.inputs import BuildingsFile, InputFiles
from bldage_map.settings.lists import split_list
from bldage_map.settings.shares import parse_shares

if TYPE_CHECKING:
    from bldage_map.fetching.settings import FetchSettings

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_MEGABYTES = {"": 1, "m": 1, "mb": 1, "mib": 1, "g": 1024, "gb": 1024, "gib": 1024}


def _amount(given: object, units: Mapping[str, int], expected: str) -> float:
    """A number with an optional unit.

    >>> _amount("1.5 h", _SECONDS, "a time")
    5400.0
    """
    match = re.fullmatch(r"(?P<number>\d+\.?\d*) *(?P<unit>[a-z]*)", str(given).lower().strip())
    if not match or match["unit"] not in units:
        raise ValueError(f"It must be {expected}")
    return float(match["number"]) * units[match["unit"]]


Seconds = Annotated[float, BeforeValidator(partial(_amount, units=_SECONDS, expected='seconds, or text like "2h"'))]
Megabytes = Annotated[float, BeforeValidator(partial(_amount, units=_MEGABYTES, expected='MB, or text like "4GB"'))]


class JobSettings(Settings):
    """The keys that no other group of settings holds. `folder` is the one that a `pattern` matched."""

    name: str
    output: Annotated[Path, BeforeValidator(output_path)]
    folder: Path | None = None
    seed: Whole = Field(0, ge=0)
    overwrite: StrictBool = False
    time_limit: Seconds = Field(6 * 3600, gt=0)
    memory_limit: Megabytes | None = Field(None, gt=0)
    settle: Seconds = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """`entry_json` is what it was parsed from, and what the worker process is sent."""

    entry_json: str
    settings: JobSettings
    inputs: InputFiles
    zones: LabelFile | None
    buildings: BuildingsFile | None
    fetch: FetchSettings | None
    recipe: Recipe
    recipe_file: Path | None
    breaks: Breaks
    class_shares: tuple[float, ...] | None
    computing: Computing

    @classmethod
    def parse(cls, entry: Mapping[str, Any]) -> Job:
        """From a manifest's entry that has its defaults and absolute paths. No imagery or labels are read."""
        settings = JobSettings.from_keywords(entry)
        if has_area_to_fetch(entry):
            fetch = _fetch_settings(entry)
            stack = f"{settings.output.with_suffix('')}_stack.tif"
            # Here `years` says which to fetch; the stack's bands are named.
            inputs = InputFiles.of(stack, entry.get("shots"), {**entry, "years": None, "boundary": None})
        else:
            fetch = None
            inputs = InputFiles.of(entry["city"], entry.get("shots"), entry)
        breaks = Breaks.parse(entry.get("breaks"))
        return cls(
            entry_json=json.dumps(entry, default=str),
            settings=settings,
            inputs=inputs,
            zones=LabelFile.of(entry["zones"], ZONES, entry) if "zones" in entry else None,
            buildings=_buildings(entry, inputs),
            fetch=fetch,
            recipe=load_recipe(entry.get("recipe")),
            recipe_file=recipe_file(entry.get("recipe")),
            breaks=breaks,
            class_shares=_class_shares(entry.get("class_shares"), breaks),
            computing=Computing.from_keywords(entry).but(quiet=True),
        )

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def files(self) -> MapFiles:
        return MapFiles(self.settings.output)

    @property
    def outputs(self) -> list[Path]:
        """The record comes last, so that it is published last."""
        others = [file for file in self.files.all if file != self.files.record]
        return [*others, *self.layers, self.files.record]

    @property
    def layers(self) -> list[Path]:
        """The GeoPackages that its keys ask for."""
        asked = {self.files.zones: self.zones, self.files.buildings: self.buildings}
        return [path for path, given in asked.items() if given]

    @property
    def disposable(self) -> list[Path]:
        return [*self.files.disposable, *(journal for layer in self.layers for journal in journals(layer))]

    @property
    def fetched_stack(self) -> Path:
        """Where the imagery goes, if there is an area to fetch."""
        return Path(self.inputs.city.data)

    @property
    def files_by_key(self) -> dict[str, list[ImageryFile | LabelFile]]:
        """Every file that the map is made from, under the manifest's key for it."""
        source = self.inputs.source
        candidates: dict[str, list[ImageryFile | LabelFile | None]] = {
            "boundary": [self.fetch.boundary] if self.fetch else [self.inputs.boundary],
            "buildings": [self.buildings.file] if self.buildings else [],
            "city": [self.inputs.city],
            "mask": [self.inputs.mask],
            "shots": list(self.inputs.shots),
            "source": [source.imagery] if source else [],
            "source_labels": [source.labels] if source else [],
            "zones": [self.zones],
        }
        return {key: list(filter(None, files)) for key, files in candidates.items() if any(files)}

    @property
    def input_paths(self) -> list[str]:
        """The paths, patterns and URLs that the user provides. A fetched stack is not among them."""
        files_by_key = self.files_by_key
        if self.fetch:
            del files_by_key["city"]
        paths = [path for files in files_by_key.values() for file in files for path in paths_of(file)]
        if self.recipe_file:
            paths.append(str(self.recipe_file))
        return paths


def paths_of(file: ImageryFile | LabelFile) -> list[str]:
    """Imagery may be given as several paths."""
    return [file.data] if isinstance(file.data, str) else list(file.data)


def has_area_to_fetch(entry: Mapping[str, Any]) -> bool:
    """Beside a `city`, a `boundary` only limits the map."""
    return "bbox" in entry or ("boundary" in entry and "city" not in entry)


def _buildings(entry: Mapping[str, Any], inputs: InputFiles) -> BuildingsFile | None:
    if "buildings" not in entry:
        return None
    return BuildingsFile.of(entry["buildings"], entry, has_shots=bool(inputs.shots))


def _fetch_settings(entry: Mapping[str, Any]) -> FetchSettings:
    # These load the STAC libraries, which other manifests do without.
    from bldage_map.fetching.catalogue import locate
    from bldage_map.fetching.settings import FetchSettings

    settings = FetchSettings.of(entry)
    # A misspelt name stops the batch. A saved catalogue is an input like any other: if missing, only its city fails.
    if settings.catalog and not Path(settings.catalog).is_absolute():
        locate(str(settings.catalog))
    return settings


def _class_shares(given: object, breaks: Breaks) -> tuple[float, ...] | None:
    if given is None:
        return None
    # As one text, so that the items of a list may be percentages too.
    text = given if isinstance(given, str) else ",".join(split_list(given))
    return parse_shares(text, breaks.class_count)
