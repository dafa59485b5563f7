"""Steps 1 to 4 in order, from checked inputs to classes in scratch files."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bldage_map.arrays import Array
from bldage_map.decision.decider import Decider
from bldage_map.engine.decide import Deciding, decide, rule_sample
from bldage_map.engine.describing import Run
from bldage_map.engine.fitting import fit_classifier, gate_correction, require_something_to_learn_from
from bldage_map.engine.groundwork import Preparation, Workspace
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.limits import require_space
from bldage_map.engine.predict import Prediction, predict
from bldage_map.engine.session import survey_city
from bldage_map.fingerprints import code_digest, digest
from bldage_map.labels.masks import PixelSet
from bldage_map.recipes import Recipe

_NO_PIXELS = np.empty(0, np.int64)


def run_steps(inputs: Inputs, recipe: Recipe, known_shares: Array | None, workspace: Workspace, output: Path) -> Run:
    runner = workspace.runner
    with runner.timed("survey"):
        city, inputs = survey_city(inputs, workspace)
    # The shots of a class may all have turned out to lack imagery.
    require_something_to_learn_from(inputs, recipe)
    # Overviews add about what compression saves.
    require_space(
        output.parent,
        city.mapped_pixels * (inputs.breaks.class_count + 2),
        "Free some, or give another output with -o.",
    )
    shots, width = inputs.shots, city.grid.width
    with runner.timed("fit"):
        preparation = Preparation(inputs, city, recipe, workspace)
        groundwork = preparation.groundwork()
        classifier, held_out = fit_classifier(preparation, groundwork, shots)
    labelled = PixelSet(shots.pixels if shots else _NO_PIXELS, width)
    # A mask says exactly what is mapped. Without one, the shots correct the gate.
    added = PixelSet(_NO_PIXELS, width) if inputs.mask else labelled
    key = digest(preparation.key, recipe, workspace.seed, shots and shots.fingerprint)
    with runner.timed("predict"):
        correction = gate_correction(preparation, groundwork)
        featuriser = preparation.featuriser if correction else preparation.featuriser.only(classifier.needed)
        prediction = Prediction(featuriser, classifier, added, correction)
        probabilities = predict(prediction, runner, workspace.scratch / f"probabilities-{key}")
    with runner.timed("decide"):
        sample = rule_sample(probabilities, city.grid, city.mapped_per_block, recipe.smoothing, runner, workspace.seed)
        decider = Decider.solve(recipe, sample, held_out, groundwork.source_shares, known_shares)
        kept = shots.classes if shots and recipe.decision.keep_labels else None
        layers, tally = decide(Deciding(decider, probabilities, city.grid, labelled, kept), runner, workspace.scratch)
    return Run(preparation, classifier, held_out, decider, tally, layers, digest(key, known_shares, code_digest()))
