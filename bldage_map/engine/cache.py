"""Disposable results keyed by content, and the home of the scratch folders."""

from __future__ import annotations

import io
import os
import shutil
import stat
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from bldage_map.arrays import Array
from bldage_map.engine.cluster import ClusterLostError
from bldage_map.engine.scratch import LOCK_NAME, Scratch
from bldage_map.errors import CancelledError, InputError, WriteError, require_utf8_name
from bldage_map.fingerprints import code_digest, digest
from bldage_map.folders import try_writing_in, write_whole

MAX_BYTES = 2 * 2**30
_ABANDONED_SECONDS = 3 * 24 * 3600
Arrays = dict[str, Array]


@dataclass(frozen=True)
class Cache:
    """It touches nothing outside its own two subfolders, so any folder is safe to name."""

    root: Path
    max_bytes: int = MAX_BYTES

    @classmethod
    def open(cls, folder: str | os.PathLike[str] | None) -> Cache:
        chosen = folder or os.environ.get("BLDAGE_MAP_CACHE")
        if chosen:
            return cls._at(chosen)
        try:
            return cls._at(platformdirs.user_cache_dir("bldage-map", appauthor=False))
        except (InputError, RuntimeError):
            # A service's account may have a read-only home, or none.
            return cls._at(_private_temporary_folder())

    @classmethod
    def _at(cls, folder: str | os.PathLike[str]) -> Cache:
        cache = cls(Path(folder).expanduser().absolute())
        require_utf8_name(cache.root)
        try:
            for part in (cache.results, cache.scratch_root):
                part.mkdir(parents=True, exist_ok=True)
                try_writing_in(part)
        except OSError as error:
            raise InputError(
                f"Cannot use {cache.root} for the cache: {error.strerror}. Give another --cache-dir."
            ) from error
        return cache

    @property
    def results(self) -> Path:
        return self.root / "bldage-results"

    @property
    def scratch_root(self) -> Path:
        return self.root / "bldage-scratch"

    def remember(self, key: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
        path = self._path(key)
        # The archive's checksums expose damage, and a damaged entry is only a missing one.
        with suppress(OSError, ValueError, EOFError, KeyError, RuntimeError, zipfile.BadZipFile):
            with zipfile.ZipFile(path) as archive:
                arrays = {name.removesuffix(".npy"): _load(archive, name) for name in archive.namelist()}
            os.utime(path)
            return arrays
        arrays = compute()
        self._keep(path, arrays)
        return arrays

    def _path(self, key: tuple[object, ...]) -> Path:
        return self.results / f"{digest(code_digest(), *key)}.npz"

    def _keep(self, path: Path, arrays: Arrays) -> None:
        # A full disk, or another run's eviction, costs only the reuse.
        with suppress(OSError):
            with write_whole(path) as draft, draft.open("wb") as file:
                np.savez(file, **arrays)  # type: ignore[arg-type]
            self._evict()

    def _evict(self) -> None:
        statuses = {path: path.stat() for path in self.results.iterdir()}
        total = 0
        for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
            total += statuses[path].st_size
            if total > self.max_bytes:
                path.unlink(missing_ok=True)

    def open_scratch(self, output: Path | None = None) -> Scratch:
        """A folder for one run. The next run for the same `output` finds there whatever was kept."""
        self._clear_abandoned()
        return Scratch(self.scratch_root / (digest(code_digest(), str(output)) if output else uuid.uuid4().hex))

    def is_worth_resuming(self, output: Path | None, error: BaseException | None) -> bool:
        """Whether the scratch files of a run for `output` should outlive the error that ended it."""
        if output is None:
            return False
        if isinstance(error, WriteError):
            # Tiles outlive a full output disk, unless they are what fills it.
            return output.parent.stat().st_dev != self.scratch_root.stat().st_dev
        return isinstance(error, KeyboardInterrupt | SystemExit | CancelledError | ClusterLostError)

    @contextmanager
    def scratch(self, output: Path | None = None, keep_after: type[Exception] = CancelledError) -> Iterator[Scratch]:
        """A scratch folder for a block of code. It is also kept after an error of the kind `keep_after`."""
        folder = self.open_scratch(output)
        keep = False
        try:
            yield folder
        except BaseException as error:
            keep = self.is_worth_resuming(output, error) or (output is not None and isinstance(error, keep_after))
            raise
        finally:
            folder.close(keep=keep)

    def _clear_abandoned(self) -> None:
        for folder in self.scratch_root.iterdir():
            with suppress(OSError, Timeout):
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    with FileLock(folder / LOCK_NAME, timeout=0):
                        pass
                    shutil.rmtree(folder)


def _private_temporary_folder() -> Path:
    """The same in every run, so that a stopped one resumes. On Windows each user has a temporary folder already."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    try:
        folder = Path(tempfile.gettempdir(), f"bldage-map-{user}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError as error:
        raise InputError("Neither the home nor the temporary folder can hold the cache. Give a --cache-dir.") from error
    shared = status.st_uid != user or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if os.name == "posix" and shared:
        raise InputError(f"Other users can write in {folder}, so it cannot hold the cache. Give a --cache-dir.")
    return folder


def _load(archive: zipfile.ZipFile, name: str) -> Array:
    array: Array = np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
    return array
