"""What a command says on stderr: plain lines, or with `--progress json` one object a line."""

from __future__ import annotations

import io
import json
import sys
import threading
from dataclasses import asdict
from typing import TYPE_CHECKING, Literal, TextIO

import click

from bldage_map.urls import without_secrets

if TYPE_CHECKING:
    from bldage_map.progress import Progress, ProgressCallback


class _JsonLines(io.TextIOBase):
    """Stands in for stderr, so that whatever else is printed there, by a library too, becomes a note."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unfinished = ""
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        with self._lock:
            *lines, self._unfinished = (self._unfinished + text).split("\n")
            for line in filter(str.strip, lines):
                self.send(event="note", message=without_secrets(line))
        return len(text)

    def send(self, **fields: object) -> None:
        with self._lock:
            self._stream.write(json.dumps(fields) + "\n")
            self._stream.flush()

    def send_progress(self, progress: Progress) -> None:
        self.send(event="progress", **asdict(progress))

    def fileno(self) -> int:
        return self._stream.fileno()


def start_json() -> ProgressCallback:
    """Turn stderr into JSON lines for the rest of the process, and return the callback that reports there."""
    lines = _JsonLines(sys.stderr)
    sys.stderr = lines
    return lines.send_progress


def in_json() -> bool:
    return isinstance(sys.stderr, _JsonLines)


def say(event: Literal["warning", "error"], message: str) -> None:
    message = without_secrets(message)
    if isinstance(sys.stderr, _JsonLines):
        sys.stderr.send(event=event, message=message)
    else:
        click.echo(f"{event.capitalize()}: {message}", err=True)
