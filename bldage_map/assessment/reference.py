"""Reference points as a sample of a map: which of them count, and in which strata."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array, Classes, Flags, Indexes, PixelNumbers
from bldage_map.assessment.answers import read_answers
from bldage_map.assessment.estimates import StratifiedSample
from bldage_map.assessment.ranges import class_fractions
from bldage_map.assessment.sampling import (
    BOUNDARY_NAME,
    FEWEST_A_STRATUM,
    MAP_RUN,
    STRATUM,
    STRATUM_COUNT,
    STRATUM_HECTARES,
    STRATUM_POINTS,
)
from bldage_map.errors import InputError
from bldage_map.labels.coverage import cover
from bldage_map.labels.names import find_name
from bldage_map.labels.positions import parse_coordinates
from bldage_map.labels.vectors import read_features
from bldage_map.labels.years import NoYear
from bldage_map.products.stored import KEPT_LABEL_PERCENT, UNMAPPED, StoredMap
from bldage_map.settings.files import LabelFile

_NON_RESPONSE = (NoYear.BLANK, NoYear.UNKNOWN)
_NO_STRATUM = -1
# A stratum of a few stray pixels cannot give two points, and cannot move an estimate either.
_NEGLIGIBLE_AREA_SHARE = 0.001
# Of the points: more that are lost, or that span a break, earn a warning.
_TOLERATED_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Reference:
    """In the sample, the class after the newest means not a building, or not mapped.

    A sample of part of the map names its `boundary`, and `hectares_as_mapped` are then those inside it.
    """

    sample: StratifiedSample
    boundary: str | None
    hectares_as_mapped: Array
    is_random: bool
    spanning_classes: int
    non_response: int
    left_out: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class _Design:
    """How a random sample was drawn. `class_numbers` (from 1) and `hectares` describe each stratum."""

    strata_by_pixel: dict[int, int]
    class_numbers: Array
    hectares: Array
    missing_rows: int
    runs: set[str]
    boundary: str | None

    def strata_at(self, pixels: PixelNumbers) -> Indexes:
        return np.array([self.strata_by_pixel.get(pixel, _NO_STRATUM) for pixel in pixels.tolist()])


def read_reference(file: LabelFile, stored: StoredMap) -> Reference:
    class_count = stored.breaks.class_count
    features = None if file.is_raster else read_features(file)[0]
    answers = read_answers(file, features, stored)
    design = _read_design(file, features, stored)
    mapped = _mapped_classes(answers.pixels, stored)
    non_response = sum(answers.dropped.get(reason, 0) for reason in _NON_RESPONSE)
    if design:
        strata = design.strata_at(answers.pixels)
        hectares = design.hectares
        class_numbers = design.class_numbers
        non_response += design.missing_rows
        no_stratum_reason = "not part of the sample"
    else:
        strata = np.where(mapped < class_count, mapped, _NO_STRATUM)
        hectares = stored.class_sizes().hectares
        class_numbers = np.arange(1, class_count + 1)
        no_stratum_reason = "not mapped"

    trained = _trained_the_map(answers.pixels, stored)
    in_stratum = strata != _NO_STRATUM
    unused = answers.dropped | {
        "trained the map": int(trained.sum()),
        no_stratum_reason: int((~in_stratum & ~trained).sum()),
    }
    counted_elsewhere = (*_NON_RESPONSE, NoYear.NOT_A_BUILDING)
    left_out = {reason: points for reason, points in unused.items() if points and reason not in counted_elsewhere}

    keep = in_stratum & ~trained
    sample = StratifiedSample(
        strata=strata[keep],
        mapped=mapped[keep],
        truth=_truth(answers.ranges[keep], strata[keep], stored),
        areas=hectares,
    )
    _require_two_a_stratum(sample, class_numbers, file, left_out)
    used = int(keep.sum())
    spanning = int((np.count_nonzero(sample.truth, axis=1) > 1).sum())
    warnings = _design_warnings(design, stored, lost=non_response + sum(left_out.values()), used=used)
    if spanning > _TOLERATED_SHARE * used:
        warnings.append(
            f"{spanning:,} of {used:,} answers span a class break, and the intervals allow for any year in them. "
            "To narrow the intervals, say on which side of the break those buildings lie."
        )
    return Reference(
        sample=sample,
        boundary=design.boundary if design else None,
        hectares_as_mapped=_hectares_as_mapped(design, sample, stored),
        is_random=design is not None,
        spanning_classes=spanning,
        non_response=non_response,
        left_out=left_out,
        warnings=warnings,
    )


def _hectares_as_mapped(design: _Design | None, sample: StratifiedSample, stored: StoredMap) -> Array:
    if not (design and design.boundary):
        return stored.class_sizes().hectares
    # Exact for the map that was sampled, whose classes are the strata. For another map, it is an estimate.
    hectares_a_point = (sample.areas / np.bincount(sample.strata, minlength=len(sample.areas)).clip(1))[sample.strata]
    class_count = stored.breaks.class_count
    return np.bincount(sample.mapped, hectares_a_point, class_count + 1)[:class_count]


def _mapped_classes(pixels: PixelNumbers, stored: StoredMap) -> Classes:
    """An unmapped pixel gets the class after the newest."""
    class_numbers = stored.values_at(pixels)
    return np.where(class_numbers == UNMAPPED, stored.breaks.class_count, class_numbers - 1)


def _truth(ranges: Array, strata: Indexes, stored: StoredMap) -> Array:
    built = ~np.isnan(ranges[:, 0])
    truth = np.zeros((len(ranges), stored.breaks.class_count + 1))
    truth[built, :-1] = class_fractions(ranges[built], strata[built], stored.breaks, stored.last_year)
    truth[~built, -1] = 1
    return truth


def _design_table(features: gpd.GeoDataFrame) -> pd.DataFrame | None:
    """The design as each point states it, or None if the file lacks one of those fields."""
    fields = {name: find_name(name, features.columns) for name in (STRATUM, STRATUM_HECTARES, STRATUM_POINTS, MAP_RUN)}
    if None in fields.values():
        return None

    def numbers(name: str) -> Array:
        # A spreadsheet may have saved them with decimal commas, as it does degrees.
        return parse_coordinates(features[fields[name]].astype(object), in_degrees=True)

    columns = {
        "stratum": numbers(STRATUM),
        "hectares": numbers(STRATUM_HECTARES),
        "drawn": numbers(STRATUM_POINTS),
        "run": features[fields[MAP_RUN]].astype(str),
    }
    table = pd.DataFrame(columns).dropna()
    boundary_field = find_name(BOUNDARY_NAME, features.columns)
    count_field = find_name(STRATUM_COUNT, features.columns)
    if boundary_field and count_field:
        table["boundary"] = features[boundary_field].astype(str)
        table["strata"] = pd.to_numeric(features[count_field], errors="coerce")
    return table


def _read_design(file: LabelFile, features: gpd.GeoDataFrame | None, stored: StoredMap) -> _Design | None:
    if features is None:
        return None
    table = _design_table(features)
    if table is None:
        return None
    if table.empty or table.groupby("stratum").hectares.nunique().max() > 1:
        raise InputError(
            f"The sampling design in {file.name} is damaged, or mixes samples of different maps. Assess one sample "
            "at a time."
        )
    by_stratum = table.groupby("stratum").first()
    runs = set(table.run)
    boundary = str(table.boundary.iloc[0]) if "boundary" in table else None
    strata_drawn = table.strata.max() if boundary else np.count_nonzero(stored.class_sizes().pixels)
    if runs == {stored.run} and len(by_stratum) < strata_drawn:
        raise InputError(
            f"All points of one stratum have been deleted from {file.name}. Put them back, and label some."
        )
    stratum_of_point = table.groupby("stratum").ngroup()
    entries = cover(features.geometry.to_numpy(), features.crs.to_wkt(), stored.grid)
    strata = stratum_of_point.reindex(entries.features, fill_value=_NO_STRATUM)
    return _Design(
        strata_by_pixel=dict(zip(entries.pixels.tolist(), strata.tolist(), strict=True)),
        class_numbers=by_stratum.index.to_numpy(int),
        hectares=by_stratum.hectares.to_numpy(),
        missing_rows=max(0, int(by_stratum.drawn.sum()) - len(table)),
        runs=runs,
        boundary=boundary,
    )


def _trained_the_map(pixels: PixelNumbers, stored: StoredMap) -> Flags:
    record = stored.record
    if record is None:
        raise InputError(
            f"{stored.files.record} is missing or from another run, and only it says which points trained the map. "
            "Keep a map's files together."
        )
    # A shot taught with all the pixels that were averaged around it.
    side = record.get("pixels_averaged", 1)
    offsets = np.arange(side) - side // 2
    around = (offsets[:, None] * stored.grid.width + offsets).ravel()
    middles = [row * stored.grid.width + col for row, col, *_ in record["training_shots"] + record["not_buildings"]]
    shots = np.add.outer(middles, around)
    confidence = stored.values_at(pixels, stored.companion(stored.files.confidence))
    return np.asarray(np.isin(pixels, shots) | (confidence == KEPT_LABEL_PERCENT))


def _require_two_a_stratum(
    sample: StratifiedSample, class_numbers: Array, file: LabelFile, left_out: dict[str, int]
) -> None:
    sizes = np.bincount(sample.strata, minlength=len(sample.areas))
    matters = sample.areas > _NEGLIGIBLE_AREA_SHARE * sample.areas.sum()
    short = np.flatnonzero(matters & (sizes < FEWEST_A_STRATUM))
    if not len(short):
        return
    stratum = short[0]
    reasons = ", ".join(f"{points:,} {reason}" for reason, points in left_out.items())
    lost = f"; left out: {reasons}" if reasons else ""
    raise InputError(
        f"{file.name} has {sizes[stratum]} usable points in mapped class {class_numbers[stratum]}{lost}. Each class "
        "needs two, and should have 50: label a sample from `bldage-map suggest --for-assessment`."
    )


def _design_warnings(design: _Design | None, stored: StoredMap, *, lost: int, used: int) -> list[str]:
    if design is None:
        return [
            "The reference points are not a random sample, so the accuracy and its interval may be biased, and areas "
            "stay as mapped. Draw one with `bldage-map suggest --for-assessment`."
        ]
    warnings = []
    if design.boundary:
        warnings.append(f"The sample was drawn inside {design.boundary}. The figures hold for that area alone.")
    if design.runs != {stored.run}:
        warnings.append("The sample was drawn from another map. The figures hold for the area that that map covered.")
    if lost > _TOLERATED_SHARE * (lost + used):
        warnings.append(
            f"{lost:,} of {lost + used:,} sampled points are blank or left out. The figures assume that they "
            "resemble the rest."
        )
    return warnings
