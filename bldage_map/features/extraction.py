"""All features of some pixels of one block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from bldage_map.arrays import Array, Counts, Features, Flags, Indexes
from bldage_map.features import (
    contrasts,
    coverage,
    events,
    neighbourhood,
    official,
    position,
    series,
    spectral,
    summaries,
)
from bldage_map.features.bands import BAND_COUNT, BLUE
from bldage_map.features.calibration import Calibration
from bldage_map.features.layout import CHANNELS, EVENT_CHANNELS, Layout
from bldage_map.features.sightings import sightings
from bldage_map.features.spectral import BATCH
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS, OFFICIAL_HAZE_COUNT

_Key = TypeVar("_Key", str, int)
_RATIO_WEIGHTS = dict(zip(spectral.RATIO_NAMES, spectral.RATIO_WEIGHTS.astype(np.float32), strict=True))


@dataclass(frozen=True, eq=False, kw_only=True)
class Extractor:
    """A layout and what it needs to know of one city.

    `calibration` is physical; `levelled` may also have each year's city-wide level removed, and `relative` is
    divided by it. Features that `needed` does not flag may be left at 0.
    """

    layout: Layout
    years: Array
    calibration: Calibration
    levelled: Calibration
    relative: Calibration
    pixel_metres: float
    sensors: Indexes
    position_grids: Array
    needed: Flags

    @property
    def halo(self) -> int:
        """How far beyond a pixel its features look."""
        blur_reach = len(self._blur_taps[-1]) // 2 if self._wants("contrasts") else 0
        return max(self.layout.halo, blur_reach)

    def sightings(self, counts: Counts, window: Window, rows: Array, cols: Array) -> Array:
        """The (sighting, pixel) array of some pixels, from the `counts` of a window that holds them."""
        offsets = (rows - window.row) * window.width + cols - window.col
        parts = []
        for start in range(0, len(rows), BATCH):
            raw, clear = series.gather(counts, offsets[start : start + BATCH])
            parts.append(sightings(raw, clear, self.relative, self.years, self._by_period))
        return np.concatenate(parts, axis=1)

    def batches(
        self, counts: Counts, mapped: Flags, window: Window, rows: Array, cols: Array
    ) -> Iterator[tuple[slice, Features]]:
        """(feature, pixel) arrays for consecutive runs of the pixels, which must have imagery.

        `counts` and `mapped` cover `window`, which reaches the halo beyond the pixels.
        """
        tables = None
        if self._wants("neighbourhood"):
            tables = neighbourhood.area_tables(
                counts, mapped, self.levelled.gain, self.levelled.offset, self._by_period
            )
        planes = contrasts.own_contrasts(counts, self.relative, self._by_period) if self._wants("contrasts") else None
        for start in range(0, len(rows), BATCH):
            part = slice(start, start + BATCH)
            y = rows[part] - window.row
            x = cols[part] - window.col
            out = np.zeros((len(self.needed), len(y)), np.float32)
            if self._wanted_groups - {"contrasts", "neighbourhood", "position"}:
                self._from_series(*series.gather(counts, y * window.width + x), out)
            if planes is not None:
                contrasts.gather(planes, y, x, self._blur_taps, out[self.layout.rows["contrasts"]])
            if tables is not None:
                for radius, means in self._needed_parts("neighbourhood", self.layout.radii, out):
                    neighbourhood.means_around(tables, y, x, radius, means)
            if self._wants("position"):
                position.interpolate(self.position_grids, rows[part], cols[part], out[self.layout.rows["position"]])
            yield part, out

    def _from_series(self, raw: Counts, clear: Flags, out: Features) -> None:
        rows = self.layout.rows
        late_year = self.layout.late_year
        if self._wants("official"):
            self._official(raw, clear, out[rows["official"]])
        if self._wants("coverage"):
            coverage.clear_shares(clear, self.years, late_year, out[rows["coverage"]])
        if self._wants("sensors"):
            coverage.sensor_shares(clear, self.years, late_year, self.sensors, out[rows["sensors"]])
        if any(map(self._wants, ("reflectance", "events", "disturbance"))):
            filled = self._filled(raw, clear, self.levelled, np.float32)
            np.maximum(filled, spectral.LOWEST_REFLECTANCE, out=filled)
            self._from_channels(filled, out)

    def _from_channels(self, filled: Array, out: Features) -> None:
        statistics = dict(self._needed_parts("reflectance", CHANNELS, out))
        steps = dict(self._needed_parts("events", EVENT_CHANNELS, out))
        disturbances = dict(self._needed_parts("disturbance", EVENT_CHANNELS, out))
        derived = np.empty(filled.shape[1:], np.float32)
        # Disturbances are measured from the step, even where that is not a feature itself.
        spare_step = np.empty((len(events.Step), out.shape[1]), np.float32)
        for name in statistics | steps | disturbances:
            if name in BANDS:
                channel = filled[BANDS.index(name)]
            else:
                spectral.ratio(filled, _RATIO_WEIGHTS[name], derived)
                channel = derived
            if name in statistics:
                summaries.summarise(channel, self._cuts, self.layout.late_start, statistics[name])
            step = steps.get(name, spare_step)
            if name in steps or name in disturbances:
                events.steps(channel, step)
            if name in disturbances:
                events.disturbances(channel, step, disturbances[name])

    def _official(self, raw: Counts, clear: Flags, out: Features) -> None:
        to_counts = self.calibration.as_counts()
        blue = raw[:, BLUE] * to_counts.gain[:, BLUE, None] + to_counts.offset[:, BLUE, None]
        kept = clear & (blue <= OFFICIAL_HAZE_COUNT)
        early = self.years < self.layout.late_year
        exact = np.empty(out.shape, np.float64)
        exact[official.HAS_EARLY_DATA] = kept[early].any(axis=0)
        exact[official.HAS_LATE_DATA] = kept[~early].any(axis=0)
        # A white roof fails the haze rule in every year; it is still a building.
        kept = np.where(kept.any(axis=0), kept, clear)
        filled = self._filled(raw, kept, to_counts, np.float64)
        official.statistics(filled, self.layout.late_start, spectral.RATIO_WEIGHTS, exact)
        out[:] = exact

    def _filled(self, raw: Counts, clear: Flags, calibration: Calibration, dtype: type) -> Array:
        filled: Array = np.empty((BAND_COUNT, len(self._timeline), raw.shape[2]), dtype)
        gain: Array = calibration.gain.astype(dtype)
        offset: Array = calibration.offset.astype(dtype)
        series.fill(raw, clear, gain, offset, self.years, self._timeline, filled)
        return filled

    def _wants(self, group: str) -> bool:
        return group in self._wanted_groups

    def _needed_parts(self, group: str, keys: Sequence[_Key], out: Features) -> list[tuple[_Key, Features]]:
        """A group's rows of `out` in equal parts, one for each channel or radius, less those not needed."""
        if not self._wants(group):
            return []
        rows = self.layout.rows[group]
        parts = out[rows].reshape(len(keys), -1, out.shape[1])
        is_needed = self.needed[rows].reshape(len(keys), -1).any(axis=1)
        return [(keys[index], parts[index]) for index in np.flatnonzero(is_needed).tolist()]

    @cached_property
    def _wanted_groups(self) -> set[str]:
        return {group for group, rows in self.layout.rows.items() if self.needed[rows].any()}

    @cached_property
    def _blur_taps(self) -> list[Array]:
        return contrasts.blur_taps(self.pixel_metres)

    @cached_property
    def _timeline(self) -> Array:
        return np.array(self.layout.timeline)

    @cached_property
    def _cuts(self) -> Array:
        return np.array(self.layout.cuts)

    @cached_property
    def _by_period(self) -> Array:
        return self.layout.years_by_period(self.years.tolist())
