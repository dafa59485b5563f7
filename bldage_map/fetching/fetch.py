"""Fetch a stack: plan, composite tile by tile into scratch files, then write one GeoTIFF."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Unpack

import rasterio

from bldage_map.arrays import Array
from bldage_map.engine.cache import Cache
from bldage_map.errors import BldageError, InputError
from bldage_map.fetching.access import quiet_retries
from bldage_map.fetching.compositing import composite_years
from bldage_map.fetching.loading import remedy_for
from bldage_map.fetching.planning import Plan, make_plan, years_to_keep
from bldage_map.fetching.record import FETCH_TAG, EarlierFetch, FetchedYear, FetchRecord, is_foreign_record, record_path
from bldage_map.fetching.results import FetchResult, warnings_about
from bldage_map.fetching.settings import FetchSettings
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.opening import MIN_YEARS
from bldage_map.imagery.stack import SENSORS_TAG, sensors_tag
from bldage_map.imagery.writing import band_names, create_stack, require_readable
from bldage_map.products.outputs import foreign_sidecars, orphaned_sidecars, output_path
from bldage_map.products.publishing import Publication, claim, require_absent
from bldage_map.progress import Reporter
from bldage_map.public import public
from bldage_map.settings.computing import Computing
from bldage_map.settings.keywords import FetchOptions

MAX_SKIPPED_SHARE = 0.25
_GDAL_CACHE_BYTES = 32 * 2**20

YearReader = Callable[[Window], Array]


@public(FetchOptions)
def fetch(
    output: str | os.PathLike[str], *, dry_run: bool = False, overwrite: bool = False, **options: Unpack[FetchOptions]
) -> FetchResult:
    """Download the annual Landsat stack of a city. An earlier fetch of the same area is extended.

    Parameters
    ----------
    output : path
        The GeoTIFF to write.
    bbox : str or sequence of float
        The area as west, south, east and north, in degrees. Give this or `boundary`.
    boundary : path or GeoDataFrame
        The area as polygons.
    boundary_layer, boundary_crs : str, optional
        Its layer and CRS, if the file leaves them open.
    years : str or sequence of int, optional
        By default, 1984 to the last complete season.
    catalog : str or path, default "planetary-computer"
        A catalogue's name, the URL of a STAC API, or a file of saved items.
    scenes_per_year : int, default 4
        The overpasses that every part of the area gets, at most 24.
    season : str, optional
        The months to prefer, like "5-9" or "all". By default they follow the latitude.
    dry_run : bool, default False
        Only search, and write nothing.
    overwrite : bool, default False
        Replace the output. Of an earlier fetch, keep only `years`, and retry its gaps.
    cache_dir : path, optional
        The folder for scratch files.
    quiet : bool, default False
        Print nothing.
    progress : callable, optional
        Called with a `Progress` as the work goes on. Returning False cancels; the same call then resumes.

    Returns
    -------
    FetchResult
        The stack's size, and each year's scenes.
    """
    path = output_path(output)
    settings = FetchSettings.of(options)
    computing = Computing.from_keywords(options)
    if dry_run:
        return _preview(path, settings, computing.reporter, overwrite=overwrite)
    return fetch_stack(path, settings, computing, overwrite=overwrite)


def fetch_stack(path: Path, settings: FetchSettings, computing: Computing, *, overwrite: bool) -> FetchResult:
    """`fetch`, for settings that are parsed already."""
    with (
        quiet_retries(),
        claim(
            [path, record_path(path)], settings.local_inputs, overwrite=True, disposable=foreign_sidecars(path)
        ) as publication,
    ):
        earlier = EarlierFetch.at(path)
        plan = _plan(path, settings, earlier, computing.reporter, overwrite=overwrite)
        if earlier and plan.kept == earlier.record.years and not plan.scenes:
            years = plan.kept
        else:
            years = _build(settings, plan, earlier, publication, computing)
    return _result(path, plan, years, warnings_about(years))


def _preview(path: Path, settings: FetchSettings, reporter: Reporter, *, overwrite: bool) -> FetchResult:
    plan = _plan(path, settings, EarlierFetch.at(path), reporter, overwrite=overwrite)
    planned = [FetchedYear(year=year, scenes=[scene.id for scene in scenes]) for year, scenes in plan.scenes.items()]
    return _result(path, plan, [*plan.kept, *planned], warnings=[])


def _plan(
    path: Path, settings: FetchSettings, earlier: EarlierFetch | None, reporter: Reporter, *, overwrite: bool
) -> Plan:
    if not overwrite:
        _require_nothing_in_the_way(path, settings, earlier)
    kept = years_to_keep(settings, earlier, overwrite=overwrite)
    grid = earlier.raster.header.grid if earlier and kept else None
    return make_plan(settings, kept, grid, reporter)


def _require_nothing_in_the_way(path: Path, settings: FetchSettings, earlier: EarlierFetch | None) -> None:
    if path.exists() and (earlier is None or earlier.record.request != settings.request):
        raise InputError(
            f"{path} exists, and was not fetched for this area with these settings. Give another output with -o, or "
            "--overwrite."
        )
    if is_foreign_record(record_path(path)):
        raise InputError(
            f"{record_path(path)} exists, and is not a fetch's list of scenes. Move it away, or give another output "
            "with -o."
        )
    require_absent(orphaned_sidecars(foreign_sidecars(path)))


def _build(
    settings: FetchSettings, plan: Plan, earlier: EarlierFetch | None, publication: Publication, computing: Computing
) -> list[FetchedYear]:
    reporter = computing.reporter
    path = publication.targets[0]
    reporter.note(
        f"Fetching {plan.scene_count:,} scenes for {len(plan.scenes)} years: up to {plan.bytes_to_read / 1e6:,.0f} MB"
    )
    with (
        Cache.open(computing.cache_dir).scratch(path, keep_after=BldageError) as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
    ):
        known_broken = earlier.record.skipped if earlier else frozenset[str]()
        composites = composite_years(settings, plan, scratch, known_broken, reporter)
        fetched = [composite.record for composite in composites]
        years = sorted([*plan.kept, *fetched], key=lambda year: year.year)
        _require_enough(years, settings, plan, known_broken)
        readers: dict[int, YearReader] = {composite.record.year: composite.store.read for composite in composites}
        if earlier:
            readers |= {year.year: partial(_read_earlier, earlier, year.year) for year in plan.kept}
        _write(publication, plan, FetchRecord(settings.request, years), readers, reporter)
        publication.publish()
    return years


def _require_enough(
    years: list[FetchedYear], settings: FetchSettings, plan: Plan, known_broken: frozenset[str]
) -> None:
    """A scene counts as lost only if none took its place, and an earlier fetch did not already do without it."""
    chosen = plan.scene_count
    failures: dict[str, str] = {}
    lost = 0
    for year in years:
        if year.year in plan.scenes:
            new = {name: cause for name, cause in year.skipped.items() if name not in known_broken}
            shortfall = max(0, len(plan.scenes[year.year]) - len(year.scenes))
            lost += min(len(new), shortfall)
            failures |= new
    if lost > MAX_SKIPPED_SHARE * chosen:
        example = next(scene for scene in plan.candidates if scene.id in failures)
        raise BldageError(
            f"{lost} of {chosen} scenes could not be read or replaced ({example.id}, {failures[example.id]}), so "
            f"no stack was written. {remedy_for(example.hrefs['blue'])}"
        )
    usable = [year.year for year in years if year.clear_share]
    if len(usable) < min(MIN_YEARS, len(settings.wanted_years)):
        raise BldageError(
            f"Only {len(usable)} of {len(years)} years have a clear view of the area, so no stack was written. "
            "Give more --years or --scenes-per-year, or another --catalog."
        )


def _read_earlier(earlier: EarlierFetch, year: int, window: Window) -> Array:
    layer_names = earlier.raster.header.layer_names
    layers = [layer_names.index(name) for name in band_names([year])]
    return earlier.raster.read(layers, window)


def _write(
    publication: Publication, plan: Plan, record: FetchRecord, readers: dict[int, YearReader], reporter: Reporter
) -> None:
    stack = publication.aside(publication.targets[0])
    sensors = {year.year: year.sensor for year in record.years if year.clear_share and year.sensor}
    tags = {FETCH_TAG: record.to_json(), SENSORS_TAG: sensors_tag(sensors)}
    years = [year.year for year in record.years if year.clear_share]
    with reporter.step("Writing", len(plan.tiles)) as advance, create_stack(stack, plan.grid, years, tags) as file:
        for tile in plan.tiles:
            for index, year in enumerate(years):
                first_band = len(BANDS) * index + 1
                bands = list(range(first_band, first_band + len(BANDS)))
                file.write(readers[year](tile), bands, tile.ranges)
            advance()
    require_readable(stack)
    record_path(stack).write_text(record.to_json(), "utf-8")


def _result(path: Path, plan: Plan, years: list[FetchedYear], warnings: list[str]) -> FetchResult:
    return FetchResult(
        path=path,
        width=plan.grid.width,
        height=plan.grid.height,
        crs=plan.grid.crs_name,
        years=sorted(years, key=lambda year: year.year),
        fetched=list(plan.scenes),
        megabytes_to_read=round(plan.bytes_to_read / 1e6),
        warnings=warnings,
    )
