"""Figures for districts, from a map or from dated buildings."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from bldage_map.errors import InputError
from bldage_map.products.building_statistics import BuildingStatistics
from bldage_map.products.building_stock import BuildingStock
from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import claim
from bldage_map.products.spreadsheets import require_rows_fit
from bldage_map.products.stored import StoredMap
from bldage_map.products.zone_statistics import MapStatistics
from bldage_map.products.zones import ZoneTable, read_zones, zone_table
from bldage_map.public import public
from bldage_map.settings.files import BUILDINGS, ZONES, LabelFile
from bldage_map.settings.keywords import LabelInput


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The figures by zone, as `summarise` returns them.

    Attributes
    ----------
    path : Path or None
        The file written, if one was asked for.
    table : GeoDataFrame
        The zones in their order, with their own fields and the figures.
    zones_with_a_class : int
        How many zones hold mapped pixels or dated buildings.
    unit : str
        What the totals count: ``m2``, ``buildings``, or the name of the weight's field.
    adjusted : bool
        Whether the figures use a saved assessment of the map by a random sample.
    warnings : list of str
        Those of the map's saved assessment, or the buildings that were left out.
    """

    path: Path | None
    table: gpd.GeoDataFrame
    zones_with_a_class: int
    unit: str
    adjusted: bool
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<Summary of {len(self.table):,} zones, {self.zones_with_a_class:,} with a class>"


@public()
def summarise(
    age_map: LabelInput,
    zones: LabelInput,
    output: str | os.PathLike[str] | None = None,
    *,
    weight: str | None = None,
    zones_layer: str | None = None,
    zones_crs: str | None = None,
    buildings_layer: str | None = None,
    buildings_crs: str | None = None,
    overwrite: bool = False,
) -> Summary:
    """Estimate each district's totals and shares by period, with 90% intervals.

    Parameters
    ----------
    age_map : path, MapResult or GeoDataFrame
        The class raster of a run, with that run's other files beside it; or the file or the ``buildings`` that
        `date_buildings` gave.
    zones : path or GeoDataFrame
        Any polygons.
    output : path, optional
        A .gpkg, which opens styled in QGIS, a .csv or an .xlsx. Without it, nothing is written.
    weight : str, optional
        The buildings' field to add up, such as floor area or dwellings. The default is their footprint area.
    zones_layer : str, optional
        The layer, if the file has several.
    zones_crs : str, optional
        The zones' CRS, if the file does not say.
    buildings_layer, buildings_crs : str, optional
        The same for dated buildings.
    overwrite : bool, default False
        Replace an existing output.

    Returns
    -------
    Summary
        Its `table` holds the figures.
    """
    zone_file = LabelFile.of(zones, ZONES, {"zones_layer": zones_layer, "zones_crs": zones_crs})
    given = os.fspath(age_map) if isinstance(age_map, os.PathLike) else age_map
    dated = LabelFile.of(given, BUILDINGS, {"buildings_layer": buildings_layer, "buildings_crs": buildings_crs})
    stored = StoredMap.open(dated.data) if dated.is_path and dated.is_raster else None
    if stored and (weight or dated.layer or dated.crs):
        raise InputError(
            f"--weight, --buildings-layer and --buildings-crs describe buildings, and {dated.name} is a map. "
            "Leave them out, or summarise a file from `date-buildings`."
        )
    path = None if output is None else output_path(output, (".gpkg", ".csv", ".xlsx"))

    def tabulate() -> ZoneTable:
        source = MapStatistics(stored) if stored else BuildingStatistics(BuildingStock.read(dated, weight))
        features = read_zones(zone_file, source.grid, "the imagery" if stored else "the buildings' extent")
        if path and path.suffix.lower() == ".xlsx":
            # One row goes to the total.
            require_rows_fit(len(features) + 1)
        return zone_table(source, features)

    if path is None:
        return _summary(tabulate(), stored, path=None)
    inputs = [*(stored.files.all if stored else []), *filter(None, [dated.path, zone_file.path])]
    with claim([path], inputs, overwrite, journals(path)) as publication:
        table = tabulate()
        table.write(publication.aside(path))
        publication.publish()
    return _summary(table, stored, path)


def _summary(table: ZoneTable, stored: StoredMap | None, path: Path | None) -> Summary:
    return Summary(
        path=path,
        table=table.features,
        zones_with_a_class=int(table.features[table.class_field].count()),
        unit=table.source.unit,
        adjusted=stored is not None and stored.error_rates is not None,
        warnings=table.source.warnings,
    )
