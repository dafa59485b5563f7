"""Give every site its year, its range and its class probabilities."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Flags, Indexes, Probabilities, position_hash
from bldage_map.buildings.calibration import Calibration
from bldage_map.buildings.gap_model import BATCH, GapModel, Lessons
from bldage_map.buildings.gaps import FOLDS, Gaps, centre_keys
from bldage_map.buildings.imagery import Imagery
from bldage_map.buildings.neighbours import Town
from bldage_map.buildings.register import Sites
from bldage_map.buildings.scores import HeldOutScore
from bldage_map.buildings.timeline import Timeline, normalised
from bldage_map.buildings.training import Trainer
from bldage_map.errors import InputError
from bldage_map.estimators.years.scale import YearRanges
from bldage_map.progress import Reporter
from bldage_map.settings.breaks import Breaks

FEWEST_KNOWN = 12
# A known year is doubted if its held-out distribution leaves under this share at or beyond it, and is this far off.
_DOUBTFUL_TAIL = 0.003
_DOUBTFUL_YEARS = 25
# Sites are worked through in squares of this side, so that a batch reads few blocks of imagery.
_SQUARE_METRES = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Ages:
    """A value a site, NaN where it has none. `years` is (3, site): the range's low end, the median, the high end.

    `looks_like` is the held-out estimate of a site whose known year is doubted.
    """

    years: Array
    probabilities: Probabilities
    looks_like: Array

    @classmethod
    def blank(cls, count: int, class_count: int) -> Ages:
        return cls(
            years=np.full((3, count), np.nan, np.float32),
            probabilities=np.full((class_count, count), np.nan, np.float32),
            looks_like=np.full(count, np.nan, np.float32),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """`last_year` is the latest that a building can have. `in_blank_area` flags the sites."""

    ages: Ages
    last_year: int
    in_blank_area: Flags
    scattered: HeldOutScore | None
    blank_areas: HeldOutScore | None


def teachers(sites: Sites, seed: int) -> Indexes:
    """The dated sites to learn from, in an order of chance. Of the flats on one footprint, the oldest is enough."""
    dated = np.flatnonzero(sites.stands & sites.is_dated)
    luck = position_hash(centre_keys(sites.outlines.centres[dated]), seed + 1)
    order = np.lexsort((sites.year_low[dated], sites.year_high[dated], luck))
    _, firsts = np.unique(luck[order], return_index=True)
    if len(firsts) < FEWEST_KNOWN:
        raise InputError(
            f"Only {len(firsts)} buildings have a year and a position of their own, and {FEWEST_KNOWN} are needed. "
            "Date more of them, or give dated buildings with --shots."
        )
    return np.asarray(dated[order[firsts]])


def prepare_lessons(imagery: Imagery, known: Indexes, gaps: Gaps) -> Lessons:
    sites = imagery.sites
    every = YearRanges(low=sites.year_low, high=sites.year_high)
    timeline = Timeline.of(every, known, imagery.breaks, imagery.space.featuriser.city.years[-1])
    years = timeline.middles()
    trainer = Trainer(
        timeline=timeline,
        years=years,
        categories=np.flatnonzero(sites.predictors.is_category).tolist(),
        seed=imagery.workspace.seed,
    )
    return Lessons(
        town=Town.of(sites, years, np.flatnonzero(sites.stands)),
        known=known,
        imagery=imagery,
        trainer=trainer,
        gaps_leave=len(known) - np.bincount(gaps.areas.folds).max(),
    )


def estimate(imagery: Imagery, known: Indexes, reporter: Reporter) -> Estimate:
    sites = imagery.sites
    centres = sites.outlines.centres
    others = np.setdiff1d(np.flatnonzero(sites.stands & ~sites.is_exact), known)
    gaps = Gaps.of(centres[known], centres[others], imagery.workspace.seed)
    lessons = prepare_lessons(imagery, known, gaps)
    timeline = lessons.trainer.timeline
    with reporter.step("Learning from the years", 4 * FOLDS) as advance:
        scattered = GapModel.fit(lessons, gaps.scattered, advance)
        areas = GapModel.fit(lessons, gaps.areas, advance)

    # A dated building is judged by the models of its fold, and the others by models that have seen every year.
    radii = np.zeros(len(centres))
    radii[known] = gaps.scattered.radii
    viewpoint = lessons.viewpoint()
    groups = [
        (others[~gaps.in_blank_area], viewpoint, scattered.whole, scattered.calibration),
        (others[gaps.in_blank_area], viewpoint, areas.whole, areas.calibration),
    ]
    for fold in range(FOLDS):
        members = known[gaps.scattered.folds == fold]
        groups.append((members, scattered.viewpoints[fold], scattered.by_fold[fold], scattered.calibration))

    ages = Ages.blank(len(centres), imagery.breaks.class_count)
    with reporter.step("Dating", sum(-(-len(members) // BATCH) for members, *_ in groups)) as advance:
        for members, seen_from, mixture, calibration in groups:
            for batch in _batches(members, centres):
                distributions = mixture.predict(seen_from.evidence(batch, radii[batch]))
                _record(ages, batch, distributions, calibration, timeline)
                advance()
    _keep_known(ages, sites, imagery.breaks)
    return Estimate(
        ages=ages,
        last_year=int(timeline.years[-1]),
        in_blank_area=np.isin(np.arange(len(centres)), others[gaps.in_blank_area]),
        scattered=scattered.score,
        blank_areas=areas.score,
    )


def _batches(sites: Indexes, centres: Array) -> Iterator[Indexes]:
    cols, rows = (centres[sites] // _SQUARE_METRES).T
    ordered = sites[np.lexsort((cols, rows))]
    for start in range(0, len(ordered), BATCH):
        yield ordered[start : start + BATCH]


def _record(ages: Ages, sites: Indexes, distributions: Array, calibration: Calibration, timeline: Timeline) -> None:
    distributions = calibration.apply(distributions)
    ranges = timeline.year_ranges(sites)
    (free_year,) = timeline.quantiles(distributions, np.array([0.5]))
    up_to = (distributions * (timeline.years <= ranges.high[:, None])).sum(axis=1)
    from_on = (distributions * (timeline.years >= ranges.low[:, None])).sum(axis=1)
    years_off = np.abs(free_year - np.clip(free_year, ranges.low, ranges.high))
    is_doubtful = (np.minimum(up_to, from_on) < _DOUBTFUL_TAIL) & (years_off >= _DOUBTFUL_YEARS)
    ages.looks_like[sites[is_doubtful]] = free_year[is_doubtful]

    narrowed = normalised((distributions + 1e-12) * timeline.allowed(sites))
    ages.years[:, sites] = timeline.quantiles(narrowed, calibration.levels)
    ages.probabilities[:, sites] = timeline.by_class(narrowed)


def _keep_known(ages: Ages, sites: Sites, breaks: Breaks) -> None:
    """Also for years beyond the ends of the timeline, and for sites that were not estimated."""
    dated = sites.is_dated
    ages.years[:, dated] = np.clip(ages.years[:, dated], sites.year_low[dated], sites.year_high[dated])
    exact = sites.is_exact
    ages.years[:, exact] = sites.year_low[exact]
    ages.probabilities[:, exact] = np.eye(breaks.class_count)[:, breaks.classify(sites.year_low[exact])]
