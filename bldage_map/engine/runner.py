"""Run one function over many windows with Dask, on local threads or a cluster."""

from __future__ import annotations

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import dask.system
import dask.threaded
from dask.callbacks import Callback
from threadpoolctl import threadpool_limits

from bldage_map.engine import cluster
from bldage_map.engine.limits import memory_limit
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.progress import Reporter
from bldage_map.settings.keywords import RunOptions

# The unit of computation, anchored to the grid. A tile only groups blocks, so it cannot change a result.
BLOCK = 128
DEFAULT_TILE = 256
_WORKER_BYTES = 400 * 2**20

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner:
    def __init__(self, workers: int, tile_size: int, reporter: Reporter, client: Any = None) -> None:
        self.workers, self.reporter, self.client = workers, reporter, client
        self.tile_size = -(-tile_size // BLOCK) * BLOCK
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] += time.perf_counter() - start

    def over_blocks(
        self, label: str, work: Callable[[Shared, Window], Result], shared: Shared, blocks: Sequence[Window]
    ) -> dict[Window, Result]:
        """`work` for each block, one task a tile."""
        tiles = defaultdict(list)
        for block in blocks:
            tiles[block.row // self.tile_size, block.col // self.tile_size].append(block)
        results = self.map(label, partial(_each_block, work), shared, list(tiles.values()))
        found = dict(pair for tile in results for pair in tile)
        return {block: found[block] for block in blocks}

    def map(
        self, label: str, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> list[Result]:
        """`shared` is one node of the graph, so that it travels to each worker once."""
        name = f"{label}-{uuid.uuid4().hex}"
        keys = [(name, index) for index in range(len(items))]
        graph: dict[object, object] = {f"shared-{name}": (partial(_identity, _Opaque(shared)),)}
        for key, item in zip(keys, items, strict=True):
            graph[key] = (partial(_task, work, _Opaque(item)), f"shared-{name}")
        with self.reporter.step(label, len(items)) as advance:
            if self.client:
                return cluster.gather(self.client, self.client.get(graph, keys, sync=False), advance)
            with Callback(posttask=lambda key, *_: advance() if key[0] == name else None):
                return self._on_threads(graph, keys)

    def _on_threads(self, graph: dict[object, object], keys: list[tuple[str, int]]) -> list[Any]:
        # Our own pool, so that no task is still writing when an error starts the clean-up.
        with ThreadPoolExecutor(self.workers) as pool:
            return list(dask.threaded.get(graph, keys, pool=pool))


class _Opaque:
    """Keeps Dask from searching a value for tasks, or hashing it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _identity(shared: _Opaque) -> _Opaque:
    return shared


def _task(work: Callable[[Any, Any], Result], item: _Opaque, shared: _Opaque) -> Result:
    return work(shared.value, item.value)


def _each_block(
    work: Callable[[Shared, Window], Result], shared: Shared, blocks: list[Window]
) -> list[tuple[Window, Result]]:
    return [(block, work(shared, block)) for block in blocks]


@contextmanager
def open_runner(options: RunOptions, reporter: Reporter) -> Iterator[Runner]:
    for name in ("workers", "tile_size"):
        if (value := options.get(name)) is not None and not (isinstance(value, int) and value >= 1):
            raise InputError(f"--{name.replace('_', '-')} is {value!r}. Give a whole number from 1 up.")
    with ExitStack() as stack:
        # BLAS changes its last bits with its thread count, and Dask already fills the cores.
        stack.enter_context(threadpool_limits(1, "blas"))
        address = options.get("scheduler")
        client = stack.enter_context(cluster.connect(address)) if address else None
        yield Runner(
            options.get("workers") or default_workers(), options.get("tile_size") or DEFAULT_TILE, reporter, client
        )


@cache
def default_workers() -> int:
    """One a core, as far as the container's CPU and memory limits allow."""
    return max(1, min(int(dask.system.CPU_COUNT), memory_limit() // _WORKER_BYTES - 1))
