"""The chance that a building was built with each of its dated neighbours, and not on its own.

Mixing their years by those chances gives a terraced house its twin's exact year, which no regression would.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np

from bldage_map.arrays import Array
from bldage_map.buildings.evidence import Evidence
from bldage_map.buildings.timeline import normalised
from bldage_map.buildings.training import Trainer, leaves_for, predict

_KINSHIP = {
    "num_iterations": 40,
    "learning_rate": 0.15,
    "feature_fraction": 0.6,
    "min_data_in_leaf": 40,
    "lambda_l2": 2,
    "extra_trees": True,
}
_MOST_BUILDINGS = 6000
_PAIRS_TO_LEARN_FROM = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class KinshipModel:
    """The trees correct prior odds up to `learnt_odds`. Too few known pairs were more alike for them to judge."""

    trainer: Trainer
    trees: lgb.Booster
    learnt_odds: float

    @classmethod
    def fit(cls, evidence: Evidence, alone: Array, trainer: Trainer) -> KinshipModel:
        """The distributions of the buildings `alone` must come from models that had not seen their years."""
        some = np.arange(0, len(alone), -(-len(alone) // _MOST_BUILDINGS))
        evidence = evidence.take(some)
        alone = alone[some]
        timeline = trainer.timeline
        by_itself = (alone * timeline.allowed(evidence.sites)).sum(axis=1)
        chances = np.column_stack([by_itself, timeline.echo_within(evidence.sites, evidence.candidates)])
        settings = _KINSHIP | {"objective": _objective(evidence, chances), "num_leaves": leaves_for(len(some))}
        pairs = _pair_table(evidence, alone, trainer)
        return cls(
            trainer=trainer,
            trees=trainer.grow(settings, pairs, np.zeros(len(pairs)), []),
            learnt_odds=float(np.sort(evidence.prior_odds.max(axis=1))[-_PAIRS_TO_LEARN_FROM:][0]),
        )

    def mix(self, evidence: Evidence, alone: Array) -> Array:
        """(building, year) probabilities."""
        scores = predict(self.trees, _pair_table(evidence, alone, self.trainer))
        unlearnt = np.maximum(evidence.prior_odds - self.learnt_odds, 0)
        weights = _weights(_corrected(evidence.prior_odds - unlearnt, scores) + unlearnt)
        return np.asarray(weights[:, :1] * alone + self.trainer.timeline.echo(evidence.candidates, weights[:, 1:]))


def _pair_table(evidence: Evidence, alone: Array, trainer: Trainer) -> Array:
    """A row for each building and candidate, which adds how well the candidate's year would suit the building."""
    years = trainer.years[evidence.candidates]
    low, median, high = trainer.timeline.quantiles(alone, np.array([0.25, 0.5, 0.75]))[..., None]
    chance = np.take_along_axis(alone, years.astype(int) - trainer.timeline.years[0], axis=1)
    added = np.broadcast_arrays(years - median, np.abs(years - median), high - low, chance, evidence.prior_odds)
    pairs = np.concatenate([evidence.pairs, np.stack(added, axis=-1)], axis=-1, dtype=np.float32)
    return pairs.reshape(-1, pairs.shape[-1])


def _corrected(odds: Array, scores: Array) -> Array:
    return np.asarray(odds * np.exp(scores.reshape(odds.shape)))


def _weights(odds: Array) -> Array:
    """(building, 1 + candidate) chances, the first of being built alone."""
    return normalised(np.pad(odds, ((0, 0), (1, 0)), constant_values=1))


def _objective(evidence: Evidence, chances: Array) -> Callable[[Array, lgb.Dataset], tuple[Array, Array]]:
    """The gradient and curvature of the negative log likelihood, from each part's chance of the known year."""

    def objective(scores: Array, _: lgb.Dataset) -> tuple[Array, Array]:
        weights = _weights(_corrected(evidence.prior_odds, scores))
        credit = weights * chances
        credit /= credit.sum(axis=1, keepdims=True)
        return (weights - credit)[:, 1:].ravel(), (weights * (1 - weights))[:, 1:].ravel()

    return objective
