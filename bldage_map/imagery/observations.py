"""Sort the rasters' layers into observations: six bands of one view, with their quality flags."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from bldage_map.errors import InputError
from bldage_map.imagery.codings import CHOICES, CODING_OF_MASK, CODINGS, MASKS, NO_MASK, Coding, declared_coding
from bldage_map.imagery.landsat import BANDS, SENSOR_YEARS
from bldage_map.imagery.layers import DECLARE, Layer, find_layers, view_key, with_band_names, with_declared_bands
from bldage_map.imagery.names import is_auxiliary, without_band
from bldage_map.imagery.sources import Raster
from bldage_map.settings.files import ImageryFile


class CloudMask(NamedTuple):
    layer: Layer
    coding: Coding


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    """One view of the ground. `layers` holds its six bands and any quality layers, by name."""

    year: int
    date: datetime.date | None
    month: int | None
    sensor: str | None
    layers: dict[str, Layer]
    mask: CloudMask | None


def find_observations(rasters: Sequence[Raster], file: ImageryFile) -> list[Observation]:
    """The observations in order of year. A layout that `file` declares outranks the names."""
    declared_coding(file.quality)  # A misspelt one is an error even where no mask needs it.
    views = defaultdict(list)
    for raster in rasters:
        if len(rasters) > 1 and is_auxiliary(PurePath(raster.header.name).stem):
            continue
        for layer in find_layers(raster, file, alone=len(rasters) == 1):
            views[view_key(layer.facts)].append(layer)
    declared = [with_declared_bands(layers, file.bands) for layers in views.values()]
    named = with_band_names(declared, file.sensor)
    if not any(layer.band in BANDS for layers in named for layer in layers):
        raise _no_bands_error(rasters)
    observations = [_observation(group, file.quality) for layers in named for group in _separated(layers)]
    return sorted(observations, key=lambda observation: observation.year)


def _no_bands_error(rasters: Sequence[Raster]) -> InputError:
    subject = "the imagery"
    names = []
    if rasters:
        subject = rasters[0].header.name
        names = [name for name in rasters[0].header.layer_names[: len(BANDS)] if name]
    found = f"Its bands are named {', '.join(names)}" if names else "Its bands have no names"
    return InputError(f"Found no Landsat reflectance bands in {subject}. {found}. {DECLARE}.")


def _separated(layers: list[Layer]) -> list[list[Layer]]:
    """Layers of one date are one observation, unless a band repeats: then the rest of the name decides."""
    bands = [layer.band for layer in layers if layer.band in BANDS]
    if len(set(bands)) == len(bands):
        return [layers] if layers else []
    groups = defaultdict(list)
    for layer in layers:
        groups[without_band(layer.name)].append(layer)
    images = [group for group in groups.values() if any(layer.band in BANDS for layer in group)]
    # A mask may be named unlike its images, as oa_fmask is beside nbar_red and nbart_red.
    loose = [layer for group in groups.values() if group not in images for layer in group]
    return [group if any(layer.band in MASKS for layer in group) else group + loose for group in images]


def _observation(layers: list[Layer], quality: str | None) -> Observation:
    facts = layers[0].facts
    mask = _cloud_mask([layer for layer in layers if layer.band in MASKS], quality)
    used = [layer for layer in layers if layer.band not in MASKS or (mask and layer is mask.layer)]
    by_band = {layer.band: layer for layer in used}
    if len(by_band) < len(used):
        twice = next(layer for layer in used if by_band[layer.band] is not layer)
        raise InputError(f"{twice.name} gives the {twice.band} band of {facts.year} more than once. {DECLARE}.")
    if missing := [band for band in BANDS if band not in by_band]:
        raise InputError(
            f"{facts.date or facts.year} has no {', '.join(missing)} band beside {layers[0].name}. Every "
            f"image needs {', '.join(BANDS)}: add what is missing, declare the layout with --bands, or say "
            "with --sensor whose band numbers the names use."
        )
    assert facts.year is not None
    sensor = facts.sensor if facts.sensor and facts.year in SENSOR_YEARS[facts.sensor] else None
    # In names like 1990_1_blue and 1990_2_green, the number is no month.
    months = {by_band[band].facts.month for band in BANDS}
    month = months.pop() if len(months) == 1 else None
    return Observation(year=facts.year, date=facts.date, month=month, sensor=sensor, layers=by_band, mask=mask)


def _cloud_mask(masks: list[Layer], quality: str | None) -> CloudMask | None:
    """The best known of an observation's masks."""
    if not masks:
        return None
    best, *others = sorted(masks, key=lambda layer: MASKS.index(layer.band))
    if others and others[0].band == best.band:
        raise InputError(
            f"{best.name} and {others[0].name} could each be the cloud mask of one image. Keep one, "
            f"or give --quality as {NO_MASK} to use neither."
        )
    if declared := declared_coding(quality):
        return CloudMask(best, declared)
    if best.band not in CODING_OF_MASK:
        raise InputError(
            f"{best.name} seems to be a cloud mask, but archives code such layers differently. "
            f"Give --quality as {CHOICES}."
        )
    return CloudMask(best, CODINGS[CODING_OF_MASK[best.band]])
