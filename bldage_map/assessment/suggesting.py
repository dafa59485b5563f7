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
from bldage_map.engine.blocks import pixel_numbers
from bldage_map.engine.feature_space import featurise_cities
from bldage_map.engine.fitting import embed
from bldage_map.engine.shots import training_shots
from bldage_map.engine.survey import City
from bldage_map.estimators.anchor import Anchor
from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.process import YearProcess, prior_covariance
from bldage_map.inputs.reading import Inputs
from bldage_map.model import AgeModel
from bldage_map.public import public
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ImageryInput, PathInput, RunOptions, ShotsInput

# One place in this many asks about ground whose chance of being built is this near to even.
_PLACES_PER_DOUBT = 8
_UNSURE_WITHIN = 0.25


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
            write_points(publication, picked, inputs.stack.grid, inputs.stack)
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

        def best_of(candidates: PixelNumbers, known: PixelNumbers, wanted: int) -> PixelNumbers:
            if not len(candidates) or not wanted:
                return NO_PIXELS
            return np.asarray(candidates[most_informative(described(candidates), described(known), covariance, wanted)])

        mapped, unsure = _candidates(city, inputs, count, workspace.seed)
        doubts = best_of(unsure, answered, count // _PLACES_PER_DOUBT)
        picked = best_of(mapped, np.union1d(answered, doubts), count - len(doubts))
    # Spread through the list, so that someone who labels only its start meets both kinds.
    turns = (_PLACES_PER_DOUBT - 1) * np.arange(1, len(doubts) + 1)
    return np.insert(picked, np.minimum(turns, len(picked)), doubts), inputs


def _candidates(city: City, inputs: Inputs, count: int, seed: int) -> tuple[PixelNumbers, PixelNumbers]:
    """Mapped pixels, and pixels that the gate is unsure of."""
    shots = inputs.shots
    asked = np.union1d(inputs.answered_pixels, shots.unanswered) if shots else NO_PIXELS
    # Each round gets fresh candidates.
    round_seed = seed + (shots.total if shots else 0)
    pools = _samples(city, 2 * max(CANDIDATES, count), round_seed)
    mapped, unsure = (np.setdiff1d(pool, asked) for pool in pools)
    most = max(CANDIDATES, count + count // 2)
    return mapped[hashed_subset(mapped, most, seed + 1)], unsure[hashed_subset(unsure, most // 2, seed + 1)]


def _samples(city: City, count: int, seed: int) -> tuple[PixelNumbers, PixelNumbers]:
    """About `count` mapped pixels, and unsure ones at the same rate.

    They come from every block, unlike the survey's sample, so that no district is out of reach.
    """
    rate = count / city.mapped_pixels

    def thinned(pixels: PixelNumbers) -> PixelNumbers:
        return np.asarray(pixels[position_hash(pixels, seed) < rate])

    mapped = [thinned(city.mapped_in(block)) for block in city.mapped_per_block]
    unsure = []
    for block in city.ground.blocks:
        is_unsure = np.abs(city.chance_built(block) - 0.5) <= _UNSURE_WITHIN
        unsure.append(thinned(pixel_numbers(is_unsure, block, city.grid)))
    return np.concatenate(mapped), np.concatenate(unsure)
