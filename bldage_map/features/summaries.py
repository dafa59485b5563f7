"""A channel's statistics over time."""

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Features, Indexes
from bldage_map.features.spectral import BATCH
from bldage_map.kernels import kernel


class Statistic(IntEnum):
    """The rows that `summarise` writes. A mean for each period follows them."""

    MEAN = 0
    STD = 1
    MIN = 2
    MAX = 3
    SLOPE = 4
    CHANGE = 5
    EARLY = 6
    LATE = 7
    SHIFT = 8


_FIRST_PERIOD = len(Statistic)

# Where each running figure of the departure from the first image begins. Fixed offsets in one fresh array let
# the compiler prove that they do not overlap, so that one vectorised pass serves them all.
_RUNNING_SIZE = 6 * BATCH
_TOTAL, _SQUARES, _LOWEST, _HIGHEST, _SLOPE, _CHANGES = range(0, _RUNNING_SIZE, BATCH)


@kernel
def summarise(channel: Array, cuts: Indexes, late_start: int, out: Features) -> None:
    """Write each Statistic and then the period means of one (time, pixel) channel of at most BATCH pixels."""
    times, pixels = channel.shape
    running = np.zeros(_RUNNING_SIZE, np.float32)
    first = channel[0]
    period = 0
    for time in range(times):
        now = channel[time]
        earlier = channel[max(time - 1, 0)]
        # Least squares, as the change from the first image to the last.
        lever = np.float32((time - (times - 1) / 2) * 12 / (times * (times + 1)))
        for i in range(min(pixels, BATCH)):
            value = now[i] - first[i]
            running[_TOTAL + i] += value
            running[_SQUARES + i] += value * value
            running[_LOWEST + i] = value if value < running[_LOWEST + i] else running[_LOWEST + i]
            running[_HIGHEST + i] = value if value > running[_HIGHEST + i] else running[_HIGHEST + i]
            running[_SLOPE + i] += lever * value
            running[_CHANGES + i] += abs(now[i] - earlier[i])
        if time + 1 == late_start:
            _scaled(running[_TOTAL:], 1.0, out[Statistic.EARLY.value])
        if time + 1 == cuts[period + 1]:
            _scaled(running[_TOTAL:], 1.0, out[_FIRST_PERIOD + period])
            period += 1
    _finish_summary(running, first, cuts, late_start, out)


@kernel
def _finish_summary(running: Array, first: Array, cuts: Indexes, late_start: int, out: Features) -> None:
    """The early row and the periods' rows come in holding the running total at the end of their spans."""
    times = cuts[-1]
    total = running[_TOTAL:]
    squares = running[_SQUARES:]
    std = out[Statistic.STD.value]
    for i in range(len(first)):
        squared_deviations = abs(squares[i] - total[i] * total[i] / np.float32(times))
        std[i] = np.sqrt(squared_deviations / np.float32(times - 1))

    zero = np.zeros(len(first), np.float32)
    _mean_between(zero, total, times, first, out[Statistic.MEAN.value])
    _mean_between(zero, running[_LOWEST:], 1, first, out[Statistic.MIN.value])
    _mean_between(zero, running[_HIGHEST:], 1, first, out[Statistic.MAX.value])
    _scaled(running[_SLOPE:], 1.0, out[Statistic.SLOPE.value])
    _scaled(running[_CHANGES:], 1 / (times - 1), out[Statistic.CHANGE.value])

    early = out[Statistic.EARLY.value]
    late = out[Statistic.LATE.value]
    early_total = early.copy()
    _mean_between(zero, early_total, late_start, first, early)
    _mean_between(early_total, total, times - late_start, first, late)
    _mean_between(early, late, 1, zero, out[Statistic.SHIFT.value])

    # Last period first, because each needs the total that the one before it still holds.
    for period in range(len(cuts) - 2, -1, -1):
        row = _FIRST_PERIOD + period
        total_before = out[row - 1] if period else zero
        length = cuts[period + 1] - cuts[period]
        _mean_between(total_before, out[row].copy(), length, first, out[row])


@kernel
def _mean_between(start: Array, end: Array, count: int, level: Array, out: Array) -> None:
    """The mean of the `count` departures from `level` that took a running total from `start` to `end`."""
    share = np.float32(1 / count)
    for i in range(len(out)):
        out[i] = level[i] + (end[i] - start[i]) * share


@kernel
def _scaled(values: Array, factor: float, out: Array) -> None:
    for i in range(len(out)):
        out[i] = values[i] * np.float32(factor)
