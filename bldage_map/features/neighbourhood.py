"""Means over the mapped pixels around a pixel.

Sums are whole numbers in summed-area tables. They are exact, so a pixel's result does not depend on the
window that it was computed in, and they may wrap round: the differences stay right.
"""

import numpy as np

from bldage_map.arrays import Array, Counts, Features, Flags
from bldage_map.features.bands import BAND_COUNT, BLUE, GREEN, NIR, RED, SWIR1, SWIR2
from bldage_map.imagery.landsat import BANDS
from bldage_map.kernels import kernel

STEPS = 8192  # per unit of reflectance
# A part's tables are the bands' sums, and then the number of views in them.
_VIEWS = BAND_COUNT
_TABLES_PER_PART = BAND_COUNT + 1
# After a part for each period come one for the changes and one for the mapped pixels.
_EXTRA_PARTS = 2

# What `means_around` writes for each period, and after the last of them.
PERIOD_MEANS = (*BANDS, "ndvi")
OVERALL_MEANS = (*(f"{band}_change" for band in BANDS), "density")
_ROWS_PER_PERIOD = len(PERIOD_MEANS)
_NDVI = PERIOD_MEANS.index("ndvi")
_DENSITY = OVERALL_MEANS.index("density")


@kernel
def area_tables(counts: Counts, mapped: Flags, gain: Array, offset: Array, by_period: Flags) -> Array:
    """Tables (part, table, y + 1, x + 1) of six band sums and their count.

    The parts are the periods, the absolute changes between clear years in a row, and the mapped pixels.
    """
    years, _, height, width = counts.shape
    periods = len(by_period)
    changes_part = periods
    mapped_part = periods + 1
    tables = np.empty((periods + _EXTRA_PARTS, _TABLES_PER_PART, height + 1, width + 1), np.uint32)
    tables[:, :, 0] = 0
    sums = np.empty((periods + _EXTRA_PARTS, _TABLES_PER_PART, width), np.int32)
    now = np.zeros((_TABLES_PER_PART, width), np.int32)
    earlier = np.zeros((_TABLES_PER_PART, width), np.int32)
    for row in range(height):
        sums[:] = 0
        earlier[:] = 0
        for col in range(width):
            sums[mapped_part, _VIEWS, col] = mapped[row, col]
        years_to_read = years if mapped[row].any() else 0
        for year in range(years_to_read):
            _quantise(counts, year, row, mapped[row], gain[year], offset[year], now)
            for period in range(periods):
                if by_period[period, year]:
                    _add(now.reshape(-1), sums[period].reshape(-1))
            _add_changes(now, earlier, sums[changes_part])
            now, earlier = earlier, now
        _extend(tables.reshape(-1, height + 1, width + 1), sums.reshape(-1, width), row)
    return tables


@kernel
def _quantise(counts: Counts, year: int, row: int, mapped: Flags, gain: Array, offset: Array, out: Array) -> None:
    seen = out[_VIEWS]
    blue = counts[year, BLUE, row]
    green = counts[year, GREEN, row]
    red = counts[year, RED, row]
    nir = counts[year, NIR, row]
    swir1 = counts[year, SWIR1, row]
    swir2 = counts[year, SWIR2, row]
    for col in range(len(seen)):
        any_band = blue[col] | green[col] | red[col] | nir[col] | swir1[col] | swir2[col]
        seen[col] = mapped[col] & (any_band != 0)
    for band in range(BAND_COUNT):
        values = counts[year, band, row]
        steps = out[band]
        scale = np.float32(gain[band] * STEPS)
        shift = np.float32(offset[band] * STEPS + 0.5)
        for col in range(len(seen)):
            level = np.float32(values[col]) * scale + shift
            level = min(max(level, np.float32(0)), np.float32(STEPS))
            steps[col] = np.int32(level) if seen[col] else np.int32(0)


@kernel
def _add(values: Array, total: Array) -> None:
    for i in range(len(total)):
        total[i] += values[i]


@kernel
def _add_changes(now: Array, earlier: Array, total: Array) -> None:
    seen_now = now[_VIEWS]
    seen_earlier = earlier[_VIEWS]
    pairs = total[_VIEWS]
    for band in range(BAND_COUNT):
        new = now[band]
        old = earlier[band]
        change = total[band]
        for col in range(len(pairs)):
            seen_twice = seen_now[col] & seen_earlier[col]
            change[col] += abs(np.int32(new[col] - old[col])) if seen_twice else np.int32(0)
    for col in range(len(pairs)):
        pairs[col] += seen_now[col] & seen_earlier[col]


@kernel
def _extend(tables: Array, sums: Array, row: int) -> None:
    for table in range(len(tables)):
        above = tables[table, row]
        below = tables[table, row + 1]
        values = sums[table]
        below[0] = 0
        running = 0
        for col in range(len(values)):
            running += values[col]
            below[col + 1] = above[col + 1] + running


@kernel
def _box_sums(table: Array, corners: Array, side: int, out: Array) -> None:
    flat = table.reshape(-1)
    across = np.uint64(side)
    down = np.uint64(side * table.shape[1])
    for pixel in range(len(corners)):
        at = corners[pixel]
        out[pixel] = np.int32(flat[at + down + across] - flat[at + down] - flat[at + across] + flat[at])


@kernel
def means_around(tables: Array, rows: Array, cols: Array, radius: int, out: Features) -> None:
    """Write each period's six bands and NDVI, six mean changes and the density, for one square radius.

    A value with no clear view behind it is NaN.
    """
    periods = len(tables) - _EXTRA_PARTS
    pixels = len(rows)
    side = 2 * radius + 1
    changes_part = periods
    mapped_part = periods + 1
    corners = np.empty(pixels, np.uint64)
    weight = np.empty(pixels, np.float32)
    for pixel in range(pixels):
        corners[pixel] = (rows[pixel] - radius) * tables.shape[3] + cols[pixel] - radius
    for part in range(changes_part + 1):
        first_row = _ROWS_PER_PERIOD * part
        _box_sums(tables[part, _VIEWS], corners, side, weight)
        for pixel in range(pixels):
            weight[pixel] = np.float32(1 / STEPS) / weight[pixel]
        for band in range(BAND_COUNT):
            mean = out[first_row + band]
            _box_sums(tables[part, band], corners, side, mean)
            for pixel in range(pixels):
                mean[pixel] *= weight[pixel]
        if part < periods:
            red = out[first_row + RED]
            nir = out[first_row + NIR]
            ndvi = out[first_row + _NDVI]
            for pixel in range(pixels):
                ndvi[pixel] = (nir[pixel] - red[pixel]) / (nir[pixel] + red[pixel] + np.float32(1e-6))
    density = out[_ROWS_PER_PERIOD * periods + _DENSITY]
    _box_sums(tables[mapped_part, _VIEWS], corners, side, density)
    for pixel in range(pixels):
        density[pixel] /= np.float32(side * side)
