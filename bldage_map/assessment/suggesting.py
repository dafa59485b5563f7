"""Where to label next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from bldage_map.arrays import NO_PIXELS, PixelNumbers, hashed_subset, position_hash
from bldage_map.assessment.points import claim_points, write_points
from bldage_map.assessment.selection import CANDIDATES, most_informative
from bldage_map.engine.feature_space import FeatureSpace, featurise_cities
from bldage_map.engine.fitting import correct_gate, embed
from bldage_map.engine.shots import training_shots
from bldage_map.engine.survey import City
from bldage_map.engine.workspace import Workspace
from bldage_map.estimators.anchor import Anchor
from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.process import YearProcess, prior_covariance
from bldage_map.inputs.reading import Inputs
from bldage_map.model import AgeModel
from bldage_map.public import public
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ImageryInput, PathInput, RunOptions, ShotsInput


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """A file of places to label.

    Attributes
    ----------
    path : Path
        The GeoPackage.
    points : int
        How many places it holds; fewer than were asked for if the city has no room.
    shots_known : int
        How many shots there were already.
    """

    path: Path
    points: int
    shots_known: int


@public(RunOptions)
def suggest(
    city: ImageryInput,
    shots: ShotsInput = None,
    *,
    count: int,
    output: PathInput,
    overwrite: bool = False,
    **options: Unpack[RunOptions],
) -> Suggestion:
    """Write places to label, the most useful first.

    Parameters
    ----------
    city, shots, **options
        As for `map_city`. The shots are those labelled so far, if any.
    count : int
        How many places in all.
    output : path
        A GeoPackage. One with years filled in is never replaced.
    overwrite : bool
        Whether to replace one without.

    Returns
    -------
    Suggestion
    """
    with AgeModel.from_keywords(options) as model:
        inputs = model.read(InputFiles.of(city, shots, options))
        with claim_points(output, count, inputs.paths, overwrite) as publication:
            picked, inputs = choose_places(model, inputs, count)
            write_points(publication, picked, inputs.stack.grid)
    shots_known = int(inputs.shots.trains.sum()) if inputs.shots else 0
    return Suggestion(path=Path(output), points=len(picked), shots_known=shots_known)


def choose_places(model: AgeModel, inputs: Inputs, count: int) -> tuple[PixelNumbers, Inputs]:
    """The pixels to label, best first, and the inputs without the shots that have no imagery."""
    recipe = model.recipe
    with model.workspace() as workspace:
        city, inputs = model.survey(inputs, workspace)
        space = featurise_cities(city, inputs.source, model.breaks, recipe, workspace)
        embedding = embed(recipe.years or YearProcess(), space, workspace)
        covariance = partial(prior_covariance, embedding=embedding, pixel_metres=city.pixel_metres)
        no_anchor = Anchor(class_count=model.breaks.class_count)

        def described(pixels: PixelNumbers) -> Pixels:
            features = space.featuriser.table(pixels, workspace.runner, "Features")
            return no_anchor.judge(features, *np.divmod(pixels, city.grid.width))

        answered = NO_PIXELS
        if inputs.shots:
            unbuilt = inputs.shots.unbuilt[city.has_imagery(inputs.shots.unbuilt, workspace.runner)]
            answered = np.union1d(training_shots(inputs.shots).pixels, unbuilt)
        candidates = _candidates(space, inputs, count, workspace)
        if not len(candidates):
            return candidates, inputs
        best = most_informative(described(candidates), described(answered), covariance, count)
    return candidates[best], inputs


def _candidates(space: FeatureSpace, inputs: Inputs, count: int, workspace: Workspace) -> PixelNumbers:
    shots = inputs.shots
    # Each round gets fresh candidates.
    seed = workspace.seed + (shots.total if shots else 0)
    pool = _mapped_sample(space.featuriser.city, 2 * max(CANDIDATES, count), seed)
    if shots:
        pool = np.setdiff1d(pool, np.union1d(inputs.answered_pixels, shots.unanswered))
    if correction := correct_gate(None if inputs.mask else shots, space, workspace):
        pool = pool[correction.keeps(space.featuriser.table(pool, workspace.runner, "Features"))]
    return np.asarray(pool[hashed_subset(pool, max(CANDIDATES, count + count // 2), workspace.seed + 1)])


def _mapped_sample(city: City, count: int, seed: int) -> PixelNumbers:
    """From every block, unlike the survey's sample, so that no district is out of reach."""
    rate = count / city.mapped_pixels
    chosen = []
    for block in city.mapped_per_block:
        pixels = city.mapped_in(block)
        chosen.append(pixels[position_hash(pixels, seed) < rate])
    return np.sort(np.concatenate(chosen))
