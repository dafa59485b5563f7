"""How much memory and disk a run may count on."""

import shutil
from pathlib import Path

import psutil

from bldage_map.errors import BldageError

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The machine's memory, or its container's. `distributed` knows this too, but takes a second to import."""
    stated = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    return min(psutil.virtual_memory().total, *(int(text) for text in stated if text.isdigit()), 2**62)


def require_space(folder: Path, needed: int, remedy: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise BldageError(
            f"This run needs {needed / 2**20:,.1f} MB in {folder}, which has {free / 2**20:,.1f} MB free. {remedy}"
        )
