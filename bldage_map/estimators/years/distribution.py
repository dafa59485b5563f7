"""A pixel's distribution over years.

The class probabilities say how much of it lies in each class. Within a class, its shape is a bell on the year scale,
mixed with a narrow bell at a construction scar. Both are Student's t with four degrees of freedom, whose tails allow
for rebuilding and for wrong labels.
"""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Probabilities
from bldage_map.estimators.years.scale import YearScale
from bldage_map.kernels import kernel

# A t of this scale has the same 80% range as a normal of standard deviation 1.
_T_SCALE = 0.836
_NEGLIGIBLE_SCAR = 0.01


class Timing(IntEnum):
    """The rows of a (timing, pixel) array."""

    # The bell's centre and standard deviation, on the year scale.
    MEAN = 0
    SPREAD = 1
    # The scar's, in years.
    SCAR_YEAR = 2
    SCAR_SPREAD = 3
    # The scar's share of the class that it lies in.
    SCAR_SHARE = 4


def vague_timing(pixel_count: int) -> Array:
    """Within a class, years are spread as the shots' are."""
    timing = np.zeros((len(Timing), pixel_count), np.float32)
    timing[[Timing.SPREAD, Timing.SCAR_SPREAD]] = 1
    return timing


def bell_below(values: Array, centres: Array, spreads: Array) -> Array:
    """The share of each bell that lies below a value. The arguments broadcast."""
    deviations = np.asarray((values - centres) / spreads, np.float64)
    return _cumulative_of_all(deviations.ravel()).reshape(deviations.shape)


def bell_by_class(edges: Array, centres: Array, spreads: Array) -> Probabilities:
    """(class, pixel) shares of each bell, between the `edges` that part the classes."""
    return _shares_between(*(np.ascontiguousarray(values, np.float64) for values in (edges, centres, spreads)))


def year_quantiles(probabilities: Probabilities, timing: Array, scale: YearScale, levels: Array) -> Array:
    """(level, pixel): the first year by whose end each level of the distribution is reached."""
    indexes = _quantiles(
        np.ascontiguousarray(probabilities, np.float64),
        np.ascontiguousarray(timing, np.float32),
        scale.scores,
        scale.class_starts,
        scale.first_year - 0.5,
        np.asarray(levels, np.float64),
    )
    return np.asarray(indexes + scale.first_year)


@kernel
def _cumulative(deviation: float) -> float:
    ratio = deviation / np.sqrt(4 * _T_SCALE**2 + deviation * deviation)
    return 0.5 + ratio * (0.75 - 0.25 * ratio * ratio)  # type: ignore[no-any-return]


@kernel
def _cumulative_of_all(deviations: Array) -> Array:
    out = np.empty_like(deviations)
    for index in range(len(out)):
        out[index] = _cumulative(deviations[index])
    return out


@kernel
def _shares_between(edges: Array, centres: Array, spreads: Array) -> Array:
    out = np.empty((len(edges) + 1, len(centres)))
    out[-1] = 1
    for edge in range(len(edges)):
        for pixel in range(len(centres)):
            out[edge, pixel] = _cumulative((edges[edge] - centres[pixel]) / spreads[pixel])
    for edge in range(len(edges), 0, -1):
        for pixel in range(len(centres)):
            out[edge, pixel] -= out[edge - 1, pixel]
    return out


@kernel
def _quantiles(
    probabilities: Probabilities, timing: Array, scores: Array, class_starts: Array, origin: float, levels: Array
) -> Array:
    """Indexes of years. `origin` is the moment at which the first one begins."""
    out = np.empty((len(levels), probabilities.shape[1]), np.int64)
    for pixel in range(probabilities.shape[1]):
        mean = timing[Timing.MEAN.value, pixel]
        per_spread = 1 / timing[Timing.SPREAD.value, pixel]
        scar = timing[Timing.SCAR_YEAR.value, pixel] - origin
        per_scar_spread = 1 / timing[Timing.SCAR_SPREAD.value, pixel]
        age_class = 0
        below = 0.0
        for level in range(len(levels)):
            while age_class < len(probabilities) - 1 and below + probabilities[age_class, pixel] < levels[level]:
                below += probabilities[age_class, pixel]
                age_class += 1
            wanted = (levels[level] - below) / max(probabilities[age_class, pixel], 1e-12)
            low = class_starts[age_class]
            high = class_starts[age_class + 1]

            scar_share = timing[Timing.SCAR_SHARE.value, pixel]
            has_scar = scar_share > _NEGLIGIBLE_SCAR and low <= scar < high
            scar_start = scar_rate = 0.0
            if has_scar:
                scar_start = _cumulative((low - scar) * per_scar_spread)
                scar_rate = scar_share / (_cumulative((high - scar) * per_scar_spread) - scar_start)
            bell_start = _cumulative((scores[low] - mean) * per_spread)
            bell_mass = max(_cumulative((scores[high] - mean) * per_spread) - bell_start, 1e-15)
            bell_rate = (1 - scar_share if has_scar else 1.0) / bell_mass

            while high - low > 1:
                middle = (low + high) // 2
                reached = bell_rate * (_cumulative((scores[middle] - mean) * per_spread) - bell_start)
                if has_scar:
                    reached += scar_rate * (_cumulative((middle - scar) * per_scar_spread) - scar_start)
                high = middle if reached >= wanted else high
                low = low if reached >= wanted else middle
            out[level, pixel] = low
    return out
