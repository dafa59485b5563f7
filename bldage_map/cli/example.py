"""`bldage-map example`."""

import click

import bldage_map
from bldage_map.cli.shared import Command, overwrite_option


@click.command("example", cls=Command)
@click.argument("folder", metavar="DIR")
@overwrite_option
def command(folder: str, overwrite: bool) -> None:
    """Write a small simulated city to try things on."""
    files = bldage_map.write_example(folder, overwrite=overwrite)
    click.echo(f"Wrote a simulated city: {', '.join(map(str, vars(files).values()))}.")
    click.echo("Map it with:")
    click.echo(f'  bldage-map --city "{files.city}" --shots "{files.shots}"')
