"""Which dated buildings each polygon holds."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.sparse import csr_array

from bldage_map.arrays import Geometries, Indexes
from bldage_map.products.building_stock import BuildingStock
from bldage_map.products.shared_error import SharedError
from bldage_map.products.zone_estimates import ZoneSums
from bldage_map.products.zone_fields import SQUARE_METRES, Field
from bldage_map.products.zone_shapes import ZoneShapes

_CHUNK_BUILDINGS = 50_000
# Metres, in a direction that no border has, so that a building on a border falls on one side of it.
_NUDGE = np.array([1.7e-4, 1.1e-4])


class BuildingStatistics:
    """Dated buildings, as a source of figures for zones. A building counts whole, where a point inside it lies."""

    def __init__(self, buildings: BuildingStock) -> None:
        stock = buildings.stock
        self._buildings = buildings
        self._from_south = np.argsort(stock.places[:, 1], kind="stable")
        self._northings = stock.places[self._from_south, 1]
        self._is_in_a_zone = np.zeros(len(stock.places), bool)
        self.error = SharedError.learn(stock.places[stock.is_known], stock.probabilities[stock.is_known].argmax(axis=1))
        self.grid = buildings.grid
        self.class_names = buildings.class_names
        self.unit = buildings.unit

    @property
    def warnings(self) -> list[str]:
        """Complete once all the zones have been measured."""
        outside = np.count_nonzero(~self._is_in_a_zone)
        left_out = f"{outside:,} of the {len(self._is_in_a_zone):,} dated buildings lie in no zone."
        return [*self._buildings.warnings, left_out] if outside else self._buildings.warnings

    @property
    def notes(self) -> list[str]:
        counted = "footprint area" if self.unit == SQUARE_METRES else self.unit
        source = f"The figures add up the {counted} in {self._buildings.name}."
        return [source, "A building counts whole, in the zone that holds its middle."]

    def measure(self, shapes: ZoneShapes) -> tuple[ZoneSums, list[Field]]:
        zone_count = len(shapes.on_grid)
        sums = ZoneSums.zeros(zone_count, len(self.class_names))
        counts = np.zeros(zone_count)
        for zones, buildings in self._pairs(shapes.on_grid):
            members, columns = np.unique(buildings, return_inverse=True)
            shape = (zone_count, len(members))
            weights = csr_array((self._buildings.weights[buildings], (zones, columns)), shape=shape)
            sums.add(np.arange(zone_count), ZoneSums.of(weights, self._buildings.stock.take(members), self.error))
            counts += np.bincount(zones, minlength=zone_count)
            self._is_in_a_zone[members] = True
        return sums, [Field("age_buildings", "Buildings", counts)]

    def _pairs(self, shapes: Geometries) -> Iterator[tuple[Indexes, Indexes]]:
        """Zones and the buildings in them, from the strip of the city that the zones span."""
        if shapely.is_missing(shapes).all():
            return
        _, south, _, north = shapely.total_bounds(shapes)
        first, last = np.searchsorted(self._northings, [south - 1, north + 1])
        for start in range(first, last, _CHUNK_BUILDINGS):
            buildings = self._from_south[start : min(start + _CHUNK_BUILDINGS, last)]
            points = shapely.points(self._buildings.stock.places[buildings] + _NUDGE)
            zones, found = shapely.STRtree(points).query(shapes, "intersects")
            yield zones, buildings[found]
