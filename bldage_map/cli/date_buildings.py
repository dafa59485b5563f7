"""`bldage-map date-buildings`."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import bldage_map
from bldage_map.cli import shared

if TYPE_CHECKING:
    from bldage_map.buildings.dating import DatedBuildings

_DOUBTFUL_SHOWN = 5


@click.command("date-buildings", cls=shared.Command)
@shared.city_option()
@click.option("--buildings", metavar="FILE", required=True, help="Footprints or lots, with any years that are known.")
@shared.shots_option
@click.option("-o", "--output", metavar="FILE", required=True, help="A .gpkg, .parquet, .csv or .xlsx.")
@click.option("--predictors", metavar="A,B,..", help="Fields of the buildings to learn from, such as floors or use.")
@shared.topic(
    "Reading the buildings (needed only when an error asks)",
    ("--buildings-layer", "NAME", "As --layer."),
    ("--buildings-crs", "CRS", "As --shots-crs."),
)
@shared.input_options
@shared.run_options
@shared.overwrite_option
@shared.quiet_option
@shared.progress_option()
@shared.json_option
def command(city: str, buildings: str, shots: tuple[str, ...], output: str, as_json: bool, **options: Any) -> None:
    """Give every building a year, with its 80% range.

    Known years are kept. The others are estimated from the imagery, each building's shape and its neighbours.
    """
    result = bldage_map.date_buildings(city, buildings, shots, output, **shared.given(options))
    shared.print_warnings(result.warnings)
    if as_json:
        _print_json(result)
    elif not options["quiet"]:
        _print_counts(result)
        _print_scores(result)
        _print_doubts(result)


def _print_json(result: DatedBuildings) -> None:
    summary = {name: value for name, value in vars(result).items() if name != "buildings"}
    summary["path"] = str(result.path)
    click.echo(json.dumps(summary, indent=1, default=asdict))


def _print_counts(result: DatedBuildings) -> None:
    from bldage_map.labels.reading import describe_dropped

    click.echo(
        f"Wrote {result.path}: {result.known:,} years known and {result.estimated:,} estimated, "
        f"{result.in_blank_areas:,} of those in blank areas."
    )
    if result.left_out:
        click.echo(f"Left without an age: {describe_dropped(result.left_out)}.")


def _print_scores(result: DatedBuildings) -> None:
    scores = {"scattered": result.scattered, "in blank areas": result.blank_areas}
    rows = [
        (
            kind,
            f"{score.buildings:,}",
            *(f"{error:.1f}" for error in (score.mean_error, score.nearest_error, score.median_error)),
            f"{score.in_range:.0%}",
            f"{score.right_class:.0%}",
        )
        for kind, score in scores.items()
        if score
    ]
    if rows:
        click.echo("Mean error in years, with known years hidden:")
        header = ("hidden", "buildings", "estimate", "five nearest", "median year", "in range", "right class")
        shared.print_table([header, *rows])


def _print_doubts(result: DatedBuildings) -> None:
    if not result.doubtful:
        return
    click.echo(f"Known years that look wrong: {result.doubtful:,}. They are kept, and have an age_looks_like.")
    buildings = result.buildings
    years_off = (buildings["age_year"] - buildings["age_looks_like"]).abs().dropna()
    for row in years_off.nlargest(_DOUBTFUL_SHOWN).index:
        year = buildings.at[row, "age_year"]
        click.echo(f"  feature {row + 1}: dated {year}, looks like {buildings.at[row, 'age_looks_like']}")
