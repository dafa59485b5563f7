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

_DECLARE = (
    "Name the bands like 1985_blue, or declare them with --years 1985-2020 and --bands blue,green,red,nir,swir1,swir2"
)
_NAME_THE_FILES = "Put one year in each file's name, like city_1985.tif, or name the bands like 1985_blue"


@dataclass(frozen=True)
class Declared:
    """The layout as the user states it. It outranks the names."""

    years: tuple[int, ...] = ()
    bands: tuple[str, ...] = ()
    band_major: bool = False
    sensor: str | None = None


@dataclass(frozen=True)
class Layer:
    raster: Raster
    index: int
    band: str
    facts: NameFacts

    @property
    def name(self) -> str:
        header = self.raster.header
        return f"{header.name} {header.layer_names[self.index]}".strip()


@dataclass(frozen=True, eq=False)
class Observation:
    year: int
    date: datetime.date | None
    sensor: str | None
    layers: dict[str, Layer]


def find_observations(rasters: Sequence[Raster], declared: Declared) -> list[Observation]:
    views = defaultdict(list)
    for raster in rasters:
        if len(rasters) > 1 and is_spread(PurePath(raster.header.name).stem):
            continue
        for layer in _layers(raster, declared, alone=len(rasters) == 1):
            views[layer.facts.year, layer.facts.date, layer.facts.scene].append(layer)
    if not views:
        names = [name for name in rasters[0].header.layer_names[:6] if name] if rasters else []
        found = f"Its bands are named {', '.join(names)}" if names else "Its bands have no names"
        subject = rasters[0].header.name if rasters else "the imagery"
        raise InputError(f"Found no Landsat reflectance bands in {subject}. {found}. {_DECLARE}.")
    observations = [_observation(group) for layers in views.values() for group in _separated(layers)]
    return sorted(observations, key=lambda observation: observation.year)


def _layers(raster: Raster, declared: Declared, alone: bool) -> list[Layer]:
    header = raster.header
    around = _path_facts(header.name)
    counted = len(header.layer_names) > 1 and are_positions(header.layer_names)
    named = [NameFacts() if counted else parse_name(name) for name in header.layer_names]
    stated = _declared_facts(raster, named, declared, alone)
    if len(named) > 1 and any(own.band for own in named):
        around = replace(around, band=None)
    layers = []
    for index, (name, own) in enumerate(zip(header.layer_names, named, strict=True)):
        if len(header.layer_names) == 1 and around.band and isinstance(own.band, int):
            own = replace(own, band=None)  # "Band 1" is what many programs call any lone band.
        facts = stated[index].completed_by(own).completed_by(around)
        if facts.band in (None, OTHER):
            continue
        if facts.year is None:
            remedy = _DECLARE if alone else _NAME_THE_FILES
            raise InputError(f"Cannot tell the year of band {index + 1} {name!r} in {header.name}. {remedy}.")
        if band := _band_name(facts, declared.sensor, f"{header.name} {name}".strip()):
            layers.append(Layer(raster, index, band, facts))
    if not layers and not alone and around.year and len(header.layer_names) >= len(BANDS):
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
    plain = len(path.parent.name) <= len("landsat_8_1985") or folder.scene
    return facts.completed_by(folder) if plain else facts


def _declared_facts(raster: Raster, named: list[NameFacts], declared: Declared, alone: bool) -> list[NameFacts]:
    count = len(named)
    if declared.years and not declared.bands and count > 1 and any(own.band in BANDS for own in named):
        return _years_in_turn(raster, named, declared.years, alone)
    years: Sequence[int | None] = declared.years or [None]
    bands: Sequence[str | int | None] = [_declared_band(band) for band in declared.bands] or [None]
    for some_years, some_bands in ((years, bands), ([None], bands), (years, [None])):
        if len(some_years) * len(some_bands) == count:
            if declared.band_major:
                return [NameFacts(year, band=band) for band in some_bands for year in some_years]
            return [NameFacts(year, band=band) for year in some_years for band in some_bands]
    if declared.years and not declared.bands and count % len(years) == 0:
        each = count // len(years)
        return [NameFacts(years[i % len(years) if declared.band_major else i // each]) for i in range(count)]
    if (declared.years or declared.bands) and (alone or count > 1):
        raise InputError(
            f"{raster.header.name} has {count} bands, but --years and --bands declare {len(declared.years)} "
            f"years and {len(declared.bands)} bands. Declare every band, with any word for those to ignore."
        )
    return [NameFacts()] * count


def _declared_band(word: str) -> str | int:
    return parse_name(f"B{word}" if word.isdecimal() else word).band or OTHER


def _years_in_turn(raster: Raster, named: list[NameFacts], years: Sequence[int], alone: bool) -> list[NameFacts]:
    """Each band's first layer takes the first year, and so on, however the bands are interleaved."""
    for band, count in Counter(own.band for own in named).items():
        if band in BANDS and count != len(years):
            remedy = "Declare a year for each" if alone else f"Leave out --years. {_NAME_THE_FILES}"
            raise InputError(
                f"{raster.header.name} has {count} {band} bands, but --years declares {len(years)} years. {remedy}."
            )
    turns = {own.band: iter(years) for own in named}
    return [NameFacts(next(turns[own.band], years[-1])) for own in named]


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
    facts, by_band = layers[0].facts, {layer.band: layer for layer in layers}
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
    return Observation(facts.year, facts.date, sensor, by_band)
