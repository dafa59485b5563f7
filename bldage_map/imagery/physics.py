"""Check that a stack's spectra can be those of the ground, under the layout and units that it was given.

Snow, cloud, haze, water and desert all pass. Only what no surface does is refused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bldage_map.arrays import Array, Counts
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE
from bldage_map.imagery.observations import Observation, find_observations
from bldage_map.imagery.quality import clear_pixels
from bldage_map.imagery.stack import Stack
from bldage_map.imagery.units import FORTY_THOUSANDTHS, NO_OFFSET, TEN_THOUSANDTHS, units_from_values
from bldage_map.settings.files import ImageryFile

_MOST_VIEWS = 8
_MOST_PIXELS = 2000
_FEWEST_PIXELS = 30
_WINDOW_SIDE = 128
_SATURATION_CODE = 65535
# Where to look for pixels, as shares of the height and width.
_PLACES = ((0.5, 0.5), (0.3, 0.3), (0.7, 0.7), (0.3, 0.7), (0.7, 0.3))
# How many times as orderly the other layout must be: far more, if bands agree better in the declared one.
_CLEARLY_BETTER = 2.0
_FAR_BETTER = 3.0
# Blue, green and red rise and fall together on any ground, and so do the two SWIR bands.
_KINDRED_BANDS = ([0, 1, 4], [1, 2, 5])


class _Sample(NamedTuple):
    """Some pixels of one view, (band, pixel)."""

    view: Observation
    counts: Counts

    @property
    def reflectance(self) -> Array:
        return self.counts * SCALE + OFFSET


class _Disorder(NamedTuple):
    """How far each band's level drifts between years, and how far kindred bands disagree within one."""

    drift: float
    disagreement: float

    @property
    def total(self) -> float:
        return (self.drift + 0.02) * (self.disagreement + 0.02)

    def is_clearly_worse(self, other: _Disorder) -> bool:
        # Years of snow or haze drift too, but their bands still agree.
        agrees_better = self.disagreement < 0.8 * other.disagreement
        return self.total > other.total * (_FAR_BETTER if agrees_better else _CLEARLY_BETTER)


def require_land(stack: Stack, file: ImageryFile) -> None:
    if file.years and file.bands:
        _require_likelier_layout(stack, file)
    if stack.is_eight_bit:
        return
    samples = _samples(stack, stack.observations)
    faults = [_fault(sample) for sample in samples]
    counted = Counter(faults)
    for sample, fault in zip(samples, faults, strict=True):
        # Weather can make one view look odd, but cannot make every band negative.
        is_negative = np.median(sample.reflectance, axis=1).max() < -0.02
        if fault and (is_negative or counted[fault] * 2 > len(samples)):
            layer = sample.view.layers["nir"]
            units = stack.units[layer.raster, sample.view.year]
            raise InputError(f"Read as {units.name}, {layer.raster.header.name} cannot show land: {fault}.")


def _fault(sample: _Sample) -> str | None:
    reflectance = sample.reflectance
    spectrum = np.median(reflectance, axis=1)
    if np.median(spectrum) < -0.05:
        likely = units_from_values(sample.counts) or TEN_THOUSANDTHS
        return f"its reflectance is negative. It was probably rescaled: give --units {likely.name}"
    if _lacks_offset(reflectance):
        return (
            "even its plants and water reflect 0.2 in every band, so the offset of -0.2 was probably left out. "
            f"Subtract it, or if the values are count x 0.0000275, give --units {NO_OFFSET.name}"
        )
    if _is_too_bright(reflectance):
        return (
            "it is brighter in NIR than any plant or soil. If it is reflectance x 40000, as GLAD's is, give "
            f"--units {FORTY_THOUSANDTHS.name}"
        )
    if oddity := _misplaced_band(spectrum):
        return f"{oddity}. Give the bands' true order with --bands, or whose numbers they have with --sensor"
    return None


def _is_too_bright(reflectance: Array) -> bool:
    """Only cloud, snow and salt are so bright in NIR. They are white, and snow is dark in SWIR."""
    blue, _, _, nir, swir1, _ = reflectance
    return bool(np.mean((nir > 0.75) & (blue < nir / 2) & (swir1 > 0.35)) > 0.15)


def _lacks_offset(reflectance: Array) -> bool:
    """Desert can be as bright, but plants and water in it are still dark in some band."""
    if np.percentile(reflectance, 5, axis=1).min() < 0.19:
        return False
    blue, green, red, nir, swir1, swir2 = reflectance + OFFSET
    plants = (nir > red + 0.1) & (red < blue + 0.06) & (red < 0.15)
    water = (np.maximum(swir1, swir2) < 0.02) & (swir1 < green) & (green < 0.15)
    # A desert's gardens are few, and would have negative red without the 0.2.
    return bool(np.mean(water) > 0.02 or (np.mean(plants) > 0.05 and np.percentile(red[plants], 10) > 0))


def _misplaced_band(spectrum: Array) -> str | None:
    blue, green, red, nir, swir1, swir2 = np.maximum(spectrum, 0)
    if blue > 2 * green + 0.05:
        return "blue is far brighter than green"
    if green > 2 * max(blue, red) + 0.05:
        return "green is far brighter than blue and red"
    if min(red, swir1) > 1.3 * nir + 0.03:
        return "NIR is far darker than both red and SWIR1"
    if swir2 > 1.3 * swir1 + 0.03:
        return "SWIR2 is far brighter than SWIR1"
    return None


def _require_likelier_layout(stack: Stack, file: ImageryFile) -> None:
    """Either order can give spectra that some ground might have, so the two are compared."""
    declared_layers = len(file.years) * len(file.bands)
    if any(len(raster.header.layer_names) != declared_layers for raster in stack.rasters):
        return
    other_views = find_observations(stack.rasters, file.but(band_major=not file.band_major))
    # A mask in the wrong place would hide the evidence.
    declared = _samples(stack, _unmasked(stack.observations))
    other = _samples(stack, _unmasked(other_views))
    if min(len(declared), len(other)) < 2:
        return
    if _disorder(declared, stack.is_eight_bit).is_clearly_worse(_disorder(other, stack.is_eight_bit)):
        remedy = "Leave out --band-major" if file.band_major else "Add --band-major"
        order = "all bands of one year" if file.band_major else "all years of one band"
        raise InputError(
            f"In the declared order, {stack.name} does not look like land. It seems to run through {order}, "
            f"then of the next. {remedy}."
        )


def _unmasked(views: Sequence[Observation]) -> list[Observation]:
    return [replace(view, mask=None) for view in views]


def _disorder(samples: list[_Sample], is_eight_bit: bool) -> _Disorder:
    # The floor keeps dark water from counting as a large relative change.
    values = [sample.counts if is_eight_bit else np.maximum(sample.reflectance, 0) + 0.05 for sample in samples]
    levels = np.log([np.median(bands, axis=1) for bands in values])
    drift = np.median(np.abs(levels - np.median(levels, axis=0)), axis=0).mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = np.nan_to_num([np.asarray(np.corrcoef(bands))[_KINDRED_BANDS] for bands in values])
    disagreement = 1 - np.median(correlations.mean(axis=1))
    return _Disorder(float(drift), float(disagreement))


def _samples(stack: Stack, views: Sequence[Observation]) -> list[_Sample]:
    """The clear pixels of a small window, for a few views spread over the years."""
    chosen = np.linspace(0, len(views) - 1, _MOST_VIEWS).round().astype(int)
    wanting = [views[index] for index in np.unique(chosen)]
    samples = []
    for window in _windows(stack.grid.window):
        planes = stack.planes(wanting, window)
        for view in [view for view in wanting if all(view.layers[band] in planes for band in BANDS)]:
            counts = np.stack([stack.band_counts(view, band, planes) for band in BANDS])
            measured = (counts > 0) & (counts < _SATURATION_CODE)
            pixels = counts[:, measured.all(axis=0) & clear_pixels(view, planes)]
            if pixels.shape[1] >= _FEWEST_PIXELS:
                step = 1 + pixels.shape[1] // _MOST_PIXELS
                samples.append(_Sample(view, pixels[:, ::step]))
                wanting.remove(view)
    return samples


def _windows(whole: Window) -> list[Window]:
    height = min(whole.height, _WINDOW_SIDE)
    width = min(whole.width, _WINDOW_SIDE)
    corners = [(int(down * (whole.height - height)), int(across * (whole.width - width))) for down, across in _PLACES]
    return [Window(row, col, height, width) for row, col in dict.fromkeys(corners)]
