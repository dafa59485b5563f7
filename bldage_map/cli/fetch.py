"""`bldage-map fetch`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared


@click.command("fetch", cls=shared.Command)
@click.option("--bbox", metavar="W,S,E,N", help="The area, in degrees.")
@click.option("--boundary", metavar="FILE", help="The area, as polygons.")
@click.option(
    "-o", "--output", metavar="FILE.tif", required=True, help="The stack. An earlier fetch of this area is extended."
)
@click.option("--years", metavar="YEARS", help="Like 1984-2025.  [default: 1984 to the last complete season]")
@click.option(
    "--catalog",
    metavar="NAME|URL|FILE",
    help="planetary-computer (default), earth-search, landsatlook, a STAC API or saved items.",
)
@click.option("--scenes-per-year", metavar="N", type=int, help="For every part of the area.  [default: 4]")
@click.option("--season", metavar="MONTHS", help="Months to prefer, like 5-9 or all.  [default: by latitude]")
@click.option("--boundary-layer", metavar="NAME", help="The boundary's layer, if there are several.")
@click.option("--boundary-crs", metavar="CRS", help="Its CRS, if the file does not say.")
@click.option("--cache-dir", metavar="DIR", help="For scratch files.  [default: your user cache]")
@click.option("--dry-run", is_flag=True, help="Only search, and list the scenes and bytes.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Replace the output. Of an earlier fetch, keep only --years, and retry gaps.",
)
@shared.quiet_option
@shared.progress_option()
def command(output: str, **options: Any) -> None:
    """Download the annual Landsat stack of a city.

    Give --bbox or --boundary. If it is stopped, the same command resumes it.
    """
    result = bldage_map.fetch(output, **shared.given(options))
    shared.print_warnings(result.warnings)
    size = f"{result.width:,} x {result.height:,} pixels in {result.crs}"
    if options["dry_run"]:
        wanted = [year for year in result.years if year.year in result.fetched]
        for year in wanted:
            click.echo(f"{year.year}: {' '.join(year.scenes) or 'no usable scene'}")
        click.echo(
            f"Would read {sum(len(year.scenes) for year in wanted):,} scenes, up to {result.megabytes_to_read:,} MB, "
            f"for {size}."
        )
    elif not options["quiet"]:
        rows = [(year.year, len(year.scenes), f"{year.clear_share:.0%}", year.sensor or "") for year in result.years]
        shared.print_table([("year", "scenes", "clear", "sensor"), *rows])
        click.echo(f"{result.path}: {size}. Years fetched now: {len(result.fetched)}.")
