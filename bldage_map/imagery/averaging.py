"""A stack that was resampled finer than Landsat's 30 m, averaged back to about that size.

Landsat holds nothing finer, and the method judges a pixel by how it differs from its neighbours.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from affine import Affine

from bldage_map.arrays import Array, Counts, Indexes, hashed_subset
from bldage_map.fingerprints import digest
from bldage_map.grid import LANDSAT_PIXEL_METRES, Grid, Window
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.stack import Stack

_READ_SIDE = 256
_FEWEST_ROWS = 8
# The search for the original lattice: its windows' side in averaged pixels, and how many of them it may try.
_PROBE_SIDE = 32
_MOST_PROBES = 64
_ENOUGH_PROBES = 4
# The original lattice leaves under this share of the variance that the worst one leaves.
_CLEAR_LEAD = 0.8
# A copy is bilinear if all but this share of the variance within its original pixels follows from that.
_BILINEAR_MISFIT = 0.05


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AveragedStack(Stack):
    """Each pixel is the mean of the clear ones among `factor` x `factor` pixels of the `fine` stack.

    The first pixel begins `rows_before` and `cols_before` fine pixels outside that stack. With `takes_middles`, a
    clear middle pixel stands in for the mean: in a resampled copy it is the original value, which a mean would blur.
    Two pixels a side have no middle, so with `undoes_bilinear` the original value is worked back from its neighbours.
    """

    fine: Stack
    factor: int
    rows_before: int
    cols_before: int
    takes_middles: bool
    undoes_bilinear: bool

    @classmethod
    def of(cls, fine: Stack, factor: int) -> AveragedStack:
        probes = _probes(fine, factor)
        lattice = _original_lattice(probes, factor)
        rows_before, cols_before = lattice or (0, 0)
        own = fine.grid
        grid = Grid(
            crs=own.crs,
            transform=own.transform * Affine.translation(-cols_before, -rows_before) * Affine.scale(factor),
            height=math.ceil((own.height + rows_before) / factor),
            width=math.ceil((own.width + cols_before) / factor),
        )
        shared = {field.name: getattr(fine, field.name) for field in fields(Stack)}
        shared["grid"] = grid
        return cls(
            **shared,
            fine=fine,
            factor=factor,
            rows_before=rows_before,
            cols_before=cols_before,
            takes_middles=lattice is not None and factor % 2 == 1,
            undoes_bilinear=lattice is not None and factor == 2 and _is_bilinear(probes, cols_before),
        )

    @property
    def own_grid(self) -> Grid:
        return self.fine.grid

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.fine.fingerprint, self.grid)

    @cached_property
    def read_shape(self) -> tuple[int, int]:
        height, width = self.fine.read_shape
        if width >= self.own_grid.width:
            return max(_FEWEST_ROWS, height // self.factor), self.grid.width
        return _READ_SIDE, _READ_SIDE

    def of_years(self, years: Collection[int]) -> Stack:
        fine = self.fine.of_years(years)
        return replace(self, fine=fine, observations=fine.observations)

    def read(self, window: Window) -> Counts:
        counts = np.zeros((len(self.years), len(BANDS), *window.shape), np.uint16)
        part_shape = (math.ceil(side / self.factor) + 1 for side in self.fine.read_shape)
        rim = int(self.undoes_bilinear)
        reduce = _before_bilinear if self.undoes_bilinear else self._reduced
        for part in window.split(*part_shape):
            fine_window = Window(
                part.row * self.factor - self.rows_before,
                part.col * self.factor - self.cols_before,
                part.height * self.factor,
                part.width * self.factor,
            )
            for image, fine_image in zip(counts, self.fine.read(fine_window.grown(rim)), strict=True):
                image[(..., *part.within(window))] = reduce(fine_image)
        return counts

    def _reduced(self, image: Counts) -> Array:
        means = _clear_means(image, self.factor)
        if not self.takes_middles:
            return means
        first = self.factor // 2
        middles = image[:, first :: self.factor, first :: self.factor]
        return np.where(middles.any(axis=0), middles, means)

    def averaged_lines(self) -> tuple[Indexes, Indexes]:
        """The row that holds each of the fine stack's rows, and the same for columns."""
        rows = (np.arange(self.own_grid.height) + self.rows_before) // self.factor
        cols = (np.arange(self.own_grid.width) + self.cols_before) // self.factor
        return rows, cols

    def own_position(self, row: int, col: int) -> tuple[int, int]:
        """The fine pixel in the middle of an averaged one."""
        middle = self.factor // 2
        own_row = np.clip(row * self.factor - self.rows_before + middle, 0, self.own_grid.height - 1)
        own_col = np.clip(col * self.factor - self.cols_before + middle, 0, self.own_grid.width - 1)
        return int(own_row), int(own_col)


def at_landsat_scale(stack: Stack) -> Stack:
    factor = averaging_factor(math.sqrt(stack.grid.pixel_area()))
    return AveragedStack.of(stack, factor) if factor > 1 else stack


def averaging_factor(pixel_metres: float) -> int:
    """The whole factor that brings a pixel nearest to 30 m, by ratio.

    >>> [averaging_factor(metres) for metres in (10, 15, 20, 25, 28.5, 60)]
    [3, 2, 2, 1, 1, 1]
    """
    exact = LANDSAT_PIXEL_METRES / pixel_metres
    if not 1 < exact < math.inf:
        return 1
    lower = math.floor(exact)
    return lower if exact / lower < (lower + 1) / exact else lower + 1


def _clear_means(image: Counts, factor: int) -> Array:
    """Of one year's (band, y, x) counts, which are 0 where they are missing."""
    clear = _block_sums(image.max(axis=0) > 0, factor)
    means: Array = (_block_sums(image, factor) + clear // 2) // np.maximum(clear, 1)
    return means


def _block_sums(values: Array, factor: int) -> Array:
    # Adding strided slices is several times quicker than reducing short axes.
    down = np.zeros_like(values[..., ::factor, :], np.uint64)
    for offset in range(factor):
        down += values[..., offset::factor, :]
    sums = np.zeros_like(down[..., ::factor])
    for offset in range(factor):
        sums += down[..., offset::factor]
    return sums


def _before_bilinear(image: Counts) -> Array:
    """The values that a bilinear copy at half the pixel size was made from. `image` has a rim of one pixel."""

    def worked_back(values: Array) -> Array:
        inner = values[..., 1:-1:2] + values[..., 2:-1:2]
        outer = values[..., :-2:2] + values[..., 3::2]
        return np.asarray(0.75 * inner - 0.25 * outer).swapaxes(1, 2)

    means = _clear_means(image[:, 1:-1, 1:-1], 2)
    originals = worked_back(worked_back(np.where(image.any(axis=0), image, np.float32(np.nan))))
    return np.where(np.isnan(originals), means, np.rint(originals).clip(1, np.iinfo(np.uint16).max))


def _probes(fine: Stack, factor: int) -> list[Array]:
    """The (year, y, x) brightness of a few windows that hold data, NaN where it is missing."""
    side = _PROBE_SIDE * factor
    windows = [window for window in fine.grid.window.split(side, side) if min(window.shape) >= 2 * factor]
    latest = fine.of_years(fine.years[-2:])
    probes = []
    for index in hashed_subset(np.arange(len(windows)), _MOST_PROBES):
        counts = latest.read(windows[index])
        if counts.any():
            probes.append(np.where(counts.any(axis=1), counts.sum(axis=1), np.nan))
        if len(probes) == _ENOUGH_PROBES:
            break
    return probes


def _original_lattice(probes: list[Array], factor: int) -> tuple[int, int] | None:
    """How many rows and columns of its first Landsat pixel a stack lacks, or None if that cannot be told.

    However a copy was interpolated, it varies least within the pixels that it was made from.
    """
    rows = _lines_before([_variance_by_start(probe.swapaxes(1, 2), factor) for probe in probes], factor)
    cols = _lines_before([_variance_by_start(probe, factor) for probe in probes], factor)
    return None if rows is None or cols is None else (rows, cols)


def _is_bilinear(probes: list[Array], cols_before: int) -> bool:
    """In a bilinear copy, a pixel's two halves differ by a third as much as the halves on either side of them do.

    So they do in a cubic one.
    """
    misfit = variance = 0.0
    for probe in probes:
        runs = np.lib.stride_tricks.sliding_window_view(probe, 4, axis=-1)[..., 1 - cols_before :: 2, :]
        within = runs[..., 2] - runs[..., 1]
        misfit += np.nansum((within - (runs[..., 3] - runs[..., 0]) / 3) ** 2)
        variance += np.nansum(within**2)
    return bool(misfit < _BILINEAR_MISFIT * variance)


def _variance_by_start(values: Array, factor: int) -> list[float]:
    """The variance within runs of `factor` values along the last axis, for each place at which runs may start."""
    variances = np.lib.stride_tricks.sliding_window_view(values, factor, axis=-1).var(axis=-1)
    run_count = variances.shape[-1] // factor
    return [float(np.nansum(variances[..., start::factor][..., :run_count])) for start in range(factor)]


def _lines_before(probes: list[list[float]], factor: int) -> int | None:
    variances = np.reshape(probes, (-1, factor)).sum(axis=0)
    if variances.min() >= _CLEAR_LEAD * variances.max():
        return None
    return -int(variances.argmin()) % factor
