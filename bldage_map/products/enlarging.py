"""A map that was made from averaged pixels, put back on its stack's own grid."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from bldage_map.imagery.averaging import AveragedStack
from bldage_map.imagery.stack import Stack
from bldage_map.products.record import DoubtfulShot, FitRecord

if TYPE_CHECKING:
    import xarray as xr


def map_on_own_grid(result: xr.Dataset, stack: Stack, tile_size: int) -> xr.Dataset:
    """Each of the stack's own pixels takes the values of the averaged pixel that it is part of."""
    if not isinstance(stack, AveragedStack):
        return result
    rows, cols = stack.averaged_lines()
    enlarged = result.isel(y=rows).isel(x=cols).chunk(y=tile_size, x=tile_size)
    return enlarged.assign_coords(stack.own_grid.coordinates())


def record_on_own_grid(record: FitRecord, stack: Stack) -> FitRecord:
    if not isinstance(stack, AveragedStack):
        return record

    def moved(shot: DoubtfulShot) -> DoubtfulShot:
        row, col = stack.own_position(shot.row, shot.col)
        return replace(shot, row=row, col=col)

    return replace(
        record,
        pixels_averaged=stack.factor,
        training_shots=[(*stack.own_position(row, col), age) for row, col, age in record.training_shots],
        not_buildings=[stack.own_position(row, col) for row, col in record.not_buildings],
        doubtful_shots=list(map(moved, record.doubtful_shots)),
    )
