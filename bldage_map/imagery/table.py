"""Read a Hack4Dev table: one row a pixel and year, with up to three scenes in each."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from affine import Affine
from pyproj.exceptions import CRSError

from bldage_map.arrays import Array
from bldage_map.errors import InputError, require_utf8_name
from bldage_map.grid import Grid, parse_crs
from bldage_map.imagery.composite import best_views, growing_season, screen_view, seasonal_median
from bldage_map.imagery.landsat import OFFICIAL_HAZE_COUNT

COMPOSITES = ("median", "first")
MAX_ROWS = 100_000_000
MAX_SIDE = 20_000
# The tables state neither their CRS nor their breaks.
KNOWN_CITIES = {"madrid": ("EPSG:32630", (1960, 1984, 2004)), "amsterdam": ("EPSG:32631", (1945, 1984, 2004))}

_BANDS = ("Blue", "Green", "Red", "NIR", "SWIR1", "SWIR2")
_SLOTS = (1, 2, 3)
_KEYS = ("px_key", "py_key", "year")
_LABEL = "weighted_mean_year"
_SENSORS = {"landsat_tm_c2_l2": "tm", "landsat_etm_c2_l2": "etm", "landsat_ot_c2_l2": "oli"}
_MONTH_OF_DAY = np.repeat(np.arange(1, 13), (32, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 32))


@dataclass(frozen=True)
class Table:
    """One entry a row. `counts` is (band, row), and `labels` is 0 where there is none."""

    city: str
    grid: Grid
    rows: Array
    cols: Array
    years: Array
    counts: Array
    labels: Array
    sensors: dict[int, str]


def read_table(path: Path, composite: str, crs: str | None) -> Table:
    if composite not in COMPOSITES:
        raise InputError(f"Unknown composite {composite!r}. Choose from {', '.join(COMPOSITES)}.")
    require_utf8_name(path)
    try:
        return _read(pyarrow.parquet.ParquetFile(path), path, composite, crs)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"Cannot read {path} as a Parquet table: {str(error).rstrip('.')}. Check the path, or copy it again."
        ) from error


def _read(file: Any, path: Path, composite: str, crs: str | None) -> Table:
    present = set(file.schema_arrow.names)
    required = [
        *_KEYS,
        *(f"{name}_{slot}" for slot in _SLOTS for name in (*_BANDS, "qa_valid", "QA_PIXEL", "QA_RADSAT", "doy")),
    ]
    if missing := [name for name in required if name not in present]:
        raise InputError(
            f"{path} is not a Hack4Dev table: it lacks the columns {', '.join(missing[:6])}. Give the raw table."
        )
    if not 0 < file.metadata.num_rows <= MAX_ROWS:
        raise InputError(f"{path} has {file.metadata.num_rows:,} rows. Give a table of 1 to {MAX_ROWS:,}.")
    keys = file.read(_KEYS)
    if any(keys[name].null_count for name in _KEYS):
        raise InputError(f"{path} has rows without {' or '.join(_KEYS)}. Remove them.")
    east, north, years = (keys[name].to_numpy().astype(np.int32) for name in _KEYS)
    city = _city_name(file, path) if "city" in present else ""
    grid = _grid(east, north, _crs(crs, city, path), path)
    rows, cols = north.max() - north, east - east.min()
    _check_years(rows.astype(np.int64) * grid.width + cols, years, path)
    optional = [name for name in (_LABEL, "usable_label", *(f"dataset_{slot}" for slot in _SLOTS)) if name in present]
    in_season = np.isin(_MONTH_OF_DAY, list(growing_season(grid.centre_degrees[1])))
    counts, labels, sensors = [], [], Counter[tuple[int, str]]()
    for batch in file.iter_batches(2**17, columns=required + optional):
        counts.append(_first_valid(batch) if composite == "first" else _median(batch, in_season))
        labels.append(_labels(batch))
        sensors += _sensor_counts(batch)
    main_sensors = {year: sensor for (year, sensor), _ in reversed(sensors.most_common())}
    return Table(city, grid, rows, cols, years, np.concatenate(counts, axis=1), np.concatenate(labels), main_sensors)


def _city_name(file: Any, path: Path) -> str:
    names = sorted({str(name).strip().lower() for name in file.read(["city"])["city"].unique().to_pylist()})
    if len(names) > 1:
        raise InputError(f"{path} holds several cities: {', '.join(names)}. Give a table of one.")
    return names[0]


def _crs(given: str | None, city: str, path: Path) -> str:
    if not given and city not in KNOWN_CITIES:
        raise InputError(
            f"{path} does not state its CRS, and is neither Madrid nor Amsterdam. Give --crs, like EPSG:32631."
        )
    try:
        return parse_crs(given or KNOWN_CITIES[city][0]).to_wkt()
    except CRSError:
        raise InputError(f"Unknown CRS {given!r}. Give --crs a code like EPSG:32631.") from None


def _grid(east: Array, north: Array, crs: str, path: Path) -> Grid:
    height, width = (int(keys.max()) - int(keys.min()) + 1 for keys in (north, east))
    if max(height, width) > MAX_SIDE:
        raise InputError(
            f"{path} spans {width:,} x {height:,} pixels; the limit is {MAX_SIDE:,} a side. Check its keys."
        )
    return Grid(crs, Affine(30, 0, 30 * int(east.min()) - 15, 0, -30, 30 * int(north.max()) + 15), height, width)


def _check_years(pixels: Array, years: Array, path: Path) -> None:
    if years.min() < 1972 or years.max() > 2099:
        raise InputError(
            f"The year column of {path} runs from {years.min()} to {years.max()}. It must hold image years."
        )
    if not np.diff(np.sort(pixels * 10_000 + years)).all():
        raise InputError(f"{path} has several rows for one pixel and year. Keep one of each.")


def _slots(batch: Any, name: str) -> Array:
    """(slot, row) whole numbers, with 0 for an absent scene."""
    values = [batch[f"{name}_{slot}"].cast(pyarrow.float32()).to_numpy(zero_copy_only=False) for slot in _SLOTS]
    return np.array(np.clip(np.rint(np.nan_to_num(values)), 0, 65535), np.uint16)


def _counts(batch: Any) -> Array:
    return np.stack([_slots(batch, band) for band in _BANDS], axis=1)


def _first_valid(batch: Any) -> Array:
    valid = _slots(batch, "qa_valid") > 0
    first = _counts(batch)[valid.argmax(axis=0), :, np.arange(len(batch))].T
    kept = valid.any(axis=0) & (first[0] <= OFFICIAL_HAZE_COUNT)
    # The organisers count a valid slot of zeros as a value; a stack would read it as missing.
    first[-1, ~first.any(axis=0)] = 1
    return np.array(first * kept, np.uint16)


def _median(batch: Any, in_season: Array) -> Array:
    counts = _counts(batch)
    grades = screen_view(counts.swapaxes(0, 1), _slots(batch, "QA_PIXEL"), _slots(batch, "QA_RADSAT"), sensor=None)
    clear = best_views(grades * (_slots(batch, "qa_valid") > 0))
    return seasonal_median(counts, clear, in_season[np.minimum(_slots(batch, "doy"), 366)])


def _labels(batch: Any) -> Array:
    if _LABEL not in batch.schema.names:
        return np.zeros(len(batch), np.float32)
    years = np.nan_to_num(batch[_LABEL].cast(pyarrow.float32(), safe=False).to_numpy(zero_copy_only=False))
    if "usable_label" in batch.schema.names:
        years *= batch["usable_label"].fill_null(False).to_numpy(zero_copy_only=False)
    return np.asarray(years)


def _sensor_counts(batch: Any) -> Counter[tuple[int, str]]:
    counts = Counter[tuple[int, str]]()
    for name in {f"dataset_{slot}" for slot in _SLOTS} & set(batch.schema.names):
        grouped = pyarrow.table([batch["year"], batch[name].cast(pyarrow.string())], ["year", "dataset"])
        for row in grouped.group_by(["year", "dataset"]).aggregate([([], "count_all")]).to_pylist():
            if row["dataset"] in _SENSORS:
                counts[int(row["year"]), _SENSORS[row["dataset"]]] += row["count_all"]
    return Counter(dict(sorted(counts.items())))
