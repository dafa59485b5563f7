"""Which features a run has, and the timeline and periods that both of its cities share.

Each kernel's module names the rows that it writes, and the features' names here are built from those. They stand
beside the kernel because Numba compiles it anew only when its own file changes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from bldage_map.arrays import Flags, Indexes
from bldage_map.features import contrasts, coverage, events, neighbourhood, official, position, spectral, summaries
from bldage_map.imagery.landsat import BANDS
from bldage_map.settings.features import GROUPS

CHANNELS = (*BANDS, *spectral.RATIO_NAMES)
EVENT_CHANNELS = ("ndvi", "ndbi", "brightness")
_PERIODS = 7


@dataclass(frozen=True, kw_only=True)
class Layout:
    """`cuts` are the indexes in `timeline` at which periods begin, and its length."""

    timeline: tuple[int, ...]
    cuts: tuple[int, ...]
    groups: tuple[str, ...]
    radii: tuple[int, ...]

    @classmethod
    def of(cls, years: Sequence[int], breaks: Sequence[int], groups: Sequence[str], radii: Sequence[int]) -> Layout:
        """The layout for a stack's years, with a period beginning after each break.

        >>> Layout.of(range(1984, 2026), (1945, 1984, 2004), ["official"], []).period_names[:3]
        ['1984', '1985-1990', '1991-1997']
        """
        step = math.gcd(*(later - earlier for earlier, later in itertools.pairwise(years)))
        timeline = tuple(range(years[0], years[-1] + 1, step))
        ordered_groups = tuple(group for group in GROUPS if group in groups)
        return cls(timeline=timeline, cuts=_cuts(timeline, breaks), groups=ordered_groups, radii=tuple(radii))

    @property
    def halo(self) -> int:
        return max(self.radii, default=0) if "neighbourhood" in self.groups else 0

    @property
    def late_start(self) -> int:
        """The index at which the later half begins: 2004 in a 1984-2025 stack."""
        return max(1, (len(self.timeline) - 1) // 2)

    @property
    def late_year(self) -> int:
        return self.timeline[self.late_start]

    @property
    def periods(self) -> list[tuple[int, int]]:
        return [(self.timeline[start], self.timeline[end - 1]) for start, end in itertools.pairwise(self.cuts)]

    @property
    def period_names(self) -> list[str]:
        return [f"{first}-{last}" if last > first else str(first) for first, last in self.periods]

    def years_by_period(self, years: Sequence[int]) -> Flags:
        """(period, year) flags for a city's own years. A period that has none borrows the nearest."""
        own = np.array(years)
        firsts, lasts = np.array(self.periods).T
        years_before = firsts[:, None] - own
        years_after = own - lasts[:, None]
        gaps = np.maximum(years_before, years_after).clip(min=0)
        flags: Flags = gaps == gaps.min(axis=1, keepdims=True)
        return flags

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for group in self.groups for name in self._names(group))

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where each group lies among the features."""
        rows = {}
        start = 0
        for group in self.groups:
            end = start + len(self._names(group))
            rows[group] = slice(start, end)
            start = end
        return rows

    def columns(self, groups: Sequence[str]) -> Indexes:
        """The features of some groups; all of them if none is named."""
        every = np.arange(len(self.names))
        chosen = [group for group in self.groups if group in groups or not groups]
        return np.concatenate([every[self.rows[group]] for group in chosen])

    def _names(self, group: str) -> list[str]:
        around = [f"{mean}_{period}" for period in self.period_names for mean in neighbourhood.PERIOD_MEANS]
        around += neighbourhood.OVERALL_MEANS
        statistics = [*_row_names(summaries.Statistic), *self.period_names]
        return {
            "official": _prefixed(["official"], official.NAMES),
            "reflectance": _prefixed(CHANNELS, statistics),
            "events": _prefixed(EVENT_CHANNELS, _row_names(events.Step)),
            "disturbance": _prefixed(EVENT_CHANNELS, _row_names(events.Disturbance)),
            "neighbourhood": _prefixed([f"around{radius}" for radius in self.radii], around),
            "coverage": _row_names(coverage.Coverage),
            "sensors": list(coverage.SENSOR_SHARES),
            "position": list(position.NAMES),
            "contrasts": list(contrasts.NAMES),
        }[group]


def _row_names(rows: type[IntEnum]) -> list[str]:
    return [row.name.lower() for row in sorted(rows)]


def _prefixed(prefixes: Sequence[str], names: Sequence[str]) -> list[str]:
    return [f"{prefix}_{name}" for prefix in prefixes for name in names]


def _cuts(timeline: tuple[int, ...], breaks: Sequence[int]) -> tuple[int, ...]:
    """Cut at every break, then share out the other cuts so that periods are about equally long."""
    at_breaks = np.searchsorted(timeline, breaks, side="right").tolist()
    edges = sorted({0, len(timeline), *at_breaks})
    lengths = np.diff(edges)
    parts = np.ones(len(lengths), int)
    while parts.sum() < min(_PERIODS, len(timeline)):
        parts[np.argmax(lengths / parts)] += 1
    starts = []
    for edge, length, part_count in zip(edges[:-1], lengths, parts, strict=True):
        starts += [int(edge + length * part // part_count) for part in range(part_count)]
    return (*starts, len(timeline))
