"""Each pixel's year and its 80% range, in step with its class and with any label that it keeps."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import Array, Classes, Probabilities
from bldage_map.estimators.years.distribution import year_quantiles
from bldage_map.estimators.years.scale import YearRanges, YearScale

_WANTED_COVER = 0.8
# A range holds both of its end years whole, so it covers 80% with somewhat more than a tenth left out at each end.
RANGE_TAIL = 0.145
_TAILS = np.linspace(0.01, 0.35, 18)
# The shots' own cover counts as much as the expected one once they are this many.
_PRIOR_SHOTS = 150
# Probabilities that suit the choice of a class are too sharp for years, whose errors cost by their size.
_SOFTENING = 0.8
# Where a label allows several classes, the map is never quite certain.
_NEARLY_CERTAIN = 0.99


def year_values(
    probabilities: Probabilities, timing: Array, classes: Classes, scale: YearScale, tail: float
) -> dict[str, Array]:
    """The rule can choose a class that is unlikely but rare. The range then stretches to reach it."""
    low, median, high = year_quantiles(_softened(probabilities), timing, scale, np.array([tail, 0.5, 1 - tail]))
    firsts, lasts = scale.class_years
    return {"year": median, "year_low": np.minimum(low, lasts[classes]), "year_high": np.maximum(high, firsts[classes])}


def fit_range_tail(
    probabilities: Probabilities, timing: Array, years: Array, weights: Array, scale: YearScale
) -> float:
    """The share of a distribution to leave out at each end, for ranges to hold 80% of the held-out shots' years."""
    ends = year_quantiles(_softened(probabilities), timing, scale, np.concatenate([_TAILS, 1 - _TAILS[::-1]]))
    lows, highs = np.split(ends, 2)
    held = ((lows <= years) & (years <= highs[::-1])) @ weights
    expected = _WANTED_COVER + 2 * (RANGE_TAIL - _TAILS)
    cover = (held + _PRIOR_SHOTS * expected) / (weights.sum() + _PRIOR_SHOTS)
    return float(np.interp(-_WANTED_COVER, -cover, _TAILS))


def _softened(probabilities: Probabilities) -> Probabilities:
    softened = probabilities.astype(np.float32) ** np.float32(_SOFTENING)
    return np.asarray(softened / softened.sum(axis=0))


def within_labels(values: dict[str, Array], ranges: YearRanges, classes: Classes, scale: YearScale) -> dict[str, Array]:
    """The map's variables at labelled pixels, held to their labels. A label with no class has a negative one."""
    firsts, lasts = scale.class_years
    every_class = np.arange(scale.class_count)[:, None]
    overlaps = (ranges.low <= lasts[:, None]) & (ranges.high >= firsts[:, None])
    is_allowed = np.where(classes >= 0, every_class == classes, overlaps)
    probabilities = is_allowed * np.maximum(values["probability"], 1e-9)
    probabilities /= probabilities.sum(axis=0)
    chosen = probabilities.argmax(axis=0)
    confidence = np.where(classes >= 0, 1, np.minimum(probabilities.max(axis=0), _NEARLY_CERTAIN))

    # A pixel's mean year can round into the class before its own.
    earliest = np.maximum(np.rint(ranges.low), firsts[is_allowed.argmax(axis=0)])
    latest = np.maximum(np.rint(ranges.high), earliest)
    low, median, high = (np.clip(values[name], earliest, latest) for name in ("year_low", "year", "year_high"))
    # An estimate that misses a closed range says nothing of where in it the year lies.
    is_missed = (low == high) & np.isfinite(ranges.low)
    return {
        "age_class": chosen + 1,
        "probability": probabilities,
        "confidence": confidence,
        "year": median,
        "year_low": np.minimum(np.where(is_missed, earliest, low), lasts[chosen]),
        "year_high": np.maximum(np.where(is_missed, np.minimum(latest, lasts[-1]), high), firsts[chosen]),
    }
