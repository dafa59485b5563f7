"""Scratch folders that last as long as something needs them: a model, or a lazy result that outlives it."""

from __future__ import annotations

import shutil
import threading
import weakref
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

LOCK_NAME = "lock"


class Scratch:
    """A folder that is removed once nothing refers to it or to a subfolder. On a worker, it is a plain path."""

    def __init__(self, path: Path, parent: Scratch | None = None) -> None:
        path.mkdir(exist_ok=True)
        self.path = path
        self._parent = parent
        self._kept: threading.Event = parent._kept if parent else threading.Event()
        self._subfolders: weakref.WeakValueDictionary[str, Scratch] = weakref.WeakValueDictionary()
        # The lock tells other runs that the folder is not abandoned.
        lock = None if parent else FileLock(path / LOCK_NAME, thread_local=False)
        if lock:
            lock.acquire()
        self._release = weakref.finalize(self, _release, path, lock, self._kept)

    def __truediv__(self, name: str) -> Scratch:
        subfolder = self._subfolders.get(name) or Scratch(self.path / name, self)
        self._subfolders[name] = subfolder
        return subfolder

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Path, (str(self.path),)

    def close(self, *, keep: bool = False) -> None:
        """Remove the files now, or `keep` them for the next run to resume from."""
        if keep:
            self._kept.set()
        self._release()
        # A later run may use the same path, so subfolders that are still referred to must leave it alone.
        self._kept.set()


def _release(path: Path, lock: BaseFileLock | None, kept: threading.Event) -> None:
    if lock:
        lock.release()
    if not kept.is_set():
        shutil.rmtree(path, ignore_errors=True)
