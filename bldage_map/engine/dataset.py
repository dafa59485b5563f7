"""A map as a lazy xarray Dataset. One task classifies a tile; the next smooths it with its neighbours, and decides."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.task_spec import Task

from bldage_map.arrays import Array
from bldage_map.engine.decide import AgeMap
from bldage_map.engine.runner import shared_task, unique_name
from bldage_map.grid import Window
from bldage_map.variables import CLASS_DIMENSION, VARIABLES, Variable

if TYPE_CHECKING:
    import xarray as xr


def as_dataset(age_map: AgeMap, class_names: Sequence[str], tile_size: int) -> xr.Dataset:
    import dask.array
    import rioxarray  # noqa: F401  (registers the .rio accessor)
    import xarray as xr

    grid = age_map.grid
    graph, decided = _tile_graph(age_map, tile_size)
    arrays = {}
    for variable in VARIABLES:
        name = unique_name(variable.name)
        layers = age_map.layers_of(variable)
        keys = {(name, *(0 for _ in layers), *place): task for place, task in decided.items()}
        chunks = {key: Task(key, itemgetter(variable.name), task.ref()) for key, task in keys.items()}
        values = dask.array.Array(
            graph | chunks,
            name,
            chunks=(*layers, tile_size, tile_size),
            shape=(*layers, grid.height, grid.width),
            dtype=variable.dtype,
        )
        dimensions = (CLASS_DIMENSION, "y", "x") if variable.by_class else ("y", "x")
        # Naming it as a coordinate too keeps the CRS on each variable of a file that is opened again.
        encoding = {"grid_mapping": "spatial_ref", "coordinates": "spatial_ref"}
        arrays[variable.name] = xr.Variable(dimensions, values, _attributes(variable, class_names), encoding)
    return xr.Dataset(arrays, coords={CLASS_DIMENSION: list(class_names), **grid.coordinates()})


def _tile_graph(age_map: AgeMap, tile_size: int) -> tuple[dict[Any, Any], dict[tuple[int, int], Any]]:
    """All tasks by key, and by each tile's place the task that decides it."""

    def place_of(window: Window) -> tuple[int, int]:
        return window.row // tile_size, window.col // tile_size

    shared = shared_task(age_map)
    tiles = {place_of(tile): tile for tile in age_map.grid.window.split(tile_size, tile_size)}
    classify = unique_name("classify")
    classified = {
        place: Task((classify, *place), partial(_classify, tile), shared.ref())
        for place, tile in tiles.items()
        if age_map.probabilities.store.pieces_in(tile)
    }
    decide = unique_name("decide")
    decided = {}
    for place, tile in tiles.items():
        around = sorted({place_of(block) for block in age_map.blocks_behind(tile)})
        needs = [classified[neighbour].ref() for neighbour in around]
        decided[place] = Task((decide, *place), partial(_decide, tile), shared.ref(), *needs)
    tasks = [shared, *classified.values(), *decided.values()]
    return {task.key: task for task in tasks}, decided


def _classify(tile: Window, age_map: AgeMap) -> None:
    for block in age_map.probabilities.store.pieces_in(tile):
        age_map.probabilities.fill_block(block)


def _decide(tile: Window, age_map: AgeMap, *_classified: None) -> dict[str, Array]:
    return age_map.read(tile)


def _attributes(variable: Variable, class_names: Sequence[str]) -> dict[str, Any]:
    attributes: dict[str, Any] = {"long_name": variable.description}
    if np.issubdtype(variable.dtype, np.integer):
        attributes["nodata"] = variable.nodata
    if variable.name == "age_class":
        # xarray labels a plot's colour bar with the long name, and cf-xarray draws a legend from the flags.
        key = ", ".join(f"{value}={name}" for value, name in enumerate(["none", *class_names]))
        attributes["long_name"] = f"{variable.description}: {key}"
        attributes["flag_values"] = list(range(1, len(class_names) + 1))
        attributes["flag_meanings"] = " ".join(name.replace(" ", "_") for name in class_names)
    return attributes
