"""Tell each raster layer's year and band, from what is declared and from its names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import PurePath

from bldage_map.errors import InputError
from bldage_map.imagery.codings import CODING_OF_MASK, MASKS, NO_MASK
from bldage_map.imagery.landsat import BAND_NUMBERS, BANDS, SENSOR_YEARS
from bldage_map.imagery.names import (
    OTHER,
    NameFacts,
    are_positions,
    is_surface_reflectance,
    parse_name,
)
from bldage_map.imagery.sources import Header, Raster
from bldage_map.settings.files import ImageryFile

DECLARE = (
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


def view_key(facts: NameFacts) -> tuple[object, ...]:
    return facts.year, facts.date, facts.scene


def find_layers(raster: Raster, file: ImageryFile, alone: bool) -> list[Layer]:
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
            remedy = DECLARE if alone else _NAME_THE_FILES
            raise InputError(f"Cannot tell the year of band {index + 1} {name!r} in {header.name}. {remedy}.")
        layers.append(Layer(raster=raster, index=index, facts=facts))
    if not layers and not alone and from_path.year and layer_count >= len(BANDS):
        raise InputError(f"Cannot tell which bands {header.name} holds. {DECLARE}.")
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
    if file.bands and not file.years and set(Counter(map(view_key, named)).values()) == {len(bands)}:
        turns = {view_key(own): iter(bands) for own in named}
        return [NameFacts(band=next(turns[view_key(own)])) for own in named]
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


def with_declared_bands(layers: list[Layer], bands: Sequence[str]) -> list[Layer]:
    """One date's layers. Where each band has a numbered file of its own, --bands names them in their numbers' order."""
    numbered = [
        layer for layer in layers if isinstance(layer.facts.band, int) and len(layer.raster.header.layer_names) == 1
    ]
    if len(numbered) != len(bands):
        return layers
    numbered.sort(key=lambda layer: int(layer.band))
    declared = [
        replace(layer, facts=replace(layer.facts, band=_declared_band(word)))
        for layer, word in zip(numbered, bands, strict=True)
    ]
    others = [layer for layer in layers if layer not in numbered]
    return [layer for layer in declared if layer.band != OTHER] + others


def with_band_names(views: Sequence[list[Layer]], declared: str | None) -> list[list[Layer]]:
    """Each date's layers, with names in place of band numbers. Numbers of no use are left out."""
    numbered = [layer for layers in views for layer in layers if isinstance(layer.facts.band, int)]
    own_numberings = [BAND_NUMBERS[sensor] for layer in numbered for sensor in _possible_sensors(layer)]
    # A sensor whose numbers no image can have by itself is declared to say that all were renumbered.
    is_renumbered = declared is not None and BAND_NUMBERS[declared] not in own_numberings
    return [_named_bands(layers, declared, is_renumbered) for layers in views]


def _named_bands(layers: list[Layer], declared: str | None, is_renumbered: bool) -> list[Layer]:
    numbered = [layer for layer in layers if isinstance(layer.facts.band, int)]
    numbers = {layer.facts.band for layer in numbered}
    named = [layer for layer in layers if isinstance(layer.facts.band, str)]
    for layer in numbered:
        numbering = BAND_NUMBERS[_numbering_sensor(layer, numbers, declared, is_renumbered)]
        if band := numbering.get(int(layer.band)):
            named.append(replace(layer, facts=replace(layer.facts, band=band)))
    return named


def _possible_sensors(layer: Layer) -> list[str]:
    year = layer.facts.year
    flying = [sensor for sensor, years in SENSOR_YEARS.items() if year in years]
    if not flying:
        raise InputError(f"{layer.name} is from {year}, before Landsat 4. Leave out years before 1982.")
    return [str(layer.facts.sensor)] if layer.facts.sensor in flying else flying


def _numbering_sensor(layer: Layer, numbers: Set[object], declared: str | None, is_renumbered: bool) -> str:
    """The declared sensor, unless the image is known to be another's and has all of that one's band numbers."""
    if _SENTINEL_SWIR2 in numbers:
        raise InputError(f"{layer.name} is numbered like a band of Sentinel-2. Name each band with --bands.")
    if declared and is_renumbered and numbers >= BAND_NUMBERS[declared].keys():
        return declared
    possible = _possible_sensors(layer)
    is_open = "oli" in possible and len(possible) > 1
    if declared and (is_open or not numbers >= BAND_NUMBERS[possible[0]].keys()):
        return declared
    if is_open:
        raise InputError(
            f"{layer.name} is band {layer.band} of {layer.facts.year}, when Landsat 7 and 8 numbered their bands "
            "differently. Say which with --sensor etm or --sensor oli."
        )
    return possible[0]
