"""Digests of content, so that a changed input is never taken for an earlier one."""

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from bldage_map.urls import is_remote

_COARSEST_FILE_TIME_NS = 3 * 10**9
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".tfw", ".xsd")
_APPENDED_SIDECARS = ("-wal", ".aux.xml", ".msk")


class Stamp(NamedTuple):
    """What changes when a file is written."""

    inode: int
    size: int
    modified_ns: int
    # The last change to its content or its status, which a copy that keeps times cannot hide.
    changed_ns: int


def digest(*parts: object) -> str:
    """One short digest of arrays and of values with a faithful `repr`."""
    state = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            flat = np.ascontiguousarray(part).reshape(-1)
            state.update(flat.view(np.uint8).data)
        else:
            state.update(repr(part).encode())
        state.update(b"\0")
    return state.hexdigest()


def unknowable() -> str:
    """The fingerprint of content that cannot be read cheaply; it matches nothing."""
    return f"unverified-{uuid.uuid4().hex}"


def with_sidecars(path: Path) -> list[Path]:
    """A file and those that change its meaning, or every file in a folder."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    beside = []
    for suffix in _SIDECARS:
        beside += [path.with_suffix(suffix), path.with_suffix(suffix.upper())]
    beside += [path.with_name(path.name + suffix) for suffix in _APPENDED_SIDECARS]
    present = [file for file in beside if file.is_file() and file.stat().st_size]
    return [path, *present]


def files_digest(paths: Iterable[str | Path]) -> str:
    """Of local files with their sidecars. A URL cannot be vouched for."""
    given = list(paths)
    if any(is_remote(str(path)) for path in given):
        return unknowable()
    files = dict.fromkeys(file for path in given for file in with_sidecars(Path(path)))
    return digest(*((file.name, content_digest(file)) for file in files))


def stamps(files: Iterable[Path]) -> dict[Path, Stamp]:
    """Each file's stamp. Files that are gone are left out."""
    found: dict[Path, Stamp] = {}
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found[file] = Stamp(
                inode=status.st_ino,
                size=status.st_size,
                modified_ns=status.st_mtime_ns,
                changed_ns=max(status.st_mtime_ns, status.st_ctime_ns),
            )
    return found


def content_digest(path: Path) -> str:
    """Remembered within a process, so that a batch's cities hash their shared source once."""
    stamp = stamps([path]).get(path)
    # File times are coarse: a file written a moment ago could change again under the same stamp.
    if stamp is None or time.time_ns() - stamp.changed_ns <= _COARSEST_FILE_TIME_NS:
        return _read_digest(path)
    return _remembered_digest(path.absolute(), stamp)


@lru_cache(maxsize=4096)
def _remembered_digest(path: Path, _stamp: Stamp) -> str:
    return _read_digest(path)


def _read_digest(path: Path) -> str:
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            state.update(chunk)
    return state.hexdigest()


@cache
def code_digest() -> str:
    """Changes with the product's code and with the libraries that shape its numbers."""
    from importlib.metadata import version

    sources = sorted(Path(__file__).parent.rglob("*.py"))
    source_digests = [content_digest(source) for source in sources]
    versions = [version(library) for library in ("numpy", "numba", "scipy", "lightgbm")]
    return digest(*source_digests, *versions)
