"""Files of places to label."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from bldage_map.arrays import Array, PixelNumbers
from bldage_map.assessment import form
from bldage_map.assessment.chips import read_chips
from bldage_map.assessment.pictures import PictureLayout
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, Grid, reproject
from bldage_map.imagery.stack import Stack
from bldage_map.labels.fields import year_field_candidates
from bldage_map.products import layers
from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import Publication, claim
from bldage_map.settings.files import SHOTS, LabelFile

MAX_POINTS = 5000
LAYER = "to_label"


@contextmanager
def claim_points(
    output: str | os.PathLike[str], count: int, inputs: Iterable[Path], overwrite: bool
) -> Iterator[Publication]:
    """As `claim`, but a file that holds someone's answers is never replaced. The body writes, and this publishes."""
    if not (isinstance(count, int) and 1 <= count <= MAX_POINTS):
        raise InputError(f"--count is {count!r}. Give a whole number from 1 to {MAX_POINTS:,}.")
    path = output_path(output, (".gpkg",))
    _require_unanswered(path)
    with claim([path], inputs, overwrite, journals(path)) as publication:
        yield publication
        _require_unanswered(path)
        publication.publish()


def _require_unanswered(path: Path) -> None:
    if not path.is_file():
        return
    try:
        tables = [
            pyogrio.read_dataframe(path, layer=name, read_geometry=False)
            for name, geometry_type in pyogrio.list_layers(path)
            if geometry_type
        ]
    except (DataLayerError, DataSourceError):
        raise InputError(
            f"{path} exists and cannot be read, so it may hold answers. Give another output with -o."
        ) from None
    file = LabelFile.of(path, SHOTS)
    columns = [table[name] for table in tables for name in year_field_candidates(table, file)]
    if any(column.dropna().astype(str).str.strip().any() for column in columns):
        raise InputError(
            f"{path} has years filled in, and is never overwritten. Give another output with -o, and pass both as "
            "--shots later."
        )


def write_points(
    publication: Publication,
    pixels: PixelNumbers,
    grid: Grid,
    stack: Stack | None,
    design: Mapping[str, object] | None = None,
) -> None:
    """With a `stack`, each place gets a picture.

    `design` fields are hidden in QGIS, so that the map's answer does not sway whoever labels.
    """
    x, y = grid.centres(pixels)
    longitude, latitude = reproject(x, y, grid.crs, DEGREES)
    fields = {
        form.POINT: np.arange(1, len(pixels) + 1),
        # Text, so that it can also take "not a building" or "1960s".
        form.YEAR: pd.Series([None] * len(pixels), dtype="string"),
        "latitude": latitude.round(6),
        "longitude": longitude.round(6),
        **(design or {}),
        form.TICKED_UNBUILT: False,
    }
    layout = None
    if stack:
        layout = PictureLayout(stack.years)
        fields[form.PICTURE] = _pictures(stack, layout, *stack.grid.to_pixels(x, y, grid.crs))
    points = gpd.GeoDataFrame(fields, geometry=gpd.points_from_xy(x, y), crs=grid.crs)
    qml = form.labelling_style(grid, list(design or ()), layout)
    layers.write_geopackage(publication.aside(publication.targets[0]), LAYER, points, qml)


def _pictures(stack: Stack, layout: PictureLayout, rows: Array, cols: Array) -> pd.Series:
    if not stack.grid.holds(rows, cols).all():
        raise InputError(f"{stack.name} does not cover the map. Give --city the imagery that it was made from.")
    chips = read_chips(stack, rows.astype(np.int64), cols.astype(np.int64))
    return pd.Series({index: layout.draw(chip) for index, chip in chips}, dtype="string").sort_index()
