"""Runs a program, follows its stderr, and stops it when the user cancels."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from . import environment
from .descriptions import Command

# They point at QGIS's own Python, GDAL and PROJ.
_VARIABLES_OF_QGIS = (
    "PYTHONHOME",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "PROJ_DATA",
    "PROJ_LIB",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "DYLD_LIBRARY_PATH",
)
_POLL_SECONDS = 0.1
_TIDYING_SECONDS = 10


def variables_outside_qgis() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _VARIABLES_OF_QGIS}
    return kept | {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8"}


def run_command(command: Command, arguments: list[str], feedback: QgsProcessingFeedback) -> None:
    """Run bldage-map, with its events and what it prints shown in the dialog."""
    events = _Events(command, feedback)
    words = [*environment.command(), *command.words, "--progress=json", *arguments]
    finished = run(words, variables_outside_qgis(), feedback, events.show)
    printed = command.in_dialog_words(finished.stdout.rstrip())
    for line in printed.splitlines():
        # The log is HTML, which would close up the columns of a table.
        feedback.pushConsoleInfo(line.replace("  ", "\N{NO-BREAK SPACE}" * 2))
    if finished.returncode:
        unexplained = f"bldage-map stopped with the code {finished.returncode}. {events.last_plain_line}"
        raise QgsProcessingException(events.error or unexplained)


class _Events:
    def __init__(self, command: Command, feedback: QgsProcessingFeedback) -> None:
        self.error = ""
        self.last_plain_line = ""
        self._step = ""
        self._command = command
        self._feedback = feedback

    def show(self, line: str) -> None:
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, TypeError, KeyError):
            self.last_plain_line = line
            self._feedback.pushConsoleInfo(line)
            return
        if kind == "progress":
            self._show_progress(event["step"], event["done"], event["total"])
            return
        message = self._command.in_dialog_words(event.get("message", ""))
        if kind == "error":
            self.error = message
        elif kind == "warning":
            self._feedback.pushWarning(message)
        else:
            self._feedback.pushInfo(message)

    def _show_progress(self, step: str, done: int, total: int | None) -> None:
        if step != self._step:
            self._step = step
            self._feedback.setProgressText(step)
        self._feedback.setProgress(100 * done / total if total else 0)


def run(
    arguments: list[str], variables: dict[str, str], feedback: QgsProcessingFeedback, show: Callable[[str], None]
) -> subprocess.CompletedProcess[str]:
    """`show` is given each line of stderr. A cancel raises, once the program has ended."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stdout:
        try:
            process = subprocess.Popen(
                arguments,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise QgsProcessingException(f"{arguments[0]} could not be started: {error.strerror}.") from None
        assert process.stderr
        try:
            _follow(process.stderr, feedback, show)
            code = process.wait()
        finally:
            _stop(process)
        stdout.seek(0)
        return subprocess.CompletedProcess(arguments, code, stdout.read())


def _follow(stream: IO[str], feedback: QgsProcessingFeedback, show: Callable[[str], None]) -> None:
    """A thread does the reading, so that a cancel is noticed while the program is silent."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def read() -> None:
        with stream:
            for line in stream:
                lines.put(line.rstrip())
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while not feedback.isCanceled():
        with suppress(queue.Empty):
            line = lines.get(timeout=_POLL_SECONDS)
            if line is None:
                return
            show(line)
    raise QgsProcessingException("Cancelled.")


def _stop(process: subprocess.Popen[str]) -> None:
    """bldage-map tidies up when it is asked to stop, and its files survive a kill at any moment."""
    process.terminate()
    try:
        process.wait(_TIDYING_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
