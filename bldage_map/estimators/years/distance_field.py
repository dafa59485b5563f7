"""What shots say of the ground near them: sums of Askey kernels, (1 - distance / reach) squared."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Indexes
from bldage_map.kernels import kernel

# Kernels that reach this many lattice steps are smooth enough to be worked out on the lattice alone.
_LATTICE_PIXELS = 8
_SMOOTH_STEPS = 6


def askey(distances: Array, reach: float) -> Array:
    """Exactly 0 beyond its reach."""
    left = np.maximum(1 - distances / np.float32(reach), 0)
    return np.asarray(left * left)


@dataclass(frozen=True, kw_only=True, eq=False)
class DistanceField:
    """The shots' (2, shot) `positions` and the `reaches` are in pixels. `weights` are (reach, shot, output)."""

    positions: Array
    reaches: Array
    weights: Array

    def add_to(self, out: Array, rows: Indexes, cols: Indexes) -> None:
        """Add the field at some pixels to an (output, pixel) float32 array."""
        is_smooth = self.reaches >= _SMOOTH_STEPS * _LATTICE_PIXELS
        self._add_exactly(~is_smooth, rows, cols, out)
        if not is_smooth.any():
            return
        node_rows, node_cols, corners = _lattice_around(rows, cols)
        at_nodes = np.zeros((len(out), len(node_rows)), np.float32)
        self._add_exactly(is_smooth, node_rows, node_cols, at_nodes)
        _add_interpolated(at_nodes, corners, rows, cols, out)

    def _add_exactly(self, chosen: Array, rows: Indexes, cols: Indexes, out: Array) -> None:
        if chosen.any():
            places = np.array([rows, cols], np.float32)
            _add_nearby(self.positions, self.reaches[chosen], self.weights[chosen], places, out)


@kernel
def _add_nearby(shots: Array, reaches: Array, weights: Array, places: Array, out: Array) -> None:
    rows = places[0]
    cols = places[1]
    top = rows.min()
    bottom = rows.max()
    left = cols.min()
    right = cols.max()
    distances = np.empty(len(rows), np.float32)
    closeness = np.empty(len(rows), np.float32)
    longest = reaches.max()
    for shot in range(shots.shape[1]):
        row = shots[0, shot]
        col = shots[1, shot]
        gap = np.sqrt(max(top - row, row - bottom, 0) ** 2 + max(left - col, col - right, 0) ** 2)
        if gap >= longest:
            continue
        for place in range(len(rows)):
            down = rows[place] - row
            across = cols[place] - col
            distances[place] = np.sqrt(down * down + across * across)
        for term in range(len(reaches)):
            if gap >= reaches[term]:
                continue
            per_pixel = np.float32(1) / reaches[term]
            for place in range(len(rows)):
                remaining = np.float32(1) - distances[place] * per_pixel
                closeness[place] = remaining * remaining if remaining > 0 else np.float32(0)
            for output in range(len(out)):
                weight = weights[term, shot, output]
                for place in range(len(rows)):
                    out[output, place] += weight * closeness[place]


@kernel
def _lattice_around(rows: Indexes, cols: Indexes) -> tuple[Indexes, Indexes, Indexes]:
    """The rows and columns of the nodes that the pixels lie between, and (pixel, 4) indexes of each one's corners."""
    top = rows.min() // _LATTICE_PIXELS
    left = cols.min() // _LATTICE_PIXELS
    shape = (rows.max() // _LATTICE_PIXELS - top + 2, cols.max() // _LATTICE_PIXELS - left + 2)
    # Counted from 1, so that untouched memory means "no node yet".
    numbers = np.zeros(shape, np.int32)
    nodes = np.empty((2, 4 * len(rows)), np.int64)
    corners = np.empty((len(rows), 4), np.int64)
    count = 0
    for pixel in range(len(rows)):
        for corner in range(4):
            row = rows[pixel] // _LATTICE_PIXELS + corner // 2
            col = cols[pixel] // _LATTICE_PIXELS + corner % 2
            if not numbers[row - top, col - left]:
                nodes[0, count] = row * _LATTICE_PIXELS
                nodes[1, count] = col * _LATTICE_PIXELS
                count += 1
                numbers[row - top, col - left] = count
            corners[pixel, corner] = numbers[row - top, col - left] - 1
    return nodes[0, :count], nodes[1, :count], corners


@kernel
def _add_interpolated(at_nodes: Array, corners: Indexes, rows: Indexes, cols: Indexes, out: Array) -> None:
    for pixel in range(len(rows)):
        down = np.float32(rows[pixel] % _LATTICE_PIXELS / _LATTICE_PIXELS)
        across = np.float32(cols[pixel] % _LATTICE_PIXELS / _LATTICE_PIXELS)
        upper_left, upper_right, lower_left, lower_right = corners[pixel]
        for output in range(len(out)):
            values = at_nodes[output]
            upper = values[upper_left] + across * (values[upper_right] - values[upper_left])
            lower = values[lower_left] + across * (values[lower_right] - values[lower_left])
            out[output, pixel] += upper + down * (lower - upper)
