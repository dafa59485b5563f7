"""Keep one worker process, and outlive its hangs and crashes."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import psutil

from bldage_map.batch.job import Job
from bldage_map.batch.state import CityStatus, State
from bldage_map.engine.limits import memory_limit
from bldage_map.progress import Progress, Reporter

_POLL_SECONDS = 0.1
_END_OF_PIPE = ""
_MEMORY_SHARE = 0.9
# Libraries keep some of what they free; a fresh worker costs a few seconds and starts clean.
_RETIRE_GROWTH = 1.5


class Supervisor:
    """Cities share a process because importing the libraries takes longer than mapping a small one."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._worker: subprocess.Popen[str] | None = None
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._settled_megabytes = 0

    def run(self, job: Job, dry_run: bool, meanwhile: Callable[[], None] | None = None) -> CityStatus:
        """`meanwhile` is called several times a second until the city is done."""
        # What earlier cities left in memory must not count against this one.
        if self._megabytes() > _megabytes_allowed(job) / 2:
            self.stop()
        started = time.monotonic()
        worker = self._worker if self._worker and self._worker.poll() is None else self._start()
        assert worker.stdin
        request = {"entry": job.entry_json, "dry_run": dry_run, "report_progress": bool(self._reporter.callback)}
        with suppress(OSError):  # A dead worker shows as the end of its pipe.
            print(json.dumps(request), file=worker.stdin, flush=True)
        status, peak = self._await(job, started, meanwhile)
        if status.state == State.MAPPED:
            self._retire_if_grown()
        return replace(status, seconds=round(time.monotonic() - started, 2), peak_megabytes=peak)

    def stop(self) -> None:
        for process in self._processes():
            with suppress(psutil.Error):
                process.kill()
        if self._worker:
            self._worker.wait()
            with suppress(OSError):
                cast(IO[str], self._worker.stdin).close()
        self._worker = None
        self._settled_megabytes = 0

    def _start(self) -> subprocess.Popen[str]:
        self.stop()
        command = [sys.executable, "-P", "-m", "bldage_map.batch.worker", str(os.getpid())]
        self._worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=_worker_environment()
        )
        self._answers = queue.SimpleQueue()
        threading.Thread(target=_forward, args=(self._worker.stdout, self._answers), daemon=True).start()
        return self._worker

    def _await(self, job: Job, started: float, meanwhile: Callable[[], None] | None) -> tuple[CityStatus, int]:
        """The city's status, and the most megabytes that it used."""
        peak = 0
        error = None
        while not error:
            if meanwhile:
                meanwhile()
            peak = max(peak, self._megabytes())
            with suppress(queue.Empty):
                line = self._answers.get(timeout=_POLL_SECONDS)
                if line == _END_OF_PIPE:
                    error = self._describe_death()
                elif status := self._hear(job, line):
                    return status, peak
            error = _exceeded_limit(job, peak, time.monotonic() - started) or error
        self.stop()
        return CityStatus(job.name, State.FAILED, error=error), peak

    def _hear(self, job: Job, line: str) -> CityStatus | None:
        """The worker sends any number of progress events, and then the status."""
        fields = json.loads(line)
        if "step" in fields:
            self._reporter.tell(Progress(**fields | {"step": f"{job.name}: {fields['step']}"}))
            return None
        return CityStatus(**fields | {"state": State(fields["state"])})

    def _describe_death(self) -> str:
        code = self._worker.wait() if self._worker else None
        return f"Its process died (exit code {code}), perhaps for lack of memory. Give it more, or fewer workers."

    def _retire_if_grown(self) -> None:
        self._settled_megabytes = self._settled_megabytes or self._megabytes()
        if self._megabytes() > _RETIRE_GROWTH * self._settled_megabytes:
            self.stop()

    def _processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._worker and self._worker.poll() is None:
                root = psutil.Process(self._worker.pid)
                return [root, *root.children(recursive=True)]
        return []

    def _megabytes(self) -> int:
        total = 0
        for process in self._processes():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total // 2**20


def _worker_environment() -> dict[str, str]:
    """The worker names files as this process does, and runs the same copy of the code."""
    environment = os.environ | {"PYTHONUTF8": str(sys.flags.utf8_mode)}
    root = Path(__file__).parents[2]
    # A clone may have been found through the working folder, which the worker does not search.
    if (root / "pyproject.toml").exists():
        search_path = filter(None, [str(root), os.environ.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
    return environment


def _exceeded_limit(job: Job, megabytes: int, seconds: float) -> str | None:
    allowed = _megabytes_allowed(job)
    if megabytes > allowed:
        return f"It needed more than its memory limit of {allowed:,.0f} MB. Raise memory_limit, or use fewer workers."
    if seconds > job.settings.time_limit:
        return (
            f"It ran past its time limit of {job.settings.time_limit:g} s. Raise time_limit; the next run resumes it."
        )
    return None


def _megabytes_allowed(job: Job) -> float:
    return float(job.settings.memory_limit or _MEMORY_SHARE * memory_limit() / 2**20)


def _forward(pipe: IO[str], answers: queue.SimpleQueue[str]) -> None:
    with pipe:
        for line in pipe:
            answers.put(line)
    answers.put(_END_OF_PIPE)
