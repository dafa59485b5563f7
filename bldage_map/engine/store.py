"""A city-sized array in scratch files, one for each piece that holds anything."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import BldageError
from bldage_map.folders import write_whole
from bldage_map.grid import Window


@dataclass(frozen=True, kw_only=True)
class Store:
    """Axes are `layers` and then y and x. Outside the `present` pieces it reads as `fill`."""

    folder: os.PathLike[str]
    extent: Window
    piece_shape: tuple[int, int]
    layers: tuple[int, ...] = ()
    dtype: str
    fill: float = 0
    present: frozenset[Window] = frozenset()

    def holding(self, pieces: Iterable[Window]) -> Store:
        return replace(self, present=frozenset(pieces))

    def size_of(self, piece: Window) -> int:
        return math.prod((*self.layers, *piece.shape)) * np.dtype(self.dtype).itemsize

    def has(self, piece: Window) -> bool:
        """Whether the piece is on disk, as it may be after an interrupted run."""
        path = self._path(piece)
        return path.exists() and path.stat().st_size == self.size_of(piece)

    def pieces_in(self, window: Window) -> list[Window]:
        """The present pieces that a window touches."""
        pieces = [cell.overlap(self.extent) for cell in window.cells(*self.piece_shape)]
        return [piece for piece in pieces if piece and piece in self.present and piece.overlap(window)]

    def write(self, piece: Window, values: Array) -> None:
        try:
            with write_whole(self._path(piece)) as draft:
                draft.write_bytes(np.ascontiguousarray(values, self.dtype).data)
        except FileNotFoundError:
            raise self._missing() from None

    def read(self, window: Window) -> Array:
        values = np.zeros((*self.layers, *window.shape), self.dtype)
        if self.fill:
            values.fill(self.fill)
        for piece in self.pieces_in(window):
            if shared := piece.overlap(window):
                values[(..., *shared.within(window))] = self._open(piece)[(..., *shared.within(piece))]
        return values

    def _open(self, piece: Window) -> Array:
        try:
            with open(self._name(piece), "rb", buffering=0) as file:  # noqa: PTH123
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise self._missing() from None
        return np.frombuffer(content, self.dtype).reshape(*self.layers, *piece.shape)

    def _path(self, piece: Window) -> Path:
        return Path(self._name(piece))

    def _name(self, piece: Window) -> str:
        """Text, since making a Path takes as long as opening the file."""
        return f"{os.fspath(self.folder)}{os.sep}{piece.row}_{piece.col}"

    def _missing(self) -> BldageError:
        return BldageError(
            f"Scratch files in {self.folder} are missing. Do not clear the cache or close the model while its map is "
            "in use, and on a cluster give a --cache-dir that every worker sees under the same path."
        )
