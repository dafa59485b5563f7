"""What a pixel's own series shows directly: how much of it was seen, and when it changed most."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from bldage_map.arrays import Array, Counts, Flags
from bldage_map.features.calibration import Calibration
from bldage_map.features.contrasts import DARKEST_SHARE
from bldage_map.kernels import kernel

_FEWEST_VIEWS = 4
# Sun and shadow change all bands alike, so most of what they share is taken out.
_SHARED_PART_REMOVED = 0.75


class Sighting(IntEnum):
    """The rows of a (sighting, pixel) array."""

    # The share of the periods that have a clear view.
    VISIBILITY = 0
    # Midway between the last view before the best single step in all six bands and the first after it.
    STEP_YEAR = 1
    # The years between those two views.
    STEP_GAP = 2
    # The share of the series' variance that the step explains; 0 with too few views.
    STEP_SHARE = 3


def sightings(raw: Counts, clear: Flags, relative: Calibration, years: Array, years_by_period: Flags) -> Array:
    """From (year, band, pixel) counts and their (year, pixel) flags."""
    out = np.zeros((len(Sighting), clear.shape[1]), np.float32)
    views = clear.astype(np.float32)
    out[Sighting.VISIBILITY] = (years_by_period.astype(np.float32) @ views > 0).mean(axis=0)
    gain = relative.gain.astype(np.float32)
    offset = relative.offset.astype(np.float32)
    _best_steps(raw, views, gain, offset, years.astype(np.float32), out)
    return out


@kernel
def _best_steps(raw: Counts, views: Array, gain: Array, offset: Array, years: Array, out: Array) -> None:
    year_count, band_count, pixel_count = raw.shape
    one = np.float32(1)
    # Square roots weigh a change in a dark band as much as one in a bright band, and are cheaper than logs.
    values = np.empty(raw.shape, np.float32)
    means = np.zeros((band_count, pixel_count), np.float32)
    view_count = np.zeros(pixel_count, np.float32)
    shared = np.empty(pixel_count, np.float32)
    removed = np.float32(_SHARED_PART_REMOVED / band_count)
    for year in range(year_count):
        view_count += views[year]
        shared[:] = 0
        for band in range(band_count):
            scale = gain[year, band]
            shift = offset[year, band]
            for pixel in range(pixel_count):
                value = np.float32(raw[year, band, pixel]) * scale + shift
                root = views[year, pixel] * np.sqrt(value if value > DARKEST_SHARE else DARKEST_SHARE)
                values[year, band, pixel] = root
                shared[pixel] += removed * root
        for band in range(band_count):
            for pixel in range(pixel_count):
                values[year, band, pixel] -= shared[pixel]
                means[band, pixel] += values[year, band, pixel]
    means /= np.maximum(view_count, one)

    running = np.zeros((band_count, pixel_count), np.float32)
    variance = np.zeros(pixel_count, np.float32)
    squares = np.zeros(pixel_count, np.float32)
    before = np.zeros(pixel_count, np.float32)
    last_seen = np.zeros(pixel_count, np.float32)
    best = np.zeros(pixel_count, np.float32)
    step_year = out[Sighting.STEP_YEAR.value]
    step_gap = out[Sighting.STEP_GAP.value]
    for year in range(year_count):
        now = years[year]
        for pixel in range(pixel_count):
            after = view_count[pixel] - before[pixel]
            explained = views[year, pixel] * squares[pixel] * view_count[pixel] / max(before[pixel] * after, one)
            is_best = explained > best[pixel]
            best[pixel] = explained if is_best else best[pixel]
            step_gap[pixel] = now - last_seen[pixel] if is_best else step_gap[pixel]
            step_year[pixel] = np.float32(0.5) * (now + last_seen[pixel]) if is_best else step_year[pixel]
            last_seen[pixel] = now if views[year, pixel] else last_seen[pixel]
            before[pixel] += views[year, pixel]
        squares[:] = 0
        for band in range(band_count):
            for pixel in range(pixel_count):
                deviation = values[year, band, pixel] - views[year, pixel] * means[band, pixel]
                variance[pixel] += deviation * deviation
                running[band, pixel] += deviation
                squares[pixel] += running[band, pixel] * running[band, pixel]
    for pixel in range(pixel_count):
        if view_count[pixel] >= _FEWEST_VIEWS and variance[pixel] > 0:
            out[Sighting.STEP_SHARE.value, pixel] = best[pixel] / variance[pixel]
