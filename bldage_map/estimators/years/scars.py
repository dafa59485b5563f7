"""Construction scars. A sharp step in a pixel's series dates it, as far as the shots bear that out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from bldage_map.arrays import Array, Probabilities
from bldage_map.estimators.years.distribution import Timing, bell_below, bell_by_class
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.features.sightings import Sighting

_PLAUSIBILITY_LIMIT = 3
_CLASS_OFFSET_SPREAD = 1.2
_MOST_TRUST = 0.97


class _Terms(NamedTuple):
    """The log-odds that the step is the building's construction, and then how its year lies to the step's."""

    constant: float
    per_sharpness: float
    per_plausibility: float
    lag_years: float
    log_spread_years: float


# With few images, chance makes sharp steps too: the expected constant falls by this over their number.
_CHANCE_STEPS = 14
_EXPECTED = _Terms(constant=-0.5, per_sharpness=1.5, per_plausibility=0.5, lag_years=1.5, log_spread_years=0.2)
_SPREADS = _Terms(constant=1.0, per_sharpness=0.7, per_plausibility=0.4, lag_years=1.0, log_spread_years=0.3)


@dataclass(frozen=True, kw_only=True, eq=False)
class Scars:
    """Each class gives up a share of its probability to the scar. `class_offsets` add to the log-odds of that share,
    so that a class whose shots show steps that are not their construction keeps its own.
    """

    scale: YearScale
    terms: _Terms
    class_offsets: Array

    @classmethod
    def learn(
        cls,
        sightings: Array,
        probabilities: Probabilities,
        timing: Array,
        *,
        ranges: YearRanges,
        weights: Array,
        scale: YearScale,
        image_count: int,
    ) -> Scars:
        """From the shots' sightings, and their held-out probabilities and timing."""
        in_range = _shares_in_range(timing, ranges, scale)
        expected = np.array(_EXPECTED._replace(constant=_EXPECTED.constant - _CHANCE_STEPS / image_count))
        starts = np.maximum(ranges.low - 0.5, -1e4)
        ends = np.minimum(ranges.high + 0.5, 1e4)
        signs = _signs(sightings, timing, scale)

        def scars_at(deviations: Array) -> Scars:
            of_terms, of_classes = np.split(deviations, [len(expected)])
            terms = _Terms(*(expected + np.array(_SPREADS) * of_terms))
            return cls(scale=scale, terms=terms, class_offsets=_CLASS_OFFSET_SPREAD * of_classes)

        def loss(deviations: Array) -> float:
            scars = scars_at(deviations)
            given_up = probabilities * scars._trust(sightings, signs)
            years, spreads = scars._dates(sightings)
            by_scar = bell_below(ends, years, spreads) - bell_below(starts, years, spreads)
            chances = given_up.sum(axis=0) * by_scar + ((probabilities - given_up) * in_range).sum(axis=0)
            return float(deviations @ deviations / 2 - weights @ np.log(chances + 1e-12))

        start = np.zeros(len(expected) + scale.class_count)
        return scars_at(optimize.minimize(loss, start, method="L-BFGS-B", options={"maxiter": 15}).x)

    def apply(self, sightings: Array, probabilities: Probabilities, timing: Array) -> Probabilities:
        """The probabilities with the scars mixed in. The scars' rows of `timing` are filled."""
        given_up = probabilities * self._trust(sightings, _signs(sightings, timing, self.scale))
        years, spreads = self._dates(sightings)
        class_edges = self.scale.first_year - 0.5 + self.scale.class_starts[1:-1]
        by_scar = given_up.sum(axis=0) * bell_by_class(class_edges, years, spreads)
        mixed: Probabilities = probabilities - given_up + by_scar
        own = (np.digitize(years, class_edges), np.arange(len(years)))
        timing[Timing.SCAR_YEAR] = years
        timing[Timing.SCAR_SPREAD] = spreads
        timing[Timing.SCAR_SHARE] = by_scar[own] / np.maximum(mixed[own], 1e-12)
        return mixed

    def _trust(self, sightings: Array, signs: tuple[Array, Array]) -> Array:
        """(class, pixel): the share of each class's probability that goes to the scar."""
        sharpness, plausibility = signs
        terms = self.terms
        log_odds = terms.constant + terms.per_sharpness * sharpness + terms.per_plausibility * plausibility
        odds = np.exp(self.class_offsets)[:, None] * (np.exp(log_odds) * (sightings[Sighting.STEP_SHARE] > 0))
        return np.asarray(_MOST_TRUST * odds / (1 + odds))

    def _dates(self, sightings: Array) -> tuple[Array, Array]:
        """The year that each step points to, and its standard deviation."""
        # The step lies anywhere in the gap between two views.
        spreads = np.sqrt(np.exp(2 * self.terms.log_spread_years) + sightings[Sighting.STEP_GAP] ** 2 / 12)
        return sightings[Sighting.STEP_YEAR] + self.terms.lag_years, spreads


def _signs(sightings: Array, timing: Array, scale: YearScale) -> tuple[Array, Array]:
    """How sharp each step is, and how much likelier its year is for this pixel than for any."""
    share = np.clip(sightings[Sighting.STEP_SHARE], 0.01, 0.99)
    sharpness = np.log(share / (1 - share))
    score = scale.score_at(sightings[Sighting.STEP_YEAR])
    spread = timing[Timing.SPREAD]
    deviation = (score - timing[Timing.MEAN]) / spread
    plausibility = (score**2 - deviation**2) / 2 - np.log(spread)
    return sharpness, np.clip(plausibility, -_PLAUSIBILITY_LIMIT, _PLAUSIBILITY_LIMIT)


def _shares_in_range(timing: Array, ranges: YearRanges, scale: YearScale) -> Array:
    """(class, shot): the share of a shot's held-out years in each class that lies in its range."""
    edges = scale.scores[scale.class_starts][:, None]
    low, high = scale.bounds(ranges)

    def below(scores: Array) -> Array:
        return bell_below(scores, timing[Timing.MEAN], timing[Timing.SPREAD])

    in_range = below(np.clip(high, edges[:-1], edges[1:])) - below(np.clip(low, edges[:-1], edges[1:]))
    in_class = np.maximum(np.diff(below(edges), axis=0), 1e-15)
    return np.asarray(in_range / in_class)
