"""A city-sized array in scratch files, one for each piece that holds anything."""

from __future__ import annotations

import math
import mmap
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import BldageError
from bldage_map.grid import Window


@dataclass(frozen=True)
class Store:
    """Axes are `layers` and then y and x. Outside the `present` pieces it reads as 0."""

    folder: Path
    extent: Window
    piece_shape: tuple[int, int]
    layers: tuple[int, ...]
    dtype: str
    present: frozenset[Window] = frozenset()

    def created(self) -> Store:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self

    def holding(self, pieces: Iterable[Window]) -> Store:
        return replace(self, present=frozenset(pieces))

    def size_of(self, piece: Window) -> int:
        return math.prod((*self.layers, *piece.shape)) * np.dtype(self.dtype).itemsize

    def has(self, piece: Window) -> bool:
        """Whether the piece is on disk, as it may be after an interrupted run."""
        path = self._path(piece)
        return path.exists() and path.stat().st_size == self.size_of(piece)

    def write(self, piece: Window, values: Array) -> None:
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        try:
            partial.write_bytes(np.ascontiguousarray(values, self.dtype).data)
        except FileNotFoundError:
            raise self._unshared() from None
        partial.replace(self._path(piece))

    def read(self, window: Window) -> Array:
        values = np.zeros((*self.layers, *window.shape), self.dtype)
        for cell in window.cells(*self.piece_shape):
            piece = cell.overlap(self.extent)
            if piece in self.present and piece and (shared := piece.overlap(window)):
                values[(..., *shared.within(window))] = self._open(piece)[(..., *shared.within(piece))]
        return values

    def _open(self, piece: Window) -> Array:
        try:
            with self._path(piece).open("rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise self._unshared() from None
        return np.frombuffer(content, self.dtype).reshape(*self.layers, *piece.shape)

    def _path(self, piece: Window) -> Path:
        return self.folder / f"{piece.row}_{piece.col}"

    def _unshared(self) -> BldageError:
        return BldageError(
            f"Scratch files in {self.folder} are missing. Do not clear the cache during a run, and on a "
            "cluster give a --cache-dir that every worker sees under the same path."
        )
