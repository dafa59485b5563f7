"""Make a map: read the inputs, run the steps, and write the files."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from bldage_map.engine.describing import describe, source_name
from bldage_map.engine.fitting import require_something_to_learn_from
from bldage_map.engine.inputs import Inputs, ShotsInput, default_output, read_inputs
from bldage_map.engine.publish import write_map
from bldage_map.engine.record import MapResult
from bldage_map.engine.session import open_workspace
from bldage_map.engine.steps import run_steps
from bldage_map.fingerprints import content_digest
from bldage_map.grid import Grid
from bldage_map.products.outputs import MapFiles, output_path
from bldage_map.products.publishing import Publication, claim
from bldage_map.products.report import write_report
from bldage_map.products.stored import StoredMap, read_json
from bldage_map.progress import Reporter
from bldage_map.public import public
from bldage_map.recipes import Recipe, load_recipe
from bldage_map.settings.computing import Computing
from bldage_map.settings.files import LabelFile
from bldage_map.settings.keywords import ImageryInput, MapOptions
from bldage_map.settings.shares import parse_shares


@public(MapOptions)
def map_city(
    city: ImageryInput,
    shots: ShotsInput = None,
    output: str | os.PathLike[str] | None = None,
    **options: Unpack[MapOptions],
) -> MapResult:
    """Map building age, and write the map with its legend, probabilities, confidence and record.

    `city` is a file, folder, pattern, URL or xarray object; `shots` is a file or GeoDataFrame, or several.
    The options are the command line's, with underscores. Bad input raises InputError before any fitting.
    """
    files = MapFiles(output_path(output or default_output(city)))
    texts = [given for given in (city, shots, *options.values()) if isinstance(given, str | os.PathLike)]
    named = map(Path, filter(os.path.exists, texts))
    with claim(files.all, named, options.get("overwrite", False), files.disposable) as publication:
        result = map_aside(city, shots, publication, options)
        publication.publish()
    return replace(result, path=files.classes)


def map_aside(
    city: ImageryInput,
    shots: ShotsInput,
    publication: Publication,
    options: MapOptions,
    batch: dict[str, str] | None = None,
    zones: LabelFile | None = None,
) -> MapResult:
    """Write a map's files, ready to publish. `batch` is what a batch wants recorded of the inputs."""
    started, reporter, output = time.perf_counter(), Computing.from_keywords(options).reporter, publication.targets[0]
    recipe, inputs = load_recipe(options.get("recipe")), read_inputs(city, shots, options)
    publication.protect(inputs.files)
    write_zones = _zone_writer(zones, inputs.stack.grid) if zones else None
    require_something_to_learn_from(inputs, recipe)
    given_shares = options.get("class_shares")
    known_shares = None if given_shares is None else np.array(parse_shares(given_shares, inputs.breaks.class_count))
    with open_workspace(options, reporter, output) as workspace:
        workspace.runner.seconds["inputs"] = time.perf_counter() - started
        _announce(inputs, recipe, reporter)
        run = run_steps(inputs, recipe, known_shares, workspace, output)
        aside = MapFiles(publication.aside(output))
        with workspace.runner.timed("publish"):
            write_map(aside, run.layers, run.tally, inputs, run.key, workspace)
        with workspace.runner.timed("report"):
            result = describe(run, output)
            _write_report(aside, MapFiles(output), result)
    if write_zones:
        write_zones(aside)
    written = {file.name: content_digest(file) for file in (*aside.all, aside.zones) if file.exists()}
    seconds = {step: round(spent, 3) for step, spent in workspace.runner.seconds.items()}
    result = replace(result, files=written, batch=batch, seconds=seconds)
    aside.record.write_text(json.dumps(result.to_record(), indent=1, ensure_ascii=False) + "\n", "utf-8")
    return result


def _zone_writer(zones: LabelFile, grid: Grid) -> Callable[[MapFiles], None]:
    """The zones are read now, so that a bad file stops the run before any fitting."""
    from bldage_map.products.zones import read_zones, zone_table

    features, shapes = read_zones(zones, grid)
    return lambda files: zone_table(StoredMap.open(files.classes), features, shapes).write(files.zones)


def _write_report(aside: MapFiles, earlier: MapFiles, result: MapResult) -> None:
    """The assessment of an identical earlier map still holds."""
    if assessment := read_json(earlier.assessment, result.run):
        shutil.copyfile(earlier.assessment, aside.assessment)
    write_report(aside.report, StoredMap.open(aside.classes), result.to_record(), assessment)


def _announce(inputs: Inputs, recipe: Recipe, reporter: Reporter) -> None:
    stack = inputs.stack
    size = f"{stack.grid.width:,} x {stack.grid.height:,} pixels"
    reporter.note(
        f"Imagery: {size}, {len(stack.years)} years from {stack.years[0]} to {stack.years[-1]}, {stack.units_name}"
    )
    if inputs.shots:
        reporter.note(f"Shots:   {inputs.shots.read_from}")
    reporter.note(f"Breaks:  {inputs.breaks}")
    source = inputs.source if recipe.source.use else None
    detail = f" ({source.labels.read_from}; breaks {source.breaks})" if source else ""
    reporter.note(f"Source:  {source_name(inputs, recipe)}{detail}")
