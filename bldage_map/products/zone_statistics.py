"""What a map's rasters hold under each polygon, by the exact fraction of each pixel that it covers."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from exactextract import Feature, Operation, exact_extract
from exactextract.feature import FeatureSource
from exactextract.raster import RasterioRasterSource

from bldage_map.arrays import Array, Indexes
from bldage_map.grid import Grid
from bldage_map.imagery.sources import open_raster
from bldage_map.products.stored import StoredMap

_CHUNK_ZONES = 50_000
_CELLS_IN_MEMORY = 4_000_000


@dataclass(frozen=True, kw_only=True)
class ZoneStatistics:
    """`pixels` and `probabilities` are (zone, class). Means are in percent, and NaN where nothing is mapped."""

    pixels: Array
    probabilities: Array
    confidence: Array


def zone_statistics(stored: StoredMap, shapes: Array) -> ZoneStatistics:
    """`shapes` are in the map's CRS."""
    class_count = stored.breaks.class_count
    pixels = np.zeros((len(shapes), class_count))
    probabilities = np.full((len(shapes), class_count), np.nan)
    confidence = np.full(len(shapes), np.nan)
    probability_names = [f"probability{index}" for index in range(class_count)]
    with (
        open_raster(stored.raster.location) as class_raster,
        open_raster(stored.companion(stored.files.probability).location) as probability_raster,
        open_raster(stored.companion(stored.files.confidence).location) as confidence_raster,
    ):
        classes = RasterioRasterSource(class_raster, 1, name="classes")
        averaged = {
            name: RasterioRasterSource(probability_raster, band, name=name)
            for band, name in enumerate(probability_names, 1)
        }
        averaged["confidence"] = RasterioRasterSource(confidence_raster, 1, name="confidence")
        operations = [Operation(name, name, classes) for name in ("count", "unique", "frac")]
        operations += [Operation("mean", name, source) for name, source in averaged.items()]
        for chunk in _chunks(shapes, stored.grid):
            found = exact_extract(
                [classes, *averaged.values()],
                _Shapes(shapes[chunk]),
                operations,
                output="pandas",
                strategy="raster-sequential",
                max_cells_in_memory=_CELLS_IN_MEMORY,
            )
            # A zone's row lists the classes in it (`unique`), and the fraction of its `count` pixels that each has.
            rows = np.repeat(np.arange(len(chunk)), found["unique"].map(len))
            class_numbers = np.concatenate(found["unique"].to_numpy()).astype(int)
            fractions = np.concatenate(found["frac"].to_numpy())
            pixels[chunk[rows], class_numbers - 1] = fractions * found["count"].to_numpy()[rows]
            probabilities[chunk] = found[probability_names].to_numpy(float)
            confidence[chunk] = found["confidence"].to_numpy(float)
    return ZoneStatistics(pixels=pixels, probabilities=probabilities, confidence=confidence)


def _chunks(shapes: Array, grid: Grid) -> list[Indexes]:
    """The zones that reach the grid, from south to north, so that each chunk reads one strip of it."""
    extent = shapely.box(*grid.bounds(grid.crs))
    reaching = np.flatnonzero(shapely.intersects(shapely.envelope(shapes), extent))
    _, bottoms, _, _ = shapely.bounds(shapes[reaching]).T
    ordered = reaching[np.argsort(bottoms, kind="stable")]
    return np.array_split(ordered, math.ceil(len(ordered) / _CHUNK_ZONES))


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
