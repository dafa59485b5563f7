"""Composite a plan tile by tile into scratch files, from which a stopped fetch resumes."""

from __future__ import annotations

import datetime
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bldage_map.engine.limits import require_space
from bldage_map.engine.runner import Runner
from bldage_map.engine.scratch import Scratch
from bldage_map.engine.store import Store
from bldage_map.fetching.loading import Loader
from bldage_map.fetching.planning import Plan
from bldage_map.fetching.record import FetchedYear
from bldage_map.fetching.settings import FetchSettings, last_complete_year
from bldage_map.fingerprints import digest
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.progress import Reporter
from bldage_map.version import VERSION

_CONNECTIONS = 24
_TILES_AT_ONCE = 3
# The best scenes, and then three rounds of replacements.
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Composite:
    """One year's record, and its pixels."""

    record: FetchedYear
    store: Store


@dataclass(frozen=True, kw_only=True)
class _Round:
    """One pass over a plan's tiles, with a store for each year."""

    settings: FetchSettings
    plan: Plan
    stores: dict[int, Store]
    loader: Loader


def composite_years(
    settings: FetchSettings, plan: Plan, scratch: Scratch, known_broken: frozenset[str], reporter: Reporter
) -> list[Composite]:
    """Every year of the plan. One with an unreadable scene is made again, with the next best in its place."""
    composites: dict[int, Composite] = {}
    skipped: dict[int, dict[str, str]] = {year: {} for year in plan.scenes}
    with ThreadPoolExecutor(_CONNECTIONS) as readers:
        loader = Loader(readers, known_broken)
        for _ in range(_MAX_ROUNDS):
            stores = {year: _year_store(scratch, settings, plan, year) for year in plan.scenes}
            needed = sum(stores[year].size_of(tile) for year, tile in plan.tasks if not stores[year].has(tile))
            require_space(scratch, needed, "Free some, or give another --cache-dir.")
            this_round = _Round(settings=settings, plan=plan, stores=stores, loader=loader)
            for record in _composite_round(this_round, reporter):
                skipped[record.year] |= record.skipped
                store = stores[record.year]
                composites[record.year] = Composite(
                    replace(record, skipped=skipped[record.year]), store.holding(filter(store.has, plan.tiles))
                )
            plan = plan.replacing({name for names in skipped.values() for name in names}, settings)
            if not plan.scenes:
                break
    return list(composites.values())


def _year_store(scratch: Scratch, settings: FetchSettings, plan: Plan, year: int) -> Store:
    key = digest(VERSION, settings.request, plan.grid, plan.tile_side, [scene.id for scene in plan.scenes[year]])
    return Store(
        folder=scratch / f"{year}-{key}",
        extent=plan.grid.window,
        piece_shape=(plan.tile_side,) * 2,
        layers=(len(BANDS),),
        dtype="uint16",
    )


def _composite_round(this_round: _Round, reporter: Reporter) -> list[FetchedYear]:
    settings = this_round.settings
    plan = this_round.plan
    clear_pixels = Counter[int]()
    skipped = {year: dict[str, str]() for year in plan.scenes}
    runner = Runner(workers=_TILES_AT_ONCE, tile_size=plan.tile_side, reporter=reporter)
    results = runner.map("Fetching", _composite_tile, this_round, plan.tasks)
    for (year, _), (pixels, failures) in zip(plan.tasks, results, strict=True):
        clear_pixels[year] += pixels
        skipped[year] |= failures
    area_pixels = sum(int(settings.area.covers(plan.grid.cropped(tile)).sum()) for tile in plan.tiles)
    last_year = last_complete_year(settings.preferred_months, datetime.date.today())
    used = {year: [scene for scene in scenes if scene.id not in skipped[year]] for year, scenes in plan.scenes.items()}
    return [
        FetchedYear(
            year=year,
            scenes=[scene.id for scene in scenes],
            sensor=_main_sensor([scene.sensor for scene in scenes]),
            clear_share=clear_pixels[year] / area_pixels,
            skipped=skipped[year],
            complete=year <= last_year,
        )
        for year, scenes in used.items()
    ]


def _main_sensor(sensors: list[str]) -> str | None:
    return max(sorted(sensors), key=sensors.count, default=None)


def _composite_tile(this_round: _Round, task: tuple[int, Window]) -> tuple[int, dict[str, str]]:
    """The number of clear pixels, and why each scene that had to be skipped was."""
    year, tile = task
    settings = this_round.settings
    store = this_round.stores[year]
    grid = this_round.plan.grid.cropped(tile)
    # A tile that lacks a scene is usable, but a resumed fetch tries it again.
    flawed = Path(store.folder, f"flawed_{tile.row}_{tile.col}")
    if store.has(tile) and not flawed.exists():
        return int(np.count_nonzero(store.holding([tile]).read(tile)[0])), {}
    scenes = this_round.plan.scenes_on(year, tile)
    counts, skipped = this_round.loader.composite(scenes, grid, settings.preferred_months)
    counts *= settings.area.covers(grid)
    flawed.touch()
    store.write(tile, counts)
    if not skipped:
        flawed.unlink()
    return int(np.count_nonzero(counts[0])), skipped
