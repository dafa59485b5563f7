"""Step 2, with the shots: the classifier, and the correction of the built-up gate."""

from __future__ import annotations

from functools import partial

import numpy as np

from bldage_map.arrays import Array, hashed_subset
from bldage_map.engine.featurise import has_imagery, is_mapped
from bldage_map.engine.groundwork import Preparation
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.shots import MAX_TRAINING_SHOTS, training_shots, with_patches
from bldage_map.errors import InputError
from bldage_map.estimators.correction import GateCorrection
from bldage_map.estimators.model import Classifier, Groundwork, HeldOut, fit
from bldage_map.labels.reading import Labels
from bldage_map.recipes import Recipe


def taught_classes(inputs: Inputs, recipe: Recipe) -> Array:
    """Flags for the classes that the source has labels of, if the recipe learns from it."""
    sizes = (
        inputs.source.labels.per_class(inputs.breaks.class_count) if inputs.source else [1] * inputs.breaks.class_count
    )
    taught: Array = (np.array(sizes) > 0) & recipe.learns_from_source
    return taught


def require_something_to_learn_from(inputs: Inputs, recipe: Recipe) -> None:
    if not recipe.learns_from_shots and not inputs.source:
        raise InputError(
            f"The recipe {recipe.name} learns from a source city alone. Give --source and --source-labels."
        )
    if inputs.shots:
        if (
            np.count_nonzero(
                taught_classes(inputs, recipe) | np.array(inputs.shots.per_class(inputs.breaks.class_count))
            )
            < 2
        ):
            raise InputError(
                f"All shots fall in one class of {inputs.breaks}, and the recipe {recipe.name} learns from them alone. "
                "Add shots of other ages, or give other --breaks."
            )
        return
    if not inputs.source:
        raise InputError(
            "There is nothing real to learn from: the built-in source is simulated. Give dated buildings "
            "with --shots, or a labelled city with --source and --source-labels. For a trial, run "
            "`bldage-map example DIR`."
        )
    if not (recipe.source.use and recipe.anchor):
        raise InputError(f"The recipe {recipe.name} needs shots. Give --shots, or use --recipe zero-shot.")


def fit_classifier(
    preparation: Preparation, groundwork: Groundwork, labels: Labels | None
) -> tuple[Classifier, HeldOut | None]:
    city, runner = preparation.city, preparation.workspace.runner
    features_of = partial(preparation.featuriser.table, runner=runner, label="Reading the shots")
    shots = with_patches(training_shots(labels), city.grid, partial(is_mapped, city), features_of) if labels else None
    with runner.reporter.step("Learning from the shots"):
        return fit(groundwork, shots, runner.workers)


def gate_correction(preparation: Preparation, groundwork: Groundwork) -> GateCorrection | None:
    """None if there is a mask, or no shot that says "not a building"."""
    shots, runner = preparation.inputs.shots, preparation.workspace.runner
    if preparation.inputs.mask or not shots:
        return None
    unbuilt = shots.unbuilt[hashed_subset(shots.unbuilt, MAX_TRAINING_SHOTS)]
    unbuilt = unbuilt[has_imagery(preparation.city, unbuilt, runner)]
    if not len(unbuilt):
        return None
    tables = (
        preparation.featuriser.table(pixels, runner, "Reading the shots")
        for pixels in (training_shots(shots).pixels, unbuilt)
    )
    return GateCorrection(preparation.axes, *(preparation.axes @ groundwork.scaler.apply(table) for table in tables))
