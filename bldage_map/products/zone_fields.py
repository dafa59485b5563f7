"""The fields that a table of zones gains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bldage_map.arrays import Array
from bldage_map.products.zone_estimates import Estimates

CLASS_FIELD = "age_class"
SQUARE_METRES = "m2"


class Field(NamedTuple):
    """Values are floats, NaN where empty. Those with no `decimals` become whole numbers."""

    name: str
    alias: str
    values: Array
    decimals: int = 0


def by_class(class_names: Sequence[str], suffix: str, meaning: str, values: Array, *, decimals: int) -> list[Field]:
    return [
        Field(f"class{index + 1}_{suffix}", f"{name}: {meaning}", values[:, index], decimals)
        for index, name in enumerate(class_names)
    ]


def largest_class(shares: Array) -> Array:
    """From 1. The shares are rounded, so that a tie goes to the older class and not to noise."""
    return np.where(np.isnan(shares[:, 0]), np.nan, shares.round(6).argmax(axis=1) + 1)


def estimate_fields(estimates: Estimates, class_names: Sequence[str], unit: str) -> list[Field]:
    decimals = 1 if unit == SQUARE_METRES else 3
    fields = [
        Field("age_year", "Typical year", estimates.year),
        Field("age_total", f"All periods ({unit})", estimates.total, decimals),
        Field("age_known_share", "Share with a known period", estimates.known_share, 4),
    ]
    ends = [("", "", estimates.shares), ("_low", ", low", estimates.low), ("_high", ", high", estimates.high)]
    for suffix, end, shares in ends:
        totals = np.nan_to_num(shares) * estimates.total[:, None]
        fields += by_class(class_names, f"total{suffix}", f"{unit}{end}", totals, decimals=decimals)
    for suffix, end, shares in ends:
        fields += by_class(class_names, f"share{suffix}", f"share{end}", shares, decimals=4)
    return fields
