"""How much each kernel of a Gaussian process weighs, and how far it reaches, by the shots' marginal likelihood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from bldage_map.arrays import Array, Indexes
from bldage_map.estimators.years.distance_field import askey

LEVEL_VARIANCE = 0.3
# Standard deviations of the log-normal priors. They keep a handful of shots from deciding much.
_WEIGHT_SPREAD = 0.7
_REACH_SPREAD = 0.35
# Within this many of them, a covariance can always be factorised in single precision.
_FARTHEST_SPREADS = 4.5
_ITERATIONS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class KernelWeights:
    """The variances of the kernels over features, of those over distance, and of the noise; and the reaches."""

    by_features: Array
    by_distance: Array
    noise: float
    reaches: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class ShotKernels:
    """The (kernel, shot, shot) kernels over features, and the (shot, shot) distances."""

    by_features: Array
    distances: Array

    def among(self, chosen: Indexes) -> ShotKernels:
        pairs = np.ix_(chosen, chosen)
        return ShotKernels(
            by_features=np.stack([kernel[pairs] for kernel in self.by_features]), distances=self.distances[pairs]
        )

    def by_distance(self, reaches: Array) -> list[Array]:
        return [askey(self.distances, reach) for reach in reaches]

    def covariance(self, weights: KernelWeights, own_noise: Array, by_distance: list[Array]) -> Array:
        covariance = np.tensordot(weights.by_features.astype(np.float32), self.by_features, 1)
        for variance, near in zip(weights.by_distance, by_distance, strict=True):
            covariance += np.float32(variance) * near
        covariance += np.float32(LEVEL_VARIANCE)
        covariance[np.diag_indices(len(covariance))] += weights.noise + own_noise
        return covariance


def inverse_and_log_determinant(covariance: Array) -> tuple[Array, float]:
    root = linalg.cholesky(covariance, lower=True, check_finite=False)
    log_determinant = 2 * float(np.log(np.diagonal(root), dtype=np.float64).sum())
    (invert,) = linalg.get_lapack_funcs(["potri"], [root])
    lower = invert(root, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    inverse[np.diag_indices(len(inverse))] /= 2
    return inverse, log_determinant


def fit_weights(
    kernels: ShotKernels, targets: Array, own_noise: Array, expected: KernelWeights, *, fit_reaches: bool
) -> KernelWeights:
    """The most probable weights for (shot, output) targets. With `fit_reaches`, one factor stretches all reaches."""
    feature_count = len(expected.by_features)
    expected_variances = np.array([*expected.by_features, *expected.by_distance, expected.noise])
    targets = targets.astype(np.float32)
    unstretched = kernels.by_distance(expected.reaches)

    def weights_at(deviations: Array) -> KernelWeights:
        variances = expected_variances * np.exp(_WEIGHT_SPREAD * deviations[:-1])
        return KernelWeights(
            by_features=variances[:feature_count],
            by_distance=variances[feature_count:-1],
            noise=float(variances[-1]),
            reaches=expected.reaches * np.exp(_REACH_SPREAD * deviations[-1]),
        )

    def loss_and_slopes(deviations: Array) -> tuple[float, Array]:
        weights = weights_at(deviations)
        by_distance = kernels.by_distance(weights.reaches) if fit_reaches else unstretched
        inverse, log_determinant = inverse_and_log_determinant(kernels.covariance(weights, own_noise, by_distance))
        solved = inverse @ targets
        outputs = targets.shape[1]
        loss = (float(np.vdot(targets, solved)) + outputs * log_determinant + deviations @ deviations) / 2

        # The loss changes by half the inner product of this and a change of the covariance.
        sensitivity = outputs * inverse - solved @ solved.T
        along = np.array([np.vdot(sensitivity, kernel) for kernel in (*kernels.by_features, *by_distance)])
        variances = np.concatenate([weights.by_features, weights.by_distance])
        by_weight = np.array([*(variances * along), weights.noise * np.trace(sensitivity)])
        by_stretch = 0.0
        if fit_reaches:
            # An Askey kernel k grows by 2 (sqrt(k) - k) with the log of its reach.
            along_roots = np.array([np.vdot(sensitivity, np.sqrt(near)) for near in by_distance])
            by_stretch = 2 * weights.by_distance @ (along_roots - along[feature_count:])
        return loss, np.array([*(_WEIGHT_SPREAD * by_weight), _REACH_SPREAD * by_stretch]) / 2 + deviations

    start = np.zeros(len(expected_variances) + 1)
    limits = [(-_FARTHEST_SPREADS, _FARTHEST_SPREADS)] * len(start)
    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "gtol": 0.1}
    found = optimize.minimize(loss_and_slopes, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
    return weights_at(found.x)
