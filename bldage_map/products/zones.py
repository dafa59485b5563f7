"""Figures for polygons, from whole districts to single buildings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import Indexes
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.labels.placing import elsewhere
from bldage_map.labels.vectors import read_features
from bldage_map.products import layers
from bldage_map.products.legend import class_colours
from bldage_map.products.shared_error import SharedError
from bldage_map.products.zone_estimates import Estimates, ZoneSums
from bldage_map.products.zone_fields import CLASS_FIELD, Field, estimate_fields, largest_class
from bldage_map.products.zone_shapes import ZoneShapes, lay_on_grid
from bldage_map.products.zone_workbook import write_workbook
from bldage_map.settings.files import LabelFile

_UNMAPPED_COLOUR = (205, 205, 205)
_CHUNK_ZONES = 25_000
_CLASS_NAME_FIELD = "age_class_name"


class ZoneSource(Protocol):
    """A map or dated buildings. `unit` is what its totals count."""

    grid: Grid
    class_names: list[str]
    unit: str
    error: SharedError

    @property
    def warnings(self) -> list[str]:
        """What limits the figures."""

    @property
    def notes(self) -> list[str]:
        """Sentences that tell a reader where the figures come from."""

    def measure(self, shapes: ZoneShapes) -> tuple[ZoneSums, list[Field]]:
        """What the estimates are made from, and any fields of the source's own."""


@dataclass(frozen=True, kw_only=True)
class ZoneTable:
    """The user's features with the figures added. `overall` is for all the zones together.

    `columns` gives each added field's name in the table, which differs if the user has such a field.
    """

    features: gpd.GeoDataFrame
    columns: dict[str, str]
    aliases: dict[str, str]
    overall: Estimates
    source: ZoneSource

    @property
    def class_field(self) -> str:
        return self.columns[CLASS_FIELD]

    def write(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix == ".gpkg":
            qml = layers.style("fill", self._categories(), self.aliases)
            layers.write_geopackage(path, "building_age", self.features, qml)
            return
        fields = pd.DataFrame(self.features.drop(columns=self.features.active_geometry_name))
        if suffix == ".csv":
            layers.write_csv(path, fields)
        else:
            write_workbook(path, fields, self.columns, self.overall, self.source)

    def _categories(self) -> list[layers.Category]:
        field = f'"{self.class_field}"'
        colours = class_colours(len(self.source.class_names))
        mapped = [
            layers.Category(condition=f"{field} = {index + 1}", label=name, colour=colours[index])
            for index, name in enumerate(self.source.class_names)
        ]
        return [*mapped, layers.Category(condition=f"{field} IS NULL", label="not mapped", colour=_UNMAPPED_COLOUR)]


def read_zones(zones: LabelFile, grid: Grid, extent_name: str = "the imagery") -> gpd.GeoDataFrame:
    features, _ = read_features(zones)
    if not features.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"]).any():
        raise InputError(f"{zones.name} has no polygons. Give districts or building footprints.")
    extent = shapely.box(*grid.bounds(grid.crs))
    shapely.prepare(extent)
    if not any(shapely.intersects(extent, shapes.on_grid).any() for _, shapes in _chunks(features, grid)):
        raise elsewhere(zones, tuple(features.total_bounds), features.crs.to_wkt(), grid, extent_name)
    return features.reset_index(drop=True)


def zone_table(source: ZoneSource, features: gpd.GeoDataFrame) -> ZoneTable:
    added: dict[str, pd.Series] = {}
    aliases = {}
    overall = ZoneSums.zeros(1, len(source.class_names))
    for zones, shapes in _chunks(features, source.grid):
        sums, own_fields = source.measure(shapes)
        overall.add(np.array([0]), sums.as_one_zone())
        estimates = Estimates.of(sums, source.error)
        main_class = Field(CLASS_FIELD, "Main class", largest_class(estimates.shares))
        for field in [main_class, *own_fields, *estimate_fields(estimates, source.class_names, source.unit)]:
            if field.name not in added:
                added[field.name] = pd.Series(0, features.index, dtype=float if field.decimals else "Int32")
                aliases[field.name] = field.alias
            added[field.name].iloc[zones] = field.values.round(field.decimals)

    main_classes = added.pop(CLASS_FIELD).astype("Int16")
    names = np.array([None, *source.class_names])[main_classes.fillna(0)]
    added = {CLASS_FIELD: main_classes, _CLASS_NAME_FIELD: pd.Series(names, dtype=object)} | added
    aliases[_CLASS_NAME_FIELD] = "Main class's years"
    columns = {name: layers.free_name(name, features.columns) for name in added}
    figures = pd.DataFrame({columns[name]: values for name, values in added.items()}, copy=False)
    return ZoneTable(
        features=pd.concat([features, figures], axis=1),
        columns=columns,
        aliases={columns[name]: alias for name, alias in aliases.items()},
        overall=Estimates.of(overall, source.error),
        source=source,
    )


def _chunks(features: gpd.GeoDataFrame, grid: Grid) -> Iterator[tuple[Indexes, ZoneShapes]]:
    """The zones from south to north, so that each chunk reads one strip of a map."""
    geometries = features.geometry.to_numpy()
    order = np.argsort(shapely.bounds(geometries)[:, 1], kind="stable")
    for zones in np.array_split(order, math.ceil(len(order) / _CHUNK_ZONES)):
        yield zones, lay_on_grid(geometries[zones], features.crs.to_wkt(), grid)
