"""Which layer of a file, or sheet of a workbook, is meant."""

from __future__ import annotations

from collections.abc import Callable

import geopandas as gpd
import pandas as pd

from bldage_map.errors import InputError
from bldage_map.labels.fields import certain_year_field, field_names, year_field_candidates
from bldage_map.labels.names import find_name
from bldage_map.settings.files import BOUNDARY, BUILDINGS, MASK, ZONES, LabelFile

# The one layer of a format that has no others, such as CSV.
UNNAMED = ""


def choose_layer(names: list[str], read_sample: Callable[[str], pd.DataFrame], file: LabelFile) -> str:
    """The layer that the option names, or else the only one whose sample fits the file's role."""
    option = file.role.layer_option
    if file.layer and names != [UNNAMED]:
        named = find_name(file.layer, names)
        if named:
            return named
        if not file.shares_options:
            raise InputError(f"{file.name} has no layer {file.layer!r}. Give {option} one of: {', '.join(names)}.")
    if len(names) == 1:
        return names[0]
    fitting = _fitting_layers({name: read_sample(name) for name in names}, file)
    if len(fitting) == 1:
        return fitting[0]
    raise InputError(
        f"Several layers of {file.name} could be the {file.role.name}: {', '.join(fitting or names)}. "
        f"Pick one with {option}."
    )


def _fitting_layers(samples: dict[str, pd.DataFrame], file: LabelFile) -> list[str]:
    if file.role in (ZONES, BOUNDARY):
        return [name for name, sample in samples.items() if _has_areas(sample)]
    dated = [name for name, sample in samples.items() if year_field_candidates(sample, file)]
    dated = [name for name in dated if certain_year_field(samples[name], file)] or dated
    if file.year_field:
        with_named_field = [name for name in dated if find_name(file.year_field, field_names(samples[name]))]
        dated = with_named_field or dated
    if file.role in (MASK, BUILDINGS):
        # Dated points in a project's file are its shots, not its buildings.
        return [name for name in dated if _has_areas(samples[name])]
    return dated


def _has_areas(features: pd.DataFrame) -> bool:
    if not isinstance(features, gpd.GeoDataFrame):
        return False
    return bool(features.geom_type.isin(["Polygon", "MultiPolygon"]).any())
