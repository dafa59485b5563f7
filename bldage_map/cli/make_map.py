"""`bldage-map` itself: make a map."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import bldage_map
from bldage_map.cli import shared

if TYPE_CHECKING:
    from bldage_map.products.record import MapResult

_DOUBTFUL_SHOWN = 5


@click.group(
    cls=shared.Group,
    invoke_without_command=True,
    no_args_is_help=True,
    subcommand_metavar="| COMMAND ...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@shared.city_option(required=False)
@shared.shots_option
@click.option("-o", "--output", metavar="FILE.tif", help="The map.  [default: <city>_age.tif, here]")
@click.option("--name", metavar="TEXT", help="The place, for the report's title.  [default: the output's name]")
@shared.mask_options
@shared.input_options
@click.option(
    "--recipe", metavar="NAME|FILE", help="The method: final2-plus (the default), final2, a baseline or TOML."
)
@shared.class_shares_option
@shared.run_options
@shared.overwrite_option
@shared.quiet_option
@shared.progress_option()
@click.version_option(bldage_map.__version__, message="%(prog)s %(version)s")
@click.pass_context
def command(
    context: click.Context, /, city: str | None, shots: tuple[str, ...], output: str | None, **options: Any
) -> None:
    """Map building age from a Landsat stack and a few dated buildings.

    \b
      bldage-map --city amsterdam.tif --shots shots.gpkg
    """
    if context.invoked_subcommand:
        if city or shots or output or any(options.values()):
            raise click.UsageError(f"Put options after the command: bldage-map {context.invoked_subcommand} --...")
        return
    if not city:
        raise click.UsageError("Missing option '--city'.")
    result = bldage_map.map_city(city, shots, output, **shared.given(options))
    shared.print_warnings(result.warnings)
    if not options["quiet"]:
        _print_summary(result)


def _print_summary(result: MapResult) -> None:
    from bldage_map.labels.reading import describe_dropped

    click.echo(
        f"Wrote {result.path} (breaks {','.join(map(str, result.breaks))}; recipe {result.recipe['name']}) and its "
        f"report, {result.path.stem}.html"
    )
    shots = result.shots.used_per_class if result.shots else [0] * len(result.classes)
    rows = [
        (f"{entry.value}  {entry.name}", f"{entry.share_as_mapped:.1%}", f"{entry.km2_as_mapped:,.1f}", f"{count:,}")
        for entry, count in zip(result.classes, shots, strict=True)
    ]
    shared.print_table([("class", "share as mapped", "km2 as mapped", "shots"), *rows])
    click.echo("Shares as mapped are pixel counts, not estimates of the true shares.")
    if result.shots:
        if result.shots.spanning_classes:
            click.echo(f"Shots kept, spanning classes: {result.shots.spanning_classes:,}.")
        click.echo(f"Dropped shots: {describe_dropped(result.shots.dropped) or 'none'}.")
        click.echo(f"{result.far_share:.0%} of the map is over 1 km from any shot that it learnt from.")
    if result.found_share is not None:
        click.echo(f"{result.found_share:.0%} of held-out shots were found to be built.")
    if scores := result.cross_validation:
        low, high = scores.macro_f1_interval
        click.echo(
            f"Cross-validated macro F1 on the shots: {scores.macro_f1:.2f} (95%: {low:.2f} to {high:.2f}). "
            "This is not the map's accuracy."
        )
    if check := result.year_check:
        click.echo(
            f"Held-out shots were dated to {check.mean_error:.1f} years on average, and {check.in_range:.0%} lay in "
            "their 80% range."
        )
    if result.learnt_share is not None:
        click.echo(f"The shots have taught {result.learnt_share:.0%} of what shots can teach about this city.")
    if result.doubtful_shots:
        click.echo(
            f"Shots that look mislabelled: {len(result.doubtful_shots)}, all listed in "
            f"{result.path.with_suffix('.json').name}."
        )
    class_names = {entry.value: entry.name for entry in result.classes}
    for shot in result.doubtful_shots[:_DOUBTFUL_SHOWN]:
        labelled = class_names[shot.labelled]
        suggested = class_names[shot.suggested]
        click.echo(f"  lat {shot.latitude:.5f}, lon {shot.longitude:.5f}: labelled {labelled}, looks like {suggested}")
