"""`bldage-map fill-in`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared


@click.command("fill-in", cls=shared.Command)
@click.argument("places", metavar="PLACES.gpkg")
@click.option("--register", metavar="FILE", required=True, help="Dated buildings, or a raster of years.")
@shared.city_option()
@click.option("-o", "--output", metavar="FILE.gpkg", required=True, help="The places with their answers.")
@click.option("--complete", is_flag=True, help="The register holds every building, so other ground is not one.")
@click.option("--breaks", metavar="YEARS", help="For a register of classes: the breaks that they follow.")
@shared.label_options("--register-crs")
@shared.imagery_options
@shared.overwrite_option
@shared.quiet_option
@shared.progress_option(has_steps=False)
def command(quiet: bool, **options: Any) -> None:
    """Answer places to label from a register.

    \b
      bldage-map fill-in round1.gpkg --register years.tif --city city.tif -o answers1.gpkg

    Answers that the places already have are kept.
    """
    result = bldage_map.fill_in(**shared.given(options))
    if not quiet:
        click.echo(f"Wrote {result.path}: {result.filled:,} places filled in, {result.blank:,} left to label.")
        if result.not_buildings:
            click.echo(f'Answered "not a building": {result.not_buildings:,}. If too many, the register has gaps.')
