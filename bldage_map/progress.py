"""Progress and notes: bars on a terminal, plain lines elsewhere, and events for a caller's own display."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bldage_map.errors import CancelledError
from bldage_map.urls import without_secrets


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a step has come, as a `progress` callback is told. The callback cancels the work by returning False.

    Attributes
    ----------
    step : str
        What is being done, such as "Reading imagery".
    done : int
        How many of the step's parts are finished.
    total : int or None
        How many parts it has, if that is known.
    """

    step: str
    done: int
    total: int | None


ProgressCallback = Callable[[Progress], object]


@dataclass(frozen=True, kw_only=True)
class Reporter:
    quiet: bool = False
    callback: ProgressCallback | None = None

    def note(self, text: str) -> None:
        if not self.quiet:
            print(without_secrets(text), file=sys.stderr, flush=True)

    @contextmanager
    def step(self, label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Yields a function to call as each of `total` parts finishes."""
        done = 0
        self.tell(Progress(step=label, done=done, total=total))
        with self._bar(label, total) as move_bar:

            def advance() -> None:
                nonlocal done
                done += 1
                move_bar()
                self.tell(Progress(step=label, done=done, total=total))

            yield advance

    def tell(self, progress: Progress) -> None:
        """Pass an event to the callback, which may cancel the work."""
        answer = self.callback(progress) if self.callback else None
        # A comparison of NumPy numbers gives NumPy's own False. A count of 0, as from a write, is no answer.
        if answer is False or answer is np.False_:
            raise CancelledError(f"Cancelled at the step {progress.step!r}.")

    @contextmanager
    def _bar(self, label: str, total: int | None) -> Iterator[Callable[[], None]]:
        if self.quiet or not sys.stderr.isatty():
            yield lambda: None
            return
        from rich import console, progress

        columns = (*progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn())
        with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bars:
            bar = bars.add_task(f"{label:<24}", total=total)
            yield lambda: bars.advance(bar)
