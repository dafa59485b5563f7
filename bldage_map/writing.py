"""Write a map's Dataset as rasters, with their legend, report and record."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
from affine import Affine

from bldage_map.arrays import Indexes
from bldage_map.engine.cache import Cache
from bldage_map.engine.runner import Runner, open_runner
from bldage_map.engine.scratch import Scratch
from bldage_map.engine.store import Store
from bldage_map.engine.storing import store_rasters
from bldage_map.errors import InputError
from bldage_map.fingerprints import content_digest, digest
from bldage_map.grid import Grid, Window
from bldage_map.products import legend
from bldage_map.products.cogs import Cog
from bldage_map.products.outputs import MapFiles, output_path
from bldage_map.products.publishing import Publication, claim
from bldage_map.products.raster_styles import write_styles
from bldage_map.products.rasters import MapRaster, rasters_of
from bldage_map.products.record import (
    COMPUTING_ENCODING,
    CRS_ATTRIBUTE,
    INPUTS_ENCODING,
    RECORD_ATTRIBUTE,
    SHAPE_ATTRIBUTE,
    TRANSFORM_ATTRIBUTE,
    FitRecord,
    MapResult,
    now,
)
from bldage_map.products.report import report_name, write_report
from bldage_map.products.stored import CLASSES_TAG, LAST_YEAR_TAG, RUN_TAG, StoredMap, read_json
from bldage_map.public import public
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.settings.computing import Computing
from bldage_map.settings.keywords import ComputingOptions, PathInput
from bldage_map.variables import CLASS_DIMENSION, MAIN_RASTER

if TYPE_CHECKING:
    import xarray as xr

_PIXEL_TOLERANCE = 0.001


@public(ComputingOptions)
def write_map(
    result: xr.Dataset,
    output: PathInput,
    *,
    name: str | None = None,
    overwrite: bool = False,
    **computing: Unpack[ComputingOptions],
) -> MapResult:
    """Compute a map and write it as GeoTIFFs, with its legend, report and record.

    Parameters
    ----------
    result : xarray.Dataset
        From `AgeModel.predict`. It may have been cropped or masked. A variable that you add to it is written to
        ``<output>_<variable>.tif``.
    output : path
        The class raster. The other files go beside it.
    name : str, optional
        The place's name, for the report's title. The default is the output's.
    overwrite : bool
        Whether to replace existing files.
    **computing
        As for `AgeModel`, whose own settings are the default.

    Returns
    -------
    MapResult
    """
    _grid_window(result)
    # Opened from a file, a result may hold its CRS as a variable.
    result = result.drop_vars("spatial_ref", errors="ignore")
    files = MapFiles(output_path(output), tuple(raster.name for raster in rasters_of(result)))
    carried = result[CLASS_DIMENSION].encoding
    own = carried.get(COMPUTING_ENCODING, Computing())
    settings = Computing.from_keywords({**vars(own), **computing})
    with claim(files.all, carried.get(INPUTS_ENCODING, ()), overwrite, files.disposable) as publication:
        written = stage_files(result, publication, settings, name=name)
        publication.publish()
    return replace(written, path=files.classes)


def stage_files(
    result: xr.Dataset,
    publication: Publication,
    computing: Computing,
    *,
    name: str | None = None,
    batch: dict[str, str] | None = None,
    outlines: str | None = None,
    write_zones: Callable[[MapFiles], None] | None = None,
) -> MapResult:
    """Write a map's files aside, ready to publish.

    `batch` is what a batch wants recorded of the inputs. `outlines` take the place of the boundary's.
    """
    window = _grid_window(result)
    grid = _stack_grid(result).cropped(window)
    fit = FitRecord.from_json(result.attrs[RECORD_ATTRIBUTE])
    fit = replace(fit, outlines=outlines or fit.outlines)
    rasters = rasters_of(result)
    output = publication.targets[0]
    aside = MapFiles(publication.aside(output), tuple(raster.name for raster in rasters))
    names = Breaks.parse(fit.breaks).names(fit.years[-1])
    shots = np.array([(row - window.row, col - window.col) for row, col, _ in fit.training_shots]).reshape(-1, 2).T

    with Cache.open(computing.cache_dir).scratch() as scratch, open_runner(computing) as runner:
        runner.seconds.update(fit.seconds)
        with runner.timed("predict"):
            stores, tally = store_rasters(result, rasters, grid, shots=shots, runner=runner, scratch=scratch)
        written = MapResult(
            **vars(replace(fit.cropped(window), run=digest(fit.run, grid, tally.content))),
            path=output,
            name=report_name(name, output),
            created=now(),
            classes=tally.classes(names),
            far_share=tally.far_share,
            mean_confidence=tally.mean_confidence,
            files={},
            batch=batch,
        )
        with runner.timed("publish"):
            _write_rasters(aside, stores, grid, written, runner, scratch)
        with runner.timed("report"):
            _write_report(aside, MapFiles(output), written)
    if write_zones:
        write_zones(aside)

    digests = {file.name: content_digest(file) for file in (*aside.all, *aside.layers) if file.exists()}
    seconds = {step: round(spent, 3) for step, spent in runner.seconds.items()}
    written = replace(written, files=digests, seconds=seconds)
    aside.record.write_text(json.dumps(written.to_record(), indent=1, ensure_ascii=False) + "\n", "utf-8")
    return written


def _grid_window(result: xr.Dataset) -> Window:
    """The part of the stack's grid that a result covers."""
    attributes = getattr(result, "attrs", {})
    if RECORD_ATTRIBUTE not in attributes or not hasattr(result, "data_vars"):
        raise InputError("This is not a result of AgeModel.predict, or it has lost its attrs. Give write_map one.")
    whole = _stack_grid(result).coordinates()
    rows = _positions(result, whole["y"])
    cols = _positions(result, whole["x"])
    is_window = all(len(line) and line[0] >= 0 and (np.diff(line) == 1).all() for line in (rows, cols))
    class_count = len(json.loads(attributes[RECORD_ATTRIBUTE])["breaks"]) + 1
    if not is_window or result.sizes.get(CLASS_DIMENSION) != class_count:
        raise InputError(
            "The result no longer lies on its stack's grid, or lacks periods. Only crop or mask it; to write a "
            "resampled variable, use its `rio.to_raster`."
        )
    return Window(int(rows[0]), int(cols[0]), len(rows), len(cols))


def _positions(result: xr.Dataset, axis: xr.DataArray) -> Indexes:
    """Where the result's pixels lie along one of the stack's axes; -1 for those that are not the stack's."""
    centres = axis.variable.to_index()
    tolerance = _PIXEL_TOLERANCE * abs(axis.attrs.get("resolution", 1))
    return np.asarray(centres.get_indexer(result.indexes.get(axis.dims[0], []), method="nearest", tolerance=tolerance))


def _stack_grid(result: xr.Dataset) -> Grid:
    transform = Affine(*map(float, result.attrs[TRANSFORM_ATTRIBUTE]))
    height, width = map(int, result.attrs[SHAPE_ATTRIBUTE])
    return Grid(crs=result.attrs[CRS_ATTRIBUTE], transform=transform, height=height, width=width)


def _write_rasters(
    files: MapFiles, stores: dict[MapRaster, Store], grid: Grid, written: MapResult, runner: Runner, scratch: Scratch
) -> None:
    names = [each.name for each in written.classes]
    tags = {
        BREAKS_TAG: str(Breaks.parse(written.breaks)),
        CLASSES_TAG: ";".join(names),
        LAST_YEAR_TAG: str(written.years[-1]),
        RUN_TAG: written.run,
    }
    cogs = [
        Cog(
            path=files.raster(raster.name),
            raster=raster,
            grid=grid,
            read=store.read,
            filled=sorted(store.present),
            colours=legend.class_colours(len(names)) if raster.name == MAIN_RASTER else (),
            tags=tags,
        )
        for raster, store in stores.items()
    ]
    largest_first = sorted(cogs, key=lambda cog: -len(cog.raster.band_names))
    with runner.reporter.step("Writing"), ThreadPoolExecutor(runner.workers) as executor:
        list(executor.map(lambda cog: cog.write(scratch.path), largest_first))
    write_styles(files, grid, Breaks.parse(written.breaks), written.years[-1], written.run)
    legend.write_attribute_table(files.attribute_table, names, [each.pixels for each in written.classes])


def _write_report(aside: MapFiles, earlier: MapFiles, written: MapResult) -> None:
    """The assessment of an identical earlier map still holds."""
    if assessment := read_json(earlier.assessment, written.run):
        shutil.copyfile(earlier.assessment, aside.assessment)
    write_report(aside.report, StoredMap.open(aside.classes), written.to_record(), assessment)
