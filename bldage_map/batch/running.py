"""Run a manifest."""

from __future__ import annotations

import json
import os
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from bldage_map.batch.job import Job
from bldage_map.batch.manifest import read_manifest
from bldage_map.batch.state import BatchResult, CityStatus, State
from bldage_map.batch.status import StatusWriter, require_own_status
from bldage_map.batch.supervisor import Supervisor
from bldage_map.errors import InputError
from bldage_map.products.record import now
from bldage_map.products.stored import read_json
from bldage_map.progress import ProgressCallback
from bldage_map.public import public
from bldage_map.settings.computing import Computing
from bldage_map.version import VERSION

LOG_FORMATS = ("plain", "json", "none")


@public()
def run_batch(
    manifest: str | os.PathLike[str],
    *,
    dry_run: bool = False,
    status_dir: str | os.PathLike[str] | None = None,
    log_format: str = "plain",
    progress: ProgressCallback | None = None,
) -> BatchResult:
    """Map each city of a manifest whose inputs or settings have changed.

    Parameters
    ----------
    manifest : path
        The TOML file that lists the cities.
    dry_run : bool, default False
        Write nothing, and leave the cities that would be mapped as pending.
    status_dir : path, optional
        The folder for the status file and its index. By default, the manifest's.
    log_format : {"plain", "json", "none"}, default "plain"
        How each city's line is written to stderr.
    progress : callable, optional
        Called with a `Progress` for the step "Cities", and for each city's own steps, like "oslo: Writing".
        Returning False stops the batch; the next one resumes it.

    Returns
    -------
    BatchResult
        Each city's state. A city that fails is reported here, and the others go on.

    Raises
    ------
    InputError
        If the manifest is wrong. Nothing has run then.
    """
    if log_format not in LOG_FORMATS:
        raise InputError(f"Unknown log format {log_format!r}. Choose from {', '.join(LOG_FORMATS)}.")
    reporter = Computing.from_keywords({"quiet": True, "progress": progress}).reporter
    jobs = read_manifest(Path(manifest))
    path = Path(manifest).absolute()
    folder = Path(status_dir or path.parent)
    require_own_status(path, folder)
    pending = [_with_outputs(CityStatus(job.name, State.PENDING), job) for job in jobs]
    result = BatchResult(manifest=str(path), version=VERSION, started=now(), finished=None, cities=pending)
    writer = StatusWriter(jobs, folder)
    if not dry_run:
        writer.start(result)
    supervisor = Supervisor(reporter)
    try:
        with reporter.step("Cities", len(jobs)) as advance:
            for index, job in enumerate(jobs):
                keep_up = None if dry_run else partial(writer.keep_up, result, job.name)
                result.cities[index] = _with_outputs(supervisor.run(job, dry_run, keep_up), job)
                _log(result.cities[index], log_format)
                advance()
        result = replace(result, finished=now())
    finally:
        supervisor.stop()
        if not dry_run:
            writer.write(result)
    return result


def _with_outputs(status: CityStatus, job: Job) -> CityStatus:
    record = read_json(job.files.record) or {}
    outputs = [str(file) for file in job.outputs if os.path.isfile(file)]  # noqa: PTH113
    would_run = status.state == State.PENDING and bool(status.reason)
    is_behind = would_run or status.state in (State.FAILED, State.WAITING)
    return replace(
        status,
        outputs=outputs,
        stale=bool(outputs) and is_behind,
        warnings=[*status.warnings, *record.get("warnings", [])],
        mapped_at=record.get("created"),
    )


def _log(status: CityStatus, log_format: str) -> None:
    if log_format == "json":
        print(json.dumps({"time": now()} | asdict(status)), file=sys.stderr, flush=True)
    elif log_format == "plain":
        print(_plain_line(status), file=sys.stderr, flush=True)


def _plain_line(status: CityStatus) -> str:
    notes = [status.error or status.reason]
    if status.stale:
        notes.append("Its older map is stale.")
    if status.state == State.MAPPED:
        notes += status.warnings
    detail = " | ".join(" ".join(note.split()) for note in notes if note)
    return f"{now()} {status.name}: {status.state} ({status.seconds:.1f} s) {detail}".rstrip()
