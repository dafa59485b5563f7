"""The QGIS style of each raster, and the view of the map in which doubtful pixels fade."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from bldage_map.grid import Grid
from bldage_map.products.legend import Colour, class_colours, hex_colour, xml_text
from bldage_map.products.outputs import MapFiles, style_of
from bldage_map.settings.breaks import Breaks
from bldage_map.variables import CLASS_BAND, MAIN_RASTER, VARIABLES, Variable

# Darker is likelier. No end is white, which is how nodata looks, and no colour is a class's.
PERCENT_COLOURS = {0: (253, 224, 178), 25: (250, 170, 110), 50: (232, 100, 80), 75: (178, 44, 90), 100: (92, 16, 60)}
# The oldest class has no first year, so its colours stop changing this long before its end.
_OLDEST_SPAN_YEARS = 45
# Confidence in percent, and the opacity out of 255 that it gives. The faintest pixel still shows.
_FADING = {0: 40, 30: 40, 90: 255, 100: 255}


@dataclass(frozen=True, kw_only=True)
class Stop:
    value: int
    label: str
    colour: Colour


def write_styles(files: MapFiles, grid: Grid, breaks: Breaks, last_year: int, run: str) -> None:
    """A style beside each of the product's own rasters, and the faded view with its style."""
    names = breaks.names(last_year)
    renderers = {files.faded: _classes(names, alpha_band=2)}
    for variable in VARIABLES:
        renderers.setdefault(files.raster(variable.raster), _renderer(variable, breaks, last_year))
    for raster, renderer in renderers.items():
        root = Element("qgis", version="3.28.0", styleCategories="Symbology", bldageRun=run)
        SubElement(root, "pipe").append(renderer)
        style_of(raster).write_text(xml_text(root), "utf-8")
    files.faded.write_text(xml_text(_faded_view(files, grid)), "utf-8")


def style_run(path: Path) -> str | None:
    """The run that wrote a style; None once QGIS has saved over it."""
    found = re.search(rb'bldageRun="(\w+)"', path.read_bytes())
    return found[1].decode() if found else None


def _renderer(variable: Variable, breaks: Breaks, last_year: int) -> Element:
    """A raster with a band for each class opens on the newest."""
    if variable.raster == MAIN_RASTER:
        return _classes(breaks.names(last_year))
    band = breaks.class_count if variable.by_class else 1
    return _ramp(_percent_stops() if variable.is_fraction else year_stops(breaks, last_year), band)


def _percent_stops() -> list[Stop]:
    return [Stop(value=value, label=f"{value}%", colour=colour) for value, colour in PERCENT_COLOURS.items()]


def year_stops(breaks: Breaks, last_year: int) -> list[Stop]:
    """Each class takes an equal part of the colours, so that the years look like the class map."""
    years = [breaks.years[0] - _OLDEST_SPAN_YEARS, *breaks.years, last_year]
    labels = [f"{years[0]} or earlier", *map(str, years[1:])]
    return [
        Stop(value=year, label=label, colour=colour)
        for year, label, colour in zip(years, labels, class_colours(len(years)), strict=True)
    ]


def _classes(names: Sequence[str], alpha_band: int = -1) -> Element:
    renderer = Element("rasterrenderer", type="paletted", band="1", opacity="1", alphaBand=str(alpha_band))
    palette = SubElement(renderer, "colorPalette")
    for value, (name, colour) in enumerate(zip(names, class_colours(len(names)), strict=True), 1):
        SubElement(palette, "paletteEntry", value=str(value), label=name, color=hex_colour(colour), alpha="255")
    return renderer


def _ramp(stops: Sequence[Stop], band: int) -> Element:
    lowest = str(stops[0].value)
    highest = str(stops[-1].value)
    renderer = Element("rasterrenderer", type="singlebandpseudocolor", band=str(band), opacity="1", alphaBand="-1")
    renderer.attrib |= {"classificationMin": lowest, "classificationMax": highest}
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader", colorRampType="INTERPOLATED")
    shader.attrib |= {"minimumValue": lowest, "maximumValue": highest, "clip": "0"}
    for stop in stops:
        SubElement(shader, "item", value=str(stop.value), label=stop.label, color=hex_colour(stop.colour), alpha="255")
    # A continuous legend would name only its two ends.
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")
    return renderer


def _faded_view(files: MapFiles, grid: Grid) -> Element:
    """A virtual raster of the classes, with the confidence as their opacity."""
    root = Element("VRTDataset", rasterXSize=str(grid.width), rasterYSize=str(grid.height))
    SubElement(root, "SRS").text = grid.crs
    SubElement(root, "GeoTransform").text = ", ".join(map(str, grid.transform.to_gdal()))
    _add_band(root, CLASS_BAND, files.classes)
    opacity = _add_band(root, "Opacity", files.confidence)
    SubElement(opacity, "LUT").text = ",".join(f"{percent}:{alpha}" for percent, alpha in _FADING.items())
    return root


def _add_band(root: Element, name: str, raster: Path) -> Element:
    """Returns the band's source."""
    band = SubElement(root, "VRTRasterBand", dataType="Byte", band=str(len(root.findall("VRTRasterBand")) + 1))
    SubElement(band, "Description").text = name
    SubElement(band, "NoDataValue").text = "0"
    source = SubElement(band, "ComplexSource")
    SubElement(source, "SourceFilename", relativeToVRT="1").text = raster.name
    SubElement(source, "SourceBand").text = "1"
    SubElement(source, "UseMaskBand").text = "true"
    return source
