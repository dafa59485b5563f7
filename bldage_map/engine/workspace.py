"""What every step works with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from bldage_map.engine.cache import Arrays, Cache
from bldage_map.engine.runner import Runner
from bldage_map.engine.scratch import Scratch


@dataclass(frozen=True, kw_only=True)
class Workspace:
    runner: Runner
    cache: Cache
    scratch: Scratch
    seed: int

    def remember(self, key: tuple[object, ...], compute: Callable[[], Arrays]) -> Arrays:
        return self.cache.remember((*key, self.seed), compute)
