"""Read the buildings, and join the shots to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import Array, Flags, Indexes, Reasons
from bldage_map.buildings.outlines import Outlines
from bldage_map.buildings.predictors import Predictors
from bldage_map.errors import InputError
from bldage_map.grid import Grid, utm_crs
from bldage_map.labels.dating import KEPT, TOO_LATE, Dates
from bldage_map.labels.fields import choose_year_field, year_field_candidates
from bldage_map.labels.names import find_name
from bldage_map.labels.placing import NO_POSITION, date_features, elsewhere, place
from bldage_map.labels.standing import retired_records
from bldage_map.labels.vectors import read_features
from bldage_map.labels.years import NoYear
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

OFF_GRID = -1
_SILENT = (KEPT, TOO_LATE, NoYear.BLANK, NoYear.UNKNOWN, NoYear.NOT_A_BUILDING)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sites:
    """What the estimate works on: the buildings in their order, and then the shots that lie on none of them.

    The years are NaN where none is known, and infinite at an open end. `pixels` are those under the centres, or
    OFF_GRID. A site `stands` if it has a position and is a building today.
    """

    outlines: Outlines
    predictors: Predictors
    year_low: Array
    year_high: Array
    pixels: Array
    stands: Flags

    @property
    def is_dated(self) -> Flags:
        return ~np.isnan(self.year_low)

    @property
    def is_exact(self) -> Flags:
        return np.equal(self.year_low, self.year_high)


@dataclass(frozen=True, kw_only=True, eq=False)
class Register:
    """`left_out` counts the buildings that get no age, and `unread` the years that could not be read, by reason."""

    features: gpd.GeoDataFrame
    sites: Sites
    read_from: str
    left_out: dict[str, int]
    unread: dict[str, int]


def read_register(
    file: LabelFile, shots: Sequence[LabelFile], predictors: Sequence[str], grid: Grid, breaks: Breaks, last_year: int
) -> Register:
    if file.is_raster:
        raise InputError(f"{file.name} is a raster. Give --buildings footprints, lots or points.")
    features, _ = read_features(file)
    year_field = _year_field(features, file, has_shots=bool(shots))
    year_low = np.full(len(features), np.nan)
    year_high = year_low.copy()
    reasons = np.full(len(features), KEPT, object)
    read_from = "no years of their own"
    if year_field:
        dates, read_from = date_features(features, year_field, file, breaks, last_year)
        year_low, year_high = _years(dates)
        reasons = dates.reasons

    metric_crs = utm_crs(grid.centre_degrees[0])
    outlines = Outlines.measure(features.geometry.to_numpy(), features.crs.to_wkt(), metric_crs)
    is_placed = ~np.isnan(outlines.centres[:, 0])
    pixels = _pixels(outlines, metric_crs, grid)
    if not is_placed.any():
        raise InputError(f"No feature of {file.name} has a readable position. Check its geometry or coordinates.")
    if (pixels == OFF_GRID).all():
        raise elsewhere(file, tuple(features.total_bounds), features.crs.to_wkt(), grid)

    left_out = retired_records(features, year_low)
    left_out[reasons == NoYear.NOT_A_BUILDING] = NoYear.NOT_A_BUILDING.value
    year_low[left_out != KEPT] = year_high[left_out != KEPT] = np.nan
    stands = is_placed & (left_out == KEPT)
    # A known year needs no position to be kept.
    left_out[~is_placed & (left_out == KEPT) & (year_low != year_high)] = NO_POSITION
    sites = Sites(
        outlines=outlines,
        predictors=Predictors.read(features, predictors, year_field, ~np.isnan(year_low)),
        year_low=year_low,
        year_high=year_high,
        pixels=pixels,
        stands=stands,
    )
    unread = _count(reasons[~np.isin(reasons, _SILENT)])
    if shots:
        shot_files = [_sharing_year_field(each, year_field) for each in shots]
        points, shot_reasons = _read_shots(shot_files, features.crs, grid, breaks, last_year)
        sites = _with_shots(sites, features, points, metric_crs, grid)
        unread += _count(shot_reasons[~np.isin(shot_reasons, _SILENT)])
    return Register(
        features=features,
        sites=sites,
        read_from=read_from,
        left_out=dict(_count(left_out[left_out != KEPT])),
        unread=dict(unread),
    )


def _year_field(features: gpd.GeoDataFrame, file: LabelFile, *, has_shots: bool) -> str | None:
    """With shots, the buildings need no years, and --year-field may be meant for the shots."""
    file = file.but(shares_options=has_shots)
    if year_field_candidates(features, file) or (file.year_field and not has_shots):
        return choose_year_field(features, file)
    if has_shots:
        return None
    raise InputError(
        f"{file.name} has no field of construction years. Name it with --year-field, or give dated buildings with "
        "--shots."
    )


def _sharing_year_field(shots: LabelFile, buildings_field: str | None) -> LabelFile:
    """An option that names the buildings' field need not fit the shots too."""
    if shots.year_field and buildings_field and find_name(shots.year_field, [buildings_field]) and not shots.is_raster:
        has_it = find_name(shots.year_field, read_features(shots)[0].columns)
        return shots if has_it else shots.but(year_field=None)
    return shots


def _years(dates: Dates) -> tuple[Array, Array]:
    """A year after the last image is known all the same."""
    is_known = np.isin(dates.reasons, [KEPT, TOO_LATE])
    return np.where(is_known, np.rint(dates.year_low), np.nan), np.where(is_known, np.rint(dates.year_high), np.nan)


def _count(reasons: Reasons) -> Counter[str]:
    return Counter(map(str, reasons))


def _pixels(outlines: Outlines, metric_crs: str, grid: Grid) -> Array:
    is_placed = ~np.isnan(outlines.centres[:, 0])
    x, y = outlines.centres[is_placed].T
    rows, cols = np.floor(grid.to_pixels(x, y, metric_crs))
    inside = grid.holds(rows, cols)
    pixels = np.full(len(is_placed), OFF_GRID)
    pixels[np.flatnonzero(is_placed)[inside]] = rows[inside] * grid.width + cols[inside]
    return pixels


def _read_shots(
    files: Sequence[LabelFile], crs: object, grid: Grid, breaks: Breaks, last_year: int
) -> tuple[gpd.GeoDataFrame, Reasons]:
    """The shots that have years, and every shot's reason for being dropped. Only a vector shot `names_a_building`."""
    parts = []
    reasons = []
    for file in files:
        placed = place(file, grid, breaks, last_year)
        year_low, year_high = _years(placed.dates)
        if placed.features is None:
            shapes = gpd.GeoSeries.from_xy(*grid.centres(placed.cover.pixels), crs=grid.crs)
        else:
            shapes = placed.features.geometry
        fields = {"year_low": year_low, "year_high": year_high, "names_a_building": placed.features is not None}
        parts.append(gpd.GeoDataFrame(fields, geometry=shapes.to_crs(crs).array)[~np.isnan(year_low)])
        reasons.append(placed.dates.reasons)
    return pd.concat(parts, ignore_index=True), np.concatenate(reasons)


def _with_shots(
    sites: Sites, features: gpd.GeoDataFrame, shots: gpd.GeoDataFrame, metric_crs: str, grid: Grid
) -> Sites:
    """A shot dates the building that it lies on, unless that has a year. Shots that disagree give it their span."""
    buildings, on_them = _shots_on(features, shots, sites.stands)
    year_low = sites.year_low.copy()
    year_high = sites.year_high.copy()
    takes = ~sites.is_dated[buildings]
    np.fmin.at(year_low, buildings[takes], shots["year_low"].to_numpy()[on_them[takes]])
    np.fmax.at(year_high, buildings[takes], shots["year_high"].to_numpy()[on_them[takes]])
    loose = shots.drop(index=np.unique(on_them))
    if loose.empty:
        return replace(sites, year_low=year_low, year_high=year_high)

    outlines = Outlines.measure(loose.geometry.to_numpy(), loose.crs.to_wkt(), metric_crs)
    values = np.pad(sites.predictors.values, ((0, len(loose)), (0, 0)), constant_values=np.nan)
    return Sites(
        outlines=Outlines.concatenate([sites.outlines, outlines]),
        predictors=replace(sites.predictors, values=values),
        year_low=np.concatenate([year_low, loose["year_low"]]),
        year_high=np.concatenate([year_high, loose["year_high"]]),
        pixels=np.concatenate([sites.pixels, _pixels(outlines, metric_crs, grid)]),
        stands=np.concatenate([sites.stands, ~np.isnan(outlines.centres[:, 0])]),
    )


def _shots_on(features: gpd.GeoDataFrame, shots: gpd.GeoDataFrame, stands: Flags) -> tuple[Indexes, Indexes]:
    """Pairs of a building and a shot whose middle lies on it."""
    middles = shapely.point_on_surface(shapely.make_valid(shots.geometry.to_numpy()))
    tree = shapely.STRtree(np.where(shots["names_a_building"], middles, None))
    buildings, on_them = tree.query(np.where(stands, features.geometry.to_numpy(), None), predicate="intersects")
    return buildings, on_them
