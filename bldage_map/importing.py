"""Turn a Hack4Dev table into a stack and a year raster."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bldage_map.arrays import Array
from bldage_map.grid import Window
from bldage_map.imagery.stack import SENSORS_TAG, ZEROS_TAG, sensors_tag
from bldage_map.imagery.table import KNOWN_CITIES, Table, read_table
from bldage_map.imagery.writing import FILE_BLOCK, create_raster, create_stack, require_readable
from bldage_map.products.outputs import foreign_sidecars, output_path
from bldage_map.products.publishing import claim
from bldage_map.public import public
from bldage_map.settings.breaks import BREAKS_TAG, Breaks


@dataclass(frozen=True)
class ImportedTable:
    stack: Path
    labels: Path | None
    breaks: Breaks | None
    years: list[int]
    pixels: int


@public()
def import_table(
    table: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    composite: str = "median",
    crs: str | None = None,
    breaks: str | Sequence[int] | None = None,
    overwrite: bool = False,
) -> ImportedTable:
    """Write `output`, and `<output>_year.tif` if the table has labels. `composite="first"` is the organisers' rule."""
    stack = output_path(output)
    labels, given_breaks = stack.with_stem(f"{stack.stem}_year"), Breaks.parse(breaks) if breaks else None
    with claim([stack, labels], [Path(table)], overwrite, foreign_sidecars(stack, labels)) as publication:
        rows = read_table(Path(table), composite.lower(), crs)
        own_breaks = given_breaks or (Breaks(KNOWN_CITIES[rows.city][1]) if rows.city in KNOWN_CITIES else None)
        years = _write_stack(rows, publication.aside(stack), zeros_are_values=composite.lower() == "first")
        if labelled := bool(rows.labels.any()):
            _write_labels(rows, publication.aside(labels), own_breaks)
        else:
            # A year raster under that name may be the user's own, and there is none to put in its place.
            publication = publication.sparing(labels, *foreign_sidecars(labels))
        publication.publish()
    pixels = len(np.unique(rows.rows.astype(np.int64) * rows.grid.width + rows.cols))
    return ImportedTable(stack, labels if labelled else None, own_breaks, years, pixels)


def _write_stack(table: Table, path: Path, zeros_are_values: bool) -> list[int]:
    years = np.unique(table.years)
    tags = {SENSORS_TAG: sensors_tag(table.sensors)} | ({ZEROS_TAG: "yes"} if zeros_are_values else {})
    with create_stack(path, table.grid, years.tolist(), tags) as file:
        for window, inside, rows, cols in _by_window(table):
            counts = np.zeros((len(years), 6, *window.shape), np.uint16)
            counts[np.searchsorted(years, table.years[inside]), :, rows, cols] = table.counts[:, inside].T
            file.write(counts.reshape(-1, *window.shape), window=window.ranges)
    require_readable(path)
    return [int(year) for year in years]


def _write_labels(table: Table, path: Path, breaks: Breaks | None) -> None:
    with create_raster(path, table.grid, 1, "float32") as file:
        file.update_tags(**{BREAKS_TAG: str(breaks)} if breaks else {})
        for window, inside, rows, cols in _by_window(table):
            years = np.zeros(window.shape, np.float32)
            np.maximum.at(years, (rows, cols), table.labels[inside])
            file.write(years, 1, window=window.ranges)
    require_readable(path)


def _by_window(table: Table) -> Iterator[tuple[Window, Array, Array, Array]]:
    """Each of the file's blocks that has rows: which they are, and their positions in it."""
    windows = table.grid.window.split(FILE_BLOCK, FILE_BLOCK)
    numbers = table.rows // FILE_BLOCK * -(-table.grid.width // FILE_BLOCK) + table.cols // FILE_BLOCK
    order = np.argsort(numbers, kind="stable")
    for window, inside in zip(
        windows, np.split(order, np.searchsorted(numbers[order], range(1, len(windows)))), strict=True
    ):
        if len(inside):
            yield window, inside, table.rows[inside] - window.row, table.cols[inside] - window.col
