"""Reads the Click commands into the descriptions that the plugin makes its dialogs from."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import click

from bldage_map.cli import command as main_command
from bldage_map.fetching.catalogue import CATALOGUES
from bldage_map.imagery.landsat import SENSORS
from bldage_map.imagery.units import UNITS
from bldage_map.products.outputs import MapFiles
from bldage_map.recipes import built_in_recipes
from qgis_plugin.bldage_qgis.descriptions import Command, Kind, Option

TITLES = {
    "fetch": "Fetch Landsat imagery",
    "inspect": "Inspect the inputs",
    "suggest": "Suggest places to label",
    "map": "Map building age",
    "assess": "Assess a map",
    "date-buildings": "Date every building",
    "summarise": "Summarise by zone",
}
_OUTPUT_LABELS = {
    "fetch": "Landsat stack",
    "inspect": "Shots as read",
    "suggest": "Places to label",
    "map": "Age classes",
    "date-buildings": "Dated buildings",
    "summarise": "Zones with ages",
}
# The parameter whose file the report lies beside.
_REPORTS = {"map": "OUTPUT", "assess": "MAP"}
_FOR_TERMINALS = {"--json", "--progress", "--quiet", "--version"}
# Other options are labelled by their flags.
_LABELS = {
    "CITY": "Landsat stack",
    "SHOTS": "Shots (dated buildings)",
    "BREAKS": "Breaks (last year of each class; kept in the project)",
    "BBOX": "Extent",
    "MAP": "Age map",
}
_KINDS_BY_PLACEHOLDER = {
    "STACK": Kind.RASTER,
    "FILE.tif": Kind.RASTER,
    "MAP.tif": Kind.RASTER,
    "MAP.tif|DATED": Kind.LAYER,
    "FILE": Kind.FEATURES,
    "DIR": Kind.FOLDER,
    "CRS": Kind.CRS,
    "W,S,E,N": Kind.EXTENT,
}
_CHOICES = {
    "CATALOG": list(CATALOGUES),
    "RECIPE": sorted(built_in_recipes()),
    "SENSOR": list(SENSORS),
    "UNITS": list(UNITS),
}
# A widget takes one kind of thing, so a flag that takes several has a second parameter: its suffix, kind and label.
_ALTERNATIVES = {
    "CITY": ("PATH", Kind.TEXT, "Or the imagery's folder, pattern or URL"),
    "SOURCE": ("PATH", Kind.TEXT, "Or the source's folder, pattern or URL"),
    "SHOTS": ("MORE", Kind.LAYERS, "More layers of shots"),
    "MASK": ("RASTER", Kind.RASTER, "Or a raster as the mask"),
    "SOURCE_LABELS": ("RASTER", Kind.RASTER, "Or a raster as the source labels"),
    "REFERENCE": ("RASTER", Kind.RASTER, "Or a raster as the reference"),
    "RECIPE": ("FILE", Kind.FILE, "Or a recipe file"),
    "CATALOG": ("PATH", Kind.TEXT, "Or a STAC API's URL, or a file of saved items"),
}
# Of the options that the command's help lists under a topic, only these are on a dialog's first page.
_PROMINENT = {"MASK", "MASK_RASTER", "BOUNDARY"}
_ADVANCED = re.compile(r".*_(LAYER|CRS)|CACHE_DIR|CLASS_SHARES|RECIPE.*|CATALOG_PATH|REFERENCE_RASTER")
_TERMINAL_ONLY_PARAGRAPH = re.compile(r"\x08|Exits with")
_TERMINAL_ONLY_WORDS = re.compile(r" Repeat it to join files\.|quoted |, in degrees| \[default: <city>.*")


def describe_commands() -> list[Command]:
    commands = {"map": main_command, **main_command.commands}
    return [_describe(name, commands[name]) for name in TITLES]


def _describe(name: str, command: click.Command) -> Command:
    shown = [parameter for parameter in command.params if _FOR_TERMINALS.isdisjoint(parameter.opts)]
    shown.sort(key=lambda parameter: hasattr(parameter, "topic"))
    labels = _LABELS | {"OUTPUT": _OUTPUT_LABELS.get(name, "")}
    options = [option for parameter in shown for option in _with_alternative(_option(parameter, labels))]
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    return Command(
        name=name,
        title=TITLES[name],
        words=[] if command is main_command else [name],
        paragraphs=[text for text in paragraphs if not _TERMINAL_ONLY_PARAGRAPH.match(text)],
        options=options,
        other_rasters=_other_rasters() if command is main_command else {},
        report_beside=_REPORTS.get(name, ""),
    )


def _other_rasters() -> dict[str, str]:
    files = MapFiles(Path("map.tif"))
    others = [path for path in (files.faded, *files.rasters) if path != files.classes]
    return {path.stem.removeprefix("map_"): path.name.removeprefix("map") for path in others}


def _option(parameter: click.Parameter, labels: dict[str, str]) -> Option:
    flag = max(parameter.opts, key=len) if isinstance(parameter, click.Option) else ""
    word = flag.removeprefix("--") or str(parameter.name).removeprefix("age_")
    name = word.upper().replace("-", "_")
    text = " ".join(getattr(parameter, "help", "").split()) if flag else ""
    has_default = isinstance(parameter.default, str) or "[default:" in text
    suffixes = re.findall(r"\.([a-z]+)\b", f"{parameter.metavar} {text}") if name == "OUTPUT" else []
    return Option(
        name=name,
        flag=flag,
        kind=_kind(name, parameter),
        label=labels.get(name, word.replace("-", " ").capitalize().replace("crs", "CRS")),
        help=_TERMINAL_ONLY_WORDS.sub("", text),
        # A default output would be in a working folder that the user never sees.
        required=parameter.required or (name == "OUTPUT" and has_default),
        multiple=parameter.multiple,
        advanced=_is_advanced(name, has_topic=hasattr(parameter, "topic")),
        choices=_choices(name, parameter),
        suffixes=sorted(set(suffixes), key=lambda suffix: (suffix != "gpkg", suffix)),
    )


def _choices(name: str, parameter: click.Parameter) -> list[str]:
    if isinstance(parameter.type, click.Choice):
        return list(parameter.type.choices)
    return _CHOICES.get(name.removeprefix("SOURCE_"), [])


def _kind(name: str, parameter: click.Parameter) -> Kind:
    if name == "OUTPUT":
        return Kind.RASTER_OUTPUT if parameter.metavar == "FILE.tif" else Kind.VECTOR_OUTPUT
    if isinstance(parameter, click.Option) and parameter.is_flag:
        return Kind.SWITCH
    if parameter.type is click.INT:
        return Kind.WHOLE_NUMBER
    return _KINDS_BY_PLACEHOLDER.get(parameter.metavar or "", Kind.TEXT)


def _is_advanced(name: str, has_topic: bool) -> bool:
    return name not in _PROMINENT and (has_topic or bool(_ADVANCED.fullmatch(name)))


def _with_alternative(option: Option) -> list[Option]:
    if option.name not in _ALTERNATIVES:
        return [option]
    suffix, kind, label = _ALTERNATIVES[option.name]
    name = f"{option.name}_{suffix}"
    advanced = _is_advanced(name, has_topic=option.advanced)
    return [option, replace(option, name=name, kind=kind, label=label, help="", advanced=advanced, choices=[])]
