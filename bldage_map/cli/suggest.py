"""`bldage-map suggest`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared

_HOW_TO_ANSWER = "Fill in `year`: a year, a decade, or 'not a building'. Leave it empty if you cannot tell."
_SAMPLE_OPTIONS = (
    *("output", "count", "seed", "overwrite", "boundary", "boundary_layer", "boundary_crs"),
    *("years", "bands", "band_major", "sensor", "units", "quality", "season"),
)


@click.command("suggest", cls=shared.Command)
@shared.city_option(required=False)
@shared.shots_option
@click.option("--count", metavar="N", type=int, required=True, help="How many places in all.")
@click.option("-o", "--output", metavar="FILE.gpkg", default="to_label.gpkg", show_default=True, help="The places.")
@click.option("--for-assessment", is_flag=True, help="Draw a stratified random sample of --map instead.")
@click.option("--map", "age_map", metavar="FILE.tif", help="The map to assess.")
@shared.mask_options
@shared.input_options
@shared.run_options
@shared.overwrite_option
@shared.quiet_option
@shared.progress_option()
def command(
    city: str | None, shots: tuple[str, ...], for_assessment: bool, age_map: str | None, **options: Any
) -> None:
    """Write places to label, for training or for assessment.

    \b
      bldage-map suggest --city city.tif --shots round1.gpkg --count 60 -o round2.gpkg
      bldage-map suggest --for-assessment --map age.tif --count 400 -o check.gpkg

    A file with years filled in is never overwritten.
    """
    if for_assessment != bool(age_map) or not (city or age_map):
        raise click.UsageError(
            "Give --city for places to train on, or --for-assessment with --map for a sample to assess."
        )
    if age_map:
        _reject_unused({"shots": shots} | options)
        wanted = shared.given({name: options[name] for name in _SAMPLE_OPTIONS})
        sample = bldage_map.draw_sample(age_map, city=city, **wanted)
        message = (
            f"Wrote {sum(sample.points_per_class):,} random points to {sample.path}. {_HOW_TO_ANSWER}\nThen run "
            "`bldage-map assess`. Do not train on them."
        )
        if not sample.has_pictures:
            message += " The map's imagery was not found, so the form shows no pictures. For those, add --city."
    else:
        result = bldage_map.suggest(str(city), shots, **shared.given(options))
        fewer = f" The city has no room for {options['count']:,}." if result.points < options["count"] else ""
        message = (
            f"Wrote {result.points:,} places to {result.path}, the most useful first.{fewer} {_HOW_TO_ANSWER}\nThen "
            "pass it as --shots."
        )
    if not options["quiet"]:
        click.echo(message)


def _reject_unused(options: dict[str, Any]) -> None:
    """Someone who gives --mask or --breaks would take it that they shaped the sample."""
    for name, value in options.items():
        if value and name not in (*_SAMPLE_OPTIONS, "quiet", "progress"):
            raise click.UsageError(
                f"--{name.replace('_', '-')} has no effect with --for-assessment, which samples the map as it is. "
                "Leave it out."
            )
