"""Reference points as a sample of a map: which of them count, and in which strata."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array
from bldage_map.assessment.answers import read_answers
from bldage_map.assessment.estimates import StratifiedSample
from bldage_map.assessment.ranges import class_fractions
from bldage_map.assessment.sampling import MAP_RUN, STRATUM, STRATUM_HECTARES, STRATUM_POINTS
from bldage_map.errors import InputError
from bldage_map.labels.coverage import cover
from bldage_map.labels.names import find_name
from bldage_map.labels.positions import parse_coordinates
from bldage_map.labels.vectors import read_features
from bldage_map.labels.years import NoYear
from bldage_map.products.stored import StoredMap
from bldage_map.settings.files import LabelFile

_NON_RESPONSE = (NoYear.BLANK, NoYear.UNKNOWN)
_KEPT_LABEL_CONFIDENCE = 100


@dataclass(frozen=True)
class Reference:
    """In the sample, the class after the newest means not a building, or not mapped."""

    sample: StratifiedSample
    is_random: bool
    spanning_classes: int
    non_response: int
    left_out: dict[str, int]
    warnings: list[str]


@dataclass(frozen=True)
class _Design:
    strata_by_pixel: dict[int, int]
    classes: Array
    hectares: Array
    missing_rows: int
    runs: set[str]


def read_reference(file: LabelFile, stored: StoredMap) -> Reference:
    count = stored.breaks.class_count
    features = None if file.is_raster else read_features(file)[0]
    answers = read_answers(file, features, stored)
    pixels = answers.pixels
    design = _design(file, features, stored)
    mapped = (stored.values_at(pixels) - 1) % (count + 1)
    strata = (
        np.array([design.strata_by_pixel.get(pixel, -1) for pixel in pixels.tolist()])
        if design
        else np.where(mapped < count, mapped, -1)
    )
    trained = _trained_the_map(pixels, stored)
    left_out = Counter(
        {reason: n for reason, n in answers.dropped.items() if reason not in (*_NON_RESPONSE, NoYear.NOT_A_BUILDING)}
    )
    left_out["trained the map"] = int(trained.sum())
    left_out["not part of the sample" if design else "not mapped"] = int(((strata < 0) & ~trained).sum())
    keep = (strata >= 0) & ~trained
    sample = StratifiedSample(
        strata=strata[keep],
        mapped=mapped[keep],
        truth=_truth(answers.ranges[keep], strata[keep], stored),
        areas=design.hectares if design else stored.class_sizes().hectares,
    )
    _require_two_a_stratum(sample, design.classes if design else np.arange(1, count + 1), file, +left_out)
    blanks = sum(answers.dropped.get(reason, 0) for reason in _NON_RESPONSE) + (design.missing_rows if design else 0)
    spanning = int((np.count_nonzero(sample.truth, axis=1) > 1).sum())
    warnings = _warnings(design, stored, blanks + left_out.total(), int(keep.sum()))
    if spanning > 0.1 * keep.sum():
        warnings.append(
            f"{spanning:,} of {keep.sum():,} answers span a class break, and the intervals allow for any year in them. "
            "To narrow the intervals, say on which side of the break those buildings lie."
        )
    return Reference(
        sample=sample,
        is_random=design is not None,
        spanning_classes=spanning,
        non_response=blanks,
        left_out=dict(+left_out),
        warnings=warnings,
    )


def _truth(ranges: Array, strata: Array, stored: StoredMap) -> Array:
    built = ~np.isnan(ranges[:, 0])
    truth = np.zeros((len(ranges), stored.breaks.class_count + 1))
    truth[built, :-1] = class_fractions(ranges[built], strata[built], stored.breaks, stored.last_year)
    truth[~built, -1] = 1
    return truth


def _design(file: LabelFile, features: gpd.GeoDataFrame | None, stored: StoredMap) -> _Design | None:
    names = [
        find_name(name, () if features is None else features.columns)
        for name in (STRATUM, STRATUM_HECTARES, STRATUM_POINTS, MAP_RUN)
    ]
    if features is None or None in names:
        return None
    strata, hectares, drawn = (parse_coordinates(features[name].astype(object), in_degrees=True) for name in names[:3])
    table = pd.DataFrame(
        {"stratum": strata, "hectares": hectares, "drawn": drawn, "run": features[names[3]].astype(str)}
    ).dropna()
    if table.empty or table.groupby("stratum").hectares.nunique().max() > 1:
        raise InputError(
            f"The sampling design in {file.name} is damaged, or mixes samples of different maps. Assess one sample "
            "at a time."
        )
    table["stratum"], by_stratum = table.stratum.rank(method="dense").astype(int) - 1, table.groupby("stratum").first()
    entries = cover(features.geometry.to_numpy(), features.crs.to_wkt(), stored.grid)
    by_pixel = pd.Series(table.stratum.reindex(entries.features, fill_value=-1).to_numpy(), entries.pixels).to_dict()
    if (
        len(table.run.unique()) == 1
        and table.run.iloc[0] == stored.run
        and len(by_stratum) < np.count_nonzero(stored.class_sizes().pixels)
    ):
        raise InputError(
            f"All points of one stratum have been deleted from {file.name}. Put them back, and label some."
        )
    return _Design(
        by_pixel,
        by_stratum.index.to_numpy(int),
        by_stratum.hectares.to_numpy(),
        max(0, int(by_stratum.drawn.sum()) - len(table)),
        set(table.run),
    )


def _trained_the_map(pixels: Array, stored: StoredMap) -> Array:
    if (record := stored.record) is None:
        raise InputError(
            f"{stored.files.record} is missing or from another run, and only it says which points trained the map. "
            "Keep a map's files together."
        )
    shots = [row * stored.grid.width + col for row, col, *_ in record["training_shots"] + record["not_buildings"]]
    trained: Array = np.isin(pixels, shots) | (
        stored.values_at(pixels, stored.companion(stored.files.confidence)) == _KEPT_LABEL_CONFIDENCE
    )
    return trained


def _require_two_a_stratum(sample: StratifiedSample, classes: Array, file: LabelFile, left_out: Counter[str]) -> None:
    sizes = np.bincount(sample.strata, minlength=len(sample.areas))
    # A stratum of a few stray pixels cannot give two points, and cannot move an estimate either.
    if (short := np.flatnonzero((sizes < 2) & (sample.areas > 0.001 * sample.areas.sum()))).size:
        lost = "; left out: " + ", ".join(f"{n:,} {reason}" for reason, n in left_out.items()) if left_out else ""
        raise InputError(
            f"{file.name} has {sizes[short[0]]} usable points in mapped class {classes[short[0]]}{lost}. Each class "
            "needs two, and should have 50: label a sample from `bldage-map suggest --for-assessment`."
        )


def _warnings(design: _Design | None, stored: StoredMap, lost: int, used: int) -> list[str]:
    if design is None:
        return [
            "The reference points are not a random sample, so the accuracy and its interval may be biased, and areas "
            "stay as mapped. Draw one with `bldage-map suggest --for-assessment`."
        ]
    warnings = []
    if design.runs != {stored.run}:
        warnings.append("The sample was drawn from another map. The figures hold for the area that that map covered.")
    if lost > 0.1 * (lost + used):
        warnings.append(
            f"{lost:,} of {lost + used:,} sampled points are blank or left out. The figures assume that they "
            "resemble the rest."
        )
    return warnings
