"""The year of a building that was built on its own, from its shape, its surroundings and the imagery.

A forest gives the years of the known buildings that are most like it, heaps and rebuilding included. Boosted trees
correct the first guess, which a forest cannot do beyond the years that it has seen, and a bell is laid around that.
"""

from __future__ import annotations

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
from scipy import sparse

from bldage_map.arrays import Array
from bldage_map.buildings.evidence import Evidence
from bldage_map.buildings.timeline import Timeline, shares_in
from bldage_map.buildings.training import Trainer, leaves_for, predict

_CENTRE = {
    "objective": "l1",
    "learning_rate": 0.05,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 10,
    "extra_trees": True,
}
_FOREST_TREES = 80
_FOREST_LEAVES = 255
_FOREST = {
    "boosting": "rf",
    "num_iterations": _FOREST_TREES,
    "num_leaves": _FOREST_LEAVES,
    "min_data_in_leaf": 4,
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "feature_fraction": 0.5,
    "extra_trees": True,
}
# The first guess is noisy, so boosting starts from this share of its distance from the median year.
_START_TRUST = 0.6
_FOREST_SHARE = 0.6
_LEAST_SPREAD = 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class AloneModel:
    """`leaf_ranges` is (leaf, range): each known range's share of each of the forest's leaves."""

    timeline: Timeline
    median_year: float
    centre: lgb.Booster
    forest: lgb.Booster
    leaf_ranges: sparse.csr_array

    @classmethod
    def fit(cls, evidence: Evidence, trainer: Trainer) -> AloneModel:
        years = trainer.years[evidence.sites]
        median_year = float(np.median(years))
        size = {"num_leaves": leaves_for(len(years)), "num_iterations": int(min(18 * len(years) ** 0.3, 200))}
        centre = trainer.grow(_CENTRE | size, evidence.table, years - _start(evidence, median_year), trainer.categories)
        forest = trainer.grow(_FOREST, evidence.table, years, trainer.categories)

        timeline = trainer.timeline
        ranges = _tally(timeline.ranges[evidence.sites, None], len(timeline.spans))
        counts = _leaves(forest, evidence).T @ ranges
        leaf_ranges = sparse.csr_array(counts / np.maximum(counts.sum(axis=1), 1e-9)[:, None])
        return cls(timeline=timeline, median_year=median_year, centre=centre, forest=forest, leaf_ranges=leaf_ranges)

    def predict(self, evidence: Evidence) -> Array:
        """(building, year) probabilities."""
        by_forest = (_leaves(self.forest, evidence) @ self.leaf_ranges) @ self.timeline.spans
        centres = _start(evidence, self.median_year) + predict(self.centre, evidence.table)
        scores = self.timeline.scale.score_at(self.timeline.years)
        variances = by_forest @ scores**2 - (by_forest @ scores) ** 2
        bells = self.timeline.bells(centres, np.sqrt(variances + _LEAST_SPREAD**2))
        return np.asarray(_FOREST_SHARE * by_forest + (1 - _FOREST_SHARE) * bells)


def _start(evidence: Evidence, median_year: float) -> Array:
    return median_year + _START_TRUST * (evidence.start - median_year)


def _leaves(forest: lgb.Booster, evidence: Evidence) -> sparse.csr_array:
    """(building, leaf): an equal share in the leaf that it reaches in each tree."""
    reached = predict(forest, evidence.table, leaves=True).reshape(len(evidence.table), -1)
    return _tally(reached + _FOREST_LEAVES * np.arange(reached.shape[1]), _FOREST_LEAVES * _FOREST_TREES)


def _tally(columns: Array, width: int) -> sparse.csr_array:
    return shares_in(columns, np.full(columns.shape, 1 / columns.shape[1]), width)
