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
from pathlib import Path
from typing import cast

import psutil

from bldage_map.batch.freshness import abandoned_zones, fingerprints, input_stamps, reason_to_run, still_being_written
from bldage_map.batch.imagery import fetch_stack, needs_fetching
from bldage_map.batch.keys import MAP_KEYS
from bldage_map.batch.manifest import Job
from bldage_map.batch.state import CityStatus, State
from bldage_map.errors import InputChangedError, explain
from bldage_map.products.publishing import OutputBusyError, Publication, claim
from bldage_map.products.stored import read_json
from bldage_map.settings.files import ZONES, LabelFile
from bldage_map.settings.keywords import MapOptions

_WATCH_SECONDS = 0.1


def attempt(job: Job, dry_run: bool) -> CityStatus:
    try:
        if unfinished := still_being_written(job):
            return CityStatus(job.name, State.WAITING, f"{unfinished} is still being written")
        to_fetch = job.fetches and needs_fetching(job)
        if dry_run and to_fetch:
            return CityStatus(job.name, State.PENDING, "it has imagery to fetch")
        if dry_run:
            reason = reason_to_run(job, read_json(job.files.record), fingerprints(job))
            return CityStatus(job.name, State.PENDING if reason else State.UNCHANGED, reason or "")
        job.files.classes.parent.mkdir(parents=True, exist_ok=True)
        disposable = [*job.disposable, *abandoned_zones(job, read_json(job.files.record))]
        with claim(job.outputs, map(Path, job.inputs), True, disposable) as publication:
            warnings = fetch_stack(job) if to_fetch else []
            return replace(_map_if_needed(job, publication), warnings=warnings)
    except OutputBusyError:
        return CityStatus(job.name, State.BUSY, "another run is working on it")
    except InputChangedError as error:
        return CityStatus(job.name, State.WAITING, str(error))
    except Exception as error:  # Whatever goes wrong with one city, the others go on.
        return CityStatus(job.name, State.FAILED, error=explain(error))


def _map_if_needed(job: Job, publication: Publication) -> CityStatus:
    before, current = input_stamps(job), fingerprints(job)
    if not (reason := reason_to_run(job, read_json(job.files.record), current)):
        return CityStatus(job.name, State.UNCHANGED)
    from bldage_map.engine.mapping import map_aside

    # For a fetched stack, `years` said which to fetch; its bands are named.
    options = cast(MapOptions, job.options(key for key in MAP_KEYS if not (job.fetches and key == "years")))
    zones = job.settings.get("zones")
    zone_file = LabelFile.of(zones, ZONES, job.settings) if zones else None
    map_aside(job.settings["city"], job.paths("shots"), publication, options, current, zone_file)
    if input_stamps(job) != before:
        raise InputChangedError("an input")
    publication.publish()
    return CityStatus(job.name, State.MAPPED, reason)


def main() -> None:
    # Ctrl+C reaches the whole process group; the batch answers it, and ends this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Libraries print now and then; only statuses may reach the pipe.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    threading.Thread(target=_end_with_batch, args=(int(sys.argv[1]),), daemon=True).start()
    # Read only between cities: on Windows, a thread that waits on stdin blocks the loading of DLLs.
    for line in sys.stdin:
        request = json.loads(line)
        status = attempt(Job(request["name"], request["settings"]), request["dry_run"])
        print(json.dumps(asdict(status)), file=answers, flush=True)


def _end_with_batch(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        batch = psutil.Process(pid)
        while batch.is_running() and batch.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    # Stopping at any moment is safe, and frees the output's lock.
    os._exit(0)


if __name__ == "__main__":
    main()
