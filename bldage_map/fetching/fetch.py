"""Fetch a stack: plan, composite tile by tile into scratch files, then write one GeoTIFF."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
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
from bldage_map.fetching.planning import Plan, Wish, make_plan
from bldage_map.fetching.record import FETCH_TAG, EarlierFetch, FetchedYear, FetchRecord, is_foreign_record, record_path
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
_THIN_YEAR = 0.5


@dataclass(frozen=True)
class FetchResult:
    """`fetched` are the years that this call read, or after a dry run would read."""

    path: Path
    width: int
    height: int
    crs: str
    years: list[FetchedYear]
    fetched: list[int]
    megabytes_to_read: int
    warnings: list[str]


@public(FetchOptions)
def fetch(
    output: str | os.PathLike[str], *, dry_run: bool = False, overwrite: bool = False, **options: Unpack[FetchOptions]
) -> FetchResult:
    """Build an annual stack for a `bbox` or a `boundary`. An earlier fetch of the same area is extended."""
    path, wish = output_path(output), Wish.of(options)
    reporter = Computing.from_keywords(options).reporter
    with quiet_retries():
        if dry_run:
            kept, plan, _ = _prepare(path, wish, overwrite, reporter)
            return _result(
                path,
                plan,
                [*kept, *(FetchedYear(year, [s.id for s in scenes]) for year, scenes in plan.scenes.items())],
                [],
            )
        with claim([path, record_path(path)], wish.inputs, True, foreign_sidecars(path)) as publication:
            kept, plan, earlier = _prepare(path, wish, overwrite, reporter)
            years = (
                kept
                if earlier and kept == earlier.record.years and not plan.scenes
                else _build(wish, plan, kept, earlier, publication, options)
            )
    return _result(path, plan, years, _warnings(years))


def _prepare(
    path: Path, wish: Wish, overwrite: bool, reporter: Reporter
) -> tuple[list[FetchedYear], Plan, EarlierFetch | None]:
    earlier = EarlierFetch.at(path)
    if not overwrite and path.exists() and (earlier is None or earlier.record.request != wish.request):
        raise InputError(
            f"{path} exists, and was not fetched for this area with these settings. Give another output with -o, or "
            "--overwrite."
        )
    if not overwrite and is_foreign_record(record_path(path)):
        raise InputError(
            f"{record_path(path)} exists, and is not a fetch's list of scenes. Move it away, or give another output "
            "with -o."
        )
    if not overwrite:
        require_absent(orphaned_sidecars(foreign_sidecars(path)))
    kept = wish.kept_from(earlier, overwrite)
    wanted = sorted(set(wish.years) - {year.year for year in kept})
    grid = earlier.raster.header.grid if earlier and kept else None
    return kept, make_plan(wish, wanted, grid, reporter), earlier


def _build(
    wish: Wish,
    plan: Plan,
    kept: list[FetchedYear],
    earlier: EarlierFetch | None,
    publication: Publication,
    options: FetchOptions,
) -> list[FetchedYear]:
    reporter, path = Computing.from_keywords(options).reporter, publication.targets[0]
    reporter.note(
        f"Fetching {sum(map(len, plan.scenes.values())):,} scenes for {len(plan.scenes)} years: up to "
        f"{plan.bytes_to_read / 1e6:,.0f} MB"
    )
    with (
        Cache.open(options.get("cache_dir")).scratch(path, keep_after=BldageError) as scratch,
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
    ):
        known_broken = earlier.record.skipped if earlier else frozenset[str]()
        composites = composite_years(wish, plan, scratch, known_broken, reporter)
        years = sorted([*kept, *(composite.record for composite in composites)], key=lambda year: year.year)
        _require_enough(years, wish, plan, known_broken)
        readers: dict[int, Callable[[Window], Array]] = {
            composite.record.year: composite.store.read for composite in composites
        }
        readers |= {year.year: partial(_read_earlier, earlier, year.year) for year in kept if earlier}
        with reporter.step("Writing"):
            _write(publication, plan, FetchRecord(wish.request, years), readers)
        publication.publish()
    return years


def _require_enough(years: list[FetchedYear], wish: Wish, plan: Plan, known_broken: frozenset[str]) -> None:
    """A scene counts as lost only if none took its place, and an earlier fetch did not already do without it."""
    chosen = sum(map(len, plan.scenes.values()))
    failures: dict[str, str] = {}
    lost = 0
    for year in years:
        if year.year in plan.scenes:
            new = {name: cause for name, cause in year.skipped.items() if name not in known_broken}
            lost += min(len(new), max(0, len(plan.scenes[year.year]) - len(year.scenes)))
            failures |= new
    if lost > MAX_SKIPPED_SHARE * chosen:
        example = next(scene for scene in plan.candidates if scene.id in failures)
        raise BldageError(
            f"{lost} of {chosen} scenes could not be read or replaced ({example.id}, {failures[example.id]}), so "
            f"no stack was written. {remedy_for(example.hrefs['blue'])}"
        )
    if len(usable := [year.year for year in years if year.clear_share]) < min(MIN_YEARS, len(wish.years)):
        raise BldageError(
            f"Only {len(usable)} of {len(years)} years have a clear view of the area, so no stack was written. "
            "Give more --years or --scenes-per-year, or another --catalog."
        )


def _read_earlier(earlier: EarlierFetch, year: int, window: Window) -> Array:
    return earlier.raster.read([earlier.raster.header.layer_names.index(name) for name in band_names([year])], window)


def _write(
    publication: Publication, plan: Plan, record: FetchRecord, readers: dict[int, Callable[[Window], Array]]
) -> None:
    stack, sidecar = map(publication.aside, publication.targets[:2])
    usable = [year for year in record.years if year.clear_share]
    tags = {
        FETCH_TAG: record.to_json(),
        SENSORS_TAG: sensors_tag({year.year: year.sensor for year in usable if year.sensor}),
    }
    with create_stack(stack, plan.grid, [year.year for year in usable], tags) as file:
        for tile in plan.tiles:
            for index, year in enumerate(usable):
                file.write(
                    readers[year.year](tile), [len(BANDS) * index + band + 1 for band in range(len(BANDS))], tile.ranges
                )
    require_readable(stack)
    sidecar.write_text(record.to_json(), "utf-8")


def _result(path: Path, plan: Plan, years: list[FetchedYear], warnings: list[str]) -> FetchResult:
    ordered, grid = sorted(years, key=lambda year: year.year), plan.grid
    return FetchResult(
        path,
        grid.width,
        grid.height,
        grid.crs_name,
        ordered,
        list(plan.scenes),
        round(plan.bytes_to_read / 1e6),
        warnings,
    )


def _warnings(years: list[FetchedYear]) -> list[str]:
    findings = (
        ("Left out, for lack of a usable scene", [year.year for year in years if not year.clear_share]),
        ("Under half of the area is clear in", [year.year for year in years if 0 < year.clear_share < _THIN_YEAR]),
        ("Skipped as unreadable (--overwrite tries them again)", [name for year in years for name in year.skipped]),
    )
    return [f"{finding}: {', '.join(map(str, which))}." for finding, which in findings if which]
