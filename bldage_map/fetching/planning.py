"""Decide what to fetch: the years, their scenes, the grid and its tiles."""

from __future__ import annotations

import datetime
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from bldage_map.errors import InputError
from bldage_map.fetching.antimeridian import with_twin
from bldage_map.fetching.area import Area
from bldage_map.fetching.catalogue import locate, search
from bldage_map.fetching.record import EarlierFetch, FetchedYear, Request
from bldage_map.fetching.scenes import ASSETS, Scene, choose_scenes
from bldage_map.grid import DEGREES, Grid, Window
from bldage_map.imagery.composite import growing_season
from bldage_map.progress import Reporter
from bldage_map.settings.files import BOUNDARY, LabelFile
from bldage_map.settings.keywords import FetchOptions
from bldage_map.settings.lists import parse_season, parse_years
from bldage_map.urls import is_remote, without_secrets

FIRST_YEAR, EARLIEST_YEAR = 1984, 1982
DEFAULT_SCENES_PER_YEAR, MAX_SCENES_PER_YEAR = 4, 24
# Remote files are read in whole blocks, about this many pixels wider and higher than a tile.
_BLOCK_OVERHANG = 384


@dataclass(frozen=True)
class Wish:
    """The checked options."""

    area: Area
    location: str
    years: tuple[int, ...]
    season: frozenset[int]
    scenes_per_year: int
    inputs: list[Path]

    @classmethod
    def of(cls, options: FetchOptions) -> Wish:
        bbox, boundary, catalog = options.get("bbox"), options.get("boundary"), options.get("catalog")
        if (bbox is None) == (boundary is None):
            raise InputError("Say where to fetch with either --bbox or --boundary.")
        file = None if boundary is None else LabelFile.of(boundary, BOUNDARY, options)
        area, typed_season = Area.of_boundary(file) if file else Area.of_bbox(bbox or ""), options.get("season")
        season = parse_season(typed_season) if typed_season else growing_season(area.shape.centroid.y)
        location, per_year = (
            locate(os.fspath(catalog) if catalog else None),
            options.get("scenes_per_year", DEFAULT_SCENES_PER_YEAR),
        )
        if not 1 <= per_year <= MAX_SCENES_PER_YEAR:
            raise InputError(f"--scenes-per-year is {per_year}. Give 1 to {MAX_SCENES_PER_YEAR}.")
        inputs = [*([file.path] if file and file.path else []), *([] if is_remote(location) else [Path(location)])]
        return cls(area, location, _years(options.get("years"), season), season, per_year, inputs)

    @property
    def request(self) -> Request:
        name = without_secrets(self.location) if is_remote(self.location) else Path(self.location).name
        return Request(name, self.area.fingerprint, sorted(self.season), self.scenes_per_year)

    def choose(self, candidates: Sequence[Scene], year: int) -> list[Scene]:
        of_year = [scene for scene in candidates if scene.date.year == year]
        return choose_scenes(of_year, self.area.probes(), self.season, self.scenes_per_year)

    def kept_from(self, earlier: EarlierFetch | None, overwrite: bool) -> list[FetchedYear]:
        """The years that need no fetching. Overwriting drops those not asked for, and retries those with gaps."""
        if earlier is None or earlier.record.request != self.request:
            return []
        years = [year for year in earlier.record.years if year.complete or year.year not in self.years]
        return [
            year
            for year in years
            if not overwrite or (year.year in self.years and year.clear_share and not year.skipped)
        ]


@dataclass(frozen=True)
class Plan:
    """`scenes` has an entry for every year to fetch, also those that have none. They are the best `candidates`."""

    grid: Grid
    scenes: dict[int, list[Scene]]
    tiles: dict[Window, shapely.Geometry]
    tile_side: int
    candidates: list[Scene]

    def replacing(self, broken: Collection[str], wish: Wish) -> Plan:
        """The plan for only those years in which other scenes can take the place of `broken` ones."""
        readable = [scene for scene in self.candidates if scene.id not in broken]
        affected = [year for year, scenes in self.scenes.items() if any(scene.id in broken for scene in scenes)]
        chosen = {year: wish.choose(readable, year) for year in affected}
        changed = {year: scenes for year, scenes in chosen.items() if set(scenes) - set(self.scenes[year])}
        return replace(self, scenes=changed, candidates=readable)

    @property
    def tasks(self) -> list[tuple[int, Window]]:
        return [(year, tile) for year in self.scenes for tile in self.tiles if self.scenes_on(year, tile)]

    def scenes_on(self, year: int, tile: Window) -> list[Scene]:
        return [scene for scene in self.scenes[year] if scene.footprint.intersects(self.tiles[tile])]

    @property
    def bytes_to_read(self) -> int:
        """Before compression, which saves a third to a half."""
        pixels = (
            (tile.height + _BLOCK_OVERHANG) * (tile.width + _BLOCK_OVERHANG) * len(self.scenes_on(year, tile))
            for year, tile in self.tasks
        )
        return 2 * len(ASSETS) * sum(pixels)


def make_plan(wish: Wish, years: Sequence[int], grid: Grid | None, reporter: Reporter) -> Plan:
    """`grid` is an earlier fetch's, if its years are kept."""
    found = search(wish.location, wish.area, years, reporter) if years else []
    scenes = {year: wish.choose(found, year) for year in years}
    if grid is None and not any(scenes.values()):
        west, south, east, north = wish.area.shape.bounds
        raise InputError(
            f"{wish.request.catalog} has no usable Tier 1 Landsat scene of {min(years)}-{max(years)} at longitude "
            f"{west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}. Check the area (longitude comes first), "
            "--years and --catalog."
        )
    grid, side = grid or wish.area.grid(_usual_crs(scenes, wish.area)), 1024 if wish.scenes_per_year <= 6 else 512
    outlines = {
        tile: with_twin(shapely.box(*grid.cropped(tile).bounds(DEGREES))) for tile in grid.window.split(side, side)
    }
    tiles = {tile: outline for tile, outline in outlines.items() if outline.intersects(wish.area.shape)}
    return Plan(grid=grid, scenes=scenes, tiles=tiles, tile_side=side, candidates=found)


def last_complete_year(season: frozenset[int], today: datetime.date) -> int:
    """A month after the season's end, its scenes have been processed.

    >>> last_complete_year(frozenset(range(5, 10)), datetime.date(2025, 10, 31))
    2024
    """
    return (12 * today.year + today.month - max(season) - 2) // 12


def _years(given: str | Sequence[int] | None, season: frozenset[int]) -> tuple[int, ...]:
    today = datetime.date.today()
    years = (
        parse_years(given)
        if isinstance(given, str)
        else given or range(FIRST_YEAR, last_complete_year(season, today) + 1)
    )
    if min(years) < EARLIEST_YEAR or max(years) > today.year:
        raise InputError(
            f"--years runs from {min(years)} to {max(years)}. Give years from {EARLIEST_YEAR} to {today.year}."
        )
    return tuple(sorted(set(years)))


def _usual_crs(scenes: dict[int, list[Scene]], area: Area) -> str:
    """The UTM zone of most scenes, so that most are copied rather than resampled."""
    zones = Counter(
        scene.crs for year in scenes.values() for scene in year if scene.crs and scene.crs.startswith("EPSG:326")
    )
    return max([area.home_crs, *sorted(zones)], key=zones.__getitem__)
