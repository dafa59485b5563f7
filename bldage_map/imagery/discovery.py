"""From what the user gave (a file, folder, pattern, URL or xarray object) to rasters."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from bldage_map.errors import InputError
from bldage_map.imagery.codings import CODING_OF_MASK, UNKNOWN_MASK
from bldage_map.imagery.names import OTHER, NameFacts, parse_name
from bldage_map.imagery.sources import Raster, RasterFile
from bldage_map.settings.files import CUBE_SUFFIXES, RASTER_SUFFIXES
from bldage_map.settings.keywords import ImageryInput, RasterInput
from bldage_map.urls import is_remote

MAX_FILES = 50_000
# These are rasters only with a header beside them.
_ENVI_SUFFIXES = {"", ".dat", ".bsq", ".bil", ".bip", ".bin", ".raw", ".envi"}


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
    spelt_suffix = "" if path.is_dir() else path.suffix
    for file in chain.from_iterable(_rasters_under(match, spelt_suffix) for match in matches):
        files.add(file)
        if len(files) > MAX_FILES:
            raise InputError(f"{location} holds over {MAX_FILES:,} rasters. Name the folder of one city.")
    if not files:
        raise InputError(
            f"{location} matches no raster ({', '.join(sorted(RASTER_SUFFIXES))} or ENVI). "
            "Check the path, and unpack any .tar or .zip first."
        )
    return [str(file) for file in _without_unused_scene_files(sorted(files))]


def _without_unused_scene_files(files: list[Path]) -> list[Path]:
    """Thermal, aerosol and second-best quality files make up half of a scene folder, and need not be opened."""
    facts = {file: parse_name(file.stem) for file in files}
    masked = {(own.scene, own.date) for own in facts.values() if own.band in CODING_OF_MASK}

    def is_unused(own: NameFacts) -> bool:
        is_spare_mask = own.band == UNKNOWN_MASK and (own.scene, own.date) in masked
        return own.scene is not None and (own.band == OTHER or is_spare_mask)

    return [file for file in files if not is_unused(facts[file])]


def _rasters_under(path: Path, spelt_suffix: str = "") -> list[Path]:
    """A file whose suffix the user spelt out counts as a raster, whatever that suffix is."""
    if path.name.startswith(".") and path.name != "..":
        return []
    if path.is_dir() and not _is_cube(path):
        return _children(path)
    is_spelt = spelt_suffix and path.suffix == spelt_suffix
    return [path] if is_spelt or path.suffix.lower() in RASTER_SUFFIXES or _is_envi(path) else []


def _is_envi(path: Path) -> bool:
    headers = (path.with_name(stem + suffix) for stem in (path.stem, path.name) for suffix in (".hdr", ".HDR"))
    return path.suffix.lower() in _ENVI_SUFFIXES and any(header.exists() for header in headers)


def _children(folder: Path) -> list[Path]:
    return [file for child in folder.iterdir() for file in _rasters_under(child)]


def _is_cube(path: Path) -> bool:
    if path.is_dir():
        return any((path / marker).exists() for marker in ("zarr.json", ".zgroup"))
    return path.suffix.lower() in CUBE_SUFFIXES and path.exists()
