"""Choose the shots to train on, and give them their features."""

from __future__ import annotations

import numpy as np

from bldage_map.arrays import position_hash
from bldage_map.engine.featurise import Featuriser
from bldage_map.engine.runner import Runner
from bldage_map.estimators.shots import NOT_MAPPED, PATCH_CENTRE, Shots
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.labels.dating import NO_CLASS
from bldage_map.labels.reading import Labels
from bldage_map.settings.breaks import Breaks

# Fitting grows with the cube of this. Further labels still keep their own pixels.
MAX_TRAINING_SHOTS = 2400
_DRAW_SEED = 11


def training_shots(labels: Labels) -> Labels:
    """At most MAX_TRAINING_SHOTS, as even among the classes as their numbers allow."""
    labels = labels.where(labels.trains)
    luck = position_hash(labels.pixels)
    order = np.lexsort((luck, labels.classes))
    classes = labels.classes[order]
    turn_in_class = np.empty(len(order), np.int64)
    turn_in_class[order] = np.arange(len(order)) - np.searchsorted(classes, classes)
    return labels.where(np.sort(np.lexsort((luck, turn_in_class))[:MAX_TRAINING_SHOTS]))


def with_patches(labels: Labels, breaks: Breaks, featuriser: Featuriser, runner: Runner) -> Shots:
    """Each shot with the mapped pixels among its eight neighbours."""
    city = featuriser.city
    width = city.grid.width
    down, across = np.mgrid[-1:2, -1:2].reshape(2, 1, -1)
    rows = labels.pixels[:, None] // width + down
    cols = labels.pixels[:, None] % width + across
    around = rows * width + cols
    on_grid = city.grid.holds(rows, cols)

    candidates = np.unique(around[on_grid])
    mapped = candidates[city.is_mapped(candidates)]
    counted = on_grid & np.isin(around, mapped)
    counted[:, PATCH_CENTRE] = True
    pixels = np.union1d(mapped, labels.pixels)

    ranges = YearRanges(low=labels.year_low, high=labels.year_high)
    scale = YearScale.of(ranges, breaks.years, city.years[-1])
    years = scale.draw(ranges, position_hash(labels.pixels, _DRAW_SEED))
    spans_classes = labels.classes == NO_CLASS
    return Shots(
        sightings=featuriser.sightings_table(pixels, runner, "Reading the shots"),
        features=featuriser.table(pixels, runner, "Reading the shots"),
        rows=pixels // width,
        cols=pixels % width,
        patches=np.where(counted, np.searchsorted(pixels, around), NOT_MAPPED),
        ranges=ranges,
        years=years,
        classes=np.where(spans_classes, breaks.classify(years), labels.classes),
        spans_classes=spans_classes,
        scale=scale,
        image_count=len(city.years),
    )
