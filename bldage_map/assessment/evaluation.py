"""The few-shot protocol: score recipes on a city whose years are all known."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from bldage_map.arrays import Array
from bldage_map.assessment import draws as drawing
from bldage_map.assessment.testbed import Method, Testbed, open_testbed
from bldage_map.decision.validation import class_f1, confusion
from bldage_map.engine.describing import source_name
from bldage_map.errors import InputError
from bldage_map.products.charts import Series, line_chart
from bldage_map.products.outputs import output_path
from bldage_map.products.publishing import claim
from bldage_map.public import public
from bldage_map.recipes import load_recipe
from bldage_map.settings.computing import Computing
from bldage_map.settings.keywords import ImageryInput, LabelInput, RunOptions
from bldage_map.settings.shares import parse_shares

CARD_SIZES, CARD_DRAWS = (5, 25, 50, 100, 200), 5
PROTOCOLS = ("card", "organisers")
MAX_DRAWS = 1000


@dataclass(frozen=True)
class Score:
    """Means over the draws. `share_error` is the share of the map that would have to change class for the
    mapped shares to be the true ones. `confusion` is summed, with a row for each true class."""

    shots_per_class: int
    macro_f1: float
    macro_f1_std: float
    macro_f1_by_draw: list[float]
    class_f1: list[float]
    share_error: float
    confusion: list[list[int]]


@dataclass(frozen=True)
class RecipeScores:
    """`random` scores pixels among the shots; `spatial` scores districts that had none."""

    recipe: str
    source: str
    mean_macro_f1: float
    random: list[Score]
    spatial: list[Score]


@dataclass(frozen=True)
class Evaluation:
    classes: list[str]
    pixels_per_class: list[int]
    protocol: str
    draws: list[int]
    recipes: list[RecipeScores]


@public(RunOptions)
def evaluate(
    city: ImageryInput,
    truth: LabelInput,
    *,
    recipes: Sequence[str | os.PathLike[str]] = (),
    shots_per_class: Sequence[int] = (),
    draws: int | None = None,
    first_draw: int = 0,
    spatial_draws: int = 1,
    protocol: str = "card",
    class_shares: str | Sequence[float] | None = None,
    plot: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Draw shots from the truth, map with each recipe, and score the other pixels."""
    named: Sequence[str | os.PathLike[str] | None] = [recipes] if isinstance(recipes, str) else recipes or [None]
    loaded, organisers = [load_recipe(name) for name in named], protocol == "organisers"
    sizes = sorted(set(shots_per_class)) or (drawing.ORGANISERS_SIZES if organisers else CARD_SIZES)
    count = (drawing.ORGANISERS_DRAWS if organisers else CARD_DRAWS) if draws is None else draws
    _check_settings(protocol, sizes, count, first_draw, spatial_draws)
    numbers, reporter = range(first_draw, first_draw + count), Computing.from_keywords(options).reporter
    with ExitStack() as stack:
        bed = stack.enter_context(open_testbed(city, truth, loaded, options))
        chart = output_path(plot, (".svg",)) if plot else None
        publication = stack.enter_context(claim([chart], bed.inputs.files, overwrite)) if chart else None
        shares = None if class_shares is None else np.array(parse_shares(class_shares, bed.inputs.breaks.class_count))
        picks, results = _picks(bed, sizes, numbers, organisers), []
        for recipe in loaded:
            method, random, spatial = bed.prepare(recipe), [], []
            for n in sizes:
                random.append(_score(n, [random_confusion(bed, method, picked, shares) for picked in picks[n]]))
                away = [spatial_confusion(bed, method, n, first_draw + draw, shares) for draw in range(spatial_draws)]
                spatial += [_score(n, away)] if away else []
                reporter.note(f"{recipe.name}, {n} shots a class: macro F1 {random[-1].macro_f1:.3f}")
            mean = float(np.mean([score.macro_f1 for score in random]))
            results.append(RecipeScores(recipe.name, source_name(bed.inputs, recipe), mean, random, spatial))
        if chart and publication:
            publication.aside(chart).write_text(_chart(results), "utf-8")
            publication.publish()
        return Evaluation(
            bed.inputs.class_names, bed.truth.per_class(bed.inputs.breaks.class_count), protocol, list(numbers), results
        )


def random_confusion(bed: Testbed, method: Method, picked: Array, shares: Array | None = None) -> Array:
    mapped = bed.run(method, picked, known_shares=shares).classes
    return confusion(np.delete(bed.truth.classes, picked), np.delete(mapped, picked), bed.inputs.breaks.class_count)


def spatial_confusion(bed: Testbed, method: Method, n: int, draw: int, shares: Array | None = None) -> Array:
    """Each fold is mapped from shots in the others."""
    folds, mapped = drawing.spatial_folds(*np.divmod(bed.truth.pixels, bed.grid.width)), bed.truth.classes.copy()
    for fold in np.unique(folds):
        picked = drawing.card_draw(bed.truth.classes, n, draw, among=folds != fold)
        mapped[folds == fold] = bed.run(method, picked, known_shares=shares).classes[folds == fold]
    return confusion(bed.truth.classes, mapped, bed.inputs.breaks.class_count)


def _check_settings(protocol: str, sizes: Sequence[int], draws: int, first_draw: int, spatial_draws: int) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol {protocol!r}. Choose from {', '.join(PROTOCOLS)}.")
    if min(sizes) < 1 or not 1 <= draws <= MAX_DRAWS or first_draw < 0 or not 0 <= spatial_draws <= MAX_DRAWS:
        raise InputError(
            f"Give --n of 1 or more, --draws from 1 to {MAX_DRAWS}, --spatial-draws from 0 to {MAX_DRAWS}, and "
            "--first-draw of 0 or more."
        )
    if protocol == "organisers" and first_draw:
        raise InputError("The organisers' draws come from one generator, and start at 0. Leave out --first-draw.")


def _picks(bed: Testbed, sizes: Sequence[int], numbers: range, organisers: bool) -> dict[int, list[Array]]:
    classes = bed.truth.classes
    for name, size in zip(bed.inputs.class_names, bed.truth.per_class(bed.inputs.breaks.class_count), strict=True):
        if size <= max(sizes):
            raise InputError(
                f"The truth has {size:,} pixels from {name}: too few to draw {max(sizes)} shots and score the rest. "
                "Give a smaller --n, or other --breaks."
            )
    if organisers:
        return drawing.organisers_draws(classes, *np.divmod(bed.truth.pixels, bed.grid.width), sizes, len(numbers))
    return {n: [drawing.card_draw(classes, n, draw) for draw in numbers] for n in sizes}


def _score(n: int, confusions: list[Array]) -> Score:
    matrices = np.array(confusions)
    per_class = class_f1(matrices)
    macro = np.nanmean(per_class, axis=1)
    misplaced = np.abs(matrices.sum(axis=1) - matrices.sum(axis=2)).sum(axis=1) / 2 / matrices.sum(axis=(1, 2))
    return Score(
        n, float(macro.mean()), float(macro.std()), macro.tolist(), per_class.mean(axis=0).tolist(),
        float(misplaced.mean()), matrices.sum(axis=0).tolist(),
    )  # fmt: skip


def _chart(results: list[RecipeScores]) -> str:
    series = [
        Series(
            result.recipe + note,
            [s.shots_per_class for s in scores],
            [s.macro_f1 for s in scores],
            index,
            [s.macro_f1_std for s in scores],
            bool(note),
        )
        for index, result in enumerate(results)
        for note, scores in (("", result.random), (", away from the shots", result.spatial))
        if scores
    ]
    return line_chart(series, "Shots a class", "Macro F1", log_x=True)
