"""Line charts as SVG text. A plotting library would take longer to import than a small city takes to map."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LEFT = 58
_RIGHT_MARGIN = 15
_TOP = 12
_BOTTOM = 240
_LEGEND_TOP = 298
_LEGEND_STEP = 19
_X_MARGIN = 10
_X_TICK_WIDTH = 55


@dataclass(frozen=True)
class Series:
    """`colour` is a CSS colour or a place in the default palette. `spread` is drawn either side of `y`."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str | int = 0
    spread: Sequence[float] = ()
    dashed: bool = False


@dataclass(frozen=True, kw_only=True)
class _Axis:
    """Draws the values from `low` to `high` between the positions `start` and `end`."""

    ticks: Sequence[float]
    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def at(self, value: float) -> float:
        scale = math.log if self.logarithmic else float
        length = scale(self.high) - scale(self.low)
        fraction = (scale(value) - scale(self.low)) / length if length > 0 else 0.5
        return round(self.start + (self.end - self.start) * fraction, 1)


def line_chart(
    series: Sequence[Series],
    x_title: str,
    y_title: str,
    log_x: bool = False,
    y_range: Sequence[float] = (),
    width: int = 520,
) -> str:
    """The text has its full size when the chart is shown `width` pixels wide."""
    x = _x_axis(series, log_x, width - _RIGHT_MARGIN)
    y = _y_axis(y_range or _y_extent(series))
    named = [line for line in series if line.name]
    parts = [
        *_frame(x, y, x_title, y_title),
        *(_line(line, x, y) for line in series),
        *(_legend_entry(line, index) for index, line in enumerate(named)),
    ]
    height = _LEGEND_TOP - 8 + _LEGEND_STEP * len(named)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" font-family="sans-serif" '
        f'font-size="13"><title>{escape(y_title)} by {escape(x_title.lower())}</title>'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>\n'
    )


def _x_axis(series: Sequence[Series], logarithmic: bool, right: int) -> _Axis:
    values = sorted({x for line in series for x in line.x})
    low = values[0]
    high = values[-1]
    ticks = values
    if len(values) > (right - _LEFT) // _X_TICK_WIDTH:
        ticks = [tick for tick in _round_ticks(low, high) if low <= tick <= high and tick % 1 == 0]
    return _Axis(
        ticks=ticks, low=low, high=high, start=_LEFT + _X_MARGIN, end=right - _X_MARGIN, logarithmic=logarithmic
    )


def _y_axis(extent: Sequence[float]) -> _Axis:
    ticks = _round_ticks(*extent)
    return _Axis(ticks=ticks, low=ticks[0], high=ticks[-1], start=_BOTTOM, end=_TOP)


def _y_extent(series: Sequence[Series]) -> tuple[float, float]:
    reached = []
    for line in series:
        spreads = line.spread or [0] * len(line.y)
        for y, spread in zip(line.y, spreads, strict=True):
            reached += [y - spread, y + spread]
    known = [y for y in reached if not math.isnan(y)]
    return min(known, default=0), max(known, default=1)


def _round_ticks(low: float, high: float) -> list[float]:
    """
    >>> _round_ticks(0.47, 0.56)
    [0.46, 0.48, 0.5, 0.52, 0.54, 0.56]
    """
    rough = max(high - low, 1e-3) / 5
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
    first = math.floor(low / step + 1e-9)
    last = math.ceil(high / step - 1e-9)
    return [round(step * multiple, 6) for multiple in range(first, last + 1)]


def _frame(x: _Axis, y: _Axis, x_title: str, y_title: str) -> list[str]:
    right = x.end + _X_MARGIN
    return [
        *(f'<path d="M{_LEFT} {y.at(tick)}H{right}" stroke="#ddd"/>' for tick in y.ticks),
        *(f'<text x="{_LEFT - 6}" y="{y.at(tick) + 4}" text-anchor="end">{tick:g}</text>' for tick in y.ticks),
        *(f'<text x="{x.at(tick)}" y="{_BOTTOM + 18}" text-anchor="middle">{tick:g}</text>' for tick in x.ticks),
        f'<text x="{(_LEFT + right) / 2}" y="{_BOTTOM + 38}" text-anchor="middle">{escape(x_title)}</text>',
        f'<text transform="translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)" text-anchor="middle">'
        f"{escape(y_title)}</text>",
    ]


def _stroke(line: Series) -> str:
    colour = _COLOURS[line.colour % len(_COLOURS)] if isinstance(line.colour, int) else line.colour
    return f'fill="none" stroke="{escape(colour)}" stroke-width="2.2" stroke-linecap="round"'


def _dashes(line: Series) -> str:
    return ' stroke-dasharray="5 5"' if line.dashed else ""


def _line(line: Series, x_axis: _Axis, y_axis: _Axis) -> str:
    points = " ".join(
        f"{x_axis.at(x)},{y_axis.at(y)}" for x, y in zip(line.x, line.y, strict=True) if not math.isnan(y)
    )
    polyline = f'<polyline points="{points}" {_stroke(line)}{_dashes(line)}/>'
    if not line.spread:
        return polyline
    bars = "".join(
        f"M{x_axis.at(x)} {y_axis.at(y - spread)}V{y_axis.at(y + spread)}"
        for x, y, spread in zip(line.x, line.y, line.spread, strict=True)
    )
    return f'{polyline}<path d="{bars}" {_stroke(line)}/>'


def _legend_entry(line: Series, index: int) -> str:
    top = _LEGEND_TOP + _LEGEND_STEP * index
    sample = f'<path d="M{_LEFT} {top - 4}h26" {_stroke(line)}{_dashes(line)}/>'
    return f'{sample}<text x="{_LEFT + 34}" y="{top}">{escape(line.name)}</text>'
