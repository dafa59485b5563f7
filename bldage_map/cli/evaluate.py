"""`bldage-map evaluate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import bldage_map
from bldage_map.cli import shared
from bldage_map.settings.lists import parse_whole_numbers

if TYPE_CHECKING:
    from bldage_map.assessment.evaluation import Evaluation, RecipeScores


def _whole_numbers(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    if not text:
        return None
    numbers = parse_whole_numbers(text)
    if numbers is None:
        raise click.BadParameter("give whole numbers, like 5,25,50")
    return numbers


@click.command("evaluate", cls=shared.Command)
@shared.city_option()
@click.option(
    "--truth", metavar="FILE", required=True, help="The known years, as a raster or footprints, read as shots are."
)
@click.option(
    "--recipe", "recipes", metavar="NAME|FILE", multiple=True, help="Repeat it to compare.  [default: final2-plus]"
)
@click.option(
    "--n", "shots_per_class", metavar="N,..", callback=_whole_numbers, help="Shots a class.  [default: 5,25,50,100,200]"
)
@click.option("--draws", metavar="N", type=int, help="Draws for each n.  [default: 5]")
@click.option("--first-draw", metavar="N", type=int, help="The first draw's number.  [default: 0]")
@click.option("--spatial-draws", metavar="N", type=int, help="Draws in five spatial folds; 0 for none.  [default: 1]")
@click.option(
    "--protocol", metavar="NAME", help="Whose draws: card, or organisers, who take ten and add n=10.  [default: card]"
)
@click.option("--classes-only", is_flag=True, help="Shots give their class and not their year.")
@click.option("--plot", metavar="FILE.svg", help="Plot macro F1 against n.")
@shared.class_shares_option
@shared.input_options
@shared.run_options
@shared.json_option
@shared.overwrite_option
@shared.quiet_option
@shared.progress_option()
def command(city: str, truth: str, as_json: bool, **options: Any) -> None:
    """Score recipes on a city whose years are known.

    Shots are drawn from the truth, and left out of the score.
    """
    result = bldage_map.evaluate(city, truth, **shared.given(options))
    if as_json:
        shared.print_json(result)
        return
    click.echo(f"{sum(result.pixels_per_class):,} pixels; draws {result.draws[0]} to {result.draws[-1]}.")
    for scores in result.recipes:
        _print_recipe(scores, result)


def _print_recipe(scores: RecipeScores, result: Evaluation) -> None:
    click.echo(f"\n{scores.recipe} (source: {scores.source}): mean macro F1 {scores.mean_macro_f1:.3f}")
    away = [f"{score.macro_f1:.3f}" for score in scores.spatial] or ["-"] * len(scores.random)
    rows: list[tuple[object, ...]] = [
        ("n", "macro F1", "away from shots", "share error", "year error", "in range", *result.classes)
    ]
    for score, away_f1 in zip(scores.random, away, strict=True):
        macro_f1 = f"{score.macro_f1:.3f} +/- {score.macro_f1_std:.3f}"
        class_f1 = [f"{f1:.3f}" for f1 in score.class_f1]
        years = ("-", "-") if score.year_error is None else (f"{score.year_error:.1f}", f"{score.in_range:.0%}")
        rows.append((score.shots_per_class, macro_f1, away_f1, f"{score.share_error:.1%}", *years, *class_f1))
    shared.print_table(rows)
    last = scores.random[-1]
    click.echo(f"Confusion at n={last.shots_per_class}, summed over the draws:")
    confusion = [(name, *row) for name, row in zip(result.classes, last.confusion, strict=True)]
    shared.print_table([("true \\ mapped", *result.classes), *confusion])
