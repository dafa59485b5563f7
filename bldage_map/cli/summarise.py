"""`bldage-map summarise`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared


@click.command("summarise", cls=shared.Command)
@click.argument("age_map", metavar="MAP.tif")
@click.option("--zones", metavar="FILE", required=True, help="Any polygons: districts, or building footprints.")
@click.option("-o", "--output", metavar="FILE", required=True, help="A .gpkg, which opens styled, or a .csv.")
@click.option("--zones-layer", metavar="NAME", help="The layer, if there are several.")
@click.option("--zones-crs", metavar="CRS", help="Their CRS, if the file does not say.")
@shared.overwrite_option
def command(age_map: str, zones: str, output: str, **options: Any) -> None:
    """Give each district or building its figures from a map."""
    result = bldage_map.summarise(age_map, zones, output, **options)
    shared.print_warnings(result.warnings)
    click.echo(
        f"Wrote {result.path}: {len(result.table):,} zones, {result.zones_with_a_class:,} of them with mapped pixels."
    )
    if result.adjusted:
        click.echo("The adjusted fields assume that the map errs in each zone as it does over the whole city.")
    else:
        click.echo(
            "Areas and shares are as mapped, and can be far from the truth. "
            "To adjust them, run `bldage-map assess` on a random sample."
        )
