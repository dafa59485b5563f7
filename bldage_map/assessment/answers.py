"""What a reference file says of each pixel. Leaving out some kinds of answer would bias every figure."""

from __future__ import annotations

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array, Indexes, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.labels.coverage import cover
from bldage_map.labels.dating import VAGUE, date_classes, date_years
from bldage_map.labels.fields import choose_year_field, holds_classes, is_class_field, retired_records
from bldage_map.labels.names import find_name
from bldage_map.labels.reading import Labels, read_labels
from bldage_map.labels.years import NoYear, parse_year
from bldage_map.products.stored import StoredMap
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

_UNREADABLE = [NoYear.UNREADABLE, NoYear.TWO_DIGIT, NoYear.SERIAL]
_NAMED_POINTS = 20
_QUOTED_CHARACTERS = 40


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Ascending pixels, each with its first and last possible year; both are NaN for "not a building"."""

    pixels: PixelNumbers
    ranges: Array
    dropped: dict[str, int]


def read_answers(file: LabelFile, features: gpd.GeoDataFrame | None, stored: StoredMap) -> Answers:
    """`features` are the file's, or None for a raster."""
    vague = None if features is None else _vague_answers(file, features, stored)
    if vague is None:
        labels = read_labels([file], stored.grid, stored.breaks, stored.last_year)
        ends_of_classes = np.array([*stored.breaks.years, stored.last_year], float)
        years = ends_of_classes[labels.classes]
        return _with_unbuilt(labels, np.column_stack([years, years]))
    # With no breaks to span, the reader keeps every range, as its middle year.
    labels = read_labels([file], stored.grid, Breaks(()), stored.last_year)
    answers = _with_unbuilt(labels, np.column_stack([labels.years, labels.years]))
    entries = cover(vague.geometry.to_numpy(), vague.crs.to_wkt(), stored.grid)
    vague_pixels = np.intersect1d(entries.covered_pixels(), labels.pixels)
    entries = entries.where(np.isin(entries.pixels, vague_pixels))
    # Each pixel takes the range of the feature that covers most of it.
    entries = entries.where(np.argsort(-entries.shares, kind="stable"))
    pixels, largest = np.unique(entries.pixels, return_index=True)
    ranges = answers.ranges.copy()
    vague_ranges = vague[["first", "last"]].to_numpy()
    ranges[np.searchsorted(answers.pixels, pixels)] = vague_ranges[entries.features[largest]]
    return replace(answers, ranges=ranges)


def _with_unbuilt(labels: Labels, ranges: Array) -> Answers:
    pixels = np.concatenate([labels.pixels, labels.unbuilt])
    ranges = np.vstack([ranges, np.full((len(labels.unbuilt), 2), np.nan)])
    order = np.argsort(pixels)
    return Answers(pixels=pixels[order], ranges=ranges[order], dropped=labels.dropped)


def _vague_answers(file: LabelFile, features: gpd.GeoDataFrame, stored: StoredMap) -> gpd.GeoDataFrame | None:
    """The `first` and `last` years of the answers that span a break, if any do. Refuses unreadable answers."""
    name = choose_year_field(features, file)
    column = features[name]
    if column.dtype == object:
        column = column.map(str, na_action="ignore")
    codes, distinct = pd.factorize(column)
    values = np.array([*distinct, None], object)
    codes[column.isna().to_numpy()] = len(distinct)
    if holds_classes(pd.Series(values)):
        dates = date_classes(values, stored.breaks, file, is_class_field(name))
    else:
        counts = np.bincount(codes, minlength=len(values))
        dates = date_years(values, counts, stored.breaks, stored.last_year, f"the field {name!r} in {file.name}")
    unreadable = np.isin(dates.reasons, _UNREADABLE) | ((dates.reasons == "") & (dates.classes < 0))
    standing = retired_records(features) == ""
    # A footprint shows that a building stands there, so its unreadable year is merely unknown.
    is_point = features.geom_type.isin(["Point", "MultiPoint"]).to_numpy()
    _require_readable(np.flatnonzero(unreadable[codes] & standing & is_point), features, name, file)
    vague = (dates.reasons == VAGUE)[codes] & standing
    if not vague.any():
        return None
    spans = np.array([parse_year(value) for value in values[codes[vague]]], float)
    return gpd.GeoDataFrame(spans, columns=["first", "last"], geometry=features.geometry.array[vague])


def _require_readable(rows: Indexes, features: gpd.GeoDataFrame, field: str, file: LabelFile) -> None:
    if not len(rows):
        return
    numbering = find_name("point", features.columns)
    named = []
    for row in rows[:_NAMED_POINTS]:
        place = f"point {features[numbering].iloc[row]}" if numbering else f"feature {row + 1}"
        answer = str(features[field].iloc[row])[:_QUOTED_CHARACTERS]
        named.append(f"{place} ({answer!r})")
    more = f" and {len(rows) - len(named):,} more" if len(rows) > len(named) else ""
    raise InputError(
        f"Cannot read the {field!r} of {', '.join(named)}{more} in {file.name}. Leaving such points out would bias "
        'the figures. Write a four-digit year, a range like 1980s or 1975-1990, "not a building" or "unknown".'
    )
