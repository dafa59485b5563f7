"""Class colours, and the attribute table that ArcGIS reads as a legend."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

Colour = tuple[int, int, int]
# Viridis: lightness rises from old to new, so the order survives colour blindness and grey print.
_RAMP = np.array([(68, 1, 84), (65, 68, 135), (42, 120, 142), (34, 168, 132), (122, 209, 81), (253, 231, 37)])


def class_colours(count: int) -> list[Colour]:
    stops, known = np.linspace(0, 1, count), np.linspace(0, 1, len(_RAMP))
    red, green, blue = (np.interp(stops, known, channel).round().astype(int).tolist() for channel in _RAMP.T)
    return list(zip(red, green, blue, strict=True))


def hex_colour(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)


def xml_text(root: Element) -> str:
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def write_attribute_table(path: Path, names: Sequence[str], counts: Sequence[int]) -> None:
    root = Element("PAMDataset")
    table = SubElement(SubElement(root, "PAMRasterBand", band="1"), "GDALRasterAttributeTable", tableType="thematic")
    # GDAL's codes for each column's type and use.
    columns = (("Value", 0, 5), ("Count", 1, 1), ("Class_name", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))
    for index, column in enumerate(columns):
        definition = SubElement(table, "FieldDefn", index=str(index))
        for tag, text in zip(("Name", "Type", "Usage"), column, strict=True):
            SubElement(definition, tag).text = str(text)
    for index, colour in enumerate(class_colours(len(names))):
        row = SubElement(table, "Row", index=str(index))
        for cell in (index + 1, counts[index], names[index], *colour):
            SubElement(row, "F").text = str(cell)
    path.write_text(xml_text(root), "utf-8")
