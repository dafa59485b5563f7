"""A place's picture: true-colour chips year by year, above its pixel's NDVI and brightness.

It is SVG in two parts. The frame is the same for all places, so a file holds it once; each place adds its drawing.
"""

from __future__ import annotations

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bldage_map.arrays import Array
from bldage_map.assessment.chips import CHIP_HALO, CHIP_SIDE
from bldage_map.features.bands import BLUE, GREEN, RED
from bldage_map.features.spectral import RATIO_NAMES, RATIO_WEIGHTS, ratio

# Lengths are in screen pixels.
_LARGEST_ZOOM = 8
_CHIPS_WIDTH = 620
_CHIPS_HEIGHT = 280
# In image pixels: the room beside a chip, and above it for its year.
_GAP = 1
_CAPTION = 3
_AXIS_WIDTH = 38
_CURVE_HEIGHT = 56
_CURVE_GAP = 20
_MOST_TICKS = 10
_HEADROOM = 1.15
_LEAST_STRETCH = 0.08
_GAMMA = 0.7
# Enough for chips of one place, and a third of the size of full colour.
_PALETTE_SIZE = 64
_WHITE = 255


@dataclass(frozen=True, kw_only=True)
class _Curve:
    """Its axis spans at least `least_span`, so that noise does not look like change."""

    ratio_name: str
    title: str
    colour: str
    least_span: float


_CURVES = (
    _Curve(ratio_name="ndvi", title="NDVI (greenness) of the marked pixel", colour="#1b7837", least_span=0.3),
    _Curve(ratio_name="brightness", title="Brightness", colour="#8c510a", least_span=0.2),
)


class PictureLayout:
    """Where each year's chip and each curve lie. With fewer years, the chips are larger."""

    def __init__(self, years: tuple[int, ...]) -> None:
        self.years = years
        for zoom in range(_LARGEST_ZOOM, 2, -1):
            self.zoom = zoom
            self.columns = _CHIPS_WIDTH // (zoom * (CHIP_SIDE + _GAP))
            rows = math.ceil(len(years) / self.columns)
            self.mosaic_shape = (rows * (CHIP_SIDE + _CAPTION), self.columns * (CHIP_SIDE + _GAP))
            if self.mosaic_shape[0] * zoom <= _CHIPS_HEIGHT:
                break
        self.chips_height = self.mosaic_shape[0] * self.zoom
        self.width = self.mosaic_shape[1] * self.zoom
        self.height = self._curve_top(len(_CURVES))
        self.year_x = np.interp(years, (years[0], years[-1]), (_AXIS_WIDTH + 16, self.width - 20)).round().astype(int)

    def frame(self) -> tuple[str, str]:
        """What goes before a place's drawing, and after it."""
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{self.width}" '
            f'height="{self.height}" viewBox="0 0 {self.width} {self.height}" font-family="sans-serif" font-size="11">'
            f'<rect width="{self.width}" height="{self.height}" fill="white"/>'
        )
        axes = "".join(self._axes(number, curve) for number, curve in enumerate(_CURVES))
        marks = "".join(self._chip_marks(index) for index in range(len(self.years)))
        return opening + axes, marks + "</svg>"

    def draw(self, chip: Array) -> str:
        """A place's own part, from its reflectance, (year, band, y, x)."""
        png = base64.b64encode(self._mosaic(chip)).decode()
        image = (
            f'<image width="{self.width}" height="{self.chips_height}" image-rendering="optimizeSpeed" '
            f'xlink:href="data:image/png;base64,{png}"/>'
        )
        series = np.ascontiguousarray(chip[..., CHIP_HALO, CHIP_HALO].T[..., None])
        return image + "".join(self._line(number, curve, series) for number, curve in enumerate(_CURVES))

    def chip_corner(self, index: int) -> tuple[int, int]:
        """The row and column in the mosaic at which a year's chip begins."""
        row, column = divmod(index, self.columns)
        return row * (CHIP_SIDE + _CAPTION) + _CAPTION, column * (CHIP_SIDE + _GAP)

    def _mosaic(self, chip: Array) -> bytes:
        mosaic = np.full((*self.mosaic_shape, 3), _WHITE, np.uint8)
        for index, colours in enumerate(_true_colour(chip)):
            row, col = self.chip_corner(index)
            mosaic[row : row + CHIP_SIDE, col : col + CHIP_SIDE] = colours
        png = io.BytesIO()
        Image.fromarray(mosaic).quantize(_PALETTE_SIZE, Image.Quantize.FASTOCTREE).save(png, "PNG")
        return png.getvalue()

    def _chip_marks(self, index: int) -> str:
        """The chip's year, and a box just outside its middle pixel."""
        top, left = (self.zoom * edge for edge in self.chip_corner(index))
        inset = CHIP_HALO * self.zoom - 1.5
        side = self.zoom + 3
        return (
            f'<text x="{left}" y="{top - 2}">{self.years[index]}</text>'
            f'<rect x="{left + inset}" y="{top + inset}" width="{side}" height="{side}" fill="none" stroke="#00ffff"/>'
        )

    def _curve_top(self, number: int) -> int:
        return self.chips_height + _CURVE_GAP + number * (_CURVE_HEIGHT + _CURVE_GAP)

    def _axes(self, number: int, curve: _Curve) -> str:
        top = self._curve_top(number)
        parts = [f'<text x="{_AXIS_WIDTH}" y="{top - 5}" fill="{curve.colour}">{curve.title}</text>']
        for year, x in zip(self.years, self.year_x, strict=True):
            is_tick = year % 5 == 0 or len(self.years) <= _MOST_TICKS
            parts.append(f'<path d="M{x} {top}v{_CURVE_HEIGHT}" stroke="{"#bbb" if is_tick else "#eee"}"/>')
            if is_tick and curve is _CURVES[-1]:
                parts.append(f'<text x="{x}" y="{top + _CURVE_HEIGHT + 14}" text-anchor="middle">{year}</text>')
        return "".join(parts)

    def _line(self, number: int, curve: _Curve, series: Array) -> str:
        """A dot for each year that was seen, joined, and the ends of the axis."""
        values = np.empty(series.shape[1:], np.float32)
        ratio(series, RATIO_WEIGHTS[RATIO_NAMES.index(curve.ratio_name)].astype(np.float32), values)
        is_seen = ~np.isnan(series[0, :, 0])
        if not is_seen.any():
            return ""
        values = values[is_seen, 0]
        margin = max(0, curve.least_span - np.ptp(values)) / 2
        low = values.min() - margin
        high = values.max() + margin
        top = self._curve_top(number)
        bottom = top + _CURVE_HEIGHT
        heights = np.interp(values, (low, high), (bottom, top)).round().astype(int)
        points = [f"{x} {y}" for x, y in zip(self.year_x[is_seen].tolist(), heights.tolist(), strict=True)]
        return (
            f'<g stroke="{curve.colour}" fill="none"><path d="M{" ".join(points)}"/>'
            f'<path d="M{"h.1M".join(points)}h.1" stroke-width="4" stroke-linecap="round"/></g>'
            f'<text y="{top + 8}">{high:.2f}</text><text y="{bottom}">{low:.2f}</text>'
        )


def _true_colour(chip: Array) -> Array:
    """(year, y, x, colour). One stretch serves all years and colours, so that only the ground changes a chip."""
    colours = np.moveaxis(chip[:, [RED, GREEN, BLUE]], 1, -1)
    is_seen = ~np.isnan(colours)
    if not is_seen.any():
        return np.full(colours.shape, _WHITE, np.uint8)
    by_year = colours[is_seen.any(axis=(1, 2, 3))].reshape(-1, CHIP_SIDE * CHIP_SIDE * 3)
    darkest = np.median(np.nanmin(by_year, axis=1))
    # A typical year's, since an unmasked cloud would turn all the others black.
    brightest = _HEADROOM * np.median(np.nanmax(by_year, axis=1))
    stretched = np.clip((colours - darkest) / max(brightest - darkest, _LEAST_STRETCH), 0, 1) ** _GAMMA
    return np.where(is_seen, stretched * _WHITE, _WHITE).astype(np.uint8)
