"""`bldage-map import-table`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared


@click.command("import-table", cls=shared.Command)
@click.argument("table", metavar="TABLE.parquet")
@click.option("-o", "--output", metavar="FILE.tif", required=True, help="The stack. Labels go to FILE_year.tif.")
@click.option("--composite", metavar="RULE", help="median, or first (the organisers' rule).  [default: median]")
@click.option("--crs", metavar="CRS", help="The table's CRS.  [default: known for Madrid and Amsterdam]")
@click.option("--breaks", metavar="YEARS", help="The city's breaks, to record with its labels.  [default: likewise]")
@shared.overwrite_option
@shared.progress_option(has_steps=False)
def command(table: str, output: str, **options: Any) -> None:
    """Turn a Hack4Dev table into a stack and a year raster."""
    result = bldage_map.import_table(table, output, **shared.given(options))
    click.echo(
        f"Wrote {result.stack}: {result.pixels:,} pixels, {len(result.years)} years from {result.years[0]} to "
        f"{result.years[-1]}."
    )
    if result.labels:
        click.echo(f"Wrote {result.labels}" + (f", with the breaks {result.breaks}." if result.breaks else "."))
