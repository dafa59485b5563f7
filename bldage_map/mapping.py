"""Map a city in one call: fit, predict and write."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bldage_map.engine.limits import require_space
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.model import AgeModel
from bldage_map.products.boundary import Boundary
from bldage_map.products.outlines import boundary_outlines, zone_outlines
from bldage_map.products.outputs import MapFiles, output_path
from bldage_map.products.publishing import Publication, claim
from bldage_map.products.rasters import rasters_of
from bldage_map.products.record import MapResult
from bldage_map.products.stored import StoredMap
from bldage_map.public import public
from bldage_map.settings.files import LabelFile
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ImageryInput, MapOptions, PathInput, ShotsInput
from bldage_map.urls import without_secrets
from bldage_map.writing import stage_files


@public(MapOptions)
def map_city(
    city: ImageryInput, shots: ShotsInput = None, output: PathInput | None = None, **options: Unpack[MapOptions]
) -> MapResult:
    """Map building age and write the files, as the command does.

    This is `AgeModel.fit`, `AgeModel.predict` and `write_map`, except that the output is checked first and that an
    interrupted run resumes.

    Parameters
    ----------
    city, shots
        As for `AgeModel.fit`.
    output : path, optional
        The class raster. The default is ``<city>_age.tif`` in the working folder.
    **options
        The keywords of `AgeModel` and of its `fit`, ``overwrite``, and ``name`` as for `write_map`.

    Returns
    -------
    MapResult
    """
    outputs = MapFiles(output_path(output or default_output(city)))
    files = InputFiles.of(city, shots, options)
    model = AgeModel.from_keywords(options)
    with claim(outputs.all, files.named_paths, options.get("overwrite", False), outputs.disposable) as publication:
        result = stage_map(model, files, publication, name=options.get("name"))
        publication.publish()
    return replace(result, path=outputs.classes)


def stage_map(
    model: AgeModel,
    files: InputFiles,
    publication: Publication,
    *,
    name: str | None = None,
    batch: dict[str, str] | None = None,
    zones: LabelFile | None = None,
    fetched_area: LabelFile | None = None,
) -> MapResult:
    """Fit the model and write its map aside, ready to publish. The model is closed afterwards.

    `fetched_area` does not limit the map, and is only outlined in its report.
    """
    output = publication.targets[0]
    model.computing = model.computing.but(resume_as=output)
    with model:
        inputs = model.read(files)
        publication.protect(inputs.paths)
        grid = inputs.stack.own_grid
        write_zones, outlines = _prepare_zones(zones, grid) if zones else (None, None)
        if fetched_area and not outlines:
            with suppress(InputError):  # An area that has no polygons has no outline.
                outlines = boundary_outlines(Boundary.open(fetched_area, grid), grid, grid)
        result = model.fit(inputs).predict()
        # Overviews add about what compression saves.
        bands = sum(len(raster.band_names) for raster in rasters_of(result))
        require_space(output.parent, model.mapped_pixels * bands, "Free some, or give another output with -o.")
        return stage_files(
            result, publication, model.computing, name=name, batch=batch, outlines=outlines, write_zones=write_zones
        )


def default_output(city: ImageryInput) -> Path:
    """In the working folder, since the imagery's own is often shared or read-only."""
    if not isinstance(city, str | os.PathLike):
        return Path("city_age.tif")
    parts = Path(os.path.abspath(without_secrets(str(city)))).parts  # noqa: PTH100
    name = next((part for part in reversed(parts[1:]) if not set(part) & set("*?[")), "city")
    return Path(f"{Path(name).stem}_age.tif")


def _prepare_zones(zones: LabelFile, grid: Grid) -> tuple[Callable[[MapFiles], None], str | None]:
    """What writes their summary, and their outlines. They are read now, so a bad file stops the run before any fit."""
    from bldage_map.products.zone_statistics import MapStatistics
    from bldage_map.products.zones import read_zones, zone_table

    features = read_zones(zones, grid)

    def write(files: MapFiles) -> None:
        zone_table(MapStatistics(StoredMap.open(files.classes)), features).write(files.zones)

    return write, zone_outlines(features, grid)
