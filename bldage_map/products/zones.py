"""Figures for polygons, from whole districts to single buildings."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.labels.placing import elsewhere
from bldage_map.labels.vectors import read_features
from bldage_map.products import layers
from bldage_map.products.legend import class_colours
from bldage_map.products.stored import StoredMap
from bldage_map.products.zone_shapes import ZoneShapes, lay_on_grid
from bldage_map.products.zone_statistics import zone_statistics
from bldage_map.settings.files import LabelFile

_CLASS_FIELD = "age_class"
_UNMAPPED_COLOUR = (205, 205, 205)
# A pixel's ground area changes slowly, so it is interpolated between this many points along each side of the grid.
_AREA_LATTICE_SIDE = 9


@dataclass(frozen=True, kw_only=True)
class ZoneTable:
    """The user's features with the map's figures added. `aliases` describes the added fields.

    `class_field` names the one with the main class, which is not "age_class" if the user has such a field.
    """

    features: gpd.GeoDataFrame
    aliases: dict[str, str]
    class_field: str
    class_names: list[str]

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            fields = self.features.drop(columns=self.features.active_geometry_name)
            layers.write_csv(path, pd.DataFrame(fields))
        else:
            qml = layers.style("fill", self._categories(), self.aliases)
            layers.write_geopackage(path, "building_age", self.features, qml)

    def _categories(self) -> list[layers.Category]:
        field = f'"{self.class_field}"'
        colours = class_colours(len(self.class_names))
        mapped = [
            layers.Category(condition=f"{field} = {index + 1}", label=name, colour=colours[index])
            for index, name in enumerate(self.class_names)
        ]
        return [*mapped, layers.Category(condition=f"{field} IS NULL", label="not mapped", colour=_UNMAPPED_COLOUR)]


class _Field(NamedTuple):
    name: str
    alias: str
    values: Array | pd.Series


def read_zones(zones: LabelFile, grid: Grid) -> tuple[gpd.GeoDataFrame, ZoneShapes]:
    features, _ = read_features(zones)
    if not features.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"]).any():
        raise InputError(f"{zones.name} has no polygons. Give districts or building footprints.")
    shapes = lay_on_grid(features.geometry.to_numpy(), features.crs.to_wkt(), grid)
    extent = shapely.box(*grid.bounds(grid.crs))
    shapely.prepare(extent)
    if not shapely.intersects(extent, shapes.on_grid).any():
        raise elsewhere(zones, tuple(features.total_bounds), features.crs.to_wkt(), grid)
    return features, shapes


def zone_table(stored: StoredMap, features: gpd.GeoDataFrame, shapes: ZoneShapes) -> ZoneTable:
    added = {layers.free_name(field.name, features.columns): field for field in _figures(stored, shapes)}
    values = {name: field.values for name, field in added.items()}
    return ZoneTable(
        features=features.reset_index(drop=True).assign(**values),
        aliases={name: field.alias for name, field in added.items()},
        class_field=layers.free_name(_CLASS_FIELD, features.columns),
        class_names=stored.names,
    )


def _figures(stored: StoredMap, shapes: ZoneShapes) -> list[_Field]:
    statistics = zone_statistics(stored, shapes.on_grid)
    pixel_areas = _pixel_areas(stored.grid, shapes.on_grid)
    class_areas = statistics.pixels * pixel_areas[:, None]
    mapped_area = class_areas.sum(axis=1)
    shares = class_areas / np.where(mapped_area > 0, mapped_area, np.nan)[:, None]

    pixels_covered = shapely.area(shapes.on_grid) / abs(stored.grid.transform.determinant)
    whole_area = np.where(np.isnan(shapes.square_metres), pixels_covered * pixel_areas, shapes.square_metres)
    unmapped_area = np.maximum(whole_area - mapped_area, 0)

    # Rounded, so that a tie goes to the older class and not to noise.
    largest = statistics.pixels.round(6).argmax(axis=1)
    main_class = pd.Series(largest + 1, dtype="Int16").where(statistics.pixels.any(axis=1))
    main_name = main_class.map(dict(enumerate(stored.names, 1))).astype(object)

    def by_class(suffix: str, meaning: str, values: Array) -> list[_Field]:
        return [
            _Field(f"class{index + 1}_{suffix}", f"{name}: {meaning}", values[:, index])
            for index, name in enumerate(stored.names)
        ]

    fields = [
        _Field(_CLASS_FIELD, "Main class", main_class),
        _Field("age_class_name", "Main class's years", main_name),
        _Field("age_confidence", "Mean confidence (%)", statistics.confidence.round(1)),
        _Field("mapped_m2", "Mapped area (m2)", mapped_area.round(1)),
        _Field("unmapped_m2", "Unmapped area (m2)", unmapped_area.round(1)),
        *by_class("m2_as_mapped", "area as mapped (m2)", class_areas.round(1)),
        *by_class("share_as_mapped", "share as mapped", shares.round(4)),
        *by_class("probability", "mean probability (%)", statistics.probabilities.round(1)),
    ]
    error_rates = stored.error_rates
    if error_rates is not None:
        fields += by_class("m2_adjusted", "adjusted area (m2)", (class_areas @ error_rates).round(1))
        fields += by_class("share_adjusted", "adjusted share", (shares @ error_rates).round(4))
    return fields


def _pixel_areas(grid: Grid, shapes: Array) -> Array:
    """Square metres of ground under a pixel at the middle of each zone's part of the grid."""
    from scipy.interpolate import RegularGridInterpolator

    lattice_rows = np.linspace(0, grid.height, _AREA_LATTICE_SIDE)
    lattice_cols = np.linspace(0, grid.width, _AREA_LATTICE_SIDE)
    lattice_areas = [[grid.pixel_area(row, col) for col in lattice_cols] for row in lattice_rows]
    area_at = RegularGridInterpolator((lattice_rows, lattice_cols), lattice_areas)

    west, south, east, north = grid.bounds(grid.crs)
    left, bottom, right, top = np.nan_to_num(shapely.bounds(shapes)).T
    x = (left.clip(west, east) + right.clip(west, east)) / 2
    y = (bottom.clip(south, north) + top.clip(south, north)) / 2
    rows, cols = grid.to_pixels(x, y, grid.crs)
    return np.asarray(area_at((np.clip(rows, 0, grid.height), np.clip(cols, 0, grid.width))))
