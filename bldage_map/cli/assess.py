"""`bldage-map assess`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import bldage_map
from bldage_map.cli import shared

if TYPE_CHECKING:
    from bldage_map.assessment.assessing import Assessment
    from bldage_map.assessment.estimates import Estimate


@click.command("assess", cls=shared.Command)
@click.argument("age_map", metavar="MAP.tif")
@click.option("--reference", metavar="FILE", required=True, help="A labelled sample from `suggest --for-assessment`.")
@shared.label_options("--reference-crs")
@shared.json_option
@shared.progress_option(has_steps=False)
def command(age_map: str, reference: str, as_json: bool, **options: Any) -> None:
    """Measure a map's accuracy and correct its class areas.

    The result is saved beside the map, for its report and for `summarise`.
    """
    result = bldage_map.assess(age_map, reference, **options)
    shared.print_warnings(result.warnings)
    if as_json:
        shared.print_json(result)
    else:
        _print_report(result)


def _print_report(result: Assessment) -> None:
    from bldage_map.labels.reading import describe_dropped

    left_out = describe_dropped(result.left_out) or "none"
    click.echo(f"Points used: {result.points:,}. Non-response: {result.non_response:,}. Left out: {left_out}.")
    click.echo(f"Overall accuracy: {_shown(result.overall_accuracy)}. All intervals are 95%.")
    shared.print_table(_class_table(result))
    names = [c.name for c in result.classes]
    counted = [
        (name, *row) for name, row in zip([*names[:-1], "not mapped"], result.confusion, strict=True) if any(row)
    ]
    shared_out = f" ({result.spanning_classes:,} shared among the classes that their years span)"
    click.echo(f"Points{shared_out if result.spanning_classes else ''}:")
    shared.print_table([("mapped \\ true", *names), *counted])


def _class_table(result: Assessment) -> list[tuple[str, ...]]:
    classes = result.classes
    columns = {
        "class": [entry.name for entry in classes],
        "ha as mapped": [f"{entry.hectares_as_mapped:,.0f}" for entry in classes],
    }
    if result.random_sample:
        columns["ha adjusted"] = [_shown(entry.hectares, ",.1f") for entry in classes]
        columns["share adjusted"] = [_shown(entry.share) for entry in classes]
    columns["user's accuracy"] = [_shown(entry.users_accuracy) for entry in classes]
    columns["producer's accuracy"] = [_shown(entry.producers_accuracy) for entry in classes]
    return [tuple(columns), *zip(*columns.values(), strict=True)]


def _shown(estimate: Estimate, form: str = ".1%") -> str:
    if estimate.value is None:
        return "-"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"
