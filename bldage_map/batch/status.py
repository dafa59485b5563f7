"""A batch's status file and its HTML index."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from bldage_map.batch.job import Job
from bldage_map.batch.state import BatchResult, CityStatus, State
from bldage_map.errors import InputError
from bldage_map.folders import write_whole
from bldage_map.products.ownership import is_foreign_json, is_foreign_page
from bldage_map.products.pages import file_name, render, without_folders
from bldage_map.products.record import now

STATUS_FORMAT = 1
_EVERY_SECONDS = 2
_RUNNING = "running"
_STATE_WORDS = {
    State.FAILED: "Failed",
    _RUNNING: "Running",
    State.MAPPED: "Mapped",
    State.UNCHANGED: "Up to date",
    State.WAITING: "Waiting",
    State.BUSY: "Busy",
    State.PENDING: "Not started",
}


def status_files(manifest: Path, folder: Path) -> tuple[Path, Path]:
    return folder / f"{manifest.stem}_status.json", folder / f"{manifest.stem}_status.html"


def require_own_status(manifest: Path, folder: Path) -> None:
    status, index = status_files(manifest, folder)
    foreign = {status: is_foreign_json(status, {"format", "manifest", "cities"}), index: is_foreign_page(index)}
    for path, is_foreign in foreign.items():
        if is_foreign:
            raise InputError(f"{path} exists, and is not a batch's status. Move it away, or give another --status-dir.")


@dataclass(frozen=True, kw_only=True)
class _Entry:
    """A city as the index shows it."""

    city: CityStatus
    state: str
    note: str
    warnings: list[str]
    report: str | None

    @classmethod
    def of(cls, city: CityStatus, job: Job, manifest: str, running: str | None) -> _Entry:
        shortened = partial(without_folders, paths=[manifest, *job.input_paths, str(job.files.classes)])
        report = str(job.files.report)
        return cls(
            city=city,
            state=_RUNNING if city.name == running else city.state,
            note=shortened(city.error or city.reason),
            warnings=list(map(shortened, city.warnings)),
            report=report if report in city.outputs else None,
        )


class StatusWriter:
    """Keeps the files up with a batch, without writing them for each of thousands of unchanged cities."""

    def __init__(self, jobs: list[Job], folder: Path) -> None:
        self._jobs = jobs
        self._folder = folder
        self._written_at = time.monotonic()
        self._written_during: str | None = None

    def start(self, result: BatchResult) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self.write(result, running=self._jobs[0].name)
        except OSError as error:
            raise InputError(
                f"Cannot write the status in {self._folder}: {error.strerror}. Give another --status-dir."
            ) from error

    def keep_up(self, result: BatchResult, running: str) -> None:
        if running != self._written_during and time.monotonic() - self._written_at > _EVERY_SECONDS:
            with suppress(OSError):  # The cities matter more; the last write reports it.
                self.write(result, running)

    def write(self, result: BatchResult, running: str | None = None) -> None:
        status, index = status_files(Path(result.manifest), self._folder)
        content = {"format": STATUS_FORMAT, "counts": result.counts, "running": running} | asdict(result)
        try:
            _write_text(status, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
            _write_text(index, self._index(result, running))
        finally:
            self._written_at = time.monotonic()
        self._written_during = running

    def _index(self, result: BatchResult, running: str | None) -> str:
        pairs = zip(result.cities, self._jobs, strict=True)
        entries = [_Entry.of(city, job, result.manifest, running) for city, job in pairs]
        entries.sort(key=lambda entry: (entry.state != State.FAILED, entry.state != _RUNNING))
        return render(
            "status.html",
            batch=result,
            entries=entries,
            counts=Counter(entry.state for entry in entries),
            words=_STATE_WORDS,
            running=running,
            written=now(),
            link=partial(_link, self._folder),
            file_name=file_name,
        )


def _link(folder: Path, output: str) -> str:
    if Path(output).drive != folder.absolute().drive:
        return Path(output).as_uri()
    return quote(Path(os.path.relpath(output, folder)).as_posix())


def _write_text(path: Path, text: str) -> None:
    with write_whole(path) as draft:
        # A city may be named after a folder whose name is not UTF-8.
        draft.write_text(text, "utf-8", "replace")
