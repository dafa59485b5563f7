"""Open any form of imagery as a stack, or say why it cannot be one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.imagery.alignment import common_grid
from bldage_map.imagery.composite import growing_season
from bldage_map.imagery.discovery import open_sources
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.observations import Declared, Layer, Observation, find_observations
from bldage_map.imagery.sources import Raster
from bldage_map.imagery.stack import Stack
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
from bldage_map.public import public
from bldage_map.settings.files import ImageryFile
from bldage_map.settings.keywords import ImageryInput, ImageryOptions
from bldage_map.spelling import flag

MIN_YEARS = 3
MAX_PIXELS = 2_000_000_000
MAX_BLOCK_BYTES = 2**29
_ENOUGH_VALUES = 600
# A year of snow or cloud can read this high.
_BRIGHTEST_REFLECTANCE = 1.6


class _Verdict(NamedTuple):
    """The units and what decided them, or else the values that left them open."""

    units: Units | None
    basis: str = ""
    doubtful: Array | None = None


@public(ImageryOptions)
def open_stack(imagery: ImageryInput, **options: Unpack[ImageryOptions]) -> Stack:
    """Open a file, folder, pattern, URL or xarray object. Only headers and a few blocks are read."""
    return read_stack(ImageryFile.of(imagery, options))


def read_stack(file: ImageryFile) -> Stack:
    try:
        return _read_stack(file)
    except InputError as error:
        message = str(error)
        for key in file.reading_keys():
            message = message.replace(flag(key), flag(file.prefix + key))
        error.args = (message,)
        raise


def _read_stack(file: ImageryFile) -> Stack:
    name = file.name
    declared = Declared(file.years, file.bands, file.band_major, file.sensor)
    observations = find_observations(open_sources(file.data), declared)
    grid = common_grid([o.layers[band].raster.header.grid for o in observations for band in BANDS])
    if grid.height * grid.width > MAX_PIXELS:
        raise InputError(
            f"{name} spans {grid.width:,} x {grid.height:,} pixels; the limit is {MAX_PIXELS:,}. "
            "Check that all its files show one area, or map the area in parts."
        )
    season = file.season or growing_season(grid.centre_degrees[1])
    _check_blocks(observations)
    units, basis = _decide_units(observations, file.units)
    return Stack(name, grid, tuple(observations), units, basis, season)


def require_enough_years(years: Sequence[int], name: str) -> None:
    if len(years) < MIN_YEARS:
        raise InputError(
            f"{name} has images for {', '.join(map(str, years)) or 'no year'} only. Age shows as change over "
            f"time, so give at least {MIN_YEARS} years, as far apart as you can."
        )


def _check_blocks(observations: Sequence[Observation]) -> None:
    for raster in {layer.raster for o in observations for layer in o.layers.values()}:
        header = raster.header
        height, width = header.block
        if height * width * len(header.layer_names) * np.dtype(header.dtype).itemsize > MAX_BLOCK_BYTES:
            raise InputError(
                f"{header.name} is stored in strips or chunks of {width:,} x {height:,} pixels, too large to "
                "read in pieces. Rewrite it tiled: `gdal_translate -co TILED=YES -co COMPRESS=DEFLATE "
                "-co INTERLEAVE=BAND IN OUT`, or for a cube, with chunks of 256 x 256."
            )


def _decide_units(
    observations: Sequence[Observation], declared: str | None
) -> tuple[dict[tuple[Raster, int], Units], str]:
    """Units for each file and year, since folders and stacks get put together from different exports."""
    layers: dict[Raster, dict[int, list[Layer]]] = defaultdict(lambda: defaultdict(list))
    for observation in observations:
        for band in BANDS:
            layers[observation.layers[band].raster][observation.year].append(observation.layers[band])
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
        raise InputError(f"{next(iter(verdicts))[0].header.name} holds no data: every pixel is empty. Export it again.")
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
    return "from {:g} to {:g}".format(*np.percentile(sample, [2, 98]))


def _raster_units(raster: Raster, by_year: dict[int, list[Layer]], declared: str | None) -> dict[int, _Verdict]:
    header, first = raster.header, next(iter(by_year.values()))[0]
    if not declared and UNITS_TAG in header.tags and header.dtype == "uint16":
        return dict.fromkeys(by_year, _Verdict(named_units(header.tags[UNITS_TAG]), "tags"))
    if not declared and first.facts.level and header.dtype == "uint16":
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
    units = EIGHT_BIT if header.dtype == "uint8" and sample.max() > 8 else units_from_values(sample)
    return _Verdict(units, "values") if units else _Verdict(None, doubtful=sample)


def _sample_values(raster: Raster, by_year: dict[int, list[Layer]]) -> dict[int, Array]:
    """Non-zero values of each year, from the middle outwards until every year has enough."""
    grid, (block_height, block_width) = raster.header.grid, raster.header.block
    height = block_height * max(1, 2**16 // (block_height * block_width))
    windows = grid.window.split(min(height, max(block_height, 256)), max(block_width, 256))
    windows.sort(key=lambda window: _distance_to_middle(window, grid.window))
    found: dict[int, list[Array]] = {year: [np.empty(0)] for year in by_year}
    for tried, window in enumerate(windows):
        wanting = [year for year, parts in found.items() if sum(map(len, parts)) < _ENOUGH_VALUES]
        # A year that stays empty where others have data is probably empty everywhere.
        if not wanting or (tried >= 4 and len(wanting) < len(by_year)):
            break
        layers = [(year, layer) for year in wanting for layer in by_year[year][: 4 * len(BANDS)]]
        for (year, _), plane in zip(layers, raster.read([layer.index for _, layer in layers], window), strict=True):
            values = plane[plane != 0] if np.count_nonzero(plane) < 20_000 else plane.ravel()[::31]
            values = values[(values != 0) & (values > -9000) & (values < 65535)]
            found[year].append(values[:: 1 + len(values) // 1000].astype(np.float64))
    return {year: np.concatenate(parts) for year, parts in found.items()}


def _distance_to_middle(window: Window, whole: Window) -> float:
    rows, cols = 2 * window.row + window.height - whole.height, 2 * window.col + window.width - whole.width
    return float(rows**2 + cols**2)
