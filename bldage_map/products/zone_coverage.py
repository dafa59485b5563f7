"""The exact fraction of each pixel that each polygon covers, a bounded part at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely
from exactextract import Feature, exact_extract
from exactextract.feature import FeatureSource
from exactextract.raster import NumPyRasterSource
from scipy.sparse import csr_array

from bldage_map.arrays import Flags, Geometries, Indexes
from bldage_map.grid import Grid, Window
from bldage_map.products.zone_shapes import repaired, within

_WINDOW = 512
_PIXELS_AT_ONCE = 1_000_000
_UNWANTED = -1
# A smaller fraction is the rounding error of an edge that runs between pixels.
_SLIVER = 1e-7


class Coverage:
    """Polygons in a grid's CRS, held as columns and negative rows, which makes any grid north-up."""

    def __init__(self, shapes: Geometries, grid: Grid) -> None:
        inverse = np.array(~grid.transform).reshape(3, 3)[:2] * [[1], [-1]]
        self._shapes = shapely.transform(shapes, lambda points: points @ inverse[:, :2].T + inverse[:, 2])
        self._tree = shapely.STRtree(self._shapes)
        self._grid = grid

    def windows(self) -> Iterator[tuple[Window, Indexes]]:
        """Each window that polygons may reach, with their indexes."""
        for window in self._grid.window.split(_WINDOW, _WINDOW):
            zones = self._tree.query(shapely.box(*_bounds_of(window)))
            if len(zones):
                yield window, zones

    def fractions(self, window: Window, zones: Indexes, wanted: Flags) -> Iterator[tuple[Indexes, csr_array]]:
        """Batches of the zones, each with its (zone, pixel) fractions of the window's wanted pixels."""
        pixel_count = np.count_nonzero(wanted)
        numbers = np.full(window.shape, _UNWANTED, np.int32)
        numbers[wanted] = np.arange(pixel_count)
        # exactextract can crash on a polygon that crosses its raster's edge, so none comes near it.
        framed = np.pad(numbers, 1, constant_values=_UNWANTED)
        raster = NumPyRasterSource(framed, *_bounds_of(window.grown(1)), nodata=_UNWANTED)
        shapes = _clipped(self._shapes[zones], window)
        inside = np.flatnonzero(~shapely.is_missing(shapes))
        bounds = shapely.bounds(shapes[inside])
        batch_numbers = np.cumsum((bounds[:, 2:] - bounds[:, :2] + 2).prod(axis=1)) // _PIXELS_AT_ONCE
        for number in np.unique(batch_numbers):
            batch = inside[batch_numbers == number]
            found = exact_extract(raster, _Shapes(shapes[batch]), ["values", "coverage"], output="pandas")
            rows = np.repeat(np.arange(len(batch)), found["values"].map(len))
            pixels = np.concatenate(found["values"].to_numpy()).astype(int)
            covered = np.concatenate(found["coverage"].to_numpy()).astype(float)
            kept = covered > _SLIVER
            fractions = csr_array((covered[kept], (rows[kept], pixels[kept])), shape=(len(batch), pixel_count))
            yield zones[batch], fractions


def _clipped(shapes: Geometries, window: Window) -> Geometries:
    """None for a shape with no area in the window."""
    box = shapely.box(*_bounds_of(window))
    crossing = ~within(shapely.bounds(shapes), [box])
    clipped = shapes.copy()
    clipped[crossing] = repaired(shapely.intersection(repaired(shapes[crossing]), box))
    return clipped


def _bounds_of(window: Window) -> tuple[int, int, int, int]:
    return window.col, -window.row - window.height, window.col + window.width, -window.row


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

    def __init__(self, shapes: Geometries) -> None:
        super().__init__()
        self.wkb = shapely.to_wkb(shapes, output_dimension=2)

    def count(self) -> int:
        return len(self.wkb)

    def __iter__(self) -> Iterator[_Shape]:
        return map(_Shape, self.wkb)

    def srs_wkt(self) -> None:
        return None
