"""Where to label next."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from bldage_map.arrays import Array, hashed_subset, position_hash
from bldage_map.assessment.points import claim_points, write_points
from bldage_map.assessment.selection import CANDIDATES, most_informative
from bldage_map.engine.featurise import has_imagery
from bldage_map.engine.fitting import gate_correction
from bldage_map.engine.groundwork import Preparation
from bldage_map.engine.inputs import ShotsInput, read_inputs
from bldage_map.engine.session import open_workspace, survey_city
from bldage_map.engine.shots import training_shots
from bldage_map.engine.survey import City, pixel_numbers
from bldage_map.estimators.model import Groundwork
from bldage_map.estimators.rows import Pixels
from bldage_map.grid import Window
from bldage_map.public import public
from bldage_map.recipes import Source, load_recipe
from bldage_map.settings.computing import Computing
from bldage_map.settings.keywords import ImageryInput, RunOptions


@dataclass(frozen=True)
class Suggestion:
    path: Path
    points: int
    shots_known: int


@public(RunOptions)
def suggest(
    city: ImageryInput,
    shots: ShotsInput = None,
    *,
    count: int,
    output: str | os.PathLike[str],
    overwrite: bool = False,
    **options: Unpack[RunOptions],
) -> Suggestion:
    """Write a GeoPackage of up to `count` places to label, the most useful first."""
    inputs, recipe = read_inputs(city, shots, options), load_recipe(None)
    with (
        claim_points(output, count, inputs.files, overwrite) as publication,
        open_workspace(options, Computing.from_keywords(options).reporter) as workspace,
    ):
        surveyed, inputs = survey_city(inputs, workspace)
        labels, runner = inputs.shots, workspace.runner
        # The simulated source knows too little of a real city to steer the picks.
        recipe = recipe if inputs.source else replace(recipe, source=Source(use=False))
        preparation = Preparation(inputs, surveyed, recipe, workspace)
        groundwork, answered = preparation.groundwork(), np.empty(0, np.int64)
        if labels:
            answered = np.union1d(
                training_shots(labels).pixels, labels.unbuilt[has_imagery(surveyed, labels.unbuilt, runner)]
            )
        # Each round gets fresh candidates.
        pool = _mapped_sample(surveyed, 2 * max(CANDIDATES, count), workspace.seed + (labels.total if labels else 0))
        pool = np.setdiff1d(pool, np.concatenate([answered, labels.pixels, labels.unanswered]) if labels else answered)
        if correction := gate_correction(preparation, groundwork):
            pool = pool[
                correction.keeps(groundwork.scaler.apply(preparation.featuriser.table(pool, runner, "Features")))
            ]
        pool = pool[hashed_subset(pool, max(CANDIDATES, count + count // 2), workspace.seed + 1)]
        features_of = partial(preparation.featuriser.table, runner=runner, label="Features")
        picked = choose(groundwork, pool, answered, features_of, surveyed.grid.width, count)
        write_points(publication, picked, surveyed.grid)
    return Suggestion(Path(output), len(picked), int(labels.trains.sum()) if labels else 0)


def choose(
    groundwork: Groundwork,
    pool: Array,
    answered: Array,
    features_of: Callable[[Array], Array],
    width: int,
    count: int,
) -> Array:
    """Pixels from the `pool`, given those that are `answered` already."""

    def described(pixels: Array) -> Pixels:
        scaled = groundwork.scaler.apply(features_of(pixels))
        return Pixels(scaled, *np.divmod(pixels, width), groundwork.anchor.probabilities(scaled))

    if not len(pool):
        return pool
    chosen: Array = pool[most_informative(described(pool), described(answered), groundwork.axes, count)]
    return chosen


def _mapped_sample(city: City, count: int, seed: int) -> Array:
    """From every block, unlike the survey's sample, so that no district is out of reach."""

    def of_block(block: Window) -> Array:
        pixels = pixel_numbers(city.mapped.read(block), block, city.grid.width)
        some: Array = pixels[position_hash(pixels, seed) < count / city.mapped_pixels]
        return some

    return np.sort(np.concatenate([of_block(block) for block in city.mapped_per_block]))
