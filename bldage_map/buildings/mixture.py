"""A building's distribution over years: it was built with one of its dated neighbours, or on its own.

On its own, its year is a bell whose centre and spread are boosted from its shape, its surroundings and the imagery.
A third model weighs each neighbour against that bell, so that in a terrace the twin next door gives the exact year.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import lightgbm as lgb
import numpy as np
from scipy import special

from bldage_map.arrays import Array, Flags, Indexes
from bldage_map.buildings.imagery import MEDIAN_YEAR
from bldage_map.buildings.neighbours import Neighbourhood
from bldage_map.buildings.timeline import Timeline

_BOOSTING = {"verbose": -1, "max_bin": 63, "deterministic": True, "force_col_wise": True, "feature_pre_filter": False}
_CENTRE = {"objective": "l1", "learning_rate": 0.05, "feature_fraction": 0.3, "min_data_in_leaf": 10}
_SPREAD = {"objective": "gamma", "learning_rate": 0.08, "feature_fraction": 0.3, "min_data_in_leaf": 40}
_KINSHIP = {"learning_rate": 0.15, "feature_fraction": 0.6, "min_data_in_leaf": 40, "lambda_l2": 3.0}
_MOST_KINSHIP_BUILDINGS = 6000
# Before anything is learnt, the candidates together have this share of the bell's weight.
_PRIOR_KIN_ODDS = 0.3
# The spread of a bell whose mean absolute deviation is 1.
_SPREAD_PER_DEVIATION = 1.2
_LEAST_DEVIATION = 0.03


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """All that the models see of some buildings. Each array has a row a building; see `Neighbourhood`."""

    sites: Indexes
    table: Array
    start: Array
    nearest_year: Array
    candidates: Indexes
    pairs: Array

    @classmethod
    def of(cls, sites: Indexes, neighbourhood: Neighbourhood, readings: Array) -> Evidence:
        by_imagery = readings[:, MEDIAN_YEAR]
        by_neighbours = neighbourhood.usual_year
        start = np.where(np.isnan(by_imagery), by_neighbours, (by_imagery + by_neighbours) / 2)
        return cls(
            sites=sites,
            table=np.column_stack([neighbourhood.table, readings, start, by_imagery - by_neighbours]),
            start=start,
            nearest_year=neighbourhood.nearest_year,
            candidates=neighbourhood.candidates,
            pairs=neighbourhood.pairs,
        )

    @classmethod
    def concatenate(cls, parts: list[Evidence]) -> Evidence:
        return cls(**{each.name: np.concatenate([vars(part)[each.name] for part in parts]) for each in fields(cls)})

    def take(self, rows: Indexes | Flags) -> Evidence:
        return Evidence(**{name: values[rows] for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True, eq=False)
class Mixture:
    timeline: Timeline
    years: Array
    centre: lgb.Booster
    spread: lgb.Booster
    kinship: lgb.Booster
    threads: int

    def predict(self, evidence: Evidence) -> Array:
        """(building, year) probabilities."""
        centres = evidence.start + _predict(self.centre, evidence.table, self.threads)
        spreads = _spreads(self.spread, evidence, centres, self.threads)
        pairs = _pair_table(evidence, self.years, centres, spreads)
        weights = _weights(_predict(self.kinship, pairs, self.threads).reshape(evidence.candidates.shape))
        alone = weights[:, :1] * self.timeline.bells(centres, spreads)
        return np.asarray(alone + self.timeline.echo(evidence.candidates, weights[:, 1:]))


@dataclass(frozen=True, kw_only=True, eq=False)
class Trainer:
    """`years` are the middles of the sites' ranges. `categories` are columns of the evidence's table."""

    timeline: Timeline
    years: Array
    categories: list[int]
    seed: int
    threads: int

    def fit_centre(self, evidence: Evidence) -> lgb.Booster:
        count = len(evidence.sites)
        residuals = self.years[evidence.sites] - evidence.start
        rounds = int(np.clip(12 * count**0.3, 20, 250))
        settings = _CENTRE | {"num_leaves": _leaves(count), "extra_trees": True}
        return self._boost(settings, evidence.table, residuals, rounds, self.categories)

    def centres(self, centre: lgb.Booster, evidence: Evidence) -> Array:
        return np.asarray(evidence.start + _predict(centre, evidence.table, self.threads))

    def fit_mixture(self, centre: lgb.Booster, evidence: Evidence, centres: Array) -> Mixture:
        """The `centres` must come from models that had not seen these buildings' years."""
        spread = self._fit_spread(evidence, centres)
        step = -(-len(centres) // _MOST_KINSHIP_BUILDINGS)
        some = np.arange(0, len(centres), step)
        return Mixture(
            timeline=self.timeline,
            years=self.years,
            centre=centre,
            spread=spread,
            kinship=self._fit_kinship(evidence.take(some), centres[some], spread),
            threads=self.threads,
        )

    def _fit_spread(self, evidence: Evidence, centres: Array) -> lgb.Booster:
        scale = self.timeline.scale
        means, variances = scale.moments(self.timeline.year_ranges(evidence.sites))
        deviations = np.sqrt((means - scale.score_at(centres)) ** 2 + variances + _LEAST_DEVIATION**2)
        settings = _SPREAD | {"num_leaves": max(2, _leaves(len(centres)) // 3)}
        return self._boost(settings, np.column_stack([evidence.table, centres]), deviations, 40, self.categories)

    def _fit_kinship(self, evidence: Evidence, centres: Array, spread: lgb.Booster) -> lgb.Booster:
        spreads = _spreads(spread, evidence, centres, self.threads)
        alone = (self.timeline.bells(centres, spreads) * self.timeline.allowed(evidence.sites)).sum(axis=1)
        chances = np.column_stack([alone, self.timeline.echo_within(evidence.sites, evidence.candidates)])
        pairs = _pair_table(evidence, self.years, centres, spreads)
        settings = _KINSHIP | {"objective": _mixture_objective(chances), "num_leaves": _leaves(len(centres))}
        return self._boost(settings, pairs, np.zeros(len(pairs)), 40, [])

    def _boost(
        self, settings: dict[str, Any], table: Array, targets: Array, rounds: int, categories: list[int]
    ) -> lgb.Booster:
        settings = _BOOSTING | settings | {"seed": self.seed % 2**31, "num_threads": self.threads}
        return lgb.train(settings, lgb.Dataset(table, targets, categorical_feature=categories), rounds)


def _leaves(count: int) -> int:
    return int(np.clip(count**0.5 / 3, 4, 40))


def _predict(booster: lgb.Booster, table: Array, threads: int) -> Array:
    return np.asarray(booster.predict(table, num_threads=threads))


def _spreads(spread: lgb.Booster, evidence: Evidence, centres: Array, threads: int) -> Array:
    return _SPREAD_PER_DEVIATION * _predict(spread, np.column_stack([evidence.table, centres]), threads)


def _pair_table(evidence: Evidence, years: Array, centres: Array, spreads: Array) -> Array:
    """A row for each building and candidate."""
    apart = years[evidence.candidates] - centres[:, None]
    added = np.stack([apart, np.abs(apart), np.broadcast_to(spreads[:, None], apart.shape)], axis=-1)
    pairs = np.concatenate([evidence.pairs, added], axis=-1, dtype=np.float32)
    return pairs.reshape(-1, pairs.shape[-1])


def _weights(scores: Array) -> Array:
    """(building, 1 + candidate) shares, the bell's first."""
    odds = scores + np.log(_PRIOR_KIN_ODDS / scores.shape[1])
    return np.asarray(special.softmax(np.pad(odds, ((0, 0), (1, 0))), axis=1))


def _mixture_objective(chances: Array) -> Callable[[Array, lgb.Dataset], tuple[Array, Array]]:
    """The gradient and curvature of the negative log likelihood, from each part's chance of the known year."""

    def objective(scores: Array, _: lgb.Dataset) -> tuple[Array, Array]:
        weights = _weights(scores.reshape(len(chances), -1))
        credit = weights * chances
        credit /= credit.sum(axis=1, keepdims=True)
        return (weights - credit)[:, 1:].ravel(), (weights * (1 - weights))[:, 1:].ravel()

    return objective
