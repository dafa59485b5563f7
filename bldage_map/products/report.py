"""The report: one offline HTML page, made from a map's rasters, its record and its assessment."""

from __future__ import annotations

import base64
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from markupsafe import Markup
from rasterio.io import MemoryFile

from bldage_map.arrays import Array
from bldage_map.products.charts import Series, line_chart
from bldage_map.products.legend import Colour, class_colours, hex_colour
from bldage_map.products.pages import render
from bldage_map.products.stored import KEPT_LABEL_PERCENT, StoredMap, adjusts_areas

MAX_PICTURE_PIXELS = 4_500_000
# Lightness alone carries the order.
_CONFIDENCE_COLOURS = [(253, 224, 197), (248, 169, 122), (226, 104, 72), (166, 46, 63), (88, 16, 56)]
_PERCENT_A_COLOUR = 20
_TRANSPARENT = 0
_DOUBTFUL_LISTED = 25


def write_report(path: Path, stored: StoredMap, record: dict[str, Any], assessment: dict[str, Any] | None) -> None:
    grid = stored.grid
    colours = class_colours(len(stored.names))
    step = math.ceil(math.sqrt(grid.height * grid.width / MAX_PICTURE_PIXELS))
    classes = _reduced(stored.files.classes, step)
    levels = _confidence_levels(_reduced(stored.files.confidence, step))
    page = render(
        "report.html",
        record=record,
        assessment=assessment,
        adjusted=assessment is not None and adjusts_areas(assessment),
        percent_interval=partial(_with_interval, scale=100, form="{:.1f}%", most=1),
        km2_interval=partial(_with_interval, scale=0.01, form="{:,.2f}", most=math.inf),
        title=Path(record["inputs"][0]["name"]).stem,
        names=stored.names,
        colours=list(map(hex_colour, colours)),
        confidence_colours=list(map(hex_colour, _CONFIDENCE_COLOURS)),
        class_picture=_png(classes, colours),
        confidence_picture=_png(levels, _CONFIDENCE_COLOURS),
        frame={
            "width": grid.width,
            "height": grid.height,
            "metres": math.sqrt(grid.pixel_area()),
            "focus": _focus(classes, step),
        },
        reduced=step > 1,
        doubtful_listed=_DOUBTFUL_LISTED,
        charts=_charts(record, stored.names, colours),
    )
    path.write_text(page, "utf-8")


def _with_interval(estimate: dict[str, Any], scale: float, form: str, most: float) -> str:
    value = estimate["value"]
    if value is None:
        return "-"
    # Assessments by 0.1.0 hold only a margin, which is 0 where they could not tell.
    margin = estimate["margin"]
    if not margin:
        return form.format(scale * value)
    low = estimate.get("low", max(value - margin, 0))
    high = estimate.get("high", min(value + margin, most))
    return f"{form} ({form} to {form})".format(scale * value, scale * low, scale * high)


def _reduced(path: Path, step: int) -> Array:
    with rasterio.open(path) as raster:
        shape = (math.ceil(raster.height / step), math.ceil(raster.width / step))
        values: Array = raster.read(1, out_shape=shape)
    return values


def _confidence_levels(confidence: Array) -> Array:
    """Each pixel's colour, counted from 1. The raster's nodata lies above every confidence."""
    levels = np.minimum(confidence // _PERCENT_A_COLOUR + 1, len(_CONFIDENCE_COLOURS))
    return np.where(confidence <= KEPT_LABEL_PERCENT, levels, _TRANSPARENT).astype(np.uint8)


def _focus(classes: Array, step: int) -> list[int]:
    """The left, top, right and bottom of what is mapped."""
    rows = np.flatnonzero(classes.any(axis=1))
    cols = np.flatnonzero(classes.any(axis=0))
    if not len(rows):
        height, width = classes.shape
        return [0, 0, width * step, height * step]
    return [int(edge) * step for edge in (cols[0], rows[0], cols[-1] + 1, rows[-1] + 1)]


def _png(indexes: Array, colours: list[Colour]) -> str:
    """A data URL, in which `indexes` count the colours from 1."""
    height, width = indexes.shape
    palette = {index: (*colour, 255) for index, colour in enumerate(colours, 1)}
    palette[_TRANSPARENT] = (0, 0, 0, 0)
    bits = 4 if len(palette) <= 2**4 else 8
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), MemoryFile() as memory:
        with memory.open("PNG", width=width, height=height, count=1, dtype="uint8", nbits=bits, zlevel=3) as picture:
            picture.write(indexes, 1)
            picture.write_colormap(1, palette)
        return "data:image/png;base64," + base64.b64encode(memory.read()).decode()


def _charts(record: dict[str, Any], names: list[str], colours: list[Colour]) -> dict[str, Markup]:
    years = record["years"]
    clear = Series(name="", x=years, y=[100 * share for share in record["clear_share_by_year"]])
    charts = {"coverage": line_chart([clear], "Year", "Mapped pixels seen clear (%)", y_range=(0, 100))}
    for channel, title in (("ndvi", "Greenness (NDVI)"), ("brightness", "Brightness")):
        lines = [
            Series(name=name, x=years, y=np.array(values, float).tolist(), colour=hex_colour(colour))
            for name, colour, values in zip(names, colours, record["trajectories"][channel], strict=True)
        ]
        charts[channel] = line_chart(lines, "Year", title)
    return {name: Markup(svg) for name, svg in charts.items()}
