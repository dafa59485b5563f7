"""A file from `date-buildings`, opened again."""

from __future__ import annotations

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid, landsat_grid
from bldage_map.labels.names import find_name
from bldage_map.labels.vectors import read_features
from bldage_map.products.building_places import AREA_FIELD, LATITUDE_FIELD, LONGITUDE_FIELD, BuildingPlaces
from bldage_map.products.zone_estimates import Stock
from bldage_map.products.zone_fields import SQUARE_METRES
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

_MARGIN_METRES = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class BuildingStock:
    """The buildings that have a period and a place. Places are in the CRS of the `grid`, which surrounds them."""

    name: str
    stock: Stock
    weights: Array
    unit: str
    class_names: list[str]
    grid: Grid
    warnings: list[str]

    @classmethod
    def read(cls, file: LabelFile, weight: str | None) -> BuildingStock:
        features, _ = read_features(file.but(x_field=LONGITUDE_FIELD, y_field=LATITUDE_FIELD))
        breaks = _breaks(features, file)
        percents = np.column_stack(
            [_numbers(_added(features, f"class{k + 1}_probability", file), file) for k in range(breaks.class_count)]
        )
        found = BuildingPlaces.of(features)
        is_dated = (percents.sum(axis=1) > 0) & np.isfinite(found.places).all(axis=1)
        if not is_dated.any():
            raise InputError(f"No building in {file.name} has both a period and a place. Run `date-buildings` again.")
        areas = found.areas
        if np.isnan(areas).all() and AREA_FIELD in features:
            areas = _numbers(features[AREA_FIELD], file)
        weights, unit = _weights(features, weight, file) if weight else _areas_or_counts(areas)

        lacking = {
            "no period or no place": ~is_dated,
            f"no {unit if weight else 'footprint area'}": is_dated & np.isnan(weights),
        }
        warnings = [
            f"{flags.sum():,} of the {len(flags):,} buildings have {lack}, and add nothing to the totals."
            for lack, flags in lacking.items()
            if flags.any()
        ]
        if not weight and unit != SQUARE_METRES:
            warnings.append(f"{file.name} has no footprints, so the totals are numbers of buildings.")

        percents = percents[is_dated]
        probabilities = percents / percents.sum(axis=1, keepdims=True)
        # No estimate reaches 100, and nor does a known range that spans a break.
        is_known = percents.max(axis=1) == 100
        years = _numbers(_added(features, "age_year", file), file)[is_dated]
        places = found.places[is_dated]
        west, south = places.min(axis=0) - _MARGIN_METRES
        east, north = places.max(axis=0) + _MARGIN_METRES
        return cls(
            name=file.path.name if file.path else file.name,
            stock=Stock(probabilities=probabilities, is_known=is_known, places=places, years=years),
            weights=np.nan_to_num(weights[is_dated]),
            unit=unit,
            class_names=_class_names(features, breaks, file),
            grid=landsat_grid((west, south, east, north), found.crs),
            warnings=warnings,
        )


def _added(features: gpd.GeoDataFrame, name: str, file: LabelFile) -> pd.Series:
    """A field that `date-buildings` added."""
    found = find_name(name, features.columns)
    if found is None:
        raise InputError(
            f"{file.name} has no field {name}. Give the age.tif of a run, or a file that `date-buildings` wrote, "
            "with all its fields."
        )
    return features[found]


def _breaks(features: gpd.GeoDataFrame, file: LabelFile) -> Breaks:
    stated = _added(features, "age_breaks", file).dropna().unique().tolist()
    if len(stated) != 1:
        raise InputError(f"{file.name} has {len(stated)} sets of age_breaks. Date all its buildings with one.")
    return Breaks.parse(stated[0])


def _class_names(features: gpd.GeoDataFrame, breaks: Breaks, file: LabelFile) -> list[str]:
    """The breaks do not say where the newest class ends, but its buildings do."""
    is_newest = _numbers(_added(features, "age_class", file), file) == breaks.class_count
    stated = _added(features, "age_class_name", file)[is_newest].dropna()
    first_year = breaks.years[-1] + 1
    newest = str(stated.iloc[0]) if len(stated) else f"{first_year} or later"
    return [*breaks.names(first_year)[:-1], newest]


def _numbers(values: pd.Series, file: LabelFile) -> Array:
    """NaN where a value is empty."""
    if values.dtype.kind not in "iufb":
        texts = values.astype("string").str.strip()
        values = texts.mask(texts == "")
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = np.flatnonzero(values.notna() & ~(np.isfinite(numbers) & (numbers >= 0)))
    if len(wrong):
        raise InputError(
            f"{values.name} is '{values.iloc[wrong[0]]}' in row {wrong[0] + 1:,} of {file.name}, and {len(wrong):,} "
            "in all are not numbers of 0 or more. Write them like 1234.5, or leave them empty."
        )
    return np.asarray(numbers)


def _weights(features: gpd.GeoDataFrame, weight: str, file: LabelFile) -> tuple[Array, str]:
    fields = features.columns.drop(features.active_geometry_name)
    name = find_name(weight, fields)
    if name is None:
        raise InputError(f"{file.name} has no field {weight!r}. Give --weight one of: {', '.join(fields)}.")
    weights = _numbers(features[name], file)
    if not (weights > 0).any():
        raise InputError(f"{name} is empty or 0 throughout {file.name}. Give --weight another field.")
    return weights, name


def _areas_or_counts(areas: Array) -> tuple[Array, str]:
    if (areas > 0).any():
        return areas, SQUARE_METRES
    return np.ones(len(areas)), "buildings"
