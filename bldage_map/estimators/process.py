"""A Gaussian process on the anchor's residuals, over features and over distance.

Through it a shot informs pixels that look like it and pixels that lie near it. Its cost a pixel is bounded:
the feature kernel goes through a fixed number of inducing points, and the distance kernel has a finite reach.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import linalg

from bldage_map.arrays import Array, Features, Indexes, Scores, hashed_subset, position_keys
from bldage_map.errors import InputError
from bldage_map.estimators.probability import balanced_weights
from bldage_map.estimators.protocol import Estimator, Model, Pixels, Training
from bldage_map.kernels import kernel
from bldage_map.settings.base import positive, within

_LEVEL_VARIANCE = 0.1
_MAX_BALANCE = 16
# A class has few shots below this share of the commonest one's.
_FEW_SHARE = 0.25


class GaussianProcess(Estimator):
    weight: float = positive(2.8, 100)
    components: int = within(48, 1, 512)
    inducing_points: int = within(400, 1, 4000)
    feature_variance: float = within(1.5, 0, 1000)
    reaches: tuple[Annotated[float, Field(ge=1, le=1000, strict=True)], ...] = (6.0, 25.0, 120.0)
    reach_variances: tuple[Annotated[float, Field(ge=0, le=1000, strict=True)], ...] = (0.45, 0.3, 0.2)
    noise: float = within(0.8, 1e-3, 1000)

    @model_validator(mode="after")
    def _one_variance_a_reach(self) -> Self:
        if len(self.reaches) != len(self.reach_variances):
            raise InputError("process.reach_variances must have one value a reach.")
        return self

    @property
    def prepares_on_city(self) -> bool:
        return True

    def prepare(self, training: Training) -> dict[str, Array]:
        return {"axes": principal_axes(training.city_sample, self.components)}

    def fit(self, training: Training) -> Model:
        shots = training.shots
        axes = training.prepared["axes"]
        embedded = axes @ shots.features
        positions = _positions(shots)
        inducing = embedded[:, hashed_subset(position_keys(shots.rows, shots.cols), self.inducing_points)]
        root = linalg.cholesky(_similarity(inducing, inducing) + 1e-3 * np.eye(inducing.shape[1]), lower=True)
        whitened = linalg.solve_triangular(root, _similarity(inducing, embedded).astype(np.float64), lower=True)
        reaches, variances = self._distance_terms()
        covariance = self.feature_variance * (whitened.T @ whitened) + _LEVEL_VARIANCE
        covariance += _distance_covariance(positions, positions, reaches, variances)

        # Half of the balancing lowers a rare class's noise, and half enlarges its residuals.
        balance = np.sqrt(np.minimum(balanced_weights(training.classes), _MAX_BALANCE))
        # What the inducing points miss of a shot counts as noise.
        unexplained = np.maximum(1 - (whitened**2).sum(axis=0), 0)
        covariance[np.diag_indices(len(balance))] += self.feature_variance * unexplained + self.noise / balance
        residuals = _residuals(shots.prior, training.classes) * balance
        solved = linalg.cho_solve(linalg.cho_factor(covariance), residuals.T)
        through_inducing = self.feature_variance * linalg.solve_triangular(root.T, whitened @ solved)
        return ProcessModel(
            axes=axes,
            inducing=inducing,
            feature_weights=np.ascontiguousarray(through_inducing.T, np.float32),
            level=_LEVEL_VARIANCE * solved.sum(axis=0),
            positions=positions,
            distance_weights=np.ascontiguousarray(solved, np.float32),
            reaches=reaches,
            reach_variances=variances,
        )

    def _distance_terms(self) -> tuple[Array, Array]:
        return np.array(self.reaches, np.float32), np.array(self.reach_variances, np.float32)


def principal_axes(sample: Features, components: int) -> Array:
    """(component, feature) axes of a city's sample, scaled so that two typical pixels lie 1 apart."""
    centred = sample - sample.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((centred @ centred.T).astype(np.float64) / sample.shape[1])
    largest_first = axes[:, ::-1][:, :components].T
    typical_distance = np.sqrt(2 * max(variances[-components:].sum(), 1e-9))
    return np.ascontiguousarray(largest_first / typical_distance, np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class ProcessModel:
    axes: Array
    inducing: Array
    feature_weights: Array
    level: Array
    positions: Array
    distance_weights: Array
    reaches: Array
    reach_variances: Array

    @property
    def used(self) -> Indexes:
        return np.flatnonzero(self.axes.any(axis=0))

    def scores(self, pixels: Pixels) -> Scores:
        residuals = self.feature_weights @ _similarity(self.inducing, self.axes @ pixels.features)
        _add_nearby(
            self.positions, self.distance_weights, self.reaches, self.reach_variances, _positions(pixels), residuals
        )
        total: Scores = pixels.prior + self.level[:, None] + residuals
        return total


def _residuals(prior: Array, classes: Array) -> Array:
    """Shots are picked by class, so they say little against a class that has few, and nothing if it has none."""
    sizes = np.bincount(classes, minlength=len(prior))
    doubted = prior * np.sqrt(np.minimum(sizes / (_FEW_SHARE * sizes.max()), 1))[:, None]
    residuals: Array = np.eye(len(prior))[:, classes] * doubted.sum(axis=0) - doubted
    return residuals


def _positions(pixels: Pixels) -> Array:
    return np.array([pixels.rows, pixels.cols], np.float32)


def distances_between(first: Array, second: Array) -> Array:
    """Of two sets of (component, pixel) points."""
    return -_negative_distances(first, second)


def _similarity(first: Array, second: Array) -> Array:
    """The exponential kernel."""
    exponents = _negative_distances(first, second)
    similarity: Array = np.exp(exponents, out=exponents)
    return similarity


def _negative_distances(first: Array, second: Array) -> Array:
    products: Array = first.T @ second
    _to_negative_distances(products, (first**2).sum(axis=0), (second**2).sum(axis=0))
    return products


@kernel
def _to_negative_distances(products: Array, first_squares: Array, second_squares: Array) -> None:
    for row in range(len(products)):
        values, square = products[row], first_squares[row]
        for col in range(len(values)):
            values[col] = -np.sqrt(abs(square + second_squares[col] - values[col] - values[col]))


@kernel
def _closeness(
    row: float, col: float, positions: Array, reaches: Array, variances: Array, distances: Array, out: Array
) -> None:
    """A sum of Askey kernels, (1 - distance / reach) squared, each exactly 0 beyond its reach."""
    rows, cols, zero, one = positions[0], positions[1], np.float32(0), np.float32(1)
    for i in range(len(out)):
        distances[i] = np.sqrt((rows[i] - row) * (rows[i] - row) + (cols[i] - col) * (cols[i] - col))
    out[:] = 0
    for term in range(len(reaches)):
        per_pixel, variance = one / reaches[term], variances[term]
        for i in range(len(out)):
            left = one - distances[i] * per_pixel
            out[i] += variance * left * left if left > zero else zero


@kernel
def _distance_covariance(first: Array, second: Array, reaches: Array, variances: Array) -> Array:
    covariance, distances = (
        np.empty((first.shape[1], second.shape[1]), np.float32),
        np.empty(second.shape[1], np.float32),
    )
    for i in range(len(covariance)):
        _closeness(first[0, i], first[1, i], second, reaches, variances, distances, covariance[i])
    return covariance


@kernel
def _add_nearby(shots: Array, weights: Array, reaches: Array, variances: Array, positions: Array, out: Array) -> None:
    if not len(reaches):
        return
    closeness, distances = np.empty(out.shape[1], np.float32), np.empty(out.shape[1], np.float32)
    top, bottom, left, right = positions[0].min(), positions[0].max(), positions[1].min(), positions[1].max()
    reach = reaches.max()
    for shot in range(shots.shape[1]):
        row, col = shots[0, shot], shots[1, shot]
        if max(top - row, row - bottom, 0) ** 2 + max(left - col, col - right, 0) ** 2 >= reach**2:
            continue
        _closeness(row, col, positions, reaches, variances, distances, closeness)
        for index in range(len(out)):
            total, weight = out[index], weights[shot, index]
            for i in range(len(closeness)):
                total[i] += weight * closeness[i]
