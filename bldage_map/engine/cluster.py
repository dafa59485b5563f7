"""Connect to a Dask scheduler, and wait for its results without hanging when it loses its workers."""

from __future__ import annotations

import logging
import queue
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

from bldage_map.errors import BldageError, InputError
from bldage_map.fingerprints import code_digest

_CONNECT_SECONDS = 10
# Long enough for a nanny to start a dead worker again.
_WORKER_WAIT_SECONDS = 20
_POLL_SECONDS = 1


class ClusterLostError(BldageError):
    """The cluster failed during a run. The finished tiles are kept."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem} Then run the same command again to resume.")


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a scheduler whose workers all run this very code."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or leave out --scheduler."
        ) from error
    # Dask logs a traceback for a lost connection, which `gather` reports in plain words.
    with _without_dask_logs(), closing(client):
        _require_workers(client, address)
        yield client


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    loggers = [logging.getLogger(f"distributed.{part}") for part in ("client", "batched")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def _require_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"The scheduler at {address} has no worker. Start some with `dask worker {address}`."
        ) from error
    versions = set(client.run(code_digest, on_error="return").values())
    if versions != {code_digest()}:
        raise InputError(
            f"The workers of {address} run other versions of bldage-map or its libraries. Install the same on each."
        )


def gather(client: Any, futures: list[Any], advance: Callable[[], None]) -> list[Any]:
    """The futures' results in their order. `advance` is called as each arrives."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    address = client.scheduler.address
    finished: queue.SimpleQueue[int] = queue.SimpleQueue()
    for index, future in enumerate(futures):
        future.add_done_callback(lambda _, index=index: finished.put(index))
    results: dict[int, Any] = {}
    staffed_at = time.monotonic()
    try:
        while len(results) < len(futures):
            if _collect_one(futures, finished, results):
                advance()
            elif not _has_workers(client, address):
                if time.monotonic() - staffed_at > _WORKER_WAIT_SECONDS:
                    raise ClusterLostError(
                        f"The scheduler at {address} has lost its last worker. Start some with `dask worker {address}`."
                    )
                continue
            staffed_at = time.monotonic()
    except KilledWorker as error:
        raise ClusterLostError("Workers died again and again on one tile. Give each more memory.") from error
    except (CancelledError, CommClosedError) as error:
        raise _scheduler_lost(address) from error
    return [results[index] for index in range(len(futures))]


def _collect_one(futures: list[Any], finished: queue.SimpleQueue[int], results: dict[int, Any]) -> bool:
    """Whether a result arrived in time. A finished one can die with its worker, and is then waited for again."""
    try:
        index = finished.get(timeout=_POLL_SECONDS)
    except queue.Empty:
        return False
    try:
        results[index] = futures[index].result(timeout=_CONNECT_SECONDS)
    except TimeoutError:
        finished.put(index)
        return False
    return True


def _has_workers(client: Any, address: str) -> bool:
    if client.status != "running":
        raise _scheduler_lost(address)
    try:
        return bool(client.nthreads())
    except OSError as error:
        raise _scheduler_lost(address) from error


def _scheduler_lost(address: str) -> ClusterLostError:
    return ClusterLostError(f"The scheduler at {address} stopped answering. Start it and its workers again.")
