"""Run Dask graphs on local threads or on a cluster."""

from __future__ import annotations

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar

import dask.system
import dask.threaded
from dask.callbacks import Callback
from dask.task_spec import Task

from bldage_map.engine import cluster
from bldage_map.engine.blocks import tile_side
from bldage_map.engine.limits import memory_limit, single_threaded_blas
from bldage_map.grid import Window
from bldage_map.progress import Reporter
from bldage_map.settings.computing import Computing

_WORKER_BYTES = 400 * 2**20

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Runner:
    workers: int
    tile_size: int
    reporter: Reporter
    client: Any = None
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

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
        found: dict[Window, Result] = {}
        for results in self.map(label, partial(_each_block, work), shared, list(tiles.values())):
            found |= results
        return {block: found[block] for block in blocks}

    def map(
        self, label: str, work: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
    ) -> list[Result]:
        """`work` for each item."""
        name = unique_name(label)
        source = shared_task(shared)
        tasks = [Task((name, index), partial(_reversed, work, item), source.ref()) for index, item in enumerate(items)]
        return self.compute(label, {task.key: task for task in (source, *tasks)}, [task.key for task in tasks])

    def compute(self, label: str, graph: Mapping[Any, Any], keys: Sequence[Hashable]) -> list[Any]:
        with self.reporter.step(label, len(keys)) as advance:
            if self.client:
                return cluster.gather(self.client, self.client.get(dict(graph), list(keys), sync=False), advance)
            wanted = set(keys)
            counting = Callback(posttask=lambda key, *_: advance() if key in wanted else None)
            # Our own pool, so that no task is still writing when an error starts the clean-up.
            with ThreadPoolExecutor(self.workers) as pool:
                return list(dask.threaded.get(graph, list(keys), pool=pool, callbacks=[counting._callback]))


def unique_name(label: str) -> str:
    return f"{label}-{uuid.uuid4().hex}"


def shared_task(value: object) -> Any:
    """A node that holds what many tasks need, so that it travels to each worker once."""
    return Task(unique_name("shared"), partial(_identity, value))


def _identity(value: Shared) -> Shared:
    return value


def _reversed(work: Callable[[Shared, Item], Result], item: Item, shared: Shared) -> Result:
    return work(shared, item)


def _each_block(work: Callable[[Shared, Window], Result], shared: Shared, blocks: list[Window]) -> dict[Window, Result]:
    return {block: work(shared, block) for block in blocks}


@contextmanager
def open_runner(computing: Computing) -> Iterator[Runner]:
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas())
        client = stack.enter_context(cluster.connect(computing.scheduler)) if computing.scheduler else None
        yield Runner(
            workers=computing.workers or default_workers(),
            tile_size=tile_side(computing.tile_size),
            reporter=computing.reporter,
            client=client,
        )


@cache
def default_workers() -> int:
    """One a core, as far as the container's CPU and memory limits allow."""
    return max(1, min(int(dask.system.CPU_COUNT), memory_limit() // _WORKER_BYTES - 1))
