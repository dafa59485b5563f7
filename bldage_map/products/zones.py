"""Figures for polygons, from whole districts to single buildings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from exactextract import Feature, Operation, exact_extract
from exactextract.feature import FeatureSource
from exactextract.raster import RasterioRasterSource

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.imagery.sources import open_raster
from bldage_map.labels.reading import elsewhere
from bldage_map.labels.vectors import read_features
from bldage_map.products import layers
from bldage_map.products.legend import class_colours
from bldage_map.products.stored import StoredMap
from bldage_map.products.zone_shapes import ZoneShapes, lay_on_grid
from bldage_map.settings.files import LabelFile

_CHUNK_ZONES = 50_000
_CELLS_IN_MEMORY = 4_000_000
_UNMAPPED_COLOUR = (205, 205, 205)


@dataclass(frozen=True)
class ZoneTable:
    """The user's features with the map's figures added; `aliases` describes the added fields."""

    features: gpd.GeoDataFrame
    aliases: dict[str, str]
    names: list[str]

    def write(self, path: Path) -> None:
        if path.suffix.lower() == ".csv":
            layers.write_csv(path, pd.DataFrame(self.features.drop(columns=self.features.active_geometry_name)))
            return
        main, colours = next(iter(self.aliases)), class_colours(len(self.names))
        categories = [(f'"{main}" = {i + 1}', name, colours[i]) for i, name in enumerate(self.names)]
        qml = layers.style("fill", [*categories, (f'"{main}" IS NULL', "not mapped", _UNMAPPED_COLOUR)], self.aliases)
        layers.write_geopackage(path, "building_age", self.features, qml)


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
    pixels, probabilities, confidence = _extract(stored, shapes.on_grid)
    ground = _pixel_areas(stored.grid, shapes.on_grid)
    areas = pixels * ground[:, None]
    on_grid = shapely.area(shapes.on_grid) / abs(stored.grid.transform.determinant) * ground
    whole = np.where(np.isnan(shapes.square_metres), on_grid, shapes.square_metres)
    mapped, main = (
        areas.sum(axis=1),
        pd.Series(pixels.round(6).argmax(axis=1) + 1, dtype="Int16").where(pixels.any(axis=1)),
    )
    columns: list[tuple[str, str, Any]] = [
        ("age_class", "Main class", main),
        ("age_class_name", "Main class's years", main.map(dict(enumerate(stored.names, 1))).astype(object)),
        ("age_confidence", "Mean confidence (%)", confidence.round(1)),
        ("mapped_m2", "Mapped area (m2)", mapped.round(1)),
        ("unmapped_m2", "Unmapped area (m2)", np.maximum(whole - mapped, 0).round(1)),
    ]
    shares = areas / np.where(mapped > 0, mapped, np.nan)[:, None]
    kinds = [
        ("m2_as_mapped", "area as mapped (m2)", areas.round(1)),
        ("share_as_mapped", "share as mapped", shares.round(4)),
        ("probability", "mean probability (%)", probabilities.round(1)),
    ]
    truly = stored.error_rates
    if truly is not None:
        kinds += [
            ("m2_adjusted", "adjusted area (m2)", (areas @ truly).round(1)),
            ("share_adjusted", "adjusted share", (shares @ truly).round(4)),
        ]
    for suffix, meaning, values in kinds:
        columns += [
            (f"class{i + 1}_{suffix}", f"{name}: {meaning}", values[:, i]) for i, name in enumerate(stored.names)
        ]
    free = [layers.free_name(name, features.columns) for name, _, _ in columns]
    table = features.reset_index(drop=True).assign(
        **{name: column[2] for name, column in zip(free, columns, strict=True)}
    )
    return ZoneTable(table, {name: column[1] for name, column in zip(free, columns, strict=True)}, stored.names)


class _Shape(Feature):  # type: ignore[misc]
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self.wkb = wkb

    def geometry(self) -> bytes:
        return self.wkb

    def fields(self) -> list[str]:
        return []


class _Shapes(FeatureSource):  # type: ignore[misc]
    """Hands exactextract WKB. Its own GeoPandas source goes through GeoJSON text, which takes most of its time."""

    def __init__(self, shapes: Array) -> None:
        super().__init__()
        self.wkb = shapely.to_wkb(shapes, output_dimension=2)

    def count(self) -> int:
        return len(self.wkb)

    def __iter__(self) -> Iterator[_Shape]:
        return map(_Shape, self.wkb)

    def srs_wkt(self) -> None:
        return None


def _extract(stored: StoredMap, shapes: Array) -> tuple[Array, Array, Array]:
    """For each zone: the fractional pixels of each class, its mean probabilities and its mean confidence."""
    count, files = stored.breaks.class_count, stored.files
    pixels, means = np.zeros((len(shapes), count)), np.full((len(shapes), count + 1), np.nan)
    inside = np.flatnonzero(
        shapely.intersects(shapely.envelope(shapes), shapely.box(*stored.grid.bounds(stored.grid.crs)))
    )
    inside = inside[np.argsort(shapely.bounds(shapes[inside])[:, 1], kind="stable")]
    with (
        open_raster(stored.raster.location) as classes,
        open_raster(stored.companion(files.probability).location) as probability,
        open_raster(stored.companion(files.confidence).location) as confidence,
    ):
        bands = [(classes, 1), *((probability, index + 1) for index in range(count)), (confidence, 1)]
        sources = [RasterioRasterSource(raster, band, name=f"b{i}") for i, (raster, band) in enumerate(bands)]
        operations = _operations(sources)
        for chunk in np.array_split(inside, -(-len(inside) // _CHUNK_ZONES)):
            found = exact_extract(
                sources,
                _Shapes(shapes[chunk]),
                operations,
                output="pandas",
                strategy="raster-sequential",
                max_cells_in_memory=_CELLS_IN_MEMORY,
            )
            zones = np.repeat(np.arange(len(chunk)), found["unique"].map(len))
            covered = np.concatenate(found["frac"].to_numpy()) * found["count"].to_numpy()[zones]
            pixels[chunk[zones], np.concatenate(found["unique"].to_numpy()).astype(int) - 1] = covered
            means[chunk] = found[[f"mean{i}" for i in range(count + 1)]].to_numpy(float)
    return pixels, means[:, :-1], means[:, -1]


def _operations(sources: list[Any]) -> list[Any]:
    counted = [Operation(name, name, sources[0]) for name in ("count", "unique", "frac")]
    return counted + [Operation("mean", f"mean{i}", source) for i, source in enumerate(sources[1:])]


def _pixel_areas(grid: Grid, shapes: Array) -> Array:
    """Square metres of ground under a pixel at the middle of each zone's part of the grid."""
    from scipy.interpolate import RegularGridInterpolator

    axes = np.linspace(0, grid.height, 9), np.linspace(0, grid.width, 9)
    areas = RegularGridInterpolator(axes, [[grid.pixel_area(row, col) for col in axes[1]] for row in axes[0]])
    extent = grid.bounds(grid.crs)
    left, bottom, right, top = np.nan_to_num(shapely.bounds(shapes)).clip(extent[:2] * 2, extent[2:] * 2).T
    rows, cols = grid.to_pixels((left + right) / 2, (bottom + top) / 2, grid.crs)
    return np.asarray(areas((np.clip(rows, 0, grid.height), np.clip(cols, 0, grid.width))))
