"""`bldage-map inspect`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import bldage_map
from bldage_map.cli import shared

if TYPE_CHECKING:
    from bldage_map.inspecting import Inspection
    from bldage_map.products.record import LabelSummary


@click.command("inspect", cls=shared.Command)
@shared.city_option()
@shared.shots_option
@click.option("-o", "--output", metavar="FILE", help="A .csv or .gpkg that lists how each shot was read.")
@shared.overwrite_option
@shared.mask_options
@shared.input_options
@click.option("--recipe", metavar="NAME|FILE", help="The method that the run would use.")
@shared.class_shares_option
@click.option("--cache-dir", metavar="DIR", help="For scratch files.  [default: your user cache]")
@shared.json_option
@shared.progress_option(has_steps=False)
def command(city: str, shots: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Check the inputs in seconds, without fitting.

    Exits with 2, after the report, if something would stop a run.
    """
    result = bldage_map.inspect_city(city, shots, **shared.given(options))
    if as_json:
        shared.print_json(result)
    else:
        _print_report(result)
    if result.problems:
        raise bldage_map.InputError("A run would stop. " + "\nAlso: ".join(result.problems))


def _print_report(result: Inspection) -> None:
    click.echo(
        f"{result.city}: {result.width:,} x {result.height:,} pixels of {result.pixel_metres:g} m in {result.crs}"
    )
    click.echo(
        f"Files: {result.files}. Bands: {', '.join(result.bands)}. Units: {result.units} (from {result.units_from})."
    )
    if result.averaged_to_metres:
        click.echo(f"Pixels are averaged to {result.averaged_to_metres:g} m, as Landsat holds nothing finer.")
    if max(result.observations_by_year) > 1:
        click.echo(f"Composites prefer the months {', '.join(map(str, result.season_months))}.")
    sensors = result.sensors or [""] * len(result.years)
    clear = [f"{share:.0%}" for share in result.clear_share_by_year]
    rows = zip(result.years, result.observations_by_year, clear, sensors, strict=True)
    shared.print_table([("year", "images", "clear", "sensor" if result.sensors else ""), *rows])
    if result.share_read < 1:
        click.echo(
            f"Clear shares, and shots without imagery, are from the {result.share_read:.1%} of the area that was read."
        )
    click.echo(f"Breaks: {','.join(map(str, result.breaks))}")
    if result.shots:
        _print_labels("Shots", result.shots, result.classes)
    for reason, examples in sorted(result.dropped_examples.items()):
        click.echo(f"Among the dropped ({reason}): {examples}")
    if result.path:
        click.echo(f"Wrote {result.path}, which lists every shot.")
    if result.source_labels:
        _print_labels("Source labels", result.source_labels, [f"class {i + 1}" for i in range(len(result.classes))])
    shared.print_warnings(result.warnings)
    if result.problems:
        return
    if result.shots or result.source_labels:
        click.echo("Nothing in these inputs would stop a run.")
    else:
        click.echo("The imagery can be used. A map also needs --shots, or --source with --source-labels.")


def _print_labels(title: str, labels: LabelSummary, classes: list[str]) -> None:
    click.echo(f"{title}: {labels.total:,} read ({labels.read_from})")
    rows: list[tuple[object, ...]] = [("pixels kept", *labels.used_per_class, sum(labels.used_per_class))]
    if labels.spanning_classes:
        rows.append(("pixels kept, spanning classes", *[""] * len(classes), labels.spanning_classes))
    rows += [
        (f"dropped: {reason}", *labels.dropped_per_class.get(reason, [""] * len(classes)), count)
        for reason, count in labels.dropped.items()
    ]
    shared.print_table([("", *classes, "all"), *rows])
