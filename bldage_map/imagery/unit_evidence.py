"""Decide each raster's units from what the user declares, its tags, its names and a sample of its values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.layers import Layer
from bldage_map.imagery.names import PRE_COLLECTION, is_surface_reflectance
from bldage_map.imagery.observations import Observation
from bldage_map.imagery.sources import Header, Raster
from bldage_map.imagery.units import (
    COUNTS,
    EIGHT_BIT,
    UNITS,
    UNITS_TAG,
    Units,
    is_plausible,
    named_units,
    tagged_units,
    units_from_values,
)

# A year of snow or cloud can read this high.
_BRIGHTEST_REFLECTANCE = 1.6
# OLI's Level-1 count for no reflectance.
_LEVEL_1_BLACK = 5000

_ENOUGH_VALUES_A_YEAR = 600
_MOST_VALUES_A_PLANE = 1000
_MOST_LAYERS_A_YEAR = 4 * len(BANDS)
_WINDOW_SIDE = 256
_WINDOWS_FOR_AN_EMPTY_YEAR = 4
# A plane with this many values is thinned before it is searched, by a prime step that follows no column.
_DENSE_PLANE_VALUES = 20_000
_THINNING_STEP = 31
# Values from these outwards are untagged fill, like -9999.
_LOW_FILL = -9000
_HIGH_FILL = 65535


class _Verdict(NamedTuple):
    """The units and what decided them, or else the values that left them open."""

    units: Units | None
    basis: str = ""
    doubtful: Array | None = None


def decide_units(
    observations: Sequence[Observation], declared: str | None
) -> tuple[dict[tuple[Raster, int], Units], str]:
    """Units for each raster and year, and what decided them.

    They may differ, since folders and stacks get put together from different exports.
    """
    layers: dict[Raster, dict[int, list[Layer]]] = defaultdict(lambda: defaultdict(list))
    for observation in observations:
        for band in BANDS:
            layer = observation.layers[band]
            layers[layer.raster][observation.year].append(layer)
    verdicts = {
        (raster, year): verdict
        for raster, by_year in layers.items()
        for year, verdict in _raster_units(raster, by_year, declared).items()
    }
    usual = _usual_units(verdicts)
    basis = ", ".join(sorted({verdict.basis for verdict in verdicts.values() if verdict.units}))
    return {key: verdict.units or usual for key, verdict in verdicts.items()}, basis


def _usual_units(verdicts: dict[tuple[Raster, int], _Verdict]) -> Units:
    """The units for years that do not show their own, provided that the others agree and the values allow it."""
    found = {verdict.units for verdict in verdicts.values() if verdict.units}
    unsettled = {key: verdict.doubtful for key, verdict in verdicts.items() if verdict.doubtful is not None}
    if not found and not unsettled:
        raster, _ = next(iter(verdicts))
        raise InputError(f"{raster.header.name} holds no data: every pixel is empty. Export it again.")
    agreed = len(found) == 1 and len(unsettled) * 2 <= len(verdicts)
    for (raster, year), sample in unsettled.items():
        if not agreed or not is_plausible(next(iter(found)), sample, _BRIGHTEST_REFLECTANCE):
            raise InputError(
                f"Cannot tell the units of {raster.header.name}, whose values for {year} run {_range(sample)}. If it "
                f"is Landsat imagery, give --units as one of {', '.join(UNITS)}, or rescale it to one of them "
                "(Collection 2 reflectance is count x 0.0000275 - 0.2)."
            )
    if EIGHT_BIT in found and len(found) > 1:
        odd = next(raster for (raster, _), verdict in verdicts.items() if verdict.units == EIGHT_BIT)
        raise InputError(
            f"{odd.header.name} has 8-bit counts, but other images are calibrated, and the two cannot be "
            "compared. Use one product for all years."
        )
    return min(found, key=lambda units: units.name)


def _range(sample: Array) -> str:
    low, high = np.percentile(sample, [2, 98])
    return f"from {low:g} to {high:g}"


def _raster_units(raster: Raster, by_year: dict[int, list[Layer]], declared: str | None) -> dict[int, _Verdict]:
    header = raster.header
    first_year = next(iter(by_year.values()))
    if not declared and UNITS_TAG in header.tags and header.dtype == "uint16":
        return dict.fromkeys(by_year, _Verdict(named_units(header.tags[UNITS_TAG]), "tags"))
    if not declared and first_year[0].facts.level in ("l2sp", "l2sr") and header.dtype == "uint16":
        return dict.fromkeys(by_year, _Verdict(COUNTS, "USGS product names"))
    samples = _sample_values(raster, by_year)
    return {year: _verdict(layers[0], samples[year], declared) for year, layers in by_year.items()}


def _verdict(layer: Layer, sample: Array, declared: str | None) -> _Verdict:
    header = layer.raster.header
    tagged = tagged_units(*header.scales[layer.index])
    if not sample.size:
        return _Verdict(None)
    if declared:
        if not is_plausible(named_units(declared), sample):
            raise InputError(
                f"{layer.name} runs {_range(sample)}, which cannot be {declared}. Correct --units, or leave it out."
            )
        return _Verdict(named_units(declared), "--units")
    # Tags outlive rescaling, so they count only if the values agree.
    if tagged and is_plausible(tagged, sample):
        return _Verdict(tagged, "tags")
    _refuse_level_1_counts(layer, sample)
    if header.dtype == "uint8" and sample.max() > 8:
        return _Verdict(EIGHT_BIT, "values")
    if units := units_from_values(sample):
        return _Verdict(units, "values")
    return _Verdict(None, doubtful=sample)


def _refuse_level_1_counts(layer: Layer, sample: Array) -> None:
    """OLI's fill the same range as Collection 2's, on another scale, so only the name can tell them apart."""
    level = layer.facts.level or ""
    if not level.startswith(("l1", PRE_COLLECTION)) or is_surface_reflectance(PurePath(layer.name).name):
        return
    if np.percentile(sample, 2) >= _LEVEL_1_BLACK:
        raise InputError(
            f"{layer.name} has the name and the values of a Level-1 scene. Download the Level-2 product (L2SP or "
            "L2SR) instead or, if this is one, give --units counts."
        )


def _sample_values(raster: Raster, by_year: dict[int, list[Layer]]) -> dict[int, Array]:
    """Non-zero values of each year, from the middle outwards until every year has enough."""
    found: dict[int, list[Array]] = {year: [np.empty(0)] for year in by_year}
    for tried, window in enumerate(_windows_from_middle(raster.header)):
        wanting = [year for year, parts in found.items() if sum(map(len, parts)) < _ENOUGH_VALUES_A_YEAR]
        if not wanting:
            break
        # A year that stays empty where others have data is probably empty everywhere.
        if tried >= _WINDOWS_FOR_AN_EMPTY_YEAR and len(wanting) < len(by_year):
            break
        layers = [(year, layer) for year in wanting for layer in by_year[year][:_MOST_LAYERS_A_YEAR]]
        planes = raster.read([layer.index for _, layer in layers], window)
        for (year, _), plane in zip(layers, planes, strict=True):
            found[year].append(_some_values(plane))
    return {year: np.concatenate(parts) for year, parts in found.items()}


def _some_values(plane: Array) -> Array:
    values = plane.ravel()
    if np.count_nonzero(values) >= _DENSE_PLANE_VALUES:
        values = values[::_THINNING_STEP]
    values = values[(values != 0) & (values > _LOW_FILL) & (values < _HIGH_FILL)]
    step = 1 + len(values) // _MOST_VALUES_A_PLANE
    return np.array(values[::step], np.float64)


def _windows_from_middle(header: Header) -> list[Window]:
    """Small windows that follow the stored blocks."""
    block_height, block_width = header.block
    blocks_down = max(1, _WINDOW_SIDE**2 // (block_height * block_width))
    height = min(blocks_down * block_height, max(block_height, _WINDOW_SIDE))
    width = max(block_width, _WINDOW_SIDE)
    whole = header.grid.window
    return sorted(whole.split(height, width), key=lambda window: _distance_to_middle(window, whole))


def _distance_to_middle(window: Window, whole: Window) -> float:
    down = window.row + (window.height - whole.height) / 2
    across = window.col + (window.width - whole.width) / 2
    return down**2 + across**2
