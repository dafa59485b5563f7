"""From what the user gave (a file, folder, pattern, URL or xarray object) to rasters."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from bldage_map.errors import InputError
from bldage_map.imagery.names import OTHER, parse_name
from bldage_map.imagery.sources import Raster, RasterFile
from bldage_map.settings.files import CUBE_SUFFIXES, RASTER_SUFFIXES
from bldage_map.settings.keywords import ImageryInput, RasterInput
from bldage_map.urls import is_remote

MAX_FILES = 50_000


def open_source(given: RasterInput) -> Raster:
    if isinstance(given, str | os.PathLike):
        if is_remote(str(given)) or not _is_cube(Path(given)):
            return RasterFile.open(os.fspath(given))
        from bldage_map.imagery.cubes import open_cube

        return open_cube(Path(given))
    from bldage_map.imagery.cubes import as_cube

    return as_cube(given)


def open_sources(given: ImageryInput) -> list[Raster]:
    if isinstance(given, str | os.PathLike):
        return [open_source(location) for location in expand(os.fspath(given))]
    if isinstance(given, Sequence):
        return [raster for part in given for raster in open_sources(part)]
    if not hasattr(given, "dims"):
        raise InputError(f"Imagery must be a path, a URL or an xarray object, not {type(given).__name__}.")
    return [open_source(given)]


def expand(location: str) -> list[str]:
    """The rasters that a file, a folder or a pattern stands for."""
    path = Path(location)
    if is_remote(location) or path.is_file() or _is_cube(path):
        return [location]
    if not path.exists() and not glob.has_magic(location):
        raise InputError(f"{location} does not exist. Check the path.")
    matches = [path] if path.is_dir() else map(Path, glob.iglob(location, recursive=True))  # noqa: PTH207
    files: set[Path] = set()
    for file in chain.from_iterable(map(_rasters_under, matches)):
        files.add(file)
        if len(files) > MAX_FILES:
            raise InputError(f"{location} holds over {MAX_FILES:,} rasters. Name the folder of one city.")
    if not files:
        raise InputError(
            f"{location} matches no raster ({', '.join(sorted(RASTER_SUFFIXES))}). "
            "Check the path, and unpack any .tar or .zip first."
        )
    # Thermal and aerosol files make up half of a scene folder, and need not be opened.
    return [str(file) for file in sorted(files) if not _is_unused_scene_file(file)]


def _is_unused_scene_file(path: Path) -> bool:
    facts = parse_name(path.stem)
    return facts.scene is not None and facts.band == OTHER


def _rasters_under(path: Path) -> list[Path]:
    if path.name.startswith(".") and path.name != "..":
        return []
    if path.is_dir() and not _is_cube(path):
        return _children(path)
    return [path] if path.suffix.lower() in RASTER_SUFFIXES else []


def _children(folder: Path) -> list[Path]:
    return [file for child in folder.iterdir() for file in _rasters_under(child)]


def _is_cube(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))
    return path.suffix.lower() in CUBE_SUFFIXES and path.exists()
