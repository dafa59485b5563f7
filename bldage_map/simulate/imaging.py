"""What Landsat would have seen of a townscape, year by year."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Counts, Flags
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE
from bldage_map.simulate.climates import LEAVES, ROOFS, SHADOW, WATER, Climate
from bldage_map.simulate.townscape import Cover, Townscape, smooth_noise

_WEATHERING_YEARS = 14
_GARDEN_YEARS = 12
_HAZE = np.array([1.0, 0.8, 0.65, 0.45, 0.25, 0.2], np.float32)[:, None, None]
_BLUR = 0.09
# The year of a second building on a plot that never gets one.
_NEVER = 9999
# Collection 2's valid range: reflectances of 0 and 1.
_LOWEST_COUNT = 7273
_HIGHEST_COUNT = 43636


@dataclass(frozen=True, kw_only=True)
class _Buildings:
    """One generation of buildings, for the built pixels only."""

    year: Array
    roof: Array
    sealed: Array
    shaded: Array
    building_years: Array
    reroofed: Array


def photograph(rng: np.random.Generator, town: Townscape, climate: Climate, years: Sequence[int]) -> Counts:
    """Collection 2 counts, (year, band, y, x), with 0 under clouds."""
    shape = town.cover.shape
    built = town.built
    soil = np.array(climate.soil, np.float32)[:, None, None] * (1 + 0.07 * smooth_noise(rng, shape, 9))
    soil *= 1 + 0.012 * rng.standard_normal(shape, np.float32)
    first = _draw_buildings(rng, town, town.first_year[built], climate)
    second_year = np.where(town.year > town.first_year, town.year, _NEVER)
    second = _draw_buildings(rng, town, second_year[built], climate)
    wild = np.clip(climate.open_land_leaves + 0.05 * smooth_noise(rng, shape, 6), 0, 1)
    counts = np.empty((len(years), len(BANDS), *shape), np.uint16)
    for index, year in enumerate(years):
        vigour = rng.normal(1, 0.08)
        ground = _countryside(rng, town, soil, wild * vigour)
        plots = ground[:, built]
        for buildings in (first, second):
            _build(plots, buildings, year, soil[:, built], climate.garden_leaves * vigour)
        ground[:, built] = plots
        counts[index] = _observe(rng, ground, climate)
    return counts


def _draw_buildings(rng: np.random.Generator, town: Townscape, year: Array, climate: Climate) -> _Buildings:
    quarter = town.neighbourhoods[town.built]

    def varying(shared: float, own: float) -> Array:
        """Noise for each plot: a part that its quarter shares, and one of its own."""
        by_quarter = rng.normal(0, shared, quarter.max() + 1)
        by_plot = rng.normal(0, own, len(quarter))
        return np.asarray(by_quarter[quarter] + by_plot)

    # Older quarters are denser, more shaded and more often tiled; newer ones have more concrete and metal.
    modern = np.clip((year - 1920) / 80, 0, 1)
    bitumen = varying(0.5, 0.7)
    tiles = varying(0.7, 0.7) + 0.3 - 0.6 * modern
    concrete = varying(0.5, 0.8) - 0.6 + 0.5 * modern
    mix = np.exp([bitumen, tiles, concrete])
    materials = ROOFS.T @ (mix / mix.sum(axis=0))
    roof = materials * climate.roof_brightness * np.exp(varying(0.08, 0.13))
    sealed = np.clip(0.78 - 0.08 * modern + varying(0.11, 0.11), 0.2, 1)
    shaded = np.clip(0.24 - 0.06 * modern + varying(0.05, 0.07), 0, 0.6)
    return _Buildings(
        year=year,
        roof=roof.astype(np.float32),
        sealed=sealed.astype(np.float32),
        shaded=shaded.astype(np.float32),
        building_years=rng.integers(1, 4, len(year)),
        reroofed=year + rng.uniform(20, 160, len(year)),
    )


def _countryside(rng: np.random.Generator, town: Townscape, soil: Array, wild: Array) -> Array:
    field_count = town.fields.max() + 1
    is_sown = rng.random(field_count) < 0.6
    crops = np.where(is_sown, rng.uniform(0.45, 0.95, field_count), 0.05).astype(np.float32)
    leaves = np.where(town.cover == Cover.CROPLAND, crops[town.fields], np.minimum(wild, 1))
    ground: Array = soil + leaves * (LEAVES[:, None, None] - soil)
    ground[:, town.cover == Cover.FOREST] = 0.75 * LEAVES[:, None]
    ground[:, town.cover == Cover.WATER] = WATER[:, None]
    return ground


def _build(plots: Array, buildings: _Buildings, year: int, soil: Array, garden_leaves: float) -> None:
    """Paint over the plots: a scar while building, then a roof that dulls in a garden that grows."""
    age = (year - buildings.year).astype(np.float32)
    cleared = (age < 0) & (age >= -buildings.building_years)
    standing = np.flatnonzero(age >= 0)
    plots[:, cleared] = 0.25 * plots[:, cleared] + 0.85 * soil[:, cleared]
    age = age[standing]
    reroofed = buildings.reroofed[standing]
    roof_age = np.where(year >= reroofed, year - reroofed, age).astype(np.float32)
    roof = buildings.roof[:, standing] * (1 + 0.3 * np.exp(-roof_age / _WEATHERING_YEARS))
    leaves = garden_leaves * (1 - 0.8 * np.exp(-age / _GARDEN_YEARS))
    garden = soil[:, standing] + leaves * (LEAVES[:, None] - soil[:, standing])
    lit = garden + buildings.sealed[standing] * (roof - garden)
    plots[:, standing] = lit + buildings.shaded[standing] * (SHADOW[:, None] - lit)


def _observe(rng: np.random.Generator, ground: Array, climate: Climate) -> Counts:
    shape = ground.shape[1:]
    noise = np.float32(climate.yearly_noise)
    padded = np.pad(ground, ((0, 0), (1, 1), (1, 1)), mode="edge")
    beside = padded[:, :-2, 1:-1] + padded[:, 2:, 1:-1] + padded[:, 1:-1, :-2] + padded[:, 1:-1, 2:]
    seen = (1 - 4 * _BLUR) * ground + _BLUR * beside
    # Sun angle and misregistration change what a pixel shows only where the ground is uneven.
    contrast = np.abs(beside.sum(axis=0) / (4 * ground.sum(axis=0)) - 1)
    unevenness = np.minimum(contrast * 8, 1.5)
    seen *= 1 + noise * (0.15 + unevenness) * rng.standard_normal(shape, np.float32)

    gain_error = rng.standard_normal() + 0.4 * rng.standard_normal((len(BANDS), 1, 1))
    seen *= (1 + noise * gain_error).astype(np.float32)
    haziness = np.float32(rng.standard_normal()) + 0.5 * smooth_noise(rng, shape, 25)
    seen += _HAZE * (0.1 * noise * haziness)
    sensor_noise = (rng.random(ground.shape, np.float32) - 0.5) * np.float32(0.008)
    seen += sensor_noise

    counts: Counts = np.clip((seen - OFFSET) / SCALE, _LOWEST_COUNT, _HIGHEST_COUNT).astype(np.uint16)
    counts[:, _clouds(rng, shape, climate)] = 0
    return counts


def _clouds(rng: np.random.Generator, shape: tuple[int, int], climate: Climate) -> Flags:
    clearness = smooth_noise(rng, shape, 10)
    cloudy_share = rng.beta(0.7, 0.7 / climate.cloud_share - 0.7)
    cloudy: Flags = clearness < np.quantile(clearness[::3, ::3], cloudy_share)
    return cloudy
