"""The errors that the product raises on purpose."""

import re
import sys
from pathlib import Path

from bldage_map.urls import without_secrets

# How LightGBM and XGBoost fail to load. Windows names only the library that needed the missing one.
_NO_OPENMP = re.compile(r"libg?omp[\w.-]*\.(so|dylib)|lib_lightgbm\.dll")
_OPENMP_REMEDIES = {
    "darwin": "Run `brew install libomp`.",
    "win32": "Install Microsoft's Visual C++ Redistributable (vc_redist.x64.exe).",
    "linux": "Run `apt install libgomp1` or `dnf install libgomp`.",
}


class BldageError(Exception):
    """A failure with a message meant for the user. The command exits with 1."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class InputError(BldageError):
    """An input or option that cannot be used. The command exits with 2."""


class LocaleError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The path {name!a} needs UTF-8, but this locale's file names are {sys.getfilesystemencoding()}. "
            "Set PYTHONUTF8=1 in the environment, and run again."
        )


class CancelledError(BldageError):
    """A `progress` callback asked for the work to stop."""


class WriteError(BldageError):
    def __init__(self, name: str) -> None:
        super().__init__(f"Could not write {name} whole. Check that the disk has space, and run again.")


class InputChangedError(BldageError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The run was dropped, because {name} changed while it was being read. Run again once it is complete."
        )


def require_utf8_name(path: Path) -> None:
    """GDAL takes no other. Old archives unpack to such names on Linux."""
    name = str(path.absolute())
    if not name.isascii() and sys.getfilesystemencoding() != "utf-8":
        raise LocaleError(name)
    if (shown := name.encode("utf-8", "replace").decode()) != name:
        raise InputError(
            f"The path {shown} is not valid UTF-8. Rename the file or folder whose odd letter shows as ? here."
        )


def lacks_openmp(error: Exception) -> bool:
    return isinstance(error, OSError | ValueError) and bool(_NO_OPENMP.search(str(error)))


def explain(error: Exception) -> str:
    """One message for any failure."""
    if isinstance(error, BldageError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The run ran out of memory. Give it more, or use fewer --workers."
    if lacks_openmp(error):
        remedy = _OPENMP_REMEDIES.get(sys.platform, "Install your system's libgomp or libomp.")
        return f"The OpenMP runtime, which LightGBM and XGBoost need, could not be loaded. {remedy}"
    if isinstance(error, OSError):
        return without_secrets(f"{error}. Check the disk's free space and permissions.")
    return without_secrets(f"{type(error).__name__}: {error}. This is a fault in bldage-map; please report it.")
