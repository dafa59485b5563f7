"""The few-shot protocol: score recipes on a city whose years are all known."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Unpack

import numpy as np
from pydantic import BeforeValidator, Field

from bldage_map.arrays import Indexes
from bldage_map.assessment import draws as drawing
from bldage_map.assessment.truth import KnownCity, Outcome
from bldage_map.decision.validation import class_f1
from bldage_map.errors import InputError
from bldage_map.model import AgeModel
from bldage_map.products.charts import Series, line_chart
from bldage_map.products.outputs import output_path
from bldage_map.products.publishing import claim
from bldage_map.progress import Reporter
from bldage_map.public import public
from bldage_map.recipes import RecipeInput
from bldage_map.recording import source_name
from bldage_map.settings.base import Settings, Whole
from bldage_map.settings.computing import Computing
from bldage_map.settings.files import TRUTH, LabelFile
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ImageryInput, LabelInput, PathInput, RunOptions
from bldage_map.settings.lists import parse_whole_numbers

CARD_SIZES = (5, 25, 50, 100, 200)
CARD_DRAWS = 5
MAX_DRAWS = 1000


@dataclass(frozen=True, kw_only=True)
class Score:
    """Means over the draws for one number of shots.

    Attributes
    ----------
    share_error : float
        The share of the map that would have to change class for the mapped shares to be the true ones.
    year_error, in_range : float or None
        The mean error in years, and the share of true years within their 80% range. None if the truth has no years.
    confusion : list of lists
        Summed over the draws, with a row for each true class.
    """

    shots_per_class: int
    macro_f1: float
    macro_f1_std: float
    macro_f1_by_draw: list[float]
    class_f1: list[float]
    share_error: float
    year_error: float | None
    in_range: float | None
    confusion: list[list[int]]


@dataclass(frozen=True, kw_only=True)
class RecipeScores:
    """`random` scores pixels among the shots; `spatial` scores districts that had none."""

    recipe: str
    source: str
    mean_macro_f1: float
    random: list[Score]
    spatial: list[Score]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The scores of some recipes on one city.

    Attributes
    ----------
    recipes : list of RecipeScores
        In the order given.
    classes, pixels_per_class, protocol, draws
        What they were scored on.
    """

    classes: list[str]
    pixels_per_class: list[int]
    protocol: str
    draws: list[int]
    recipes: list[RecipeScores]

    def __repr__(self) -> str:
        means = ", ".join(f"{scores.recipe} {scores.mean_macro_f1:.3f}" for scores in self.recipes)
        return f"Evaluation(mean macro F1: {means})"


def _sizes(given: object) -> list[int]:
    sizes = parse_whole_numbers(given)
    if sizes is None or min(sizes, default=1) < 1:
        raise ValueError("It must be whole numbers from 1 up, like 5,25,50")
    return sorted(set(sizes))


class _Protocol(Settings):
    protocol: Literal["card", "organisers"] = "card"
    n: Annotated[tuple[int, ...], BeforeValidator(_sizes)] = ()
    draws: Whole | None = Field(None, ge=1, le=MAX_DRAWS)
    first_draw: Whole = Field(0, ge=0)
    spatial_draws: Whole = Field(1, ge=0, le=MAX_DRAWS)

    @property
    def is_organisers(self) -> bool:
        return self.protocol == "organisers"

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.n or (drawing.ORGANISERS_SIZES if self.is_organisers else CARD_SIZES)

    @property
    def numbers(self) -> range:
        count = self.draws or (drawing.ORGANISERS_DRAWS if self.is_organisers else CARD_DRAWS)
        return range(self.first_draw, self.first_draw + count)


@public(RunOptions)
def evaluate(
    city: ImageryInput,
    truth: LabelInput,
    *,
    recipes: RecipeInput | Sequence[RecipeInput] = (),
    shots_per_class: str | Sequence[int] = (),
    draws: int | None = None,
    first_draw: int = 0,
    spatial_draws: int = 1,
    protocol: str = "card",
    classes_only: bool = False,
    class_shares: str | Sequence[float] | None = None,
    plot: PathInput | None = None,
    overwrite: bool = False,
    **options: Unpack[RunOptions],
) -> Evaluation:
    """Score recipes on a city whose years are known: draw shots from the truth, map, and score the other pixels.

    Parameters
    ----------
    city, class_shares, **options
        As for `map_city`.
    truth : path, GeoDataFrame or DataArray
        The known years, read as shots are.
    recipes : one recipe or a list of them
        The default is ``final2-plus``.
    shots_per_class : sequence of int
        The default is 5, 25, 50, 100 and 200.
    draws, first_draw : int
        How many draws for each number of shots (5), and the first one's number.
    spatial_draws : int
        How many draws in five spatial folds.
    protocol : {"card", "organisers"}
        Whose draws: those of FINAL-2's model card, or of the Hack4Dev organisers.
    classes_only : bool
        Whether shots give only their class, as in the published protocols, and not their year.
    plot : path, optional
        An SVG file for macro F1 against the number of shots.
    overwrite : bool
        Whether to replace it.

    Returns
    -------
    Evaluation
    """
    given = {"n": shots_per_class, "draws": draws, "first_draw": first_draw, "spatial_draws": spatial_draws}
    settings = _Protocol.from_keywords(given | {"protocol": protocol})
    if settings.is_organisers and first_draw:
        raise InputError("The organisers' draws come from one generator, and start at 0. Leave out --first-draw.")
    named = list(recipes) if isinstance(recipes, list | tuple) else [recipes]
    keywords = {**options, "class_shares": class_shares, "quiet": True}
    models = [AgeModel.from_keywords(keywords | {"recipe": recipe}) for recipe in named or [None]]
    files = replace(InputFiles.of(city, None, options), shots=LabelFile.several(truth, TRUTH, options))
    chart = output_path(plot, (".svg",)) if plot else None

    with ExitStack() as stack:
        known = replace(KnownCity.read(files, stack.enter_context(models[0])), classes_only=classes_only)
        publication = stack.enter_context(claim([chart], known.inputs.paths, overwrite)) if chart else None
        for model in models:
            known.require_learnable(model)
        picks = _picks(known, settings)
        reporter = Computing.from_keywords(options).reporter
        results = [_score_recipe(model, known, picks, settings, reporter) for model in models]
        if chart and publication:
            publication.aside(chart).write_text(_chart(results), "utf-8")
            publication.publish()
    return Evaluation(
        classes=known.inputs.class_names,
        pixels_per_class=known.truth.per_class(known.inputs.breaks.class_count),
        protocol=protocol,
        draws=list(settings.numbers),
        recipes=results,
    )


def _picks(known: KnownCity, settings: _Protocol) -> dict[int, list[Indexes]]:
    """For each number of shots, each draw's indexes into the truth."""
    classes = known.truth.classes
    most = max(settings.sizes)
    sizes = known.truth.per_class(known.inputs.breaks.class_count)
    for name, size in zip(known.inputs.class_names, sizes, strict=True):
        if size <= most:
            raise InputError(
                f"The truth has {size:,} pixels from {name}: too few to draw {most} shots and score the rest. "
                "Give a smaller --n, or other --breaks."
            )
    if settings.is_organisers:
        return drawing.organisers_draws(classes, *known.positions, settings.sizes, len(settings.numbers))
    return {size: [drawing.card_draw(classes, size, draw) for draw in settings.numbers] for size in settings.sizes}


def _score_recipe(
    model: AgeModel, known: KnownCity, picks: dict[int, list[Indexes]], settings: _Protocol, reporter: Reporter
) -> RecipeScores:
    spatial_draws = range(settings.first_draw, settings.first_draw + settings.spatial_draws)
    random = []
    spatial = []
    with model:
        for size, draws in picks.items():
            random.append(_score(size, [known.try_shots(model, picked) for picked in draws]))
            if spatial_draws:
                mapped = [known.map_from_afar(model, size, draw) for draw in spatial_draws]
                spatial.append(_score(size, [known.score(values) for values in mapped]))
            reporter.note(f"{model.recipe.name}, {size} shots a class: macro F1 {random[-1].macro_f1:.3f}")
    return RecipeScores(
        recipe=model.recipe.name,
        source=source_name(known.inputs, model.recipe),
        mean_macro_f1=float(np.mean([score.macro_f1 for score in random])),
        random=random,
        spatial=spatial,
    )


def _score(shots_per_class: int, outcomes: list[Outcome]) -> Score:
    matrices = np.array([outcome.confusion for outcome in outcomes])
    checks = [outcome.years for outcome in outcomes if outcome.years]
    per_class = class_f1(matrices)
    macro = np.nanmean(per_class, axis=1)
    misplaced = np.abs(matrices.sum(axis=1) - matrices.sum(axis=2)).sum(axis=1) / 2
    return Score(
        shots_per_class=shots_per_class,
        macro_f1=float(macro.mean()),
        macro_f1_std=float(macro.std()),
        macro_f1_by_draw=macro.tolist(),
        class_f1=per_class.mean(axis=0).tolist(),
        share_error=float(np.mean(misplaced / matrices.sum(axis=(1, 2)))),
        year_error=float(np.mean([check.mean_error for check in checks])) if checks else None,
        in_range=float(np.mean([check.in_range for check in checks])) if checks else None,
        confusion=matrices.sum(axis=0).tolist(),
    )


def _chart(results: list[RecipeScores]) -> str:
    series = []
    for index, result in enumerate(results):
        series.append(_series(result.recipe, result.random, colour=index, dashed=False))
        if result.spatial:
            series.append(_series(f"{result.recipe}, away from the shots", result.spatial, colour=index, dashed=True))
    return line_chart(series, "Shots a class", "Macro F1", log_x=True)


def _series(name: str, scores: list[Score], *, colour: int, dashed: bool) -> Series:
    return Series(
        name=name,
        x=[score.shots_per_class for score in scores],
        y=[score.macro_f1 for score in scores],
        colour=colour,
        spread=[score.macro_f1_std for score in scores],
        dashed=dashed,
    )
