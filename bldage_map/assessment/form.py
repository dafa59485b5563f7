"""How QGIS draws a file of places to label, and the form in which they are answered. It runs no code."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from bldage_map.assessment.expressions import is_blank, is_readable, quote
from bldage_map.assessment.pictures import PictureLayout
from bldage_map.grid import Grid
from bldage_map.labels.years import NoYear
from bldage_map.products import layers
from bldage_map.products.legend import xml_text

POINT = "point"
YEAR = "year"
TICKED_UNBUILT = "not_a_building"
PICTURE = "picture"
POSITION = ("latitude", "longitude")

_ALIASES = {POINT: "Point", YEAR: "Year built", TICKED_UNBUILT: "Not a building"}
_ADVICE = "Like 1995, 1960s, 1988-1992 or before 1985. Leave it empty if you cannot tell."
_ORANGE = (255, 106, 0)
_WHITE = (255, 255, 255)
_BLUE = (0, 90, 255)
_OUTLINE_COLOUR = "255,0,200,255"


def labelling_style(grid: Grid, hidden: Sequence[str], layout: PictureLayout | None) -> str:
    """QML that keeps the `hidden` fields off the form and the table. `layout` is that of the pictures, if any."""
    categories = [
        layers.Category(condition=is_blank(YEAR), label="to label", colour=_ORANGE),
        layers.Category(condition=f"NOT ({is_blank(YEAR)}) AND {is_readable(YEAR)}", label="labelled", colour=_WHITE),
        layers.Category(condition="ELSE", label="cannot be read", colour=_BLUE),
    ]
    root = layers.style_element("marker", categories, _ALIASES)
    root.set("styleCategories", "LayerConfiguration|Symbology|Fields|Forms|AttributeTable")
    for symbol in root.findall("renderer-v2/symbols/symbol"):
        symbol.insert(0, _pixel_outline(grid))
    _configure_fields(root, [*hidden, PICTURE] if layout else hidden)
    _lay_out_form(root, layout)
    SubElement(root, "previewExpression").text = f'"{POINT}"'
    return xml_text(root)


def _pixel_outline(grid: Grid) -> Element:
    """Drawn from the point, which stays a point for every other program."""
    t = grid.transform
    corners = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5))
    moved = [f"translate($geometry, {t.a * col + t.b * row}, {t.d * col + t.e * row})" for col, row in corners]
    generator = Element("layer", {"class": "GeometryGenerator"})
    layers.add_options(generator, {"SymbolType": "Line", "geometryModifier": f"make_line({', '.join(moved)})"})
    line = SubElement(SubElement(generator, "symbol", name="outline", type="line"), "layer", {"class": "SimpleLine"})
    layers.add_options(line, {"line_color": _OUTLINE_COLOUR, "line_width": "0.4", "joinstyle": "miter"})
    return generator


def _configure_fields(root: Element, hidden: Sequence[str]) -> None:
    widgets = SubElement(root, "fieldConfiguration")
    for field, widget in {YEAR: "TextEdit", TICKED_UNBUILT: "CheckBox", **dict.fromkeys(hidden, "Hidden")}.items():
        SubElement(SubElement(widgets, "field", name=field), "editWidget", type=widget)
    columns = SubElement(SubElement(root, "attributetableconfig"), "columns")
    for field in (POINT, YEAR, TICKED_UNBUILT, *POSITION, "fid", *hidden):
        is_hidden = field in ("fid", *hidden)
        SubElement(columns, "column", type="field", name=field, hidden=str(int(is_hidden)), width="-1")
    editable = SubElement(root, "editable")
    for field in (POINT, *POSITION, *hidden):
        SubElement(editable, "field", name=field, editable="0")

    # The tick only types the words, so that the year stays the one field that is read.
    typed = f'if("{TICKED_UNBUILT}", {quote(NoYear.NOT_A_BUILDING)}, "{YEAR}")'
    SubElement(SubElement(root, "defaults"), "default", field=YEAR, expression=typed, applyOnUpdate="1")
    # QGIS's codes for a constraint that is an expression, and that is enforced.
    SubElement(SubElement(root, "constraints"), "constraint", field=YEAR, constraints="4", exp_strength="1")
    SubElement(SubElement(root, "constraintExpressions"), "constraint", field=YEAR, exp=is_readable(YEAR), desc=_ADVICE)


def _lay_out_form(root: Element, layout: PictureLayout | None) -> None:
    """The year comes first, and so has the cursor."""
    SubElement(root, "editorlayout").text = "tablayout"
    form = SubElement(root, "attributeEditorForm")
    answer = SubElement(form, "attributeEditorContainer", name="", type="Row", showLabel="0")
    for field in (YEAR, TICKED_UNBUILT):
        SubElement(answer, "attributeEditorField", name=field, showLabel="1")
    place = ", ".join(f'[% "{field}" %]' for field in POSITION)
    _add_text(form, f'<p>{_ADVICE}<br>Point [% "{POINT}" %], at {place}</p>')
    if layout:
        opening, closing = layout.frame()
        svg = f'concat({quote(opening)}, "{PICTURE}", {quote(closing)})'
        _add_text(form, f'<p><img src="data:image/svg+xml;base64,[% to_base64({svg}) %]"></p>')


def _add_text(form: Element, html: str) -> None:
    """QGIS's text widget needs no browser engine, which some of its builds lack."""
    SubElement(form, "attributeEditorTextElement", name="", showLabel="0").text = html
