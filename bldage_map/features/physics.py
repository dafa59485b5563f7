"""What the cues say of buildings in any climate, before any shot is seen.

Each test gives log odds: how far a cue lies on the built side of a limit, in steps over which the odds change by e.
A pixel is as likely built as its worst test allows.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from bldage_map.arrays import Array, Features
from bldage_map.features.cues import NAMES

SUREST_LOG_ODDS = 5
_LOWEST_LOG_ODDS = -9


class _Limit(NamedTuple):
    value: float
    step: float

    def under(self, cue: Array) -> Array:
        return (self.value - cue) / self.step

    def over(self, cue: Array) -> Array:
        return (cue - self.value) / self.step


_WATER_AROUND = _Limit(0.5, 0.05)
# SWIR1 against green, as a logarithm: water lowers it, and soil and dry plants raise it above any roof's.
_PART_WATER = _Limit(0.35, 0.07)
_CONCRETE = _Limit(0.35, 0.07)
_SOME_SOIL = _Limit(0.85, 0.05)
_SOIL = _Limit(1.1, 0.05)
_USUAL_TOWN = 0.7
_DARK = _Limit(-1.0, 0.1)
# NDVI.
_CANOPY = _Limit(0.78, 0.04)
_CANOPY_AROUND = _Limit(0.68, 0.03)
_GARDEN = _Limit(0.55, 0.04)
_GARDENS_AROUND = _Limit(0.5, 0.04)
_LEAFY = _Limit(0.45, 0.04)
# Logarithms of contrast.
_MOTTLED = _Limit(-3.4, 0.12)
_SLIGHTLY_MOTTLED = _Limit(-3.5, 0.12)
_NOT_FLAT = _Limit(-4.0, 0.12)
_PATCHY_GREEN = _Limit(-3.45, 0.12)
# The more that ground is coloured like soil, or greens like a crop, the more mottled it must be to pass.
_MOTTLING_PER_SOIL = 3
_MOTTLING_PER_GREENING = 8
_FULL_GREENING = 0.06


@dataclass(frozen=True, kw_only=True, eq=False)
class Physics:
    """Log odds that land is clear of water; that it could be built, leafy suburbs included; and that it is sealed."""

    dry: Array
    plausible: Array
    sealed: Array

    @classmethod
    def of(cls, cues: Features) -> Physics:
        cue = dict(zip(NAMES, cues, strict=True))
        clear_of_shore = np.where(cue["shore"] > 0, _PART_WATER.over(cue["swir1_to_green"]), SUREST_LOG_ODDS)
        dry = _all(_WATER_AROUND.under(cue["shore"]), clear_of_shore)

        greening = np.minimum(cue["near_greening"], _FULL_GREENING)
        mottling = cue["near_mottled_brightness"] - _MOTTLING_PER_GREENING * greening
        soil = cue["near_swir1_to_green"]
        mottled = _MOTTLED.over(mottling - _MOTTLING_PER_SOIL * (soil - _USUAL_TOWN))
        slightly_mottled = np.maximum(mottled, _SLIGHTLY_MOTTLED.over(mottling))
        not_flat = _NOT_FLAT.over(cue["mottled_brightness"])
        large_roof = _all(_CONCRETE.under(cue["swir1_to_green"]), _DARK.over(cue["brightness"]))

        plausible = _all(
            dry,
            _CANOPY.under(cue["ndvi"]),
            _CANOPY_AROUND.under(cue["near_ndvi"]),
            _SOIL.under(soil),
            np.maximum(_all(slightly_mottled, not_flat), large_roof),
            # Roofs break up a suburb's green, while woods and meadows are even.
            np.maximum(_LEAFY.under(cue["near_ndvi"]), _PATCHY_GREEN.over(cue["near_mottled_ndvi"])),
        )
        sealed = _all(
            plausible,
            _GARDEN.under(cue["ndvi"]),
            _GARDENS_AROUND.under(cue["near_ndvi"]),
            _SOME_SOIL.under(soil),
            np.maximum(mottled, large_roof),
        )
        return cls(dry=dry, plausible=np.maximum(plausible, _LOWEST_LOG_ODDS), sealed=sealed)


def _all(*tests: Array) -> Array:
    return reduce(np.minimum, tests)
