"""The dialogs follow the command's help."""

import re
import subprocess

import pytest
from driving import PROJECT_BIN, opened, outside_qgis
from qgis.core import QgsApplication

COMMANDS = ("fetch", "inspect", "suggest", "map", "assess", "date-buildings", "summarise")


def algorithm(command):
    return QgsApplication.processingRegistry().createAlgorithmById(f"bldage:{command.replace('-', '')}")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_a_parameter(command):
    words = [PROJECT_BIN / "python", "-m", "bldage_map", *([] if command == "map" else [command]), "--help"]
    printed = subprocess.check_output(words, env=outside_qgis(), text=True)
    flags = set(re.findall(r"(?m)^  (?:-\w, )?--([a-z-]+)", printed)) - {"help", "json", "progress", "quiet", "version"}
    described = algorithm(command)
    assert flags
    assert {flag for flag in flags if not described.parameterDefinition(flag.upper().replace("-", "_"))} == set()
    assert not [flag for flag in flags if f"--{flag}" in described.shortHelpString()]


@pytest.mark.parametrize("command", COMMANDS)
def test_an_untouched_dialog_chooses_no_option(command, inputs):
    from bldage_qgis.algorithm import _is_given
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    opened(inputs / "city.tif")
    opened(inputs / "shots.gpkg")
    dialog = AlgorithmDialog(algorithm(command))
    values = dialog.createProcessingParameters()
    chosen = {name for name, value in values.items() if _is_given(value) and value is not False}
    assert values
    assert chosen <= {"OUTPUT", "MAP", "ZONES", "BUILDINGS", "COUNT"}
