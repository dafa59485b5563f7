"""Each zone's shares by class, with 90% intervals, from the probabilities of the pixels or buildings in it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array
from scipy.special import betaincinv

from bldage_map.arrays import Array, Flags, Indexes
from bldage_map.products.shared_error import REACHES, SharedError

_TAIL = 0.05
# Probabilities are stored in whole percent, so 0 is not impossible.
_LEAST_PROBABILITY = 0.005
_QUANTILE_STEPS = 128


@dataclass(frozen=True, kw_only=True, eq=False)
class Stock:
    """Pixels or buildings. `probabilities` are (member, class), `places` (member, 2) in metres, and `years` NaN
    where there is none. A member `is_known` if its class is certain."""

    probabilities: Array
    is_known: Flags
    places: Array
    years: Array

    def take(self, members: Indexes) -> Stock:
        return Stock(**{name: values[members] for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True, eq=False)
class ZoneSums:
    """Weighted sums over each zone's members. They add up, so zones can be read in parts and joined into a total.

    Attributes
    ----------
    known, estimated : (zone, class)
        The probabilities of the known members, and of the others.
    deviation, variance : (zone, class)
        The standard deviation of `estimated` if all errors were one, and its variance if none were shared.
    shared : (zone, reach)
        The estimated members' correlations of error.
    place, place_squared : (zone, 2)
        Their positions, which give how far they are spread.
    year, year_weight : (zone, 1)
        The years, and the weight of the members that have one.
    """

    known: Array
    estimated: Array
    deviation: Array
    variance: Array
    shared: Array
    place: Array
    place_squared: Array
    year: Array
    year_weight: Array

    @classmethod
    def of(cls, weights: csr_array, stock: Stock, error: SharedError) -> ZoneSums:
        """`weights` are (zone, member)."""
        is_estimated = ~stock.is_known[:, None]
        doubtful = stock.probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        variances = doubtful * (1 - doubtful) * is_estimated
        return cls(
            known=weights @ (stock.probabilities * ~is_estimated),
            estimated=weights @ (stock.probabilities * is_estimated),
            deviation=weights @ np.sqrt(variances),
            variance=weights.power(2) @ variances,
            shared=weights @ (error.at(stock.places) * is_estimated),
            place=weights @ (stock.places * is_estimated),
            place_squared=weights @ (stock.places**2 * is_estimated),
            year=weights @ np.nan_to_num(stock.years)[:, None],
            year_weight=weights @ np.isfinite(stock.years)[:, None],
        )

    @classmethod
    def zeros(cls, zone_count: int, class_count: int) -> ZoneSums:
        widths = dict.fromkeys(("known", "estimated", "deviation", "variance"), class_count)
        widths |= {"shared": len(REACHES), "place": 2, "place_squared": 2, "year": 1, "year_weight": 1}
        return cls(**{name: np.zeros((zone_count, width)) for name, width in widths.items()})

    def add(self, zones: Indexes, other: ZoneSums) -> None:
        for name, values in vars(self).items():
            values[zones] += getattr(other, name)

    def as_one_zone(self) -> ZoneSums:
        return ZoneSums(**{name: values.sum(axis=0, keepdims=True) for name, values in vars(self).items()})


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """`shares` and the ends of their intervals are (zone, class). All but `total` are NaN for an empty zone."""

    total: Array
    known_share: Array
    year: Array
    shares: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, sums: ZoneSums, error: SharedError) -> Estimates:
        estimated = sums.estimated.sum(axis=1, keepdims=True)
        known = sums.known.sum(axis=1, keepdims=True)
        total = estimated + known
        low, high = _estimated_share_ends(sums, error.city_wide)
        return cls(
            total=total[:, 0],
            known_share=ratio(known, total)[:, 0],
            year=ratio(sums.year, sums.year_weight)[:, 0],
            shares=ratio(sums.known + sums.estimated, total),
            low=ratio(sums.known + low * estimated, total),
            high=ratio(sums.known + high * estimated, total),
        )


def ratio(parts: Array, wholes: Array) -> Array:
    """NaN where the whole is nothing."""
    return np.asarray(parts / np.where(wholes > 0, wholes, np.nan))


def _estimated_share_ends(sums: ZoneSums, city_wide: float) -> tuple[Array, Array]:
    """The interval of each class's share among the estimated members.

    It is that of a beta distribution, which stays within 0 and 1 and becomes all or nothing for a lone house.
    """
    weight = sums.estimated.sum(axis=1, keepdims=True)
    weight = np.where(weight > 0, weight, 1)
    spread_squared = (sums.place_squared / weight - (sums.place / weight) ** 2).sum(axis=1, keepdims=True)
    within_reach = 1 / (1 + spread_squared.clip(0) / REACHES**2)
    correlation = (city_wide + (sums.shared / weight * within_reach).sum(axis=1, keepdims=True)).clip(0, 1)
    variance = ((1 - correlation) * sums.variance + correlation * sums.deviation**2) / weight**2

    mean = (sums.estimated / weight).clip(0, 1)
    of_greatest_variance = (variance / np.maximum(mean * (1 - mean), 1e-9)).clip(0, 1)

    def below_mean(share: Array) -> Array:
        steps = _QUANTILE_STEPS * np.array([np.arcsin(np.sqrt(share)) / (np.pi / 2), np.sqrt(of_greatest_variance)])
        margins = map_coordinates(_beta_margins(), steps, order=1, mode="nearest")
        return np.asarray(margins.clip(0, 1) * share)

    return mean - below_mean(mean), mean + below_mean(1 - mean)


@cache
def _beta_margins() -> Array:
    """How far a beta distribution's low end lies below its mean, as a part of that mean, on a lattice of means and
    variances. Millions of exact quantiles would take minutes."""
    steps = np.linspace(0, 1, _QUANTILE_STEPS + 1).clip(1e-3, 1 - 1e-3)
    means = np.sin(steps[:, None] * np.pi / 2) ** 2
    sizes = 1 / steps**2 - 1
    return np.asarray(1 - betaincinv(means * sizes, (1 - means) * sizes, _TAIL) / means)
