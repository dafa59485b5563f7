"""Vector outputs: GeoPackages that carry their QGIS style, and CSV files that are safe in a spreadsheet."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError, FieldError

from bldage_map.errors import BldageError
from bldage_map.products.legend import Colour, xml_text

# The start of text that a spreadsheet would run, unless it is merely a signed number.
_FORMULA_START = r"^(?=\s*[=+@-]|[\t\r])(?![-+]?\d+([.,]\d+)?$)"
_OUTLINE_COLOURS = {"marker": "35,35,35,255", "fill": "255,255,255,110"}

SymbolType = Literal["marker", "fill"]


@dataclass(frozen=True, kw_only=True)
class Category:
    """One entry of a legend. `condition` is a QGIS filter expression."""

    condition: str
    label: str
    colour: Colour


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """
    >>> free_name("fid", ["FID", "name"])
    'fid_2'
    """
    lowered = {name.lower() for name in taken}
    options = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    return next(name for name in options if name.lower() not in lowered)


def style(symbol_type: SymbolType, categories: Sequence[Category], aliases: Mapping[str, str]) -> str:
    """QML that colours features by category, and shows fields under their `aliases`."""
    return xml_text(style_element(symbol_type, categories, aliases))


def style_element(symbol_type: SymbolType, categories: Sequence[Category], aliases: Mapping[str, str]) -> Element:
    root = Element("qgis", version="3.28.0", styleCategories="Symbology|Fields|Forms")
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    rules = SubElement(renderer, "rules", key="rules")
    symbols = SubElement(renderer, "symbols")
    for number, category in enumerate(categories):
        name = str(number)
        SubElement(rules, "rule", key=f"rule{name}", filter=category.condition, label=category.label, symbol=name)
        symbols.append(_symbol(name, symbol_type, category.colour))
    alias_list = SubElement(root, "aliases")
    for field, alias in aliases.items():
        SubElement(alias_list, "alias", field=field, name=alias)
    return root


def add_options(parent: Element, values: Mapping[str, str]) -> None:
    options = SubElement(parent, "Option", type="Map")
    for option, value in values.items():
        SubElement(options, "Option", name=option, type="QString", value=value)


def _symbol(name: str, symbol_type: SymbolType, colour: Colour) -> Element:
    symbol = Element("symbol", name=name, type=symbol_type, alpha="1")
    layer = SubElement(symbol, "layer", {"class": f"Simple{symbol_type.title()}"})
    values = {
        "color": "{},{},{},255".format(*colour),
        "size": "2.8",
        "outline_color": _OUTLINE_COLOURS[symbol_type],
        "outline_width": "0.1",
    }
    add_options(layer, values)
    return symbol


def write_geopackage(path: Path, layer: str, features: gpd.GeoDataFrame, qml: str) -> None:
    features = features.rename(columns=_distinct_without_case(_fields(features)))
    fields = _fields(features)
    geometry = free_name("geom", fields)
    columns = {"GEOMETRY_NAME": geometry, "FID": free_name("fid", fields)}
    style_row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": geometry,
        "styleName": layer,
        "styleQML": qml,
        "styleSLD": "",
        "description": "",
        "owner": "",
        "ui": "",
        "useAsDefault": True,
        # QGIS sorts by the time, and applies no style from a table without it.
        "update_time": pd.Timestamp.now("UTC").floor("s"),
    }
    try:
        pyogrio.write_dataframe(features, path, layer, driver="GPKG", layer_options=columns)
        pyogrio.write_dataframe(pd.DataFrame([style_row]), path, "layer_styles", driver="GPKG")
    except (DataLayerError, DataSourceError, FeatureError, FieldError) as error:
        raise BldageError(f"Could not write {path.name}: {error}. Check that the disk has space.") from error


def _fields(features: gpd.GeoDataFrame) -> list[str]:
    return [name for name in features.columns if name != features.active_geometry_name]


def _distinct_without_case(names: Sequence[str]) -> dict[str, str]:
    """New names for the fields that a GeoPackage could not tell from an earlier one."""
    renamed: dict[str, str] = {}
    for index, name in enumerate(names):
        if name.lower() in map(str.lower, names[:index]):
            renamed[name] = free_name(name, [*names, *renamed.values()])
    return renamed


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """A leading apostrophe keeps text that looks like a formula from being run."""

    def as_text(values: pd.Series) -> pd.Series:
        return values.map(str, na_action="ignore").astype(object).str.replace(_FORMULA_START, "'", regex=True)

    texts = {
        name: as_text(table[name])
        for name in table.columns
        if table[name].dtype.kind == "O" and table[name].notna().any()
    }
    header = list(as_text(pd.Series(table.columns)))
    # The byte-order mark is what makes Excel read UTF-8.
    safe = pd.DataFrame(dict(table.items()) | texts, copy=False)
    safe.to_csv(path, index=False, header=header, encoding="utf-8-sig")
