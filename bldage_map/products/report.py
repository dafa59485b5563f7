"""The report: one offline HTML page, made from a map's rasters, its record and its assessment."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from markupsafe import Markup

from bldage_map.products.charts import Series, line_chart
from bldage_map.products.legend import class_colours, hex_colour
from bldage_map.products.outlines import svg_path
from bldage_map.products.pages import file_name, render, without_folders
from bldage_map.products.raster_styles import PERCENT_COLOURS, year_stops
from bldage_map.products.report_map import ReportMap
from bldage_map.products.stored import StoredMap, adjusts_areas

MOST_SHOTS_DRAWN = 5000
MOST_DOUBTFUL_LISTED = 1000
_CHART_WIDTH = 340


def report_name(given: object, output: Path) -> str:
    """What a map is called: the name given, or else its file's.

    >>> report_name(None, Path("maps/oslo_age.tif"))
    'oslo'
    """
    name = " ".join(str(given or "").split()) or output.stem.removesuffix("_age") or output.stem
    # A name from the command line need not be UTF-8.
    return name.encode("utf-8", "replace").decode()


def write_report(path: Path, stored: StoredMap, record: dict[str, Any], assessment: dict[str, Any] | None) -> None:
    colours = class_colours(len(stored.names))
    css_colours = list(map(hex_colour, colours))
    shown = ReportMap.of(stored, sum(each["pixels"] for each in record["classes"]), colours)
    outlines = record.get("outlines")
    page = render(
        "report.html",
        record=record,
        assessment=assessment,
        adjusted=assessment is not None and adjusts_areas(assessment),
        warnings=_warnings(record, assessment),
        percent_interval=partial(_with_interval, form="{:.1%}".format, most=1),
        km2_interval=partial(_with_interval, form=lambda hectares: _km2(hectares / 100), most=math.inf),
        km2=_km2,
        # 0.1.0 recorded no name, and called a map after its imagery.
        title=record.get("name") or PureWindowsPath(record["inputs"][0]["name"]).stem,
        file_name=file_name,
        names=stored.names,
        colours=css_colours,
        confidence_colours=list(map(hex_colour, PERCENT_COLOURS.values())),
        year_key=_year_key(stored) if "year" in shown.planes else None,
        map=shown,
        outlines=svg_path(outlines) if outlines else None,
        shot_dots=_shot_dots(record["training_shots"], len(colours)),
        most_shots=MOST_SHOTS_DRAWN,
        doubtful=record["doubtful_shots"][:MOST_DOUBTFUL_LISTED],
        charts=_charts(record, css_colours),
    )
    path.write_text(page, "utf-8")


def _warnings(record: dict[str, Any], assessment: dict[str, Any] | None) -> list[str]:
    paths = [each["name"] for each in record["inputs"]]
    warnings = record["warnings"]
    if assessment:
        paths.append(assessment["reference"])
        warnings = warnings + assessment["warnings"]
    return [without_folders(warning, paths) for warning in warnings]


def _km2(area: float) -> str:
    """With two figures at least, so that a single pixel is not nothing.

    >>> [_km2(area) for area in (0, 0.0009, 0.0432, 1234.56)]
    ['0', '0.0009', '0.043', '1,234.6']
    """
    return f"{area:,.1f}" if area >= 1 else f"{round(area, 4):.2g}"


def _with_interval(estimate: dict[str, Any], form: Callable[[float], str], most: float) -> Markup:
    value = estimate["value"]
    if value is None:
        return Markup("-")
    # Assessments by 0.1.0 hold only a margin, which is 0 where they could not tell.
    margin = estimate["margin"]
    if not margin:
        return Markup.escape(form(value))
    low = estimate.get("low", max(value - margin, 0))
    high = estimate.get("high", min(value + margin, most))
    return Markup('{} <span class="range">({} to {})</span>').format(form(value), form(low), form(high))


def _year_key(stored: StoredMap) -> dict[str, list[Any]]:
    """The colours that the year raster has in QGIS."""
    stops = year_stops(stored.breaks, stored.last_year)
    return {"years": [stop.value for stop in stops], "colours": [hex_colour(stop.colour) for stop in stops]}


def _shot_dots(shots: list[tuple[int, int, int]], class_count: int) -> list[str]:
    """An SVG path for each class, of strokes so short that they show as dots."""
    step = max(math.ceil(len(shots) / MOST_SHOTS_DRAWN), 1)
    dots = [""] * class_count
    for row, col, value in shots[::step]:
        dots[value - 1] += f"M{col} {row}h.001"
    return dots


def _charts(record: dict[str, Any], colours: list[str]) -> dict[str, Markup]:
    years = record["years"]
    chart = partial(line_chart, x_title="Year", width=_CHART_WIDTH)
    clear = Series(name="", x=years, y=[100 * share for share in record["clear_share_by_year"]])
    charts = {"coverage": chart([clear], y_title="Seen free of cloud (%)", y_range=(0, 100))}
    for channel, title in (("ndvi", "Greenness (NDVI)"), ("brightness", "Brightness")):
        lines = [
            Series(name="", x=years, y=np.array(values, float).tolist(), colour=colour)
            for colour, values in zip(colours, record["trajectories"][channel], strict=True)
        ]
        charts[channel] = chart(lines, y_title=title)
    return {name: Markup(svg) for name, svg in charts.items()}
