"""What a map holds under each polygon."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.interpolate import RegularGridInterpolator
from scipy.sparse import csr_array, diags_array

from bldage_map.arrays import Array, Classes, Flags
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window
from bldage_map.products.map_calibration import MapCalibration, pixel_places, read_percents
from bldage_map.products.stored import KEPT_LABEL_PERCENT, UNMAPPED, StoredMap
from bldage_map.products.zone_coverage import Coverage
from bldage_map.products.zone_estimates import Stock, ZoneSums, ratio
from bldage_map.products.zone_fields import SQUARE_METRES, Field, by_class, largest_class
from bldage_map.products.zone_shapes import ZoneShapes

# A pixel's ground area changes slowly, so it is interpolated between this many points along each side of the grid.
_AREA_LATTICE_SIDE = 9
_WHOLE_PIXEL = 0.999
# The weight of a shot's class for the other buildings of its pixel. The city's shares have the rest.
_NEIGHBOURS_LIKENESS = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class _Pixels:
    """A window's mapped pixels. Each shot's pixel comes again at the end, as known: that is its `own_entry`.

    A zone with only part of the pixel may be the house next door, so it gets the first entry, which is not certain.
    """

    stock: Stock
    classes: Classes
    percents: Array
    confidence: Array
    own_entry: Array

    def entries(self, fractions: csr_array) -> csr_array:
        """(zone, entry) fractions from (zone, pixel) ones."""
        columns = np.where(fractions.data >= _WHOLE_PIXEL, self.own_entry[fractions.indices], fractions.indices)
        return csr_array((fractions.data, columns, fractions.indptr), shape=(fractions.shape[0], len(self.classes)))


class MapStatistics:
    """A map, as a source of figures for zones."""

    unit = SQUARE_METRES

    def __init__(self, stored: StoredMap) -> None:
        self._stored = stored
        self._probability = stored.companion(stored.files.probability)
        self._confidence = stored.companion(stored.files.confidence)
        self._years = None
        # Maps by 0.1.0 have no years.
        with suppress(InputError):
            self._years = stored.companion(stored.files.raster("year"))
        self._calibration = MapCalibration.of(stored)
        self.error = self._calibration.error
        self.grid = stored.grid
        self.class_names = stored.names
        self.warnings: list[str] = (stored.assessment or {}).get("warnings", [])
        self.notes = [f"The figures are the ground area of the built pixels of {stored.files.classes.name}."]
        if stored.error_rates is None:
            self.notes.append("The map has not been assessed with a random sample. That would check the figures.")
        else:
            self.notes.append("They use the map's assessment, and leave out the share that it found is not buildings.")

    def measure(self, shapes: ZoneShapes) -> tuple[ZoneSums, list[Field]]:
        class_count = len(self.class_names)
        zone_count = len(shapes.on_grid)
        pixel_areas = _pixel_areas(self.grid, shapes.on_grid)
        sums = ZoneSums.zeros(zone_count, class_count)
        class_areas = np.zeros((zone_count, class_count))
        percents = np.zeros((zone_count, class_count))
        confidence = np.zeros(zone_count)
        coverage = Coverage(shapes.on_grid, self.grid)
        for window, reaching in coverage.windows():
            classes = self._stored.raster.read([0], window)[0]
            is_mapped = classes != UNMAPPED
            if not is_mapped.any():
                continue
            pixels = self._read(window, is_mapped, classes[is_mapped] - 1)
            built = diags_array(self._calibration.built_shares[pixels.classes])
            for zones, fractions in coverage.fractions(window, reaching, is_mapped):
                areas = diags_array(pixel_areas[zones]) @ pixels.entries(fractions)
                sums.add(zones, ZoneSums.of(areas @ built, pixels.stock, self.error))
                class_areas[zones] += areas @ np.eye(class_count)[pixels.classes]
                percents[zones] += areas @ pixels.percents
                confidence[zones] += areas @ pixels.confidence

        mapped_area = class_areas.sum(axis=1)
        pixels_covered = shapely.area(shapes.on_grid) / abs(self.grid.transform.determinant)
        whole_area = np.where(np.isnan(shapes.square_metres), pixels_covered * pixel_areas, shapes.square_metres)
        shares = ratio(class_areas, mapped_area[:, None])
        mean_percents = ratio(percents, mapped_area[:, None])
        names = self.class_names
        fields = [
            Field("age_confidence", "Mean confidence (%)", ratio(confidence, mapped_area), 1),
            Field("mapped_m2", "Mapped area (m2)", mapped_area, 1),
            Field("unmapped_m2", "Unmapped area (m2)", np.maximum(whole_area - mapped_area, 0), 1),
            *by_class(names, "m2_as_mapped", "area as mapped (m2)", class_areas, decimals=1),
            *by_class(names, "share_as_mapped", "share as mapped", shares, decimals=4),
            *by_class(names, "probability", "mean probability (%)", mean_percents, decimals=1),
        ]
        error_rates = self._stored.error_rates
        if error_rates is not None:
            fields += by_class(names, "m2_adjusted", "adjusted area (m2)", class_areas @ error_rates, decimals=1)
            fields += by_class(names, "share_adjusted", "adjusted share", shares @ error_rates, decimals=4)
        return sums, [*fields, Field("age_class_as_mapped", "Main class as mapped", largest_class(shares))]

    def _read(self, window: Window, is_mapped: Flags, classes: Classes) -> _Pixels:
        rows, cols = np.nonzero(is_mapped)
        percents = read_percents(self._probability, window)[is_mapped]
        confidence = self._confidence.read([0], window)[0][is_mapped]
        years = self._years.read([0], window)[0][is_mapped] if self._years else np.full(len(rows), np.nan)

        shots = np.flatnonzero(confidence == KEPT_LABEL_PERCENT)
        pixel_of_entry = np.concatenate([np.arange(len(rows)), shots])
        is_known = np.arange(len(pixel_of_entry)) >= len(rows)
        own_entry = np.arange(len(rows))
        own_entry[shots] = np.flatnonzero(is_known)

        certain = np.eye(len(self.class_names))[classes[shots]]
        next_door = _NEIGHBOURS_LIKENESS * certain + (1 - _NEIGHBOURS_LIKENESS) * self._calibration.city_shares
        probabilities = self._calibration.probabilities(percents)[pixel_of_entry]
        probabilities[shots] = next_door
        probabilities[is_known] = certain
        percents = percents[pixel_of_entry].astype(float)
        percents[shots] = 100 * next_door
        confidence = confidence[pixel_of_entry].astype(float)
        confidence[shots] = 100 * next_door.max(axis=1)

        places = pixel_places(self.grid, rows + window.row, cols + window.col)
        return _Pixels(
            stock=Stock(
                probabilities=probabilities,
                is_known=is_known,
                places=places[pixel_of_entry],
                years=years[pixel_of_entry].astype(float),
            ),
            classes=classes[pixel_of_entry],
            percents=percents,
            confidence=confidence,
            own_entry=own_entry,
        )


def _pixel_areas(grid: Grid, shapes: Array) -> Array:
    """Square metres of ground under a pixel at the middle of each zone's part of the grid."""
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
