"""Every label with how it was read, or why it was dropped, as a table or a styled layer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array, PixelNumbers
from bldage_map.grid import Grid
from bldage_map.labels.dating import KEPT, NO_CLASS, Dates
from bldage_map.labels.placing import PlacedLabels
from bldage_map.labels.reading import final_dates
from bldage_map.labels.years import NoYear
from bldage_map.products import layers
from bldage_map.products.legend import class_colours

_ALIASES = {
    "year_low": "First possible year",
    "year_high": "Last possible year",
    "year_class": "Class",
    "dropped": "Why it was dropped",
    "file": "File",
}
_SPANNING_COLOUR = (205, 205, 205)
_UNBUILT_COLOUR = (255, 255, 255)
_DROPPED_COLOUR = (228, 26, 28)


def list_labels(placed: Sequence[PlacedLabels], grid: Grid, without_imagery: PixelNumbers) -> gpd.GeoDataFrame:
    """One row a label, in the files' order and in the first one's CRS."""
    parts = [_cell_centres(part, grid) if part.features is None else part.features for part in placed]
    fields = pd.concat([_own_fields(part) for part in parts], ignore_index=True)
    geometry = pd.concat([part.geometry.to_crs(parts[0].crs) for part in parts], ignore_index=True)
    added = _readings(final_dates(placed, without_imagery))
    if len(placed) > 1:
        added["file"] = np.repeat([part.file_name for part in placed], [len(part) for part in parts])
    # Programs rely on the added names, so it is the user's field that gives way.
    reserved = [*added, "geometry"]
    taken = [*reserved, *fields]
    renamed = {name: layers.free_name(name, taken) for name in fields if name.lower() in reserved}
    return gpd.GeoDataFrame(fields.rename(columns=renamed).join(added), geometry=geometry)


def write_label_list(path: Path, labels: gpd.GeoDataFrame, class_names: Sequence[str]) -> None:
    if path.suffix.lower() == ".csv":
        layers.write_csv(path, _own_fields(labels))
        return
    colours = class_colours(len(class_names))
    kept = '"dropped" IS NULL AND "year_class"'
    # These date nothing, but are no mistakes: they teach where buildings are.
    unbuilt = f"'{NoYear.NOT_A_BUILDING}'"
    categories = [
        layers.Category(condition=f"{kept} = {index + 1}", label=name, colour=colours[index])
        for index, name in enumerate(class_names)
    ]
    categories += [
        layers.Category(condition=f"{kept} IS NULL", label="spanning classes", colour=_SPANNING_COLOUR),
        layers.Category(condition=f'"dropped" = {unbuilt}', label=NoYear.NOT_A_BUILDING.value, colour=_UNBUILT_COLOUR),
        layers.Category(condition=f'"dropped" <> {unbuilt}', label="dropped", colour=_DROPPED_COLOUR),
    ]
    # QGIS draws a layer with one kind of symbol.
    is_point = labels.geom_type.dropna().isin(["Point", "MultiPoint"])
    if is_point.any() and not is_point.all():
        labels = labels.set_geometry(labels.representative_point())
    qml = layers.style("marker" if is_point.any() else "fill", categories, _ALIASES)
    layers.write_geopackage(path, "labels", labels, qml)


def _cell_centres(raster: PlacedLabels, grid: Grid) -> gpd.GeoDataFrame:
    x, y = grid.centres(raster.cover.pixels)
    return gpd.GeoDataFrame({"x": x, "y": y}, geometry=gpd.points_from_xy(x, y), crs=grid.crs)


def _own_fields(features: gpd.GeoDataFrame) -> pd.DataFrame:
    """Whole numbers stay whole beside an empty value."""
    return pd.DataFrame(features.select_dtypes(exclude="geometry")).convert_dtypes()


def _readings(dates: Dates) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "year_low": _finite(dates.year_low),
            "year_high": _finite(dates.year_high),
            "year_class": pd.Series(dates.classes + 1, dtype="Int16").mask(dates.classes == NO_CLASS),
            "dropped": pd.Series(map(str, dates.reasons), dtype="string").mask(dates.reasons == KEPT),
        }
    )


def _finite(years: Array) -> pd.Series:
    return pd.Series(years).where(np.isfinite(years)).convert_dtypes()
