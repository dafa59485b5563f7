"""The errors that the product raises on purpose."""

from pathlib import Path

from bldage_map.urls import without_secrets


class BldageError(Exception):
    """A failure with a message meant for the user. The command exits with 1."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class InputError(BldageError):
    """An input or option that cannot be used. The command exits with 2."""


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
    if (shown := name.encode("utf-8", "replace").decode()) != name:
        raise InputError(
            f"The path {shown} is not valid UTF-8. Rename the file or folder whose odd letter shows as ? here."
        )


def explain(error: Exception) -> str:
    """One message for any failure."""
    if isinstance(error, BldageError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The run ran out of memory. Give it more, or use fewer --workers."
    if isinstance(error, OSError):
        return without_secrets(f"{error}. Check the disk's free space and permissions.")
    return without_secrets(f"{type(error).__name__}: {error}. This is a fault in bldage-map; please report it.")
