"""Read and check every input before any work is done."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from bldage_map.errors import InputError
from bldage_map.imagery.discovery import ImageryInput
from bldage_map.imagery.opening import open_stack, require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.breaks import BREAKS_TAG, Breaks
from bldage_map.labels.inputs import MASK, SHOTS, SOURCE, LabelFile, LabelInput, Role
from bldage_map.labels.masks import Mask
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.reading import Labels, read_labels
from bldage_map.options import ImageryOptions, InputOptions
from bldage_map.pipeline.registers import remembered_labels, remembered_mask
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
    imagery: ImageryOptions = {key: options[key] for key in ImageryOptions.__annotations__ if key in options}  # type: ignore[assignment,literal-required]
    return open_stack(city, **imagery)


def label_files(given: ShotsInput, role: Role, options: InputOptions) -> list[LabelFile]:
    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [
        LabelFile(
            data,
            role,
            year_field=options.get("year_field"),
            layer=options.get("layer"),
            crs=options.get("shots_crs"),
            x_field=options.get("x_field"),
            y_field=options.get("y_field"),
            shares_options=len(several) > 1,
        )
        for data in several
    ]


def mask_file(options: InputOptions) -> LabelFile | None:
    return _label_file(options.get("mask"), MASK, None, options.get("mask_layer"), options.get("mask_crs"), options)


def _source_file(options: InputOptions) -> LabelFile | None:
    how = options.get("source_year_field"), options.get("source_layer"), options.get("source_crs")
    return _label_file(options.get("source_labels"), SOURCE, *how, options)


def _label_file(
    data: LabelInput | None,
    role: Role,
    year_field: str | None,
    layer: str | None,
    crs: str | None,
    options: InputOptions,
) -> LabelFile | None:
    return (
        None
        if data is None
        else LabelFile(data, role, year_field, layer, crs, options.get("x_field"), options.get("y_field"))
    )


def read_source(options: InputOptions, target_breaks: Breaks) -> Source | None:
    imagery, file = options.get("source"), _source_file(options)
    if imagery is None and file is None and options.get("source_breaks") is None:
        return None
    if imagery is None or file is None:
        raise InputError("A source city needs both --source (its imagery) and --source-labels (its years).")
    stack = _open_source_stack(imagery, options)
    recorded = LabelRaster.open(file, stack.grid).source.header.tags.get(BREAKS_TAG) if file.is_raster else None
    breaks = Breaks.parse(options.get("source_breaks") or recorded or target_breaks.years)
    if breaks.count != target_breaks.count:
        raise InputError(
            f"The source's breaks ({breaks}) make {breaks.count} classes, and the city's ({target_breaks}) "
            f"{target_breaks.count}. Give --source-breaks as many years as --breaks."
        )
    breaks.require_visible(stack.years[-1], "--source-breaks")
    labels = remembered_labels(file, stack.grid, breaks, stack.years[-1], options)
    if sum(map(bool, labels.per_class(breaks.count))) < 2:
        raise InputError(
            f"All labels in {file.name} fall in one class of {breaks}. Give a source with buildings of several ages."
        )
    return Source(stack, labels, breaks)


def _open_source_stack(imagery: ImageryInput, options: InputOptions) -> Stack:
    try:
        stack = open_stack(
            imagery,
            years=options.get("source_years"),
            bands=options.get("source_bands"),
            sensor=options.get("source_sensor"),
            units=options.get("source_units"),
            band_major=options.get("source_band_major", False),
            season=options.get("source_season") or options.get("season"),
        )
    except InputError as error:
        message = str(error)
        for option in ("years", "bands", "band-major", "sensor", "units", "season"):
            message = message.replace(f"--{option}", f"--source-{option}")
        raise InputError(message) from None
    require_enough_years(stack.years, stack.name)
    return stack


def default_output(city: ImageryInput) -> Path:
    """In the working folder, since the imagery's own is often shared or read-only."""
    if not isinstance(city, str | os.PathLike):
        return Path("city_age.tif")
    parts = Path(os.path.abspath(without_secrets(str(city)))).parts  # noqa: PTH100
    name = next((part for part in reversed(parts[1:]) if not set(part) & set("*?[")), "city")
    return Path(f"{Path(name).stem}_age.tif")
