"""Compute a Dataset tile by tile into scratch files, as its rasters will hold it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from dask.task_spec import Task, TaskRef

from bldage_map.arrays import Array
from bldage_map.engine.blocks import all_blocks
from bldage_map.engine.runner import Runner, shared_task, unique_name
from bldage_map.engine.scratch import Scratch
from bldage_map.engine.store import Store
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window
from bldage_map.products.rasters import MapRaster, changed_values
from bldage_map.products.tally import Tally
from bldage_map.variables import CLASS_DIMENSION, MAIN_RASTER

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, kw_only=True, eq=False)
class _Destination:
    stores: dict[MapRaster, Store]
    variable_names: list[str]
    grid: Grid
    class_count: int
    shots: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class _StoredTile:
    filled_rasters: list[str]
    tallies: dict[Window, Tally]


def store_rasters(
    result: xr.Dataset, rasters: Sequence[MapRaster], grid: Grid, *, shots: Array, runner: Runner, scratch: Scratch
) -> tuple[dict[MapRaster, Store], Tally]:
    """Each raster's values, and the count of what they hold. `shots` are (2, shot) positions."""
    side = runner.tile_size
    tiled = result.transpose(..., "y", "x").chunk(dict.fromkeys(result.dims, -1) | {"y": side, "x": side})
    arrays = {str(name): array.data for name, array in tiled.data_vars.items()}
    stores = {
        raster: Store(
            folder=scratch / f"raster-{raster.name}",
            extent=grid.window,
            piece_shape=(side, side),
            layers=(len(raster.band_names),),
            dtype=raster.dtype,
            fill=raster.nodata or 0,
        )
        for raster in rasters
    }
    class_count = result.sizes[CLASS_DIMENSION]
    shared = shared_task(
        _Destination(stores=stores, variable_names=list(arrays), grid=grid, class_count=class_count, shots=shots)
    )

    name = unique_name("store")
    tasks = {}
    for tile in grid.window.split(side, side):
        place = (tile.row // side, tile.col // side)
        chunks = [TaskRef((array.name, *[0] * (array.ndim - 2), *place)) for array in arrays.values()]
        tasks[tile] = Task((name, *place), partial(_store_tile, tile), shared.ref(), *chunks)
    graph = {task.key: task for task in (shared, *tasks.values())}
    for array in arrays.values():
        graph |= array.dask
    stored = dict(zip(tasks, runner.compute("Mapping", graph, [task.key for task in tasks.values()]), strict=True))

    tallies = {block: tally for tile in stored.values() for block, tally in tile.tallies.items()}
    if not tallies:
        raise InputError("No pixel of the result has a class. Give write_map a part of the city that has buildings.")
    filled = {
        raster: store.holding(tile for tile in stored if raster.name in stored[tile].filled_rasters)
        for raster, store in stores.items()
    }
    return filled, Tally.total([tallies[block] for block in sorted(tallies)])


def _store_tile(tile: Window, destination: _Destination, *chunks: Array) -> _StoredTile:
    variables = dict(zip(destination.variable_names, chunks, strict=True))
    encoded = {}
    filled_rasters = []
    for raster, store in destination.stores.items():
        encoded[raster.name] = raster.encode(variables)
        if not raster.is_blank(encoded[raster.name]):
            store.write(tile, encoded[raster.name])
            filled_rasters.append(raster.name)

    if encoded[MAIN_RASTER].max() > destination.class_count:
        raise changed_values("age_class", f"classes from 1 to {destination.class_count}, or 0")
    tallies = {}
    for block in all_blocks(tile):
        classes = encoded[MAIN_RASTER][0][block.within(tile)]
        if classes.any():
            tallies[block] = Tally.of_block(
                classes,
                encoded["confidence"][0][block.within(tile)],
                block,
                grid=destination.grid,
                class_count=destination.class_count,
                shots=destination.shots,
            )
    return _StoredTile(filled_rasters=filled_rasters, tallies=tallies)
