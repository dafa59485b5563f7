"""`bldage-map summarise`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared


@click.command("summarise", cls=shared.Command)
@click.argument("age_map", metavar="MAP.tif|DATED")
@click.option("--zones", metavar="FILE", required=True, help="Any polygons, such as districts.")
@click.option("-o", "--output", metavar="FILE", required=True, help="A .gpkg, which opens styled, a .csv or an .xlsx.")
@click.option("--weight", metavar="FIELD", help="The buildings' field to add up, instead of their footprint area.")
@click.option("--zones-layer", metavar="NAME", help="The layer, if there are several.")
@click.option("--zones-crs", metavar="CRS", help="Their CRS, if the file does not say.")
@click.option("--buildings-layer", metavar="NAME", help="The dated buildings' layer, if there are several.")
@click.option("--buildings-crs", metavar="CRS", help="Their CRS, if the file does not say.")
@shared.overwrite_option
@shared.progress_option(has_steps=False)
def command(age_map: str, zones: str, output: str, **options: Any) -> None:
    """Estimate each district's totals by period, from a map or from dated buildings."""
    result = bldage_map.summarise(age_map, zones, output, **options)
    shared.print_warnings(result.warnings)
    click.echo(f"Wrote {result.path}: {len(result.table):,} zones, {result.zones_with_a_class:,} of them with a class.")
    basis = ", and use the map's assessment" if result.adjusted else ""
    click.echo(f"Totals ({result.unit}) and shares are estimates with 90% intervals{basis}.")
