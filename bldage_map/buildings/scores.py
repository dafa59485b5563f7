"""How well held-out buildings were dated."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.buildings.calibration import Calibration
from bldage_map.buildings.evidence import Evidence
from bldage_map.buildings.register import Sites
from bldage_map.buildings.timeline import Timeline

_FEWEST_SCORED = 20


@dataclass(frozen=True, kw_only=True)
class HeldOutScore:
    """How well buildings with an exact year were dated while it was hidden.

    Attributes
    ----------
    buildings : int
        How many were scored.
    mean_error, nearest_error, median_error : float
        The mean absolute error in years: of the estimate, of the median of the five nearest known years, and of the
        median of all known years.
    in_range : float
        The share of the years that lay in their 80% range. These same buildings set the ranges' width.
    right_class : float
        The share whose class was right.
    """

    buildings: int
    mean_error: float
    nearest_error: float
    median_error: float
    in_range: float
    right_class: float


def score(
    held_out: Array, evidence: Evidence, calibration: Calibration, timeline: Timeline, sites: Sites
) -> HeldOutScore | None:
    """None if too few years are exact."""
    is_exact = sites.is_exact[evidence.sites]
    if np.count_nonzero(is_exact) < _FEWEST_SCORED:
        return None
    truth = sites.year_low[evidence.sites[is_exact]]
    distributions = calibration.apply(held_out[is_exact])
    low, year, high = timeline.quantiles(distributions, calibration.levels)
    classes = timeline.by_class(distributions).argmax(axis=0)

    def error(estimates: Array) -> float:
        return round(float(np.abs(estimates - truth).mean()), 2)

    return HeldOutScore(
        buildings=len(truth),
        mean_error=error(year),
        nearest_error=error(evidence.nearest_year[is_exact]),
        median_error=error(np.median(truth, keepdims=True)),
        in_range=round(float(np.mean((low <= truth) & (truth <= high))), 3),
        right_class=round(float(np.mean(classes == timeline.scale.classify(truth))), 3),
    )
