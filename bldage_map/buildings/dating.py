"""Date every building in one call: read, estimate and write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from bldage_map.buildings.estimating import Estimate, estimate, teachers
from bldage_map.buildings.imagery import Imagery
from bldage_map.buildings.output import ESTIMATED, KNOWN, SUFFIXES, DatedLayer
from bldage_map.buildings.register import Register, read_register
from bldage_map.buildings.scores import HeldOutScore
from bldage_map.labels.reading import describe_dropped
from bldage_map.model import AgeModel
from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import Publication, claim
from bldage_map.products.spreadsheets import require_rows_fit
from bldage_map.public import public
from bldage_map.settings.inputs import BuildingsFile, InputFiles
from bldage_map.settings.keywords import DatingOptions, ImageryInput, LabelInput, PathInput, ShotsInput

if TYPE_CHECKING:
    import geopandas as gpd

# One year that holds more of a register than this is probably its placeholder.
_SUSPECT_SHARE = 1 / 3


@dataclass(frozen=True, kw_only=True, eq=False)
class DatedBuildings:
    """The buildings with their ages, and how far to trust them.

    Attributes
    ----------
    buildings : geopandas.GeoDataFrame
        In their order, with their own fields and those of docs/buildings.md.
    path : Path or None
        The file, if one was written.
    known, estimated : int
        How many kept their exact year, and how many were given one.
    in_blank_areas : int
        How many of the estimated ones stand far from any known year.
    doubtful : int
        How many known years look wrong. They have an ``age_looks_like``.
    left_out : dict of str to int
        How many got no age, by reason.
    scattered, blank_areas : HeldOutScore or None
        The scores with known years hidden one by one, and with whole areas hidden. None if too few years are exact.
    """

    buildings: gpd.GeoDataFrame
    path: Path | None
    breaks: list[int]
    classes: list[str]
    read_from: str
    known: int
    estimated: int
    in_blank_areas: int
    doubtful: int
    left_out: dict[str, int]
    scattered: HeldOutScore | None
    blank_areas: HeldOutScore | None
    warnings: list[str]

    def __repr__(self) -> str:
        return f"DatedBuildings({self.known:,} known, {self.estimated:,} estimated, {self.doubtful:,} doubtful)"


@public(DatingOptions)
def date_buildings(
    city: ImageryInput,
    buildings: LabelInput,
    shots: ShotsInput = None,
    output: PathInput | None = None,
    **options: Unpack[DatingOptions],
) -> DatedBuildings:
    """Fill the gaps in a register: give every building a year, an 80% range and class probabilities.

    Parameters
    ----------
    city : path, URL or xarray object
        Landsat imagery in any form of docs/inputs.md.
    buildings : path or GeoDataFrame
        Footprints, lots or points, with any share of their years known.
    shots : path, GeoDataFrame or a list of them, optional
        More dated buildings. They are needed if the buildings have no years of their own.
    output : path, optional
        A .gpkg, which opens styled in QGIS, or a .parquet, .csv or .xlsx. Without one, nothing is written.
    **options
        ``predictors``: fields of the buildings to learn from, such as floors or use. The others, such as ``breaks``,
        ``year_field`` and ``overwrite``, are the command line's with underscores.

    Returns
    -------
    DatedBuildings

    Raises
    ------
    InputError
        If an input cannot be used, or fewer than 12 years are known.
    """
    files = InputFiles.of(city, shots, options)
    wanted = BuildingsFile.of(buildings, options, has_shots=bool(files.shots))
    model = AgeModel.from_keywords(options)
    if output is None:
        return stage_buildings(model, files, wanted)
    path = output_path(output, SUFFIXES)
    inputs = [*files.named_paths, *filter(None, [wanted.file.path])]
    with claim([path], inputs, options.get("overwrite", False), journals(path)) as publication:
        result = stage_buildings(model, files, wanted, publication, path)
        publication.publish()
    return result


def stage_buildings(
    model: AgeModel,
    files: InputFiles,
    wanted: BuildingsFile,
    publication: Publication | None = None,
    path: Path | None = None,
) -> DatedBuildings:
    """Date the buildings, and write them aside, ready to publish as `path`. The model is closed afterwards."""
    reporter = model.computing.reporter
    with model:
        inputs = model.read(replace(files, shots=(), mask=None, boundary=None))
        if publication:
            publication.protect(inputs.paths)
        stack = inputs.stack
        with reporter.step("Reading the buildings"):
            register = read_register(
                wanted.file, files.shots, wanted.predictors, stack.grid, model.breaks, stack.years[-1]
            )
        if path and path.suffix.lower() == ".xlsx":
            require_rows_fit(len(register.features))
        known = teachers(register.sites, model.seed)
        reporter.note(
            f"Buildings: {len(register.features):,} ({register.read_from}); {len(known):,} years to learn from"
        )
        with model.workspace() as workspace:
            imagery = Imagery.survey(register.sites, inputs, model, workspace)
            found = estimate(imagery, known, reporter)

    layer = DatedLayer.of(register, found, model.breaks)
    if publication and path:
        with reporter.step("Writing"):
            layer.write(publication.aside(path))
    sources = layer.features["age_source"]
    return DatedBuildings(
        buildings=layer.features,
        path=path,
        breaks=list(model.breaks.years),
        classes=layer.class_names,
        read_from=register.read_from,
        known=int((sources == KNOWN).sum()),
        estimated=int((sources == ESTIMATED).sum()),
        in_blank_areas=int(found.in_blank_area[: len(sources)].sum()),
        doubtful=int(layer.features["age_looks_like"].count()),
        left_out=register.left_out,
        scattered=found.scattered,
        blank_areas=found.blank_areas,
        warnings=list(_warnings(register, imagery, found)),
    )


def _warnings(register: Register, imagery: Imagery, found: Estimate) -> Iterator[str]:
    sites = register.sites
    if register.unread:
        yield (
            f"Some years were not used ({describe_dropped(register.unread)}). `bldage-map inspect -o` lists them, "
            "given the file as --shots."
        )
    years, counts = np.unique(sites.year_low[sites.is_exact], return_counts=True)
    if counts.max(initial=0) > _SUSPECT_SHARE * counts.sum():
        yield (
            f"{counts.max() / counts.sum():.0%} of the known years are {years[counts.argmax()]:.0f}. "
            "If that stands for unknown, empty those values and run again."
        )
    if unseen := np.count_nonzero((sites.stands & ~sites.is_exact & ~imagery.seen)[: len(register.features)]):
        yield f"Buildings without imagery: {unseen:,}. Their years rest on their shapes and neighbours alone."
    if found.scattered is None:
        yield "Too few years are exact to score the estimates, so nothing has checked them."
    elif found.scattered.mean_error > found.scattered.median_error:
        yield "The estimates did no better than the median year on held-out buildings. Date more buildings."
