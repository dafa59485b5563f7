"""A map's figures for districts or buildings."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import claim
from bldage_map.products.stored import StoredMap
from bldage_map.products.zones import ZoneTable, read_zones, zone_table
from bldage_map.public import public
from bldage_map.settings.files import ZONES, LabelFile
from bldage_map.settings.keywords import LabelInput


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A map's figures by zone, as `summarise` returns them.

    Attributes
    ----------
    path : Path or None
        The file written, if one was asked for.
    table : GeoDataFrame
        The zones in their order, with their own fields and the map's figures.
    zones_with_a_class : int
        How many zones hold mapped pixels.
    adjusted : bool
        Whether the table has areas corrected for error, which takes a saved assessment of a random sample.
    warnings : list of str
        Those of the map's saved assessment.
    """

    path: Path | None
    table: gpd.GeoDataFrame
    zones_with_a_class: int
    adjusted: bool
    warnings: list[str]

    def __repr__(self) -> str:
        areas = "adjusted" if self.adjusted else "as mapped"
        return f"<Summary of {len(self.table):,} zones, {self.zones_with_a_class:,} with a class; areas {areas}>"


@public()
def summarise(
    age_map: str | os.PathLike[str],
    zones: LabelInput,
    output: str | os.PathLike[str] | None = None,
    *,
    zones_layer: str | None = None,
    zones_crs: str | None = None,
    overwrite: bool = False,
) -> Summary:
    """Give each district or building its figures from a map.

    Parameters
    ----------
    age_map : path or MapResult
        The class raster of a run, with that run's other files beside it.
    zones : path or GeoDataFrame
        Any polygons.
    output : path, optional
        A .gpkg, which opens styled in QGIS, or a .csv. Without it, nothing is written.
    zones_layer : str, optional
        The layer, if the file has several.
    zones_crs : str, optional
        The zones' CRS, if the file does not say.
    overwrite : bool, default False
        Replace an existing output.

    Returns
    -------
    Summary
        Its `table` holds the figures.
    """
    file = LabelFile.of(zones, ZONES, {"zones_layer": zones_layer, "zones_crs": zones_crs})
    stored = StoredMap.open(age_map)
    if output is None:
        return _summary(_tabulate(stored, file), stored, path=None)
    path = output_path(output, (".gpkg", ".csv"))
    inputs = stored.files.all
    if file.path:
        inputs = [*inputs, file.path]
    with claim([path], inputs, overwrite, journals(path)) as publication:
        table = _tabulate(stored, file)
        table.write(publication.aside(path))
        publication.publish()
    return _summary(table, stored, path)


def _tabulate(stored: StoredMap, zones: LabelFile) -> ZoneTable:
    features, shapes = read_zones(zones, stored.grid)
    return zone_table(stored, features, shapes)


def _summary(table: ZoneTable, stored: StoredMap, path: Path | None) -> Summary:
    assessment = stored.assessment
    return Summary(
        path=path,
        table=table.features,
        zones_with_a_class=int(table.features[table.class_field].count()),
        adjusted=stored.error_rates is not None,
        warnings=assessment["warnings"] if assessment else [],
    )
