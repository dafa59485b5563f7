"""A map's figures for districts or buildings."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from bldage_map.products.outputs import journals, output_path
from bldage_map.products.publishing import claim
from bldage_map.products.stored import StoredMap
from bldage_map.products.zones import read_zones, zone_table
from bldage_map.public import public
from bldage_map.settings.files import ZONES, LabelFile
from bldage_map.settings.keywords import LabelInput


@dataclass(frozen=True)
class Summary:
    path: Path
    table: gpd.GeoDataFrame
    zones_with_a_class: int
    adjusted: bool
    warnings: list[str]


@public()
def summarise(
    age_map: str | os.PathLike[str],
    zones: LabelInput,
    output: str | os.PathLike[str],
    *,
    zones_layer: str | None = None,
    zones_crs: str | None = None,
    overwrite: bool = False,
) -> Summary:
    """Write the polygons with their own fields and the map's figures, as a styled GeoPackage or a CSV."""
    stored, path = StoredMap.open(age_map), output_path(output, (".gpkg", ".csv"))
    file = LabelFile(data=zones, role=ZONES, layer=zones_layer, crs=zones_crs)
    with claim([path], [*stored.files.all, *filter(None, [file.path])], overwrite, journals(path)) as publication:
        table = zone_table(stored, *read_zones(file, stored.grid))
        table.write(publication.aside(path))
        publication.publish()
    assessment = stored.assessment
    return Summary(
        path=path,
        table=table.features,
        zones_with_a_class=int(table.features[next(iter(table.aliases))].count()),
        adjusted=stored.error_rates is not None,
        warnings=assessment["warnings"] if assessment else [],
    )
