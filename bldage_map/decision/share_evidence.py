"""Four kinds of evidence on a city's class shares, each as a normal distribution of their log ratios to the last."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from bldage_map.arrays import Array, Classes, Probabilities
from bldage_map.estimators.years.scale import oldest_decay

# The standard deviation of a class's log share: real cities are uneven, but rarely have classes under a few percent.
_UNEVENNESS = 0.8
# A handful of shots a class misjudge their own spread too, so the prior starts firmer.
_FIRMER_SHOTS = 10
# Shots are never a perfect sample of their class; this is the error that more of them do not remove.
_SELECTION_VARIANCE = 0.001
# The log of the number of buildings a year wanders this far, over this many usual class widths.
_DENSITY_SPREAD = 1.5
_DENSITY_WIDTHS = 1.7
# It may also jump at a break, which is often set at a war or a change of law.
_JUMP_SPREAD = 0.35
_DENSITY_KNOTS = 150
_DRAWS = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class Belief:
    """A precision matrix, and its product with the mean. Independent beliefs add."""

    precision: Array
    pull: Array

    @classmethod
    def around(cls, mean: Array, covariance: Array) -> Belief:
        precision = np.linalg.inv(covariance)
        return cls(precision=precision, pull=precision @ mean)

    def __add__(self, other: Belief) -> Belief:
        return Belief(precision=self.precision + other.precision, pull=self.pull + other.pull)

    @property
    def covariance(self) -> Array:
        return np.linalg.inv(self.precision)

    @property
    def mean(self) -> Array:
        return np.linalg.solve(self.precision, self.pull)

    def expected_shares(self) -> Array:
        draws = np.random.default_rng(0).multivariate_normal(self.mean, self.covariance, _DRAWS, method="cholesky")
        return np.asarray(shares_of(draws).mean(axis=0))


def shares_of(log_ratios: Array) -> Array:
    with_last = np.concatenate([log_ratios, np.zeros_like(log_ratios[..., :1])], axis=-1)
    return np.asarray(special.softmax(with_last, axis=-1))


def _ratio_covariance(log_variances: Array) -> Array:
    return np.asarray(np.diag(log_variances[:-1]) + log_variances[-1])


def from_evenness(sizes: Array) -> Belief:
    """Users set their breaks so that no class is tiny. `sizes` count each class's independent shots."""
    variance = 1 / (_UNEVENNESS**-2 + _FIRMER_SHOTS / sizes.mean())
    return Belief.around(np.zeros(len(sizes) - 1), _ratio_covariance(np.full(len(sizes), variance)))


def from_years(years: Array, weights: Array, breaks: tuple[int, ...], last_year: int, measured: Classes) -> Belief:
    """How the years lie within each class shows whether building was rising or falling there, however many shots were
    picked from it. Followed across the breaks, that gives the classes' sizes.

    The log density of years is a Gaussian process, fitted to each shot's year given its class.
    """
    decay = oldest_decay(breaks, last_year)
    first_year = min(years.min(), breaks[0]) - decay
    every_year = np.arange(int(first_year), last_year + 1)
    classes = np.digitize(every_year, breaks, right=True)
    members = (classes == measured[:, None]).astype(float)
    basis = _density_basis(every_year, classes, _DENSITY_WIDTHS * float(np.median(np.diff([*breaks, last_year]))))
    expected = -4 * np.log1p(np.maximum(breaks[0] - every_year, 0) / (3 * decay))
    counts = np.bincount(np.searchsorted(every_year, np.ceil(years)), weights, len(every_year))
    sizes = members @ counts

    coefficients = np.zeros(basis.shape[1])
    for _ in range(12):
        density = members * np.exp(expected + basis @ coefficients)
        within_class = density / density.sum(axis=1, keepdims=True)
        class_means = within_class @ basis
        fitted = sizes @ within_class
        curvature = (basis.T * fitted) @ basis - (class_means.T * sizes) @ class_means + np.eye(len(coefficients))
        step = np.linalg.solve(curvature, basis.T @ (counts - fitted) - coefficients)
        # Newton's step, shortened where it would change the log density by much.
        coefficients += step / max(1, np.abs(basis @ step).max() / 2)

    log_sizes = np.log(density.sum(axis=1))
    slopes = class_means[:-1] - class_means[-1]
    return Belief.around(log_sizes[:-1] - log_sizes[-1], slopes @ np.linalg.solve(curvature, slopes.T))


def _density_basis(years: Array, classes: Classes, length: float) -> Array:
    """(year, term) functions whose sum with standard normal coefficients is a Matern process, with a step a class."""

    def matern(first: Array, second: Array) -> Array:
        apart = np.sqrt(3) * np.abs(first[:, None] - second) / length
        return np.asarray((1 + apart) * np.exp(-apart))

    knot_count = int(np.clip(4 * (years[-1] - years[0]) / length, 8, _DENSITY_KNOTS))
    knots = np.linspace(years[0], years[-1], knot_count)
    root = np.linalg.cholesky(matern(knots, knots) + 1e-6 * np.eye(knot_count))
    smooth = np.linalg.solve(root, matern(knots, years)).T
    return np.hstack([_DENSITY_SPREAD * smooth, _JUMP_SPREAD * np.eye(classes.max() + 1)[classes]])


def with_imagery(
    belief: Belief, city: Probabilities, held_out: Probabilities, classes: Classes, weights: Array
) -> Belief:
    """The city's mean probabilities are a mix of each class's held-out means, in proportion to its share."""
    class_count = len(city)
    sizes = np.bincount(classes, weights, class_count)
    values = _free_probabilities(held_out).T
    means = np.array([np.average(values, axis=0, weights=weights * (classes == index)) for index in range(class_count)])
    residuals = values - means[classes]
    within_classes = residuals.T @ residuals / (len(classes) - class_count) + 1e-4 * np.eye(class_count - 1)
    city_mean = _free_probabilities(city).mean(axis=1, dtype=np.float64)

    # The mix is not linear in the log ratios, so it is linearised again at each better estimate.
    combined = belief
    for _ in range(5):
        log_ratios = combined.mean
        shares = shares_of(log_ratios)
        mix = shares @ means
        slopes = (shares[:-1, None] * (means[:-1] - mix)).T
        error = within_classes * (shares**2 @ (1 / sizes) + _SELECTION_VARIANCE)
        weighed = np.linalg.solve(error, slopes).T
        combined = belief + Belief(precision=weighed @ slopes, pull=weighed @ (city_mean - mix + slopes @ log_ratios))
    return combined


def _free_probabilities(probabilities: Array) -> Array:
    """Rescaled to sum to 1, and without the last class, which then follows from the others."""
    rescaled: Array = probabilities / probabilities.sum(axis=0)
    return rescaled[:-1]


def shares_given_counts(belief: Belief, counts: Array) -> Array:
    """The expected shares, allowing that the shots may be a random sample of the city, as in a partial register.

    The other possibility is that they were picked by class: as many of each, or in any proportion.
    """
    if np.ptp(counts) <= 1:
        return belief.expected_shares()
    log_ratios = np.log(counts[:-1] / counts[-1])
    sampling = _ratio_covariance(1 / counts)
    covariance = belief.covariance + sampling
    miss = log_ratios - belief.mean
    log_density = -(miss @ np.linalg.solve(covariance, miss) + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    if_random = log_density + np.log(counts.sum()) - np.log(counts).sum()
    # Picked in any proportion, all ways to share the shots among the classes are equally likely.
    if_picked = -np.log(special.binom(counts.sum() - 1, len(counts) - 1))
    is_random = special.expit(if_random - if_picked)
    as_sampled = (belief + Belief.around(log_ratios, sampling)).expected_shares()
    return np.asarray(is_random * as_sampled + (1 - is_random) * belief.expected_shares())
