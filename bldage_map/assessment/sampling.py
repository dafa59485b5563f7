"""Draw a stratified random sample of a map, to assess it with."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bldage_map.arrays import Array
from bldage_map.assessment.points import claim_points, write_points
from bldage_map.engine.survey import pixel_numbers
from bldage_map.errors import InputError
from bldage_map.products.stored import StoredMap
from bldage_map.public import public

# Every point carries the design, so that it survives a trip through a spreadsheet.
STRATUM, STRATUM_HECTARES, STRATUM_POINTS, MAP_RUN = "stratum", "stratum_ha", "stratum_n", "map_run"
_FEWEST_A_STRATUM = 2


@dataclass(frozen=True)
class DrawnSample:
    path: Path
    classes: list[str]
    points_per_class: list[int]


@public()
def draw_sample(
    age_map: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    count: int,
    seed: int = 0,
    overwrite: bool = False,
) -> DrawnSample:
    """`count` points in all, shared equally among the mapped classes, in random order."""
    stored, rng = StoredMap.open(age_map), np.random.default_rng(abs(seed))
    with claim_points(output, count, stored.files.all, overwrite) as publication:
        sizes, hectares = stored.class_sizes().pixels, stored.class_sizes().hectares
        if count < (fewest := _FEWEST_A_STRATUM * np.count_nonzero(sizes)):
            raise InputError(
                f"--count is {count}, but the map's classes need {fewest} points at the least. About 100 a class is "
                "usual."
            )
        points = allocate(sizes, count)
        pixels = _pixels_at(
            stored, [np.sort(rng.choice(size, n, replace=False)) for size, n in zip(sizes, points, strict=True)]
        )
        order = rng.permutation(points.sum())
        strata = np.repeat(np.arange(len(sizes)), points)[order]
        design = {
            STRATUM: strata + 1,
            STRATUM_HECTARES: hectares[strata].round(2),
            STRATUM_POINTS: points[strata],
            MAP_RUN: stored.run,
        }
        write_points(publication, pixels[order], stored.grid, design)
    return DrawnSample(Path(output), stored.names, points.tolist())


def allocate(sizes: Array, count: int) -> Array:
    """Equal numbers, with what a small stratum cannot take going to the others.

    >>> allocate(np.array([3, 0, 500, 900]), 100).tolist()
    [3, 0, 48, 49]
    """
    points = np.zeros(len(sizes), np.int64)
    for done, stratum in enumerate(np.argsort(sizes, kind="stable")):
        points[stratum] = min(sizes[stratum], (count - points.sum()) // (len(sizes) - done))
    return points


def _pixels_at(stored: StoredMap, ranks: list[Array]) -> Array:
    """Class by class, the pixels that come at these ascending ranks as the map is read."""
    passed, found = np.zeros(len(ranks), np.int64), [list[int]() for _ in ranks]
    for window, classes in stored.mapped_windows():
        for index, wanted in enumerate(ranks):
            members = pixel_numbers(classes == index + 1, window, stored.grid.width)
            here = wanted[(wanted >= passed[index]) & (wanted < passed[index] + len(members))]
            found[index] += members[here - passed[index]].tolist()
            passed[index] += len(members)
    return np.array([pixel for pixels in found for pixel in pixels], np.int64)
