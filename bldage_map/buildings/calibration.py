"""Make distributions as wide as the errors on held-out buildings say that they should be."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.buildings.timeline import Timeline

_KNOTS = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 1])
_WANTED_COVER = 0.8
# A range holds both of its end years whole, so it covers 80% with more than a tenth left out at each end.
_USUAL_TAIL = 0.115
_TAILS = np.linspace(0.03, 0.25, 23)
# The held-out buildings count as much as the distributions' own claims once they are this many.
_PRIOR_BUILDINGS = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """`reached` is the share of true years that lie below each of a distribution's levels.

    `tail` is the share of a calibrated distribution that its range leaves out at each end.
    """

    reached: Array
    tail: float = _USUAL_TAIL

    @classmethod
    def fit(cls, distributions: Array, sites: Indexes, timeline: Timeline) -> Calibration:
        ranges = timeline.year_ranges(sites)
        before = (distributions * (timeline.years < ranges.low[:, None])).sum(axis=1)
        within = (distributions * timeline.allowed(sites)).sum(axis=1)
        # A known year, or a range, spans some levels, and counts evenly among them.
        below = ((_KNOTS[:, None] - before) / np.maximum(within, 1e-12)).clip(0, 1).sum(axis=1)
        reached = (below + _PRIOR_BUILDINGS * _KNOTS) / (len(sites) + _PRIOR_BUILDINGS)
        reached[[0, -1]] = [0, 1]
        # Made symmetric, so that the median stays where it is.
        calibration = cls(reached=(reached + 1 - reached[::-1]) / 2)

        calibrated = calibration.apply(distributions[ranges.is_exact])
        truth = ranges.low[ranges.is_exact]
        is_held = (timeline.quantiles(calibrated, _TAILS) <= truth) & (
            truth <= timeline.quantiles(calibrated, 1 - _TAILS)
        )
        expected = _WANTED_COVER + 2 * (_USUAL_TAIL - _TAILS)
        cover = (is_held.sum(axis=1) + _PRIOR_BUILDINGS * expected) / (len(truth) + _PRIOR_BUILDINGS)
        return replace(calibration, tail=float(np.interp(-_WANTED_COVER, -cover, _TAILS)))

    @property
    def levels(self) -> Array:
        """Of the range's low end, the median, and the high end."""
        return np.array([self.tail, 0.5, 1 - self.tail])

    def apply(self, distributions: Array) -> Array:
        reached = np.interp(np.cumsum(distributions, axis=1), _KNOTS, self.reached)
        return np.asarray(np.diff(reached, axis=1, prepend=0))
