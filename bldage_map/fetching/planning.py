"""Decide what to fetch: the years, their scenes, the grid and its tiles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import shapely

from bldage_map.errors import InputError
from bldage_map.fetching.antimeridian import with_twin
from bldage_map.fetching.area import Area
from bldage_map.fetching.catalogue import search
from bldage_map.fetching.record import EarlierFetch, FetchedYear
from bldage_map.fetching.scenes import ASSETS, Scene, choose_scenes
from bldage_map.fetching.settings import FetchSettings
from bldage_map.grid import DEGREES, Grid, Window
from bldage_map.progress import Reporter

_TILE_SIDE = 1024
# All of a year's scenes on a tile are held at once, so more scenes take smaller tiles.
_MANY_SCENES = 6
_SMALL_TILE_SIDE = 512
_BYTES_PER_VALUE = 2
_NORTHERN_UTM_PREFIX = "EPSG:326"
# Remote files are read in whole blocks, about this many pixels wider and higher than a tile.
_BLOCK_OVERHANG = 384


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`scenes` has an entry for every year to fetch, also those that have none. They are the best `candidates`.

    `kept` are the years that come from an earlier fetch.
    """

    kept: list[FetchedYear]
    grid: Grid
    scenes: dict[int, list[Scene]]
    tiles: dict[Window, shapely.Geometry]
    tile_side: int
    candidates: list[Scene]

    def replacing(self, broken: Collection[str], settings: FetchSettings) -> Plan:
        """The plan for only those years in which other scenes can take the place of `broken` ones."""
        readable = [scene for scene in self.candidates if scene.id not in broken]
        affected = [year for year, scenes in self.scenes.items() if any(scene.id in broken for scene in scenes)]
        chosen = {year: _best_scenes(settings, readable, year) for year in affected}
        changed = {year: scenes for year, scenes in chosen.items() if set(scenes) - set(self.scenes[year])}
        return replace(self, scenes=changed, candidates=readable)

    @property
    def scene_count(self) -> int:
        return sum(map(len, self.scenes.values()))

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
        return _BYTES_PER_VALUE * len(ASSETS) * sum(pixels)


def make_plan(settings: FetchSettings, kept: list[FetchedYear], grid: Grid | None, reporter: Reporter) -> Plan:
    """`grid` is an earlier fetch's, if its years are kept."""
    years = sorted(set(settings.wanted_years) - {year.year for year in kept})
    found = search(settings.location, settings.area, years, reporter) if years else []
    scenes = {year: _best_scenes(settings, found, year) for year in years}
    if grid is None and not any(scenes.values()):
        west, south, east, north = settings.area.shape.bounds
        raise InputError(
            f"{settings.request.catalog} has no usable Tier 1 Landsat scene of {min(years)}-{max(years)} at longitude "
            f"{west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}. Check the area (longitude comes first), "
            "--years and --catalog."
        )
    grid = grid or settings.area.grid(_usual_crs(scenes, settings.area))
    side = _SMALL_TILE_SIDE if settings.scenes_per_year > _MANY_SCENES else _TILE_SIDE
    outlines = {
        tile: with_twin(shapely.box(*grid.cropped(tile).bounds(DEGREES))) for tile in grid.window.split(side, side)
    }
    tiles = {tile: outline for tile, outline in outlines.items() if outline.intersects(settings.area.shape)}
    return Plan(kept=kept, grid=grid, scenes=scenes, tiles=tiles, tile_side=side, candidates=found)


def years_to_keep(settings: FetchSettings, earlier: EarlierFetch | None, *, overwrite: bool) -> list[FetchedYear]:
    """The years that need no fetching. Overwriting drops those not asked for, and retries those with gaps."""
    # Asked for first, so that a bad boundary or catalogue is reported even with nothing to compare it to.
    request = settings.request
    if earlier is None or earlier.record.request != request:
        return []
    wanted = settings.wanted_years
    kept = [year for year in earlier.record.years if year.complete or year.year not in wanted]
    if overwrite:
        return [year for year in kept if year.year in wanted and year.clear_share and not year.skipped]
    return kept


def _best_scenes(settings: FetchSettings, candidates: Sequence[Scene], year: int) -> list[Scene]:
    of_year = [scene for scene in candidates if scene.date.year == year]
    return choose_scenes(of_year, settings.area.probes(), settings.preferred_months, settings.scenes_per_year)


def _usual_crs(scenes: dict[int, list[Scene]], area: Area) -> str:
    """The UTM zone of most scenes, so that most are copied rather than resampled."""
    systems = [scene.crs for of_year in scenes.values() for scene in of_year]
    zones = Counter(crs for crs in systems if crs and crs.startswith(_NORTHERN_UTM_PREFIX))
    # The area's own zone comes first, and so wins a tie.
    return max([area.home_crs, *sorted(zones)], key=lambda crs: zones[crs])
