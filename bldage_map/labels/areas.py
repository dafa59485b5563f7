"""The kernel for the exact area of a polygon in each pixel, as the sum of its edges' trapezoids."""

import math

from bldage_map.arrays import Array, Indexes
from bldage_map.kernels import kernel

# An edge that rises less than this within a column, in pixels, is level.
_LEVEL = 1e-9


@kernel
def add_cell_areas(
    vertices: Array,
    ring_starts: Indexes,
    first_rings: Indexes,
    corners: Array,
    sizes: Array,
    box_starts: Indexes,
    areas: Array,
) -> None:
    """Add each polygon's area to the cells of its bounding box, which begin at its `box_starts` in `areas`."""
    for polygon in range(len(corners)):
        left, top = corners[polygon]
        width, height = sizes[polygon]
        cells = areas[box_starts[polygon] : box_starts[polygon + 1]]
        if not len(cells):
            continue
        for ring in range(first_rings[polygon], first_rings[polygon + 1]):
            points = vertices[ring_starts[ring] : ring_starts[ring + 1]]
            # The shell adds and holes subtract, whichever way each is wound.
            is_shell = ring == first_rings[polygon]
            sign = 1.0 if _encloses_positive_area(points, top) == is_shell else -1.0
            for edge in range(len(points) - 1):
                x0 = points[edge, 0] - left
                y0 = points[edge, 1] - top
                x1 = points[edge + 1, 0] - left
                y1 = points[edge + 1, 1] - top
                if x0 < x1:
                    _add_edge(x0, y0, x1, y1, sign, cells, width, height)
                elif x1 < x0:
                    _add_edge(x1, y1, x0, y0, -sign, cells, width, height)


@kernel
def _encloses_positive_area(points: Array, top: int) -> bool:
    twice_area = 0.0
    for edge in range(len(points) - 1):
        run = points[edge + 1, 0] - points[edge, 0]
        twice_area += run * (points[edge + 1, 1] + points[edge, 1] - 2 * top)
    return twice_area > 0


@kernel
def _add_edge(x0: float, y0: float, x1: float, y1: float, sign: float, cells: Array, width: int, height: int) -> None:
    """Add the trapezoid between the box's top and an edge that runs from left to right."""
    for col in range(math.floor(_clamp(x0, width)), math.ceil(_clamp(x1, width))):
        start = max(x0, col)
        end = min(x1, col + 1)
        y_at_start = y0 + (y1 - y0) * (start - x0) / (x1 - x0)
        y_at_end = y0 + (y1 - y0) * (end - x0) / (x1 - x0)
        low = min(y_at_start, y_at_end)
        high = max(y_at_start, y_at_end)
        for row in range(math.ceil(_clamp(high, height))):
            cells[row * width + col] += sign * (end - start) * _mean_depth(low, high, row)


@kernel
def _mean_depth(low: float, high: float, row: int) -> float:
    """The mean, along an edge whose y runs from `low` to `high`, of how much of the row lies above it."""
    enters = _clamp(low - row, 1)
    if high - low < _LEVEL:
        return enters
    leaves = _clamp(high - row, 1)
    within_row = (leaves - enters) * (leaves + enters) / 2
    below_row = max(high - max(low, row + 1), 0.0)
    return (within_row + below_row) / (high - low)


@kernel
def _clamp(value: float, limit: int) -> float:
    """Applied before rounding, because a stray vertex can lie beyond any integer."""
    return min(max(value, 0.0), float(limit))
