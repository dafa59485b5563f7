"""Sort the rasters' layers into observations: six bands of one view, with their quality flags."""

from __future__ import annotations

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

from bldage_map.errors import InputError
from bldage_map.imagery.codings import CHOICES, CODING_OF_MASK, CODINGS, MASKS, NO_MASK, Coding, declared_coding
from bldage_map.imagery.landsat import BAND_NUMBERS, BANDS, SENSOR_YEARS
from bldage_map.imagery.names import (
    OTHER,
    NameFacts,
    are_positions,
    is_auxiliary,
    is_surface_reflectance,
    parse_name,
    without_band,
)
from bldage_map.imagery.sources import Header, Raster
from bldage_map.settings.files import ImageryFile

_DECLARE = (
    "Name the bands like 1985_blue, or declare them with --years 1985-2020 and --bands blue,green,red,nir,swir1,swir2"
)
_NAME_THE_FILES = "Put one year in each file's name, like city_1985.tif, or name the bands like 1985_blue"
# No Landsat has a band of this number.
_SENTINEL_SWIR2 = 12
_LONGEST_PLAIN_FOLDER_NAME = len("landsat_8_1985")


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One plane of a raster, and the band that it holds."""

    raster: Raster
    index: int
    facts: NameFacts

    @property
    def band(self) -> str:
        return str(self.facts.band)

    @property
    def name(self) -> str:
        header = self.raster.header
        return f"{header.name} {header.layer_names[self.index]}".strip()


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
        for layer in _layers(raster, file, alone=len(rasters) == 1):
            views[_view_key(layer.facts)].append(layer)
    named = [_with_band_names(layers, file.sensor) for layers in views.values()]
    if not any(layer.band in BANDS for layers in named for layer in layers):
        raise _no_bands_error(rasters)
    observations = [_observation(group, file.quality) for layers in named for group in _separated(layers)]
    return sorted(observations, key=lambda observation: observation.year)


def _view_key(facts: NameFacts) -> tuple[object, ...]:
    return facts.year, facts.date, facts.scene


def _no_bands_error(rasters: Sequence[Raster]) -> InputError:
    subject = "the imagery"
    names = []
    if rasters:
        subject = rasters[0].header.name
        names = [name for name in rasters[0].header.layer_names[: len(BANDS)] if name]
    found = f"Its bands are named {', '.join(names)}" if names else "Its bands have no names"
    return InputError(f"Found no Landsat reflectance bands in {subject}. {found}. {_DECLARE}.")


def _layers(raster: Raster, file: ImageryFile, alone: bool) -> list[Layer]:
    """A raster's useful layers. What is declared comes first, then a layer's own name, then the path."""
    header = raster.header
    layer_count = len(header.layer_names)
    from_path = _path_facts(header)
    only_counted = layer_count > 1 and are_positions(header.layer_names)
    named = (
        [NameFacts()] * layer_count if only_counted else list(header.layer_facts or map(parse_name, header.layer_names))
    )
    declared = _declared_facts(raster, named, file, alone)
    # A file of several bands with Fmask in its name has been masked, and is no mask.
    is_masked = from_path.band in MASKS and layer_count > max(1, len(file.years))
    if is_masked or (layer_count > 1 and any(own.band for own in named)):
        from_path = replace(from_path, band=None)
    layers = []
    for index, (name, own) in enumerate(zip(header.layer_names, named, strict=True)):
        if layer_count == 1 and from_path.band and isinstance(own.band, int):
            own = replace(own, band=None)  # "Band 1" is what many programs call any lone band.
        if layer_count == 1 and from_path.band in CODING_OF_MASK and own.band not in CODING_OF_MASK:
            own = replace(own, band=None)
        facts = declared[index].completed_by(own).completed_by(from_path)
        if facts.band in (None, OTHER) or (facts.band in MASKS and (file.quality == NO_MASK or not facts.year)):
            continue
        if facts.year is None:
            remedy = _DECLARE if alone else _NAME_THE_FILES
            raise InputError(f"Cannot tell the year of band {index + 1} {name!r} in {header.name}. {remedy}.")
        layers.append(Layer(raster=raster, index=index, facts=facts))
    if not layers and not alone and from_path.year and layer_count >= len(BANDS):
        raise InputError(f"Cannot tell which bands {header.name} holds. {_DECLARE}.")
    return layers


def _path_facts(header: Header) -> NameFacts:
    path = PurePath(header.name)
    facts = parse_name(path.stem)
    # Collection 1's surface reflectance and masks keep the identifier of their Level-1 scene.
    is_ancillary = facts.band in (*MASKS, "qa_radsat", OTHER)
    is_level_2 = is_ancillary or any(map(is_surface_reflectance, (path.stem, *header.layer_names)))
    if facts.level and facts.level.startswith("l1") and not is_level_2:
        raise InputError(f"{header.name} is a Level-1 scene. Download the Level-2 product (L2SP or L2SR) instead.")
    if facts.band == OTHER and facts.year is None:
        facts = replace(facts, band=None)
    folder = parse_name(path.parent.name)
    # A folder speaks for its files only when it is named after nothing but a year, a band or a sensor.
    plain = len(path.parent.name) <= _LONGEST_PLAIN_FOLDER_NAME or folder.scene
    return facts.completed_by(folder) if plain else facts


def _declared_facts(raster: Raster, named: list[NameFacts], file: ImageryFile, alone: bool) -> list[NameFacts]:
    """What --years and --bands say of each layer."""
    count = len(named)
    if file.years and not file.bands and count > 1 and any(own.band in BANDS for own in named):
        return _years_in_turn(raster, named, file.years, alone)
    years: Sequence[int | None] = file.years or [None]
    bands: Sequence[str | int | None] = [_declared_band(band) for band in file.bands] or [None]
    # In a folder, a file may hold everything, one year or one band.
    for some_years, some_bands in ((years, bands), ([None], bands), (years, [None])):
        if len(some_years) * len(some_bands) == count:
            return _laid_out(some_years, some_bands, file.band_major)
    if file.years and not file.bands and count % len(years) == 0:
        unknown_bands = [None] * (count // len(years))
        return _laid_out(years, unknown_bands, file.band_major)
    if file.bands and not file.years and set(Counter(map(_view_key, named)).values()) == {len(bands)}:
        turns = {_view_key(own): iter(bands) for own in named}
        return [NameFacts(band=next(turns[_view_key(own)])) for own in named]
    if (file.years or file.bands) and (alone or count > 1):
        raise InputError(
            f"{raster.header.name} has {count} bands, but --years and --bands declare {len(file.years)} "
            f"years and {len(file.bands)} bands. Declare every band, with any word for those to ignore."
        )
    return [NameFacts()] * count


def _laid_out(years: Sequence[int | None], bands: Sequence[str | int | None], band_major: bool) -> list[NameFacts]:
    if band_major:
        return [NameFacts(year=year, band=band) for band in bands for year in years]
    return [NameFacts(year=year, band=band) for year in years for band in bands]


def _declared_band(word: str) -> str | int:
    name = f"B{word}" if word.isdecimal() else word
    return parse_name(name).band or OTHER


def _years_in_turn(raster: Raster, named: list[NameFacts], years: Sequence[int], alone: bool) -> list[NameFacts]:
    """Each band's first layer takes the first year, and so on, however the bands are interleaved."""
    for band, count in Counter(own.band for own in named).items():
        if band in BANDS and count != len(years):
            remedy = "Declare a year for each" if alone else f"Leave out --years. {_NAME_THE_FILES}"
            raise InputError(
                f"{raster.header.name} has {count} {band} bands, but --years declares {len(years)} years. {remedy}."
            )
    turns = {own.band: iter(years) for own in named}
    return [NameFacts(year=next(turns[own.band], years[-1])) for own in named]


def _with_band_names(layers: list[Layer], declared_sensor: str | None) -> list[Layer]:
    """One date's layers, with names in place of band numbers. Numbers of no use are left out."""
    numbered = [layer for layer in layers if isinstance(layer.facts.band, int)]
    numbers = {layer.facts.band for layer in numbered}
    named = [layer for layer in layers if isinstance(layer.facts.band, str)]
    for layer in numbered:
        numbering = BAND_NUMBERS[_numbering_sensor(layer, numbers, declared_sensor)]
        if band := numbering.get(int(layer.band)):
            named.append(replace(layer, facts=replace(layer.facts, band=band)))
    return named


def _numbering_sensor(layer: Layer, numbers: Set[object], declared: str | None) -> str:
    """The declared sensor, unless the image is known to be another's and has all of that one's band numbers."""
    year = layer.facts.year
    flying = [sensor for sensor, years in SENSOR_YEARS.items() if year in years]
    if not flying:
        raise InputError(f"{layer.name} is from {year}, before Landsat 4. Leave out years before 1982.")
    if layer.facts.sensor in flying:
        flying = [str(layer.facts.sensor)]
    if _SENTINEL_SWIR2 in numbers:
        raise InputError(f"{layer.name} is numbered like a band of Sentinel-2. Name each band with --bands.")
    is_open = "oli" in flying and len(flying) > 1
    if declared and (is_open or not numbers >= BAND_NUMBERS[flying[0]].keys()):
        return declared
    if is_open:
        raise InputError(
            f"{layer.name} is band {layer.band} of {year}, when Landsat 7 and 8 numbered their bands "
            "differently. Say which with --sensor etm or --sensor oli."
        )
    return flying[0]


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
        raise InputError(f"{twice.name} gives the {twice.band} band of {facts.year} more than once. {_DECLARE}.")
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
