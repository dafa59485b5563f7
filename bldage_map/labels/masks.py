"""Where the buildings are, if the user knows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import geopandas as gpd
import numpy as np
import shapely
from pyproj import Geod

from bldage_map.arrays import Array, Flags, Indexes, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import DEGREES, Grid, Window
from bldage_map.labels.coverage import MIN_COVER
from bldage_map.labels.dating import KEPT
from bldage_map.labels.placing import cover_features, raster_elsewhere
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.standing import retired_records
from bldage_map.labels.vectors import read_features
from bldage_map.settings.files import LabelFile

_READ_SIDE = 512
_MEASURED_POLYGONS = 1000
# A polygon's width is taken as four times its area over its perimeter, which is the side of a square.
_WIDEST_BUILDING_METRES = 400
_LARGEST_BUILDING_SQUARE_METRES = 750_000


class Mask(Protocol):
    """The pixels to map."""

    def read(self, window: Window) -> Flags:
        """True on buildings."""

    @property
    def fingerprint(self) -> str: ...


@dataclass(frozen=True, eq=False)
class PixelSet:
    """Ascending pixel numbers that can be looked up by window."""

    pixels: PixelNumbers
    width: int

    def indexes_in(self, window: Window) -> Indexes:
        """Which of the pixels lie in the window, in ascending order."""
        row_origins = np.arange(window.row, window.row + window.height) * self.width
        left = max(window.col, 0)
        right = min(window.col + window.width, self.width)
        # Each row of the window holds one run of the pixels.
        run_starts = np.searchsorted(self.pixels, row_origins + left)
        run_ends = np.searchsorted(self.pixels, row_origins + right)
        run_lengths = np.maximum(run_ends - run_starts, 0)
        found_before = np.cumsum(run_lengths) - run_lengths
        indexes: Indexes = np.arange(run_lengths.sum()) + np.repeat(run_starts - found_before, run_lengths)
        return indexes

    def positions(self, indexes: Indexes, window: Window) -> tuple[Array, Array]:
        """The rows and columns of these pixels within the window."""
        rows, cols = np.divmod(self.pixels[indexes], self.width)
        return rows - window.row, cols - window.col

    def read(self, window: Window) -> Flags:
        present = np.zeros(window.shape, bool)
        present[self.positions(self.indexes_in(window), window)] = True
        return present

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.pixels)


@dataclass(frozen=True, eq=False)
class RasterMask:
    """The pixels that a raster's positive cells cover by MIN_COVER or more."""

    raster: LabelRaster

    def read(self, window: Window) -> Flags:
        built = np.zeros(window.shape, bool)
        for part in window.split(_READ_SIDE, _READ_SIDE):
            built_share = (self.raster.read(part) > 0).mean(axis=2)
            built[part.within(window)] = built_share >= MIN_COVER
        return built

    @cached_property
    def fingerprint(self) -> str:
        return self.raster.source.fingerprint()


def read_mask(file: LabelFile, grid: Grid) -> Mask:
    """Positive cells; or the pixels that footprints cover by 15% or more, and each building's own."""
    if file.is_raster:
        raster = LabelRaster.open(file, grid)
        mask = RasterMask(raster)
        if not any(mask.read(window).any() for window in raster.windows()):
            if file.values and raster.windows():
                raise InputError(f"{file.name} has none of the --mask-values within the imagery. Check them.")
            raise raster_elsewhere(file, raster)
        return mask
    if file.values:
        raise InputError(f"--mask-values is for a raster, and {file.name} is not one. Leave it out.")
    features, _ = read_features(file)
    _refuse_outlines(features, file)
    entries, _ = cover_features(features, grid, file)
    standing = entries.of_features(retired_records(features) == KEPT)
    pixels = np.union1d(standing.covered_pixels(), standing.own_pixels())
    return PixelSet(pixels, grid.width)


def _refuse_outlines(features: gpd.GeoDataFrame, file: LabelFile) -> None:
    """Merged footprints and street blocks can be large too, but are thin for their area."""
    parts = features.geometry.explode()
    polygons = parts[parts.geom_type == "Polygon"]
    areas = shapely.area(polygons.to_numpy())
    # Only the largest are measured on the ground, as a register has millions.
    largest = np.argsort(-np.nan_to_num(areas))[:_MEASURED_POLYGONS]
    ellipsoid = Geod(ellps="WGS84")
    wide_area = 0.0
    wide_square_metres = 0.0
    for area, polygon in zip(areas[largest], polygons.iloc[largest].to_crs(DEGREES), strict=True):
        rings = np.abs([ellipsoid.polygon_area_perimeter(*ring.xy) for ring in shapely.get_rings(polygon)])
        if not len(rings):
            continue
        square_metres = rings[0, 0] - rings[1:, 0].sum()
        if 4 * square_metres > _WIDEST_BUILDING_METRES * rings[:, 1].sum():
            wide_area += area
            wide_square_metres += square_metres
    if wide_square_metres > _LARGEST_BUILDING_SQUARE_METRES and wide_area > np.nansum(areas) / 2:
        raise InputError(
            f"{file.name} holds outlines or districts, not buildings: most of its area is in polygons over "
            f"{_WIDEST_BUILDING_METRES} m wide. Give it as --boundary, and the buildings inside it are found."
        )
