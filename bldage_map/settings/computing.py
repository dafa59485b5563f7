"""How to run: nothing here changes a map."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field, StrictBool

from bldage_map.progress import ProgressCallback, Reporter
from bldage_map.settings.base import Settings, Whole


class Computing(Settings):
    """`resume_as` is the output under whose name an interrupted run keeps its finished tiles."""

    workers: Whole | None = Field(None, ge=1)
    tile_size: Whole = Field(256, ge=1)
    scheduler: str | None = Field(None, repr=False)
    cache_dir: Path | None = None
    quiet: StrictBool = False
    progress: ProgressCallback | None = None
    resume_as: Path | None = None

    @property
    def reporter(self) -> Reporter:
        return Reporter(quiet=self.quiet, callback=self.progress)
