"""Where the bldage-map command is: in the plugin's own Python environment, or where the user says."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsApplication, QgsProcessingException

COMMAND_SETTING = "BLDAGE_MAP_COMMAND"
SET_UP_TITLE = "Set up"


def home() -> Path:
    """All that the set-up installs. It is outside the plugin's folder, which an update replaces."""
    return Path(QgsApplication.qgisSettingsDirPath(), "bldage-map")


def folder() -> Path:
    return home() / "environment"


def program(name: str) -> Path:
    return folder() / f"Scripts/{name}.exe" if os.name == "nt" else folder() / "bin" / name


def wheel() -> Path:
    (path,) = Path(__file__).parent.glob("*.whl")
    return path


def ready_mark() -> Path:
    """Written last, and named after the wheel's contents, so an interrupted or older set-up never counts."""
    return folder() / f"ready-{hashlib.sha256(wheel().read_bytes()).hexdigest()[:16]}"


def needs_set_up() -> bool:
    # The second is a link to a Python that may have been uninstalled since.
    return not _chosen_command() and not (ready_mark().exists() and program("python").exists())


def command() -> list[str]:
    if needs_set_up():
        raise QgsProcessingException(
            f"This version of the plugin is not set up. Run “{SET_UP_TITLE}” (bldage:setup) under Building age in the "
            "Processing Toolbox, and try again."
        )
    chosen = _chosen_command()
    if not chosen:
        return [str(program("bldage-map"))]
    if shutil.which(chosen):
        return [chosen]
    words = shlex.split(chosen, posix=os.name != "nt")
    if not shutil.which(words[0]):
        raise QgsProcessingException(
            f"There is no command {chosen}. Correct or clear the variable {COMMAND_SETTING}, or the setting under "
            "Options > Processing > Providers > Building age."
        )
    return words


def _chosen_command() -> str:
    return str(os.environ.get(COMMAND_SETTING) or ProcessingConfig.getSetting(COMMAND_SETTING) or "").strip()
