"""Take pixels off the map that look like ones a user has marked as not a building."""

from __future__ import annotations

from dataclasses import dataclass

from bldage_map.arrays import Array
from bldage_map.estimators.process import distances_between

# Far stricter than the nearest neighbour: a wrong removal loses a building, a missed one only keeps a yard.
_NEARER_BY = 0.3


@dataclass(frozen=True, kw_only=True, eq=False)
class GateCorrection:
    """`built` and `unbuilt` are answered pixels as (component, pixel) points along the city's `axes`."""

    axes: Array
    built: Array
    unbuilt: Array

    def keeps(self, scaled_features: Array) -> Array:
        points = self.axes @ scaled_features
        to_built, to_unbuilt = (
            distances_between(answers, points).min(axis=0) for answers in (self.built, self.unbuilt)
        )
        kept: Array = to_unbuilt >= _NEARER_BY * to_built
        return kept
