"""Read and check every input before any work is done."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from bldage_map.engine.registers import remembered_labels, remembered_mask
from bldage_map.errors import InputError
from bldage_map.imagery.opening import read_stack, require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import Mask
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.reading import Labels, read_labels
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.settings.files import MASK, SHOTS, SOURCE, ImageryFile, LabelFile, Role
from bldage_map.settings.keywords import ImageryInput, InputOptions, LabelInput
from bldage_map.urls import without_secrets

ShotsInput: TypeAlias = "LabelInput | Sequence[LabelInput] | None"


@dataclass(frozen=True)
class Source:
    stack: Stack
    labels: Labels
    breaks: Breaks


@dataclass(frozen=True)
class Inputs:
    stack: Stack
    breaks: Breaks
    shots: Labels | None
    mask: Mask | None
    source: Source | None
    label_files: tuple[LabelFile, ...]

    @property
    def class_names(self) -> list[str]:
        return self.breaks.names(self.stack.years[-1])

    @property
    def files(self) -> list[Path]:
        labels = [file.path for file in self.label_files if file.path]
        return [*self.stack.files, *(self.source.stack.files if self.source else ()), *labels]


def read_inputs(city: ImageryInput, shots: ShotsInput, options: InputOptions) -> Inputs:
    breaks, stack = Breaks.parse(options.get("breaks")), open_city(city, options)
    require_enough_years(stack.years, stack.name)
    breaks.require_visible(stack.years[-1])
    shot_files, mask, source_labels = (label_files(shots, SHOTS, options), mask_file(options), _source_file(options))
    return Inputs(
        stack,
        breaks,
        read_labels(shot_files, stack.grid, breaks, stack.years[-1]) if shot_files else None,
        remembered_mask(mask, stack.grid, options) if mask else None,
        read_source(options, breaks),
        (*shot_files, *filter(None, (mask, source_labels))),
    )


def open_city(city: ImageryInput, options: InputOptions) -> Stack:
    return read_stack(ImageryFile.of(city, options))


def label_files(given: ShotsInput, role: Role, options: InputOptions) -> list[LabelFile]:
    return list(LabelFile.several(given, role, options))


def mask_file(options: InputOptions) -> LabelFile | None:
    return next(iter(label_files(options.get("mask"), MASK, options)), None)


def _source_file(options: InputOptions) -> LabelFile | None:
    return next(iter(label_files(options.get("source_labels"), SOURCE, options)), None)


def read_source(options: InputOptions, target_breaks: Breaks) -> Source | None:
    imagery, file = options.get("source"), _source_file(options)
    if imagery is None and file is None and options.get("source_breaks") is None:
        return None
    if imagery is None or file is None:
        raise InputError("A source city needs both --source (its imagery) and --source-labels (its years).")
    stack = _open_source_stack(imagery, options)
    recorded = LabelRaster.open(file, stack.grid).source.header.tags.get(BREAKS_TAG) if file.is_raster else None
    breaks = Breaks.parse(options.get("source_breaks") or recorded or target_breaks.years)
    if breaks.class_count != target_breaks.class_count:
        raise InputError(
            f"The source's breaks ({breaks}) make {breaks.class_count} classes, and the city's ({target_breaks}) "
            f"{target_breaks.class_count}. Give --source-breaks as many years as --breaks."
        )
    breaks.require_visible(stack.years[-1], "--source-breaks")
    labels = remembered_labels(file, stack.grid, breaks, stack.years[-1], options)
    if sum(map(bool, labels.per_class(breaks.class_count))) < 2:
        raise InputError(
            f"All labels in {file.name} fall in one class of {breaks}. Give a source with buildings of several ages."
        )
    return Source(stack, labels, breaks)


def _open_source_stack(imagery: ImageryInput, options: InputOptions) -> Stack:
    season = options.get("source_season") or options.get("season")
    stack = read_stack(ImageryFile.of(imagery, {**options, "source_season": season}, "source_"))
    require_enough_years(stack.years, stack.name)
    return stack


def default_output(city: ImageryInput) -> Path:
    """In the working folder, since the imagery's own is often shared or read-only."""
    if not isinstance(city, str | os.PathLike):
        return Path("city_age.tif")
    parts = Path(os.path.abspath(without_secrets(str(city)))).parts  # noqa: PTH100
    name = next((part for part in reversed(parts[1:]) if not set(part) & set("*?[")), "city")
    return Path(f"{Path(name).stem}_age.tif")
