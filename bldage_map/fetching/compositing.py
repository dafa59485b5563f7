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
from bldage_map.engine.store import Store
from bldage_map.fetching.loading import Loader
from bldage_map.fetching.planning import Plan, Wish, last_complete_year
from bldage_map.fetching.record import FetchedYear
from bldage_map.fingerprints import digest
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.progress import Reporter
from bldage_map.version import VERSION

_CONNECTIONS, _TILES_AT_ONCE = 24, 3
# The best scenes, and then three rounds of replacements.
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Composite:
    """One year's record, and its pixels."""

    record: FetchedYear
    store: Store


def composite_years(
    wish: Wish, plan: Plan, scratch: Path, known_broken: frozenset[str], reporter: Reporter
) -> list[Composite]:
    """Every year of the plan. One with an unreadable scene is made again, with the next best in its place."""
    composites: dict[int, Composite] = {}
    skipped: dict[int, dict[str, str]] = {year: {} for year in plan.scenes}
    with ThreadPoolExecutor(_CONNECTIONS) as readers:
        loader = Loader(readers, known_broken)
        for _ in range(_MAX_ROUNDS):
            stores = {year: _year_store(scratch, wish, plan, year) for year in plan.scenes}
            needed = sum(stores[year].size_of(tile) for year, tile in plan.tasks if not stores[year].has(tile))
            require_space(scratch, needed, "Free some, or give another --cache-dir.")
            for record in _composite_round(wish, plan, stores, loader, reporter):
                skipped[record.year] |= record.skipped
                store = stores[record.year]
                composites[record.year] = Composite(
                    replace(record, skipped=skipped[record.year]), store.holding(filter(store.has, plan.tiles))
                )
            plan = plan.replacing({name for names in skipped.values() for name in names}, wish)
            if not plan.scenes:
                break
    return list(composites.values())


def _year_store(scratch: Path, wish: Wish, plan: Plan, year: int) -> Store:
    key = digest(VERSION, wish.request, plan.grid, plan.tile_side, [scene.id for scene in plan.scenes[year]])
    return Store(scratch / f"{year}-{key}", plan.grid.window, (plan.tile_side,) * 2, (len(BANDS),), "uint16").created()


def _composite_round(
    wish: Wish, plan: Plan, stores: dict[int, Store], loader: Loader, reporter: Reporter
) -> list[FetchedYear]:
    clear = Counter[int]()
    skipped = {year: dict[str, str]() for year in plan.scenes}
    runner = Runner(_TILES_AT_ONCE, plan.tile_side, reporter)
    results = runner.map("Fetching", _composite_tile, (wish, plan, stores, loader), plan.tasks)
    for (year, _), (pixels, failures) in zip(plan.tasks, results, strict=True):
        clear[year] += pixels
        skipped[year] |= failures
    total = sum(int(wish.area.covers(plan.grid.cropped(tile)).sum()) for tile in plan.tiles)
    last = last_complete_year(wish.season, datetime.date.today())
    used = {year: [scene for scene in scenes if scene.id not in skipped[year]] for year, scenes in plan.scenes.items()}
    return [
        FetchedYear(
            year,
            [s.id for s in scenes],
            _main_sensor([s.sensor for s in scenes]),
            clear[year] / total,
            skipped[year],
            year <= last,
        )
        for year, scenes in used.items()
    ]


def _main_sensor(sensors: list[str]) -> str | None:
    return max(sorted(sensors), key=sensors.count, default=None)


def _composite_tile(
    shared: tuple[Wish, Plan, dict[int, Store], Loader], task: tuple[int, Window]
) -> tuple[int, dict[str, str]]:
    (wish, plan, stores, loader), (year, tile) = shared, task
    store, grid = stores[year], plan.grid.cropped(tile)
    # A tile that lacks a scene is usable, but a resumed fetch tries it again.
    flawed = store.folder / f"flawed_{tile.row}_{tile.col}"
    if store.has(tile) and not flawed.exists():
        return int(np.count_nonzero(store.holding([tile]).read(tile)[0])), {}
    counts, skipped = loader.composite(plan.scenes_on(year, tile), grid, wish.season)
    counts *= wish.area.covers(grid)
    flawed.touch()
    store.write(tile, counts)
    if not skipped:
        flawed.unlink()
    return int(np.count_nonzero(counts[0])), skipped
