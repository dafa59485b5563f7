"""Run a manifest."""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from bldage_map.batch.manifest import Job, read_manifest
from bldage_map.batch.state import BatchResult, CityStatus, State
from bldage_map.batch.status import require_own_status, write_status
from bldage_map.batch.supervisor import Supervisor
from bldage_map.engine.record import now
from bldage_map.errors import InputError
from bldage_map.products.stored import read_json
from bldage_map.public import public
from bldage_map.version import VERSION

LOG_FORMATS = ("plain", "json", "none")
_STATUS_EVERY_SECONDS = 2


@public()
def run_batch(
    manifest: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    status_dir: str | os.PathLike[str] | None = None,
    log_format: str = "plain",
) -> BatchResult:
    """Map each city that needs it. A bad manifest raises InputError; a failed city is only reported.

    A dry run writes nothing, and leaves the cities that it would map as pending.
    """
    if log_format not in LOG_FORMATS:
        raise InputError(f"Unknown log format {log_format!r}. Choose from {', '.join(LOG_FORMATS)}.")
    path = Path(manifest).absolute()
    jobs, folder = read_manifest(Path(manifest)), Path(status_dir or path.parent)
    require_own_status(path, folder)
    result = BatchResult(
        str(path), VERSION, now(), None, [_with_outputs(CityStatus(job.name, State.PENDING), job) for job in jobs]
    )
    if not dry_run:
        _start_status(result, folder)
    supervisor, written = Supervisor(), time.monotonic()
    try:
        for index, job in enumerate(jobs):
            result.cities[index] = _with_outputs(supervisor.run(job, dry_run), job)
            _log(result.cities[index], log_format)
            if not dry_run and time.monotonic() - written > _STATUS_EVERY_SECONDS:
                written = time.monotonic()
                with suppress(OSError):  # The cities matter more; the last write reports it.
                    write_status(result, folder)
        result = replace(result, finished=now())
    finally:
        supervisor.stop()
        if not dry_run:
            write_status(result, folder)
    return result


def _start_status(result: BatchResult, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_status(result, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write the status in {folder}: {error.strerror}. Give another --status-dir."
        ) from error


def _with_outputs(status: CityStatus, job: Job) -> CityStatus:
    record, outputs = read_json(job.files.record) or {}, [str(file) for file in job.outputs if os.path.isfile(file)]  # noqa: PTH113
    stale = bool(outputs) and (
        status.state in (State.FAILED, State.WAITING) or (status.state == State.PENDING and bool(status.reason))
    )
    return replace(
        status,
        outputs=outputs,
        stale=stale,
        warnings=[*status.warnings, *record.get("warnings", [])],
        mapped_at=record.get("created"),
    )


def _log(status: CityStatus, log_format: str) -> None:
    if log_format == "json":
        print(json.dumps({"time": now()} | asdict(status)), file=sys.stderr, flush=True)
    elif log_format == "plain":
        notes = [status.error or status.reason, "Its older map is stale." * status.stale]
        notes += status.warnings if status.state == State.MAPPED else []
        detail = " | ".join(" ".join(note.split()) for note in notes if note)
        print(
            f"{now()} {status.name}: {status.state} ({status.seconds:.1f} s) {detail}".rstrip(),
            file=sys.stderr,
            flush=True,
        )
