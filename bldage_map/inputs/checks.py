"""What stops a run once its inputs are read, and what it warns of."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bldage_map.arrays import Array, Flags
from bldage_map.decision.validation import CrossValidation
from bldage_map.errors import InputError
from bldage_map.inputs.reading import Inputs
from bldage_map.labels.dating import NO_CLASS
from bldage_map.labels.years import NoYear
from bldage_map.recipes import Recipe

_FEW_SHOTS = 5
_FEW_FOUND = 0.8


def require_something_to_learn_from(inputs: Inputs, recipe: Recipe) -> None:
    if not recipe.learns_from_shots and not inputs.source:
        raise InputError(
            f"The recipe {recipe.name} learns from a source city alone. Give --source and --source-labels."
        )
    if inputs.shots:
        has_shots = _possible_shots(inputs) > 0
        if np.count_nonzero(has_shots | _taught_classes(inputs, recipe)) < 2:
            raise InputError(
                f"All shots fall in one class of {inputs.breaks}, and the recipe {recipe.name} learns from them alone. "
                "Add shots of other ages, or give other --breaks."
            )
    elif not inputs.source:
        raise InputError(
            "There is nothing real to learn from: the built-in source is simulated. Give dated buildings "
            "with --shots, or a labelled city with --source and --source-labels. For a trial, run "
            "`bldage-map example DIR`."
        )
    elif not recipe.anchor_estimators:
        raise InputError(f"The recipe {recipe.name} needs shots. Give --shots, or use the recipe zero-shot.")


def _possible_shots(inputs: Inputs) -> Array:
    """How many shots each class has, counting every range that reaches into it."""
    shots = inputs.shots
    if not shots:
        return np.zeros(inputs.breaks.class_count, int)
    spanning = shots.where(shots.trains & (shots.classes == NO_CLASS))
    firsts, lasts = inputs.breaks.bounds(inputs.stack.years[-1])
    reaching = (spanning.year_low <= lasts[:, None]) & (spanning.year_high >= firsts[:, None])
    return np.asarray(reaching.sum(axis=1) + shots.per_class(inputs.breaks.class_count))


def _taught_classes(inputs: Inputs, recipe: Recipe) -> Flags:
    """The classes that the source has labels of, if the recipe learns from it."""
    class_count = inputs.breaks.class_count
    sizes = inputs.source.labels.per_class(class_count) if inputs.source else [1] * class_count
    return (np.array(sizes) > 0) & recipe.learns_from_source


def input_warnings(inputs: Inputs, recipe: Recipe) -> list[str]:
    warnings = list(_class_warnings(inputs, recipe))
    for reason in (NoYear.TWO_DIGIT, NoYear.SERIAL, NoYear.UNREADABLE):
        if inputs.shots and (count := inputs.shots.dropped.get(reason, 0)):
            warnings.append(
                f"Shots were dropped ({reason}: {count:,}), such as {inputs.shots.dropped_examples[reason]}. "
                "Write their years with four digits, or as ranges like 1950-1959 or before 1900."
            )
    return [*warnings, *_source_warnings(inputs, recipe)]


def _class_warnings(inputs: Inputs, recipe: Recipe) -> Iterator[str]:
    sizes = _possible_shots(inputs)
    remedy = "Add some or, if the city has no such buildings, drop the class from --breaks."
    for name, size, taught in zip(inputs.class_names, sizes, _taught_classes(inputs, recipe), strict=True):
        if not size and not taught and (inputs.shots or inputs.source):
            yield f"No shot or source label is from {name}, so that class is not mapped. {remedy}"
        elif not size and inputs.shots:
            source = "source" if inputs.source else "simulated source"
            yield f"No shot is from {name}, so that class rests on the {source} alone, and is seldom mapped. {remedy}"
        elif 0 < size < _FEW_SHOTS:
            yield f"Only {size} of the shots {'is' if size == 1 else 'are'} from {name}. Give {_FEW_SHOTS} or more."


def _source_warnings(inputs: Inputs, recipe: Recipe) -> Iterator[str]:
    if not (source := inputs.source):
        return
    if not recipe.source.use:
        yield f"The recipe {recipe.name} uses no source, so --source has no effect."
        return
    own, theirs = inputs.stack.years, source.stack.years
    if min(own[-1], theirs[-1]) - max(own[0], theirs[0]) < (own[-1] - own[0]) / 2:
        yield f"The source's images ({theirs[0]}-{theirs[-1]}) span under half of the city's years, so it helps little."
    if source.breaks != inputs.breaks:
        yield (
            f"The source is classed at {source.breaks} and the city at {inputs.breaks}, so their classes are matched "
            f"by order. To match them by year, give --source-breaks {inputs.breaks}."
        )


def skill_warnings(inputs: Inputs, validation: CrossValidation | None) -> list[str]:
    if not inputs.shots:
        return ["No shots were given, so nothing in this city has checked the map or its confidence."]
    if validation is None:
        return [
            "The shots are too few, too vague or too close together to check whether the map beats chance. Give "
            "several for each class, from different parts of the city."
        ]
    if validation.beats_chance:
        return []
    low, high = validation.balanced_accuracy_interval
    return [
        "This map is not shown to beat chance: held-out shots were right "
        f"{validation.balanced_accuracy:.0%} of the time ({low:.0%} to {high:.0%}), and guessing gives "
        f"{validation.chance:.0%}. Check the shots' years and positions, and add more."
    ]


def gate_warnings(built_share: float | None, found_share: float | None) -> list[str]:
    if built_share is None:
        return []
    warnings = [
        f"Buildings were found from the imagery ({built_share:.0%} of it), which also takes in roads and "
        "yards. Footprints as --mask would be better."
    ]
    if found_share is not None and found_share < _FEW_FOUND:
        warnings.append(
            f"Only {found_share:.0%} of held-out shots were found to be built, so the map may lack many buildings. "
            "Check the shots' positions, or give footprints as --mask."
        )
    return warnings
