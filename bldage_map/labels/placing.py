"""One file's labels, each dated and laid on the grid, before they are merged by pixel."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import NO_PIXELS, Array, Reasons
from bldage_map.errors import InputError
from bldage_map.grid import DEGREES, Bounds, Grid, parse_crs
from bldage_map.labels.columns import POSITIONS
from bldage_map.labels.coverage import Cover, cover, has_position
from bldage_map.labels.dating import KEPT, Dates, date_classes, date_years
from bldage_map.labels.field_names import is_class_field, speaks_of_decades
from bldage_map.labels.fields import choose_year_field, distinct_values, holds_classes, quoted
from bldage_map.labels.names import find_name
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.standing import retired_records
from bldage_map.labels.vectors import read_features
from bldage_map.labels.years import as_decade
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import REGISTER, SHOTS, LabelFile

OUTSIDE = "outside the imagery"
NO_POSITION = "no position"
MAX_LABELLED_CELLS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class PlacedLabels:
    """A label is a feature or a raster's cell; `cover.features` indexes `dates`.

    With `every_building_counts`, a label trains on its own pixel, however small it is; without, on those that it
    covers. `year_field`, `layer` and `crs` are those that were read, and empty where the file has none.
    """

    cover: Cover
    dates: Dates
    file_name: str
    read_from: str
    features: gpd.GeoDataFrame | None = None
    every_building_counts: bool = False
    year_field: str = ""
    layer: str = ""
    crs: str = ""

    def describe(self, label: int) -> str:
        """A label as the user can find it in the file, with its value."""
        if self.features is None:
            return f"cell {label + 1:,}"
        place = feature_name(self.features, label)
        value = self.features[self.year_field].iloc[label : label + 1].dropna()
        return f"{place} ({quoted(value.iloc[0])})" if len(value) else place


def feature_name(features: gpd.GeoDataFrame, row: int) -> str:
    """The files of places to label number their points."""
    numbering = find_name("point", features.columns)
    return f"point {features[numbering].iloc[row]}" if numbering else f"feature {row + 1}"


def place(file: LabelFile, grid: Grid, breaks: Breaks, last_year: int) -> PlacedLabels:
    place_file = place_raster if file.is_raster else place_features
    return place_file(file, grid, breaks, last_year)


def date_features(
    features: gpd.GeoDataFrame, year_field: str, file: LabelFile, breaks: Breaks, last_year: int
) -> tuple[Dates, str]:
    """Each feature's years, and in words what the field holds."""
    # Each distinct value is parsed once.
    values, codes = distinct_values(features[year_field])
    if holds_classes(pd.Series(values)):
        dates = date_classes(values, breaks, last_year, file, is_class_field(year_field))
        return dates.take(codes), f"classes in field {year_field!r}"
    if speaks_of_decades(year_field):
        values = np.array([as_decade(value) for value in values], object)
    counts = np.bincount(codes, minlength=len(values))
    dates = date_years(values, counts, breaks, last_year, f"the field {year_field!r} in {file.name}")
    return dates.take(codes), f"years in field {year_field!r}"


def place_features(file: LabelFile, grid: Grid, breaks: Breaks, last_year: int) -> PlacedLabels:
    features, layer = read_features(file)
    year_field = choose_year_field(features, file)
    dates, read_from = date_features(features, year_field, file, breaks, last_year)
    entries, unplaced = cover_features(features, grid, file)
    # A label is dropped for one reason, and the later of these outranks the earlier.
    for reasons in (unplaced, retired_records(features, dates.year_low)):
        is_dropped = reasons != KEPT
        dates.reasons[is_dropped] = reasons[is_dropped]

    if layer:
        read_from = f"layer {layer!r}, {read_from}"
    # The options for positions serve every input, so a table without them falls back on the usual names.
    if (file.x_field or file.geometry_field) and POSITIONS in features.attrs:
        read_from = f"{read_from}, positions in {' and '.join(map(repr, features.attrs[POSITIONS]))}"
    return PlacedLabels(
        cover=entries,
        dates=dates,
        file_name=file.name,
        read_from=read_from,
        features=features,
        every_building_counts=file.role in (SHOTS, REGISTER),
        year_field=year_field,
        layer=layer,
        crs=features.crs.to_wkt(),
    )


def cover_features(features: gpd.GeoDataFrame, grid: Grid, file: LabelFile) -> tuple[Cover, Reasons]:
    """The features' cover, and for each why it has none. At least one must have."""
    geometries = features.geometry.to_numpy()
    crs = features.crs.to_wkt()
    is_positioned = has_position(geometries)
    if not is_positioned.any():
        raise InputError(f"No feature of {file.name} has a readable position. Check its geometry or coordinates.")
    entries = cover(geometries, crs, grid)
    if not len(entries.pixels):
        raise elsewhere(file, tuple(shapely.total_bounds(geometries)), crs, grid)
    reasons = np.where(is_positioned, OUTSIDE, NO_POSITION).astype(object)
    reasons[entries.features] = KEPT
    return entries, reasons


def place_raster(file: LabelFile, grid: Grid, breaks: Breaks, last_year: int) -> PlacedLabels:
    raster = LabelRaster.open(file, grid)
    pixels, cell_values = _labelled_cells(raster, file)
    values, codes, counts = np.unique(cell_values.astype(float), return_inverse=True, return_counts=True)
    if holds_classes(pd.Series(values)):
        read_from = "a raster of classes"
        value_dates = date_classes(values, breaks, last_year, file)
    else:
        read_from = "a raster of years"
        value_dates = date_years(values, counts, breaks, last_year, file.name)
    cell_share = 1 / raster.samples_per_side**2
    entries = Cover(features=np.arange(len(pixels)), pixels=pixels, shares=np.full(len(pixels), cell_share))
    return PlacedLabels(cover=entries, dates=value_dates.take(codes), file_name=file.name, read_from=read_from)


def _labelled_cells(raster: LabelRaster, file: LabelFile) -> tuple[Array, Array]:
    """The pixel and the value of each labelled cell. There must be one."""
    pixels = [NO_PIXELS]
    values = []
    cell_count = 0
    for window in raster.windows():
        block = raster.read(window)
        # Negative values and the type's largest are fill whose nodata tag was lost.
        fill = np.iinfo(block.dtype).max if block.dtype.kind in "iu" else np.finfo(block.dtype).max
        rows, cols, samples = np.nonzero((block > 0) & (block < fill))
        pixels.append((rows + window.row) * raster.grid.width + cols + window.col)
        values.append(block[rows, cols, samples])
        cell_count += len(rows)
        if cell_count > MAX_LABELLED_CELLS:
            raise InputError(
                f"{file.name} has over {MAX_LABELLED_CELLS:,} labelled cells. Clip it, or resample it to 30 m."
            )
    if not cell_count:
        raise raster_elsewhere(file, raster)
    return np.concatenate(pixels), np.concatenate(values)


def elsewhere(file: LabelFile, bounds: Bounds, crs: str, grid: Grid, extent_name: str = "the imagery") -> InputError:
    """The error for an input that misses the imagery, with both extents in the input's own CRS."""
    left, bottom, right, top = bounds
    middle_x = np.array([(left + right) / 2])
    middle_y = np.array([(bottom + top) / 2])
    swapped_rows, swapped_cols = grid.to_pixels(middle_y, middle_x, crs)
    if grid.holds(swapped_rows, swapped_cols).all():
        remedy = "Its x and y look swapped. Exchange them: in a table, the headings of the two columns."
    elif file.is_raster:
        remedy = "Check that it is for this city, and that the CRS in the file is right."
    else:
        remedy = f"Check that it is for this city, and that its CRS is right ({file.role.crs_option} sets it)."
    shown_crs = crs if np.isfinite(grid.bounds(crs)).all() else DEGREES
    return InputError(
        f"Nothing in {file.name} lies inside {extent_name}. It spans {_describe_extent(bounds, crs)}; "
        f"{extent_name} spans {_describe_extent(grid.bounds(shown_crs), shown_crs)}. {remedy}"
    )


def raster_elsewhere(file: LabelFile, raster: LabelRaster) -> InputError:
    own_grid = raster.source.header.grid
    return elsewhere(file, own_grid.bounds(own_grid.crs), own_grid.crs, raster.grid)


def _describe_extent(bounds: Bounds, crs: str) -> str:
    left, bottom, right, top = bounds
    return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g} ({parse_crs(crs).name})"
