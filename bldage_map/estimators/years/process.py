"""Two Gaussian processes that share their kernels: one on the year, which knows order, and one on the classes.

Through them a shot informs pixels that look like it and pixels that lie near it. Their cost a pixel is bounded: the
kernel over features goes through a fixed number of inducing shots, and those over distance have finite reaches.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field, StrictBool
from scipy import linalg
from scipy.spatial.distance import cdist

from bldage_map.arrays import Array, Flags, Indexes, hashed_subset, position_keys
from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.distance_field import DistanceField, askey
from bldage_map.estimators.years.embedding import Embedding, likeness
from bldage_map.estimators.years.kernel_weights import (
    LEVEL_VARIANCE,
    KernelWeights,
    ShotKernels,
    fit_weights,
    inverse_and_log_determinant,
)
from bldage_map.estimators.years.model import YEAR_ROW, YearModel, under_shares
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.settings.base import Settings, positive, within
from bldage_map.settings.features import Group

# Expected variances, of targets of variance 1: looking alike, a plane in the features, and the source's year.
_YEAR_VARIANCES = (0.5, 0.05, 0.03)
_YEAR_DISTANCE_VARIANCE = 0.04
YEAR_NOISE = 0.25
_CLASS_VARIANCES = (0.5, 0.03, 0.02)
_CLASS_DISTANCE_VARIANCE = 0.04
_CLASS_NOISE = 0.65
# Fitting the weights grows with the cube of the shots that it looks at.
_WEIGHING_SHOTS = 450
_PRIOR_RESIDUALS = 8
# The weights of the year's process and of the classes', with few shots and with many; and the shots a class between.
_FEW_SHOTS_BLEND = np.array([1.0, 1.6])
_MANY_SHOTS_BLEND = np.array([0.5, 2.7])
_HALFWAY_SHOTS = 60
# However many shots surround a pixel, this share of a held-out shot's variance remains.
_LEAST_VARIANCE_SHARE = 0.7


class YearProcess(Settings):
    """The `years` table of a recipe."""

    weight: float = positive(0.6, 100)
    groups: tuple[Group, ...] = Field(default=("contrasts",), min_length=1)
    components: int = within(40, 1, 512)
    inducing_points: int = within(320, 1, 4000)
    reaches_m: tuple[Annotated[float, Field(ge=10, le=100_000, strict=True)], ...] = (150, 600, 3000, 22_500)
    scars: StrictBool = True

    def blend_weights(self, shots_per_class: float) -> list[float]:
        """For the two processes' scores. Order says most while shots are few."""
        moved = shots_per_class / (shots_per_class + _HALFWAY_SHOTS)
        return list(self.weight * (_FEW_SHOTS_BLEND + moved * (_MANY_SHOTS_BLEND - _FEW_SHOTS_BLEND)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Solution:
    """One process on the shots: the inverse of their covariance, and its product with the (shot, output) targets."""

    weights: KernelWeights
    inverse: Array
    solved: Array

    def held_out(self, hidden: Flags) -> tuple[Array, Array]:
        """The hidden shots' residuals when they are predicted from the others, and their expected variances."""
        covariance = linalg.inv(self.inverse[np.ix_(hidden, hidden)], check_finite=False)
        return covariance @ self.solved[hidden], np.diagonal(covariance)

    def without(self, hidden: Flags) -> Array:
        """What `solved` would be if the hidden shots had never been given."""
        if not hidden.any():
            return self.solved
        solved: Array = self.solved - self.inverse[:, hidden] @ self.held_out(hidden)[0]
        solved[hidden] = 0
        return solved


@dataclass(frozen=True, kw_only=True, eq=False)
class YearFit:
    """Both processes solved on all shots, from which a model without any fold follows cheaply.

    `support` is (reach, shot): how much of each distance kernel's variance a shot explains at its own place.
    """

    blank: YearModel
    points: Array
    to_inducing: Array
    of_years: _Solution
    of_classes: _Solution
    support: Array

    def model(self, hidden: Flags) -> YearModel:
        by_year = self.of_years.without(hidden)
        by_class = self.of_classes.without(hidden)
        no_support = np.zeros_like(by_year)

        def outputs(year_variance: float, class_variance: float, support: Array = no_support) -> Array:
            return np.hstack([year_variance * by_year, support, class_variance * by_class]).astype(np.float32)

        years = self.of_years.weights
        classes = self.of_classes.weights
        alike, plane, source = map(outputs, years.by_features, classes.by_features)
        linear_weights = np.hstack([(self.points[:-1] @ plane).T, (self.points[-1:] @ source).T])
        linear_weights[YEAR_ROW, -1] += self.blank.embedding.source_slope
        near = np.zeros((len(years.reaches), *alike.shape), np.float32)
        for term, support in enumerate(self.support * ~hidden):
            near[term] = outputs(years.by_distance[term], classes.by_distance[term], support[:, None])
        return replace(
            self.blank,
            inducing_weights=np.ascontiguousarray((self.to_inducing @ alike).T),
            linear_weights=linear_weights,
            levels=outputs(LEVEL_VARIANCE, LEVEL_VARIANCE).sum(axis=0),
            field=replace(self.blank.field, weights=near),
        )


def fit_years(
    settings: YearProcess,
    embedding: Embedding,
    shots: Pixels,
    *,
    ranges: YearRanges,
    memberships: Array,
    scale: YearScale,
    folds: Indexes,
    pixel_metres: float,
) -> YearFit:
    """`memberships` are the (class, shot) shares of each shot's range."""
    points = embedding.of(shots.features)
    positions = np.array([shots.rows, shots.cols], np.float32)
    keys = position_keys(shots.rows, shots.cols)
    inducing = np.ascontiguousarray(points[:-1, hashed_subset(keys, settings.inducing_points)])
    kernels, to_inducing = _shot_kernels(points, positions, inducing)
    weighing = hashed_subset(keys, _WEIGHING_SHOTS, seed=1)
    some_kernels = kernels.among(weighing)

    # A range is a noisy reading of the year, as in the first step of expectation propagation.
    means, variances = scale.moments(ranges)
    range_noise = variances / (1 - variances)
    year_targets = (means / (1 - variances) - embedding.source_slope * points[-1])[:, None]
    reaches = np.array(settings.reaches_m) / pixel_metres
    expected = _expected(_YEAR_VARIANCES, _YEAR_DISTANCE_VARIANCE, YEAR_NOISE, reaches)
    year_weights = fit_weights(some_kernels, year_targets[weighing], range_noise[weighing], expected, fit_reaches=True)
    by_distance = kernels.by_distance(year_weights.reaches)
    of_years = _solve(kernels.covariance(year_weights, range_noise, by_distance), year_targets, year_weights)

    sizes = memberships.sum(axis=1)
    shot_shares = (sizes + 0.5) / (sizes + 0.5).sum()
    class_targets = (memberships - under_shares(shots.prior, shot_shares)).T
    standardised = class_targets[weighing] * len(sizes) / np.sqrt(len(sizes) - 1)
    no_noise = np.zeros(len(keys))
    expected = _expected(_CLASS_VARIANCES, _CLASS_DISTANCE_VARIANCE, _CLASS_NOISE, year_weights.reaches)
    class_weights = fit_weights(some_kernels, standardised, no_noise[weighing], expected, fit_reaches=False)
    of_classes = _solve(kernels.covariance(class_weights, no_noise, by_distance), class_targets, class_weights)

    held_out_variance = _held_out_variance(of_years, folds, range_noise)
    support = np.zeros((len(reaches), len(keys)))
    held_out_support = 0.0
    in_other_folds = folds[:, None] != folds
    for term, (variance, near) in enumerate(zip(year_weights.by_distance, by_distance, strict=True)):
        support[term] = variance**2 / (variance * near.sum(axis=1) + held_out_variance)
        held_out_support += float((near * in_other_folds).mean(axis=0) @ support[term])
    nothing = np.empty(0, np.float32)
    blank = YearModel(
        embedding=embedding,
        scale=scale,
        inducing=inducing,
        inducing_weights=nothing,
        linear_weights=nothing,
        levels=nothing,
        field=DistanceField(positions=positions, reaches=year_weights.reaches.astype(np.float32), weights=nothing),
        shot_shares=shot_shares,
        has_shots=sizes >= min(0.5, sizes.max()),
        far_variance=held_out_variance + held_out_support,
        least_variance=_LEAST_VARIANCE_SHARE * held_out_variance,
    )
    return YearFit(
        blank=blank, points=points, to_inducing=to_inducing, of_years=of_years, of_classes=of_classes, support=support
    )


def prior_covariance(first: Pixels, second: Pixels, embedding: Embedding, pixel_metres: float) -> Array:
    """Of the year's scores at two sets of pixels, before any shot is seen, and without noise."""
    points = embedding.of(first.features)
    others = embedding.of(second.features)
    alike, plane, source = _YEAR_VARIANCES
    covariance = np.float32(alike) * likeness(points[:-1], others[:-1])
    variances = np.array([plane] * (len(points) - 1) + [source], np.float32)
    covariance += (points.T * variances) @ others + np.float32(LEVEL_VARIANCE)
    distances = _distances(np.array([first.rows, first.cols]), np.array([second.rows, second.cols]))
    for reach in YearProcess().reaches_m:
        covariance += np.float32(_YEAR_DISTANCE_VARIANCE) * askey(distances, reach / pixel_metres)
    return np.asarray(covariance)


def _distances(first: Array, second: Array) -> Array:
    return np.asarray(cdist(first.T, second.T), np.float32)


def _shot_kernels(points: Array, positions: Array, inducing: Array) -> tuple[ShotKernels, Array]:
    """The kernels, and the (inducing, shot) matrix that carries weights on the shots over to the inducing ones."""
    root = linalg.cholesky(likeness(inducing, inducing) + 1e-3 * np.eye(inducing.shape[1]), lower=True)
    whitened = linalg.solve_triangular(root, likeness(inducing, points[:-1]), lower=True)
    to_inducing = linalg.solve_triangular(root.T, whitened).astype(np.float32)
    whitened = whitened.astype(np.float32)
    alike = whitened.T @ whitened
    # What the inducing shots miss of a shot counts as its own noise.
    np.fill_diagonal(alike, 1)
    by_features = np.stack([alike, points[:-1].T @ points[:-1], np.outer(points[-1], points[-1])])
    return ShotKernels(by_features=by_features, distances=_distances(positions, positions)), to_inducing


def _expected(by_features: tuple[float, ...], by_distance: float, noise: float, reaches: Array) -> KernelWeights:
    return KernelWeights(
        by_features=np.array(by_features), by_distance=np.full(len(reaches), by_distance), noise=noise, reaches=reaches
    )


def _solve(covariance: Array, targets: Array, weights: KernelWeights) -> _Solution:
    inverse, _ = inverse_and_log_determinant(covariance.astype(np.float64))
    return _Solution(weights=weights, inverse=inverse, solved=inverse @ targets)


def _held_out_variance(solution: _Solution, folds: Indexes, range_noise: Array) -> float:
    """The variance that the process expects of a held-out shot's year, rescaled by how far they really err."""
    residuals = np.empty(len(folds))
    variances = np.empty(len(folds))
    for fold in np.unique(folds):
        hidden = folds == fold
        errors, variances[hidden] = solution.held_out(hidden)
        residuals[hidden] = errors[:, 0]
    surprise = ((residuals**2 / variances).sum() + _PRIOR_RESIDUALS) / (len(folds) + _PRIOR_RESIDUALS)
    return float(surprise * np.mean(variances - range_noise))
