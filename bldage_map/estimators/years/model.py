"""The fitted processes, applied to pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Flags, Scores
from bldage_map.estimators.probability import safe_log
from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.distance_field import DistanceField
from bldage_map.estimators.years.distribution import bell_by_class
from bldage_map.estimators.years.embedding import Embedding, likeness
from bldage_map.estimators.years.scale import YearScale

# The rows of the processes' outputs. The classes' follow.
YEAR_ROW = 0
_SUPPORT_ROW = 1
_CLASS_ROWS = slice(2, None)


@dataclass(frozen=True, kw_only=True, eq=False)
class YearPrediction:
    """A bell on the year scale for each pixel, and the (2, class, pixel) scores of the two processes."""

    mean: Array
    spread: Array
    scores: Scores


@dataclass(frozen=True, kw_only=True, eq=False)
class YearModel:
    """The weights have a row an output. A pixel's variance falls from `far_variance` with its support by shots."""

    embedding: Embedding
    scale: YearScale
    inducing: Array
    inducing_weights: Array
    linear_weights: Array
    levels: Array
    field: DistanceField
    shot_shares: Array
    has_shots: Flags
    far_variance: float
    least_variance: float

    def predict(self, pixels: Pixels) -> YearPrediction:
        points = self.embedding.of(pixels.features)
        outputs = self.inducing_weights @ likeness(self.inducing, points[:-1])
        outputs += self.linear_weights @ points
        outputs += self.levels[:, None]
        self.field.add_to(outputs, pixels.rows, pixels.cols)
        variance = np.maximum(self.far_variance - outputs[_SUPPORT_ROW], self.least_variance)
        spread = np.sqrt(variance)

        # Both give scores under equal class shares.
        by_year = bell_by_class(self.scale.class_edges, outputs[YEAR_ROW], spread) / self.scale.class_masses[:, None]
        # The shots cannot tell a class that has none from the nearest that has some.
        with_shots = np.flatnonzero(self.has_shots)
        stand_ins = with_shots[np.abs(np.arange(len(by_year))[:, None] - with_shots).argmin(axis=1)]
        by_year = safe_log(by_year[stand_ins])
        shares = self.shot_shares[:, None]
        excess = outputs[_CLASS_ROWS] + under_shares(pixels.prior, self.shot_shares) - shares
        by_class = excess * self.has_shots[:, None] / (2 * np.sqrt(shares))
        return YearPrediction(mean=outputs[YEAR_ROW], spread=spread, scores=np.stack([by_year, by_class]))


def under_shares(prior: Array, shares: Array) -> Array:
    weighted = prior * shares[:, None]
    return np.asarray(weighted / weighted.sum(axis=0))
