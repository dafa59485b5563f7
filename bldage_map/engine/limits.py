"""How much memory, disk and how many threads a run may count on."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from bldage_map.errors import BldageError

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The machine's memory, or its container's. `distributed` knows this too, but takes a second to import."""
    stated = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    return min(psutil.virtual_memory().total, *(int(text) for text in stated if text.isdigit()), 2**62)


def require_space(folder: os.PathLike[str], needed: int, remedy: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise BldageError(
            f"This run needs {needed / 2**20:,.1f} MB in {folder}, which has {free / 2**20:,.1f} MB free. {remedy}"
        )


class _BlasLimit:
    """BLAS's thread count is one setting for the process: the first thread to ask sets it, and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


# BLAS changes its last bits with its thread count, and Dask already fills the cores.
single_threaded_blas = _BlasLimit().hold
