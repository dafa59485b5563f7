"""What the plugin knows of each command. The build writes it into the zip from the commands themselves."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

DESCRIPTIONS_FILE = "commands.json"


class Kind(str, Enum):
    TEXT = "text"
    SWITCH = "switch"
    WHOLE_NUMBER = "whole number"
    CRS = "crs"
    EXTENT = "extent"
    FILE = "file"
    FOLDER = "folder"
    RASTER = "raster"
    FEATURES = "features"
    LAYER = "layer"
    LAYERS = "layers"
    RASTER_OUTPUT = "raster output"
    VECTOR_OUTPUT = "vector output"


LAYER_KINDS = (Kind.RASTER, Kind.FEATURES, Kind.LAYER, Kind.LAYERS)
OUTPUT_KINDS = (Kind.RASTER_OUTPUT, Kind.VECTOR_OUTPUT)


@dataclass(frozen=True)
class Option:
    """One parameter. Several may share a flag, and a positional argument's flag is empty."""

    name: str
    flag: str
    kind: Kind
    label: str
    help: str
    required: bool
    multiple: bool
    advanced: bool
    choices: list[str]
    suffixes: list[str]

    @property
    def quoted_label(self) -> str:
        return f"“{self.label.split(' (')[0]}”"


@dataclass(frozen=True)
class Command:
    """One algorithm.

    `words` choose it on the command line. `other_rasters` gives the ending of each raster beside its output, and
    `report_beside` names the parameter whose file has the report beside it, if any.
    """

    name: str
    title: str
    words: list[str]
    paragraphs: list[str]
    options: list[Option]
    other_rasters: dict[str, str]
    report_beside: str

    @property
    def options_by_flag(self) -> dict[str, list[Option]]:
        return {option.flag: [each for each in self.options if each.flag == option.flag] for option in self.options}

    def in_dialog_words(self, text: str) -> str:
        """The command's text, with each flag replaced by its label."""
        labels = {flag: options[0].quoted_label for flag, options in self.options_by_flag.items()}
        text = text.replace(" output with -o", " output")
        return re.sub(r"(?<![\w/\\-])('?)(--[a-z-]+)\1", lambda found: labels.get(found[2], found[0]), text)


def read_commands() -> list[Command]:
    commands = json.loads(Path(__file__).with_name(DESCRIPTIONS_FILE).read_text("utf-8"))
    for command in commands:
        command["options"] = [Option(**option | {"kind": Kind(option["kind"])}) for option in command["options"]]
    return [Command(**command) for command in commands]
