"""The process that maps a batch's cities, one after another. It reads jobs and writes statuses as JSON lines."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import IO

import psutil

from bldage_map.batch.freshness import abandoned_layers, fingerprints, input_stamps, reason_to_run, still_being_written
from bldage_map.batch.imagery import needs_fetching, update_stack
from bldage_map.batch.job import Job
from bldage_map.batch.state import CityStatus, State, in_past_tense
from bldage_map.errors import InputChangedError, explain
from bldage_map.products.publishing import OutputBusyError, Publication, claim
from bldage_map.products.stored import read_json
from bldage_map.progress import Progress, ProgressCallback
from bldage_map.settings.files import SHOTS
from bldage_map.settings.inputs import BuildingsFile
from bldage_map.spelling import as_keywords
from bldage_map.urls import scrub_library_logs

_WATCH_SECONDS = 0.1


def attempt(entry_json: str, dry_run: bool, progress: ProgressCallback | None = None) -> CityStatus:
    """Bring one city up to date. Whatever goes wrong becomes its status, so that the others go on."""
    entry = json.loads(entry_json)
    name = entry["name"]
    try:
        job = Job.parse(entry)
        job = replace(job, computing=job.computing.but(progress=progress))
        if unfinished := still_being_written(job):
            return CityStatus(name, State.WAITING, reason=f"{unfinished} is still being written")
        return _preview(job) if dry_run else _update(job)
    except OutputBusyError:
        return CityStatus(name, State.BUSY, reason="another run is working on it")
    except InputChangedError as error:
        return CityStatus(name, State.WAITING, reason=str(error))
    except Exception as error:
        return CityStatus(name, State.FAILED, error=as_keywords(explain(error)))


def _preview(job: Job) -> CityStatus:
    if needs_fetching(job):
        return CityStatus(job.name, State.PENDING, reason="it has imagery to fetch")
    if reason := reason_to_run(job, read_json(job.files.record), fingerprints(job)):
        return CityStatus(job.name, State.PENDING, reason=reason)
    return CityStatus(job.name, State.UNCHANGED)


def _update(job: Job) -> CityStatus:
    has_imagery_to_fetch = needs_fetching(job)
    job.files.classes.parent.mkdir(parents=True, exist_ok=True)
    disposable = [*job.disposable, *abandoned_layers(job, read_json(job.files.record))]
    with claim(job.outputs, map(Path, job.input_paths), overwrite=True, disposable=disposable) as publication:
        warnings = update_stack(job) if has_imagery_to_fetch else []
        status = _map_if_needed(job, publication)
    return replace(status, warnings=[as_keywords(warning) for warning in warnings])


def _map_if_needed(job: Job, publication: Publication) -> CityStatus:
    stamps_before = input_stamps(job)
    made_from = fingerprints(job)
    reason = reason_to_run(job, read_json(job.files.record), made_from)
    if not reason:
        return CityStatus(job.name, State.UNCHANGED)
    _stage_map(job, publication, made_from)
    if input_stamps(job) != stamps_before:
        raise InputChangedError("an input")
    publication.publish()
    return CityStatus(job.name, State.MAPPED, reason=in_past_tense(reason))


def _stage_map(job: Job, publication: Publication, made_from: dict[str, str]) -> None:
    # The engine loads only if a city has to be mapped.
    from bldage_map.mapping import stage_map
    from bldage_map.model import AgeModel

    method = {"recipe": job.recipe, "breaks": job.breaks, "class_shares": job.class_shares, "seed": job.settings.seed}
    model = AgeModel.from_keywords(method | dict(job.computing))
    inputs = job.inputs
    if job.buildings:
        _stage_buildings(job, job.buildings, publication)
        # Without shots, the map learns from the buildings' own years.
        inputs = replace(inputs, shots=inputs.shots or (job.buildings.file.but(role=SHOTS),))
    area = job.fetch.boundary if job.fetch else None
    stage_map(model, inputs, publication, name=job.name, batch=made_from, zones=job.zones, fetched_area=area)


def _stage_buildings(job: Job, buildings: BuildingsFile, publication: Publication) -> None:
    from bldage_map.buildings.dating import stage_buildings
    from bldage_map.model import AgeModel

    model = AgeModel.from_keywords({"breaks": job.breaks, "seed": job.settings.seed, **dict(job.computing)})
    stage_buildings(model, job.inputs, buildings, publication, job.files.buildings)


def main() -> None:
    # Ctrl+C reaches the whole process group; the batch answers it, and ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Libraries print now and then; only answers may reach the pipe.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    scrub_library_logs()
    threading.Thread(target=_end_with_batch, args=(int(sys.argv[1]),), daemon=True).start()
    # Read only between cities: on Windows, a thread that waits on stdin blocks the loading of DLLs.
    for line in sys.stdin:
        request = json.loads(line)
        progress = partial(_send, answers) if request["report_progress"] else None
        _send(answers, attempt(request["entry"], request["dry_run"], progress))


def _send(pipe: IO[str], message: CityStatus | Progress) -> None:
    pipe.write(json.dumps(asdict(message)) + "\n")
    pipe.flush()


def _end_with_batch(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        batch = psutil.Process(pid)
        while batch.is_running() and batch.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    # Stopping at any moment is safe, and frees the output's lock.
    os._exit(0)


if __name__ == "__main__":
    main()
