"""Say what a run would make of its inputs, without fitting anything."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import numpy as np

from bldage_map.arrays import NO_PIXELS, PixelNumbers, hashed_subset
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.stack import Stack
from bldage_map.inputs.checks import input_warnings, require_something_to_learn_from
from bldage_map.inputs.reading import Inputs, noting
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.placing import PlacedLabels, place
from bldage_map.labels.reading import NO_IMAGERY, Labels
from bldage_map.model import AgeModel
from bldage_map.products.label_list import list_labels, write_label_list
from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import claim
from bldage_map.products.record import LabelSummary
from bldage_map.public import public
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ImageryInput, MethodOptions, PathInput, ShotsInput

_READ_BUDGET_VALUES = 2 * 10**8
_REHEARSED_BLOCKS = 8
_REHEARSED_LABELS_PER_CLASS = 2


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """How a run would read its inputs.

    Attributes
    ----------
    problems : list of str
        What would stop a run.
    shots, source_labels : LabelSummary or None
        The labels that are kept, by class, and those that are dropped, by reason.
    dropped_examples : dict of str to str
        For each reason, a few of the dropped shots.
    path : Path or None
        The list of the shots, if one was written.
    averaged_to_metres : float or None
        The size to which pixels finer than Landsat's are averaged.
    share_read : float
        The share of the stack that the clear shares, and the shots without imagery, come from. With an output,
        it takes in every shot.
    """

    city: str
    files: int
    width: int
    height: int
    crs: str
    pixel_metres: float
    averaged_to_metres: float | None
    years: list[int]
    bands: list[str]
    observations_by_year: list[int]
    sensors: list[str] | None
    units: str
    units_from: str
    season_months: list[int]
    clear_share_by_year: list[float]
    share_read: float
    breaks: list[int]
    classes: list[str]
    shots: LabelSummary | None
    source_labels: LabelSummary | None
    dropped_examples: dict[str, str]
    path: Path | None
    warnings: list[str]
    problems: list[str]

    def __repr__(self) -> str:
        imagery = f"{self.width:,} x {self.height:,} pixels, {len(self.years)} years"
        shots = sum(self.shots.used_per_class) if self.shots else 0
        return f"Inspection({imagery}, {shots:,} shots, {len(self.problems)} problems, {len(self.warnings)} warnings)"


@dataclass(frozen=True, kw_only=True)
class _ImagerySample:
    """Clear shares are of the pixels that have any data."""

    clear_shares: list[float]
    share_read: float
    without_imagery: PixelNumbers


@public(MethodOptions)
def inspect_city(
    city: ImageryInput,
    shots: ShotsInput = None,
    *,
    output: PathInput | None = None,
    overwrite: bool = False,
    **options: Unpack[MethodOptions],
) -> Inspection:
    """Check a run's inputs in seconds, without fitting.

    Parameters
    ----------
    city, shots, **options
        As for `map_city`.
    output : path, optional
        A .csv, or a .gpkg that opens styled in QGIS, to list every shot with its years or why it is dropped.
    overwrite : bool, default False
        Replace an existing output.

    Returns
    -------
    Inspection
        Imagery that cannot be opened and an output that cannot be written raise InputError. All else that would
        stop a run is in its `problems`.
    """
    problems: list[str] = []
    breaks = Breaks.parse(options.get("breaks"))
    model = AgeModel.from_keywords({**options, "quiet": True, "recipe": None, "class_shares": None})
    with noting(problems):
        model = AgeModel.from_keywords({**options, "quiet": True})
    files = InputFiles.of(city, shots, options)
    path = None if output is None else output_path(output, (".csv", ".gpkg"))
    if path and not files.shots:
        raise InputError("There are no shots to list. Give --shots, or leave out -o.")
    inputs = model.read(files, problems)
    if not problems:
        with model, noting(problems):
            _rehearse(model, inputs)

    stack = inputs.stack
    placed = _placed_shots(inputs) if path else []
    if placed:
        labelled = np.unique(np.concatenate([part.cover.pixels for part in placed]))
    else:
        labelled = inputs.shots.pixels if inputs.shots else NO_PIXELS
    sample = _read_sample(stack, labelled, at_every_label=bool(placed))
    kept = inputs.shots and inputs.shots.where(~np.isin(inputs.shots.pixels, sample.without_imagery), NO_IMAGERY)
    if path and placed:
        with claim([path], inputs.paths, overwrite, journals(path)) as publication:
            listed = list_labels(placed, stack.grid, sample.without_imagery)
            write_label_list(publication.aside(path), listed, inputs.class_names)
            publication.publish()
    return Inspection(
        city=stack.name,
        files=len(stack.rasters),
        width=stack.own_grid.width,
        height=stack.own_grid.height,
        crs=stack.grid.crs_name,
        pixel_metres=_pixel_metres(stack.own_grid),
        averaged_to_metres=None if stack.grid == stack.own_grid else _pixel_metres(stack.grid),
        years=list(stack.years),
        bands=list(BANDS),
        observations_by_year=[sum(each.year == year for each in stack.observations) for year in stack.years],
        sensors=list(stack.sensors) if stack.sensors else None,
        units=stack.units_name,
        units_from=stack.units_basis,
        season_months=sorted(stack.season),
        clear_share_by_year=sample.clear_shares,
        share_read=sample.share_read,
        breaks=list(breaks.years),
        classes=inputs.class_names,
        shots=LabelSummary.of(kept, breaks.class_count) if kept else None,
        source_labels=LabelSummary.of(inputs.source.labels, breaks.class_count) if inputs.source else None,
        dropped_examples=inputs.shots.dropped_examples if inputs.shots else {},
        path=path if placed else None,
        warnings=input_warnings(replace(inputs, shots=kept), model.recipe),
        problems=problems,
    )


def _pixel_metres(grid: Grid) -> float:
    return round(math.sqrt(grid.pixel_area()), 1)


def _placed_shots(inputs: Inputs) -> list[PlacedLabels]:
    """There is a list even if every shot is dropped, when it is needed most."""
    stack = inputs.stack
    try:
        return [place(file, stack.grid, inputs.breaks, stack.years[-1]) for file in inputs.files.shots]
    except InputError:
        return []  # It is among the problems already.


def _rehearse(model: AgeModel, inputs: Inputs) -> None:
    """Raise what a run would. More ground only makes its checks easier to pass, so a sample that passes settles it."""
    source = inputs.source and replace(inputs.source, labels=_few_of(inputs.source.labels))
    sample = replace(inputs, shots=inputs.shots and _few_of(inputs.shots), source=source)
    try:
        _survey(model, sample, _REHEARSED_BLOCKS)
    except InputError:
        _survey(model, inputs, most_blocks=None)


def _survey(model: AgeModel, inputs: Inputs, most_blocks: int | None) -> None:
    with model.workspace() as workspace:
        _, inputs = model.survey(inputs, workspace, most_blocks)
        if inputs.shots or inputs.source:
            require_something_to_learn_from(inputs, model.recipe)
        if inputs.source and model.recipe.source.use:
            inputs.source.survey(model.recipe.source.rows, workspace)


def _few_of(labels: Labels) -> Labels:
    chosen = []
    for age_class in np.unique(labels.classes):
        members = np.flatnonzero(labels.trains & (labels.classes == age_class))
        chosen.append(members[hashed_subset(labels.pixels[members], _REHEARSED_LABELS_PER_CLASS)])
    return replace(labels.where(np.sort(np.concatenate(chosen))), unbuilt=NO_PIXELS)


def _read_sample(stack: Stack, pixels: PixelNumbers, *, at_every_label: bool) -> _ImagerySample:
    grid = stack.grid
    windows = grid.window.split(*stack.read_shape)
    values_each = len(BANDS) * len(stack.observations) * windows[0].height * windows[0].width
    chosen = hashed_subset(np.arange(len(windows)), max(2, _READ_BUDGET_VALUES // values_each))

    labelled = PixelSet(pixels=pixels, width=grid.width)
    if at_every_label:
        chosen = np.union1d(chosen, np.flatnonzero([len(labelled.indexes_in(window)) for window in windows]))
    has_imagery = np.ones(len(labelled.pixels), bool)
    clear_by_year = np.zeros(len(stack.years))
    seen_pixels = 0
    pixels_read = 0
    for window in (windows[index] for index in chosen):
        clear = stack.read(window).max(axis=1) > 0
        seen = clear.max(axis=0)
        clear_by_year += clear.sum(axis=(1, 2))
        seen_pixels += int(seen.sum())
        pixels_read += seen.size
        indexes = labelled.indexes_in(window)
        has_imagery[indexes] = seen[labelled.positions(indexes, window)]
    return _ImagerySample(
        clear_shares=(clear_by_year / max(seen_pixels, 1)).round(3).tolist(),
        share_read=round(pixels_read / (grid.height * grid.width), 3),
        without_imagery=pixels[~has_imagery],
    )
