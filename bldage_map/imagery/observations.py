"""Sort the rasters' layers into observations: six bands of one view, with their quality flags."""

from __future__ import annotations

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from bldage_map.errors import InputError
from bldage_map.imagery.landsat import BAND_NUMBERS, BANDS, SENSOR_YEARS
from bldage_map.imagery.names import OTHER, NameFacts, are_positions, is_spread, parse_name, without_band
from bldage_map.imagery.sources import Raster
from bldage_map.settings.files import ImageryFile

_DECLARE = (
    "Name the bands like 1985_blue, or declare them with --years 1985-2020 and --bands blue,green,red,nir,swir1,swir2"
)
_NAME_THE_FILES = "Put one year in each file's name, like city_1985.tif, or name the bands like 1985_blue"
_LONGEST_PLAIN_FOLDER_NAME = len("landsat_8_1985")


@dataclass(frozen=True, kw_only=True)
class Layer:
    """One plane of a raster, and the band that it holds."""

    raster: Raster
    index: int
    band: str
    facts: NameFacts

    @property
    def name(self) -> str:
        header = self.raster.header
        return f"{header.name} {header.layer_names[self.index]}".strip()


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    """One view of the ground. `layers` holds its six bands and any quality layers, by name."""

    year: int
    date: datetime.date | None
    sensor: str | None
    layers: dict[str, Layer]


def find_observations(rasters: Sequence[Raster], file: ImageryFile) -> list[Observation]:
    """The observations in order of year. A layout that `file` declares outranks the names."""
    views = defaultdict(list)
    for raster in rasters:
        if len(rasters) > 1 and is_spread(PurePath(raster.header.name).stem):
            continue
        for layer in _layers(raster, file, alone=len(rasters) == 1):
            views[layer.facts.year, layer.facts.date, layer.facts.scene].append(layer)
    if not views:
        raise _no_bands_error(rasters)
    observations = [_observation(group) for layers in views.values() for group in _separated(layers)]
    return sorted(observations, key=lambda observation: observation.year)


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
    from_path = _path_facts(header.name)
    only_counted = layer_count > 1 and are_positions(header.layer_names)
    named = [NameFacts() if only_counted else parse_name(name) for name in header.layer_names]
    declared = _declared_facts(raster, named, file, alone)
    if layer_count > 1 and any(own.band for own in named):
        from_path = replace(from_path, band=None)
    layers = []
    for index, (name, own) in enumerate(zip(header.layer_names, named, strict=True)):
        if layer_count == 1 and from_path.band and isinstance(own.band, int):
            own = replace(own, band=None)  # "Band 1" is what many programs call any lone band.
        facts = declared[index].completed_by(own).completed_by(from_path)
        if facts.band in (None, OTHER):
            continue
        if facts.year is None:
            remedy = _DECLARE if alone else _NAME_THE_FILES
            raise InputError(f"Cannot tell the year of band {index + 1} {name!r} in {header.name}. {remedy}.")
        if band := _band_name(facts, file.sensor, f"{header.name} {name}".strip()):
            layers.append(Layer(raster=raster, index=index, band=band, facts=facts))
    if not layers and not alone and from_path.year and layer_count >= len(BANDS):
        raise InputError(f"Cannot tell which bands {header.name} holds. {_DECLARE}.")
    return layers


def _path_facts(name: str) -> NameFacts:
    path = PurePath(name)
    facts = parse_name(path.stem)
    if facts.level and facts.level.startswith("l1"):
        raise InputError(f"{name} is a Level-1 scene. Download the Level-2 product (L2SP or L2SR) instead.")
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


def _band_name(facts: NameFacts, declared_sensor: str | None, name: str) -> str | None:
    if not isinstance(facts.band, int):
        return facts.band
    flying = [sensor for sensor, years in SENSOR_YEARS.items() if facts.year in years]
    if not flying:
        raise InputError(f"{name} is from {facts.year}, before Landsat 4. Leave out years before 1982.")
    if facts.sensor in flying:
        return BAND_NUMBERS[str(facts.sensor)].get(facts.band)
    if "oli" in flying and len(flying) > 1:
        if declared_sensor is None:
            raise InputError(
                f"{name} is band {facts.band} of {facts.year}, when Landsat 7 and 8 numbered their bands "
                "differently. Say which with --sensor etm or --sensor oli."
            )
        return BAND_NUMBERS[declared_sensor].get(facts.band)
    return BAND_NUMBERS[flying[0]].get(facts.band)


def _separated(layers: list[Layer]) -> list[list[Layer]]:
    """Layers of one date are one observation, unless a band repeats: then the rest of the name decides."""
    if len({layer.band for layer in layers}) == len(layers):
        return [layers]
    groups = defaultdict(list)
    for layer in layers:
        groups[without_band(layer.name)].append(layer)
    return list(groups.values())


def _observation(layers: list[Layer]) -> Observation:
    facts = layers[0].facts
    by_band = {layer.band: layer for layer in layers}
    if len(by_band) < len(layers):
        twice = next(layer for layer in layers if by_band[layer.band] is not layer)
        raise InputError(f"{twice.name} gives the {twice.band} band of {facts.year} more than once. {_DECLARE}.")
    if missing := [band for band in BANDS if band not in by_band]:
        raise InputError(
            f"{facts.date or facts.year} has no {', '.join(missing)} band beside {layers[0].name}. Every "
            f"image needs {', '.join(BANDS)}: add what is missing, or declare the layout with --bands."
        )
    assert facts.year is not None
    sensor = facts.sensor if facts.sensor and facts.year in SENSOR_YEARS[facts.sensor] else None
    return Observation(year=facts.year, date=facts.date, sensor=sensor, layers=by_band)
