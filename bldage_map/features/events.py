"""When and how sharply a channel stepped, and what happened around that."""

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Features
from bldage_map.features.series import moments
from bldage_map.kernels import kernel


class Step(IntEnum):
    """The rows that `steps` writes."""

    STEP_TIME = 0
    STEP_SIZE = 1
    STEP_SHARPNESS = 2
    BEFORE_STEP = 3
    AFTER_STEP = 4


class Disturbance(IntEnum):
    """The rows that `disturbances` writes."""

    SPIKE_SIZE = 0
    SPIKE_TIME = 1
    TREND_AFTER_STEP = 2
    STD_AFTER_STEP = 3


@kernel
def steps(channel: Array, out: Features) -> None:
    """Describe the two-level step that best fits a (time, pixel) channel.

    The step's time is the index of the first image after it.
    """
    times, pixels = channel.shape
    mean = np.empty(pixels, np.float32)
    std = np.empty(pixels, np.float32)
    moments(channel, mean, std)
    when = out[Step.STEP_TIME.value]
    size = out[Step.STEP_SIZE.value]
    explained = out[Step.STEP_SHARPNESS.value]
    before = out[Step.BEFORE_STEP.value]
    after = out[Step.AFTER_STEP.value]
    running = np.zeros(pixels, np.float32)
    at_best = np.zeros(pixels, np.float32)
    explained[:] = -1
    when[:] = 1
    for time in range(1, times):
        values = channel[time - 1]
        weight = np.float32(times / (time * (times - time)))
        for pixel in range(pixels):
            running[pixel] += values[pixel] - mean[pixel]
            gain = running[pixel] * running[pixel] * weight
            better = gain > explained[pixel]
            when[pixel] = np.float32(time) if better else when[pixel]
            at_best[pixel] = running[pixel] if better else at_best[pixel]
            explained[pixel] = gain if better else explained[pixel]
    for pixel in range(pixels):
        before[pixel] = mean[pixel] + at_best[pixel] / when[pixel]
        after[pixel] = mean[pixel] - at_best[pixel] / (times - when[pixel])
        size[pixel] = after[pixel] - before[pixel]
        squared_deviations = std[pixel] * std[pixel] * (times - 1)
        explained[pixel] /= squared_deviations + 1e-9


@kernel
def disturbances(channel: Array, step: Features, out: Features) -> None:
    """Describe the largest one-image excursion, and the course after the step."""
    times, pixels = channel.shape
    spike = out[Disturbance.SPIKE_SIZE.value]
    spike_time = out[Disturbance.SPIKE_TIME.value]
    trend = out[Disturbance.TREND_AFTER_STEP.value]
    spread = out[Disturbance.STD_AFTER_STEP.value]
    when = step[Step.STEP_TIME.value]
    after = step[Step.AFTER_STEP.value]
    spike[:] = 0
    spike_time[:] = 1
    trend[:] = 0
    spread[:] = 0
    for time in range(1, times - 1):
        earlier = channel[time - 1]
        now = channel[time]
        later = channel[time + 1]
        for pixel in range(pixels):
            excursion = now[pixel] - np.float32(0.5) * (earlier[pixel] + later[pixel])
            larger = abs(excursion) > abs(spike[pixel])
            spike_time[pixel] = np.float32(time) if larger else spike_time[pixel]
            spike[pixel] = excursion if larger else spike[pixel]
    for time in range(1, times):
        now = channel[time]
        at = np.float32(time)
        for pixel in range(pixels):
            residual = now[pixel] - after[pixel] if at >= when[pixel] else np.float32(0)
            trend[pixel] += residual * (at - when[pixel])
            spread[pixel] += residual * residual
    for pixel in range(pixels):
        count = times - when[pixel]
        # The least-squares slope through `count` evenly spaced images.
        trend[pixel] = trend[pixel] * 12 / (count * (count * count - 1)) if count > 1 else 0
        spread[pixel] = np.sqrt(spread[pixel] / count)
