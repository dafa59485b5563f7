"""Say what a run would make of its inputs, without fitting anything."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar, Unpack

import numpy as np

from bldage_map.arrays import hashed_subset
from bldage_map.engine.cautions import input_warnings
from bldage_map.engine.inputs import Inputs, ShotsInput, label_files, mask_file, open_city, read_source
from bldage_map.engine.record import LabelSummary
from bldage_map.engine.rehearsal import rehearse
from bldage_map.engine.session import open_workspace
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.opening import require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.labels.masks import PixelSet, read_mask
from bldage_map.labels.reading import NO_IMAGERY, Labels, read_labels
from bldage_map.progress import Reporter
from bldage_map.public import public
from bldage_map.recipes import load_recipe
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import SHOTS
from bldage_map.settings.keywords import ImageryInput, InputOptions
from bldage_map.settings.shares import parse_shares
from bldage_map.spelling import for_caller

_READ_BUDGET_VALUES = 2 * 10**8
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Inspection:
    """Clear shares, and shots without imagery, come from the `share_read` of the stack that was read."""

    city: str
    files: int
    width: int
    height: int
    crs: str
    pixel_metres: float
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
    warnings: list[str]
    problems: list[str]


@public(InputOptions)
def inspect_city(
    city: ImageryInput,
    shots: ShotsInput = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    class_shares: str | Sequence[float] | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    **options: Unpack[InputOptions],
) -> Inspection:
    """Imagery that cannot be opened raises InputError. All else that would stop a run is listed in `problems`."""
    breaks, stack, problems = Breaks.parse(options.get("breaks")), open_city(city, options), list[str]()

    def attempt(step: Callable[[], _Value]) -> _Value | None:
        try:
            return step()
        except InputError as error:
            problems.append(for_caller(str(error)))
            return None

    files, mask, last = label_files(shots, SHOTS, options), mask_file(options), stack.years[-1]
    attempt(lambda: require_enough_years(stack.years, stack.name))
    attempt(lambda: breaks.require_visible(last))
    labels = attempt(lambda: read_labels(files, stack.grid, breaks, last)) if files else None
    buildings = attempt(lambda: read_mask(mask, stack.grid) if mask else None)
    method = attempt(lambda: load_recipe(recipe)) or load_recipe(None)
    if class_shares is not None:
        attempt(lambda: parse_shares(class_shares, breaks.class_count))
    source = attempt(lambda: read_source(options, breaks))
    if not problems:
        inputs = Inputs(stack, breaks, labels, buildings, source, ())
        with open_workspace({"cache_dir": cache_dir}, Reporter(quiet=True)) as workspace:
            attempt(lambda: rehearse(inputs, method, workspace))
    clear, share_read, labels = _read_sample(stack, labels)
    return Inspection(
        city=stack.name,
        files=len(stack.rasters),
        width=stack.grid.width,
        height=stack.grid.height,
        crs=stack.grid.crs_name,
        pixel_metres=round(stack.grid.pixel_area() ** 0.5, 1),
        years=list(stack.years),
        bands=list(BANDS),
        observations_by_year=[sum(o.year == year for o in stack.observations) for year in stack.years],
        sensors=list(stack.sensors) if stack.sensors else None,
        units=stack.units_name,
        units_from=stack.units_basis,
        season_months=sorted(stack.season),
        clear_share_by_year=clear,
        share_read=share_read,
        breaks=list(breaks.years),
        classes=breaks.names(last),
        shots=LabelSummary.of(labels, breaks.class_count) if labels else None,
        source_labels=LabelSummary.of(source.labels, breaks.class_count) if source else None,
        warnings=input_warnings(Inputs(stack, breaks, labels, None, source, ()), method),
        problems=problems,
    )


def _read_sample(stack: Stack, labels: Labels | None) -> tuple[list[float], float, Labels | None]:
    """Clear share by year among pixels that have any data, from a bounded number of windows."""
    grid, windows = stack.grid, stack.grid.window.split(*stack.read_shape)
    values_each = len(BANDS) * len(stack.observations) * windows[0].height * windows[0].width
    chosen: list[Window] = [
        windows[i] for i in hashed_subset(np.arange(len(windows)), max(2, _READ_BUDGET_VALUES // values_each))
    ]
    labelled = PixelSet(labels.pixels if labels else np.empty(0, np.int64), grid.width)
    by_year, seen_pixels, has_imagery = np.zeros(len(stack.years)), 0, np.ones(len(labelled.pixels), bool)
    for window in chosen:
        clear = stack.read(window).max(axis=1) > 0
        seen, indexes = clear.max(axis=0), labelled.indexes_in(window)
        by_year, seen_pixels = by_year + clear.sum(axis=(1, 2)), seen_pixels + int(seen.sum())
        has_imagery[indexes] = seen[labelled.positions(indexes, window)]
    share_read = sum(window.height * window.width for window in chosen) / (grid.height * grid.width)
    shares = (by_year / max(seen_pixels, 1)).round(3).tolist()
    return shares, round(share_read, 3), labels.where(has_imagery, NO_IMAGERY) if labels else None
