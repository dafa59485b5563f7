"""Read every input of a map."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bldage_map.arrays import NO_PIXELS, PixelNumbers
from bldage_map.engine.cache import Cache
from bldage_map.engine.runner import Runner
from bldage_map.engine.source import SourceCity
from bldage_map.engine.survey import City
from bldage_map.errors import InputError
from bldage_map.imagery.averaging import at_landsat_scale
from bldage_map.imagery.opening import read_stack, require_enough_years
from bldage_map.imagery.stack import Stack
from bldage_map.inputs.cached import cached_labels, cached_mask
from bldage_map.inputs.mask_checks import require_buildings
from bldage_map.labels.masks import Mask, RasterMask
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.reading import NO_IMAGERY, Labels, read_labels, require_classed
from bldage_map.products.boundary import Boundary
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.settings.files import SHOTS, SOURCE, LabelFile
from bldage_map.settings.inputs import InputFiles, SourceFiles
from bldage_map.spelling import for_caller


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What was read from the `files`, and how many `seconds` that took."""

    files: InputFiles
    stack: Stack
    breaks: Breaks
    shots: Labels | None
    mask: Mask | None
    boundary: Boundary | None
    source: SourceCity | None
    seconds: float

    @property
    def class_names(self) -> list[str]:
        return self.breaks.names(self.stack.years[-1])

    @property
    def paths(self) -> list[Path]:
        """Every local file that was read."""
        source_paths = self.source.stack.files if self.source else []
        return [*self.stack.files, *source_paths, *self.files.named_paths]

    @property
    def answered_pixels(self) -> PixelNumbers:
        return np.union1d(self.shots.pixels, self.shots.unbuilt) if self.shots else NO_PIXELS

    def seen_in(self, city: City, runner: Runner) -> Inputs:
        """The inputs without the shots that turn out to have no imagery."""
        if not self.shots:
            return self
        shots = self.shots.where(city.has_imagery(self.shots.pixels, runner), NO_IMAGERY)
        if not shots.trains.any():
            raise InputError(f"Every shot lies where {self.stack.name} has no data. Check that it covers them.")
        return replace(self, shots=shots)


@contextmanager
def noting(problems: list[str] | None) -> Iterator[None]:
    """Add bad input to a list of problems, and go on. Without a list, it raises as usual."""
    try:
        yield
    except InputError as error:
        if problems is None:
            raise
        problems.append(for_caller(str(error)))


def read_inputs(
    files: InputFiles, breaks: Breaks, cache: Cache, problems: list[str] | None = None, *, keeps_ranges: bool
) -> Inputs:
    """With a list for the `problems`, whatever cannot be read is left out, except the city's imagery.

    Unless the recipe `keeps_ranges`, shots whose years span classes are set aside.
    """
    started = time.perf_counter()
    stack = at_landsat_scale(read_stack(files.city))
    last_year = stack.years[-1]
    shots = mask = boundary = source = None
    with noting(problems):
        require_enough_years(stack.years, stack.name)
    with noting(problems):
        breaks.require_visible(last_year)
    with noting(problems):
        if files.shots:
            labels = read_labels(list(files.shots), stack.grid, breaks, last_year)
            shots = labels if keeps_ranges else require_classed(labels, SHOTS)
    with noting(problems):
        mask = _read_mask(files.mask, stack, shots, cache) if files.mask else None
    with noting(problems):
        boundary = Boundary.open(files.boundary, stack.grid) if files.boundary else None
    with noting(problems):
        source = _read_source(files.source, breaks, cache) if files.source else None
    seconds = time.perf_counter() - started
    return Inputs(
        files=files,
        stack=stack,
        breaks=breaks,
        shots=shots,
        mask=mask,
        boundary=boundary,
        source=source,
        seconds=seconds,
    )


def _read_mask(file: LabelFile, stack: Stack, shots: Labels | None, cache: Cache) -> Mask:
    mask = cached_mask(file, stack.grid, cache)
    # Values that the user has named are meant.
    if isinstance(mask, RasterMask) and not file.values:
        require_buildings(mask.raster, file.name, stack, shots.pixels if shots else NO_PIXELS)
    return mask


def _read_source(files: SourceFiles, city_breaks: Breaks, cache: Cache) -> SourceCity:
    stack = at_landsat_scale(read_stack(files.imagery))
    require_enough_years(stack.years, stack.name)
    breaks = files.breaks or _recorded_breaks(files, stack) or city_breaks
    if breaks.class_count != city_breaks.class_count:
        raise InputError(
            f"The source's breaks ({breaks}) make {breaks.class_count} classes, and the city's ({city_breaks}) "
            f"{city_breaks.class_count}. Give --source-breaks as many years as --breaks."
        )
    breaks.require_visible(stack.years[-1], "--source-breaks")
    labels = require_classed(cached_labels(files.labels, stack.grid, breaks, stack.years[-1], cache), SOURCE)
    if np.count_nonzero(labels.per_class(breaks.class_count)) < 2:
        raise InputError(
            f"All labels in {files.labels.name} fall in one class of {breaks}. Give a source with buildings of "
            "several ages."
        )
    return SourceCity(stack=stack, labels=labels, breaks=breaks)


def _recorded_breaks(files: SourceFiles, stack: Stack) -> Breaks | None:
    if not files.labels.is_raster:
        return None
    recorded = LabelRaster.open(files.labels, stack.grid).source.header.tags.get(BREAKS_TAG)
    return Breaks.parse(recorded) if recorded else None
