"""Options that several commands share, and help that lists them by topic."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

from bldage_map.cli import events
from bldage_map.errors import InputError
from bldage_map.urls import without_secrets

Decorator = Callable[[Any], Any]


class TopicOption(click.Option):
    def __init__(self, *args: Any, topic: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.topic = topic


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                topics[getattr(parameter, "topic", "Options")].append(record)
        for topic, records in sorted(topics.items(), key=lambda item: item[0] != "Options"):
            with formatter.section(topic):
                formatter.write_dl(records, col_max=26)


@contextmanager
def _scrubbed_usage_errors() -> Iterator[None]:
    """Click repeats the argument that it could not place."""
    try:
        yield
    except click.UsageError as error:
        error.message = without_secrets(error.message)  # type: ignore[misc]
        if events.in_json():
            raise InputError(error.format_message()) from error
        raise


class Group(Command, click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _scrubbed_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _scrubbed_usage_errors():
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)


def topic(name: str, *options: tuple[str, str, str]) -> Decorator:
    """Options as (flag, placeholder, help). No placeholder makes a switch; N and PX take whole numbers."""

    def decorate(function: Any) -> Any:
        for flag, placeholder, text in reversed(options):
            option = click.option(flag, cls=TopicOption, topic=name, help=text, **_kind_of_option(placeholder))
            function = option(function)
        return function

    return decorate


def _kind_of_option(placeholder: str) -> dict[str, Any]:
    if not placeholder:
        return {"is_flag": True}
    return {"metavar": placeholder, "type": int if placeholder in ("N", "PX") else str}


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def city_option(required: bool = True) -> Decorator:
    return click.option(
        "--city", metavar="STACK", required=required, help="Landsat imagery: a file, folder, quoted pattern or URL."
    )


def label_options(crs_option: str) -> Decorator:
    return topic(
        "Reading labels (needed only when an error asks)",
        ("--year-field", "NAME", "The field with the year or class."),
        ("--layer", "NAME", "The layer or sheet."),
        (crs_option, "CRS", "The coordinates' CRS, like EPSG:28992."),
        ("--x-field", "NAME", "A table's x or longitude column."),
        ("--y-field", "NAME", "A table's y or latitude column."),
        ("--geometry-field", "NAME", "A table's column of WKT, WKB or GeoJSON."),
    )


def progress_option(has_steps: bool = True) -> Decorator:
    """A command that has steps to report receives the callback as `progress`."""
    return click.option(
        "--progress",
        type=click.Choice(["json"]),
        is_eager=True,
        expose_value=has_steps,
        callback=lambda _context, _option, chosen: events.start_json() if chosen else None,
        help="Write progress, warnings and errors to stderr as one JSON object a line.",
    )


shots_option = click.option("--shots", metavar="FILE", multiple=True, help="Dated buildings. Repeat it to join files.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing outputs.")
quiet_option = click.option("--quiet", is_flag=True, help="Print only errors and warnings.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
class_shares_option = click.option(
    "--class-shares",
    metavar="A,B,..",
    help="Each class's share of the city if you know it, oldest first: 10%,40%,30%,20%.",
)

mask_options = together(
    topic(
        "Where buildings are (default: detected from the imagery)",
        ("--mask", "FILE", "Footprints, or a raster that is non-zero on buildings."),
        ("--mask-values", "VALUES", "The raster's values that mean a building, like 50 or 22-24."),
        ("--mask-layer", "NAME", "As --layer."),
        ("--mask-crs", "CRS", "As --shots-crs."),
    ),
    topic(
        "The area to cover (default: all of the imagery)",
        ("--boundary", "FILE", "Polygons, such as the town's outline. Shots outside them still teach."),
        ("--boundary-layer", "NAME", "As --layer."),
        ("--boundary-crs", "CRS", "As --shots-crs."),
    ),
)
imagery_options = topic(
    "Reading imagery (needed only when an error asks)",
    ("--years", "YEARS", "Years of unnamed bands, like 1984-2025 or 1985-2010:5."),
    ("--bands", "NAMES", "Their order within a year, like blue,green,red,nir,swir1,swir2."),
    ("--band-major", "", "They run through all years of one band, then of the next."),
    ("--sensor", "NAME", "tm, etm or oli: whose band numbers the names use."),
    ("--units", "NAME", "counts, 8bit, reflectance, or reflectance-x10000, -x40000 or -no-offset."),
    (
        "--quality",
        "CODING",
        "The cloud mask's: collection2, collection1, cfmask, dea, hls, force, its clear values like 0,1, or none.",
    ),
    ("--season", "MONTHS", "Months to composite, like 5-9 or all.  [default: by latitude]"),
)
input_options = together(
    click.option(
        "--breaks", metavar="YEARS", help="The last year of each class but the newest.  [default: 1945,1984,2004]"
    ),
    topic(
        "A labelled city to learn from (default: a simulated one)",
        ("--source", "STACK", "Its imagery."),
        ("--source-labels", "FILE", "Its construction years."),
        ("--source-breaks", "YEARS", "Its breaks.  [default: those its labels record, or --breaks]"),
        ("--source-year-field", "NAME", "As --year-field."),
        ("--source-layer", "NAME", "As --layer."),
        ("--source-crs", "CRS", "As --shots-crs."),
        ("--source-years", "YEARS", "As --years."),
        ("--source-bands", "NAMES", "As --bands."),
        ("--source-band-major", "", "As --band-major."),
        ("--source-sensor", "NAME", "As --sensor."),
        ("--source-units", "NAME", "As --units."),
        ("--source-quality", "CODING", "As --quality."),
        ("--source-season", "MONTHS", "Its months to composite.  [default: as --season]"),
    ),
    label_options("--shots-crs"),
    imagery_options,
)
run_options = topic(
    "Running",
    ("--workers", "N", "Threads to use.  [default: one a core]"),
    ("--tile-size", "PX", "A task's side, rounded up to a multiple of 128.  [default: 256]"),
    ("--scheduler", "ADDRESS", "A Dask scheduler to run on."),
    ("--cache-dir", "DIR", "For the cache and scratch files.  [default: your user cache]"),
    ("--seed", "N", "Seeds the samples and models.  [default: 0]"),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def print_json(result: Any) -> None:
    click.echo(json.dumps(asdict(result), indent=1, default=str))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """The first column to the left, the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        aligned = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        click.echo("  " + "  ".join(aligned).rstrip())


def print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        events.say("warning", warning)
