"""Find out cheaply whether surveying the imagery would stop a run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bldage_map.arrays import hashed_subset
from bldage_map.engine.fitting import require_something_to_learn_from
from bldage_map.engine.groundwork import Workspace, survey_source
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.session import survey_city
from bldage_map.errors import InputError
from bldage_map.labels.reading import Labels
from bldage_map.recipes import Recipe

_SAMPLE_BLOCKS = 8
_LABELS_PER_CLASS = 2


def rehearse(inputs: Inputs, recipe: Recipe, workspace: Workspace) -> None:
    """Raise what a run would. More ground only makes its checks easier to pass, so a sample that passes settles it."""
    source = inputs.source and replace(inputs.source, labels=_few_of(inputs.source.labels))
    sample = replace(inputs, shots=inputs.shots and _few_of(inputs.shots), source=source)
    try:
        _survey(sample, recipe, workspace, _SAMPLE_BLOCKS)
    except InputError:
        _survey(inputs, recipe, workspace, None)


def _survey(inputs: Inputs, recipe: Recipe, workspace: Workspace, most_blocks: int | None) -> None:
    _, inputs = survey_city(inputs, workspace, most_blocks)
    if inputs.shots or inputs.source:
        require_something_to_learn_from(inputs, recipe)
    if inputs.source and recipe.source.use:
        survey_source(inputs.source, recipe.source.rows, workspace)


def _few_of(labels: Labels) -> Labels:
    chosen = []
    for age_class in np.unique(labels.classes):
        members = np.flatnonzero(labels.trains & (labels.classes == age_class))
        chosen.append(members[hashed_subset(labels.pixels[members], _LABELS_PER_CLASS)])
    few = labels.where(np.sort(np.concatenate(chosen)))
    return replace(few, unbuilt=few.unbuilt[:0])
