"""`bldage-map batch`."""

from typing import Any

import click

import bldage_map
from bldage_map.cli import shared

_DRY_RUN_VERDICTS = {
    "pending": "would run",
    "failed": "would fail",
    "unchanged": "would be skipped, unchanged",
    "waiting": "would wait",
}


@click.command("batch", cls=shared.Command)
@click.argument("manifest", metavar="MANIFEST.toml")
@click.option("--dry-run", is_flag=True, help="Say what would run and why, and write nothing.")
@click.option("--status-dir", metavar="DIR", help="For the status file and index.  [default: the manifest's folder]")
@click.option(
    "--log-format",
    type=click.Choice(["plain", "json", "none"]),
    default="plain",
    help="One line a city, on stderr.  [default: plain]",
)
@shared.progress_option()
def command(manifest: str, dry_run: bool, log_format: str, **options: Any) -> None:
    """Map the cities of a manifest whose inputs have changed.

    \b
      [defaults]
      output = "maps/{name}.tif"
      [[city]]
      city = "amsterdam.tif"
      shots = "shots.gpkg"

    Keys are the main command's options, with paths relative to the manifest.
    Exits with 1 if any city failed, and with 2 if the manifest is wrong.
    """
    result = bldage_map.run_batch(manifest, dry_run=dry_run, log_format="none" if dry_run else log_format, **options)
    if dry_run:
        for city in result.cities:
            click.echo(f"{city.name}: {_DRY_RUN_VERDICTS[city.state]}: {city.error or city.reason}".rstrip(": "))
    else:
        click.echo(result.summary)
    if result.failed:
        raise click.exceptions.Exit(1)
