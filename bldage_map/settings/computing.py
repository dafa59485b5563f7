"""How to run, and the seed."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field, StrictBool

from bldage_map.progress import ProgressCallback, Reporter
from bldage_map.settings.base import Settings, Whole


class Computing(Settings):
    """`resume_as` is the output under whose name an interrupted run keeps its finished tiles."""

    workers: Whole | None = Field(default=None, ge=1)
    tile_size: Whole = Field(default=256, ge=1)
    scheduler: str | None = Field(default=None, repr=False)
    cache_dir: Path | None = None
    quiet: StrictBool = False
    progress: ProgressCallback | None = None
    resume_as: Path | None = None

    @property
    def reporter(self) -> Reporter:
        return Reporter(quiet=self.quiet, callback=self.progress)


class _Seeded(Settings):
    seed: Whole = Field(default=0, ge=0, lt=2**20)


def parse_seed(seed: object) -> int:
    return _Seeded.from_keywords({"seed": seed}).seed
