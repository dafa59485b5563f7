"""What a reference file says of each pixel. Leaving out some kinds of answer would bias every figure."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np

from bldage_map.arrays import Array, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.labels.dating import KEPT, NO_CLASS
from bldage_map.labels.fields import choose_year_field, quoted
from bldage_map.labels.placing import date_features, feature_name
from bldage_map.labels.reading import read_labels
from bldage_map.labels.standing import retired_records
from bldage_map.labels.years import NoYear
from bldage_map.products.stored import StoredMap
from bldage_map.settings.files import LabelFile

_UNREADABLE = [NoYear.UNREADABLE, NoYear.TWO_DIGIT, NoYear.SERIAL]
_NAMED_POINTS = 20


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Ascending pixels, each with its first and last possible year; both are NaN for "not a building"."""

    pixels: PixelNumbers
    ranges: Array
    dropped: dict[str, int]


def read_answers(file: LabelFile, features: gpd.GeoDataFrame | None, stored: StoredMap) -> Answers:
    """`features` are the file's, or None for a raster."""
    if features is not None:
        _require_readable(features, file, stored)
    labels = read_labels([file], stored.grid, stored.breaks, stored.last_year)
    ranges = np.column_stack([labels.year_low, labels.year_high])
    # A pixel of several labels can have a class that its mean range oversteps.
    has_class = labels.classes != NO_CLASS
    first_years, last_years = stored.breaks.bounds(stored.last_year)
    classes = labels.classes[has_class, None]
    ranges[has_class] = ranges[has_class].clip(first_years[classes], last_years[classes])

    pixels = np.concatenate([labels.pixels, labels.unbuilt])
    ranges = np.vstack([ranges, np.full((len(labels.unbuilt), 2), np.nan)])
    order = np.argsort(pixels)
    return Answers(pixels=pixels[order], ranges=ranges[order], dropped=labels.dropped)


def _require_readable(features: gpd.GeoDataFrame, file: LabelFile, stored: StoredMap) -> None:
    field = choose_year_field(features, file)
    dates, _ = date_features(features, field, file, stored.breaks, stored.last_year)
    # A footprint shows that a building stands there, so its unreadable year is merely unknown.
    is_point = features.geom_type.isin(["Point", "MultiPoint"]).to_numpy()
    rows = np.flatnonzero(np.isin(dates.reasons, _UNREADABLE) & (retired_records(features) == KEPT) & is_point)
    if not len(rows):
        return
    named = [f"{feature_name(features, row)} ({quoted(features[field].iloc[row])})" for row in rows[:_NAMED_POINTS]]
    more = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
    raise InputError(
        f"Cannot read the {field!r} of {', '.join(named)}{more} in {file.name}. Leaving such points out would bias "
        'the figures. Write a four-digit year, a range like 1980s or 1975-1990, "not a building" or "unknown".'
    )
