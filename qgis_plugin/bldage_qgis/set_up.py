"""The algorithm that builds the plugin's own Python environment, with uv."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterBoolean,
)

from . import environment
from .running import run, variables_outside_qgis

# Those for which every library has a wheel. uv downloads one if the machine has none.
_PYTHONS = ">=3.11,<3.14"
_CONSENT = "Download and install the libraries"


class SetUpAlgorithm(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return environment.SET_UP_TITLE

    def shortHelpString(self) -> str:
        return (
            "Run this once, and again after updating the plugin.\n"
            "It downloads uv and the libraries that bldage-map needs from the Python Package Index, and a Python if "
            "none is suitable. They take about 1.3 GB, in the folder bldage-map of your QGIS profile.\n"
            "Nothing is added to QGIS's own Python."
        )

    def createInstance(self) -> SetUpAlgorithm:
        return SetUpAlgorithm()

    def initAlgorithm(self, configuration: Any = None) -> None:
        self.addParameter(QgsProcessingParameterBoolean("DOWNLOAD", _CONSENT, defaultValue=False))
        self.addOutput(QgsProcessingOutputFile("COMMAND", "The installed command"))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if not self.parameterAsBoolean(parameters, "DOWNLOAD", context):
            raise QgsProcessingException(
                f"Nothing was installed. Tick “{_CONSENT}” (DOWNLOAD) to allow it, into {environment.home()}."
            )
        environment.ready_mark().unlink(missing_ok=True)
        uv = _find_uv(feedback)
        folder = str(environment.folder())
        python = str(environment.program("python"))
        command = str(environment.program("bldage-map"))
        steps = {
            "Making the environment": [uv, "venv", "--clear", "--no-project", "--python", _PYTHONS, folder],
            "Installing the libraries": [
                *(uv, "pip", "install", "--only-binary", ":all:", "--compile-bytecode"),
                *("--python", python, str(environment.wheel())),
            ],
            "Checking the command": [command, "--version"],
        }
        for step, arguments in steps.items():
            feedback.setProgressText(step)
            feedback.pushInfo(_run_step(arguments, _uv_variables(), feedback))
        environment.ready_mark().touch()
        return {"COMMAND": command}


def _find_uv(feedback: QgsProcessingFeedback) -> str:
    target = environment.home() / "uv"
    search_path = os.pathsep.join([str(target / "bin"), str(target / "Scripts"), os.environ.get("PATH", "")])
    if not shutil.which("uv", path=search_path):
        feedback.setProgressText("Downloading uv")
        pip = [_python_of_qgis(), "-m", "pip", "install", "--upgrade", "--only-binary", ":all:"]
        # QGIS's Python may not start without QGIS's variables.
        _run_step([*pip, "--target", str(target), "uv"], dict(os.environ), feedback)
    return str(shutil.which("uv", path=search_path))


def _python_of_qgis() -> str:
    """On Windows and macOS, `sys.executable` can be QGIS itself."""
    beside_qgis = Path(sys.executable).parent
    folders = [sys.prefix, Path(sys.prefix, "bin"), beside_qgis, beside_qgis / "bin"]
    search_path = os.pathsep.join(map(str, folders))
    python = shutil.which("python3", path=search_path) or shutil.which("python", path=search_path)
    if not python:
        raise QgsProcessingException("QGIS's Python was not found. Install uv on the PATH, and run the set-up again.")
    return python


def _uv_variables() -> dict[str, str]:
    """The user's own settings of uv come first."""
    defaults = {
        "UV_PYTHON_INSTALL_DIR": str(environment.home() / "python"),
        "UV_NO_CACHE": "1",
        # An office's proxy is often signed by a certificate that only the system knows.
        "UV_NATIVE_TLS": "1",
    }
    if sys.platform != "linux":
        # There the Python on the PATH is QGIS's own, which needs QGIS's variables, and goes when QGIS is updated.
        defaults["UV_PYTHON_PREFERENCE"] = "only-managed"
    return defaults | variables_outside_qgis()


def _run_step(arguments: list[str], variables: dict[str, str], feedback: QgsProcessingFeedback) -> str:
    finished = run(arguments, variables, feedback, feedback.pushConsoleInfo)
    if finished.returncode:
        raise QgsProcessingException(
            "The set-up failed, for the reason logged above. It needs a connection to the Python Package Index, "
            "and either uv on the PATH or pip in QGIS's Python (on Linux, the package python3-pip)."
        )
    return finished.stdout
