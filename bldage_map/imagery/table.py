"""Read a Hack4Dev table: one row a pixel and year, with up to three scenes in each."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
import pyarrow.parquet
from affine import Affine
from pyproj.exceptions import CRSError

from bldage_map.arrays import Array, Counts, Flags
from bldage_map.errors import InputError, require_utf8_name
from bldage_map.grid import Grid, parse_crs
from bldage_map.imagery.composite import best_views, growing_season, screen_view, seasonal_median
from bldage_map.imagery.landsat import OFFICIAL_HAZE_COUNT


class KnownCity(NamedTuple):
    crs: str
    breaks: tuple[int, ...]


COMPOSITES = ("median", "first")
MAX_ROWS = 100_000_000
MAX_SIDE = 20_000
# The tables state neither their CRS nor their breaks.
KNOWN_CITIES = {
    "madrid": KnownCity("EPSG:32630", (1960, 1984, 2004)),
    "amsterdam": KnownCity("EPSG:32631", (1945, 1984, 2004)),
}

_BANDS = ("Blue", "Green", "Red", "NIR", "SWIR1", "SWIR2")
_SLOTS = (1, 2, 3)
_KEYS = ("px_key", "py_key", "year")
_LABEL = "weighted_mean_year"
_SENSORS = {"landsat_tm_c2_l2": "tm", "landsat_etm_c2_l2": "etm", "landsat_ot_c2_l2": "oli"}
_SCENE_FIELDS = (*_BANDS, "qa_valid", "QA_PIXEL", "QA_RADSAT", "doy")
_REQUIRED_COLUMNS = (*_KEYS, *(f"{name}_{slot}" for slot in _SLOTS for name in _SCENE_FIELDS))
_DATASET_COLUMNS = tuple(f"dataset_{slot}" for slot in _SLOTS)
_OPTIONAL_COLUMNS = (_LABEL, "usable_label", *_DATASET_COLUMNS)
_BATCH_ROWS = 2**17
# Indexed by the day of the year. January also takes day 0, an absent scene's, and December day 366.
_MONTH_OF_DAY = np.repeat(np.arange(1, 13), (32, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 32))


@dataclass(frozen=True, kw_only=True)
class Table:
    """One entry a row. `counts` is (band, row), and `labels` is 0 where there is none."""

    city: str
    grid: Grid
    rows: Array
    cols: Array
    years: Array
    counts: Counts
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
    east, north, years = _keys(file, path)
    present = file.schema_arrow.names
    city = _city_name(file, path) if "city" in present else ""
    grid = _grid(east, north, _crs(crs, city, path), path)
    rows = north.max() - north
    cols = east - east.min()
    _check_years(rows.astype(np.int64) * grid.width + cols, years, path)

    _, latitude = grid.centre_degrees
    in_season = np.isin(_MONTH_OF_DAY, list(growing_season(latitude)))
    columns = [name for name in (*_REQUIRED_COLUMNS, *_OPTIONAL_COLUMNS) if name in present]
    counts = []
    labels = []
    sensors = Counter[tuple[int, str]]()
    for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
        counts.append(_first_valid(batch) if composite == "first" else _median(batch, in_season))
        labels.append(_labels(batch))
        sensors += _sensor_counts(batch)
    # Each year's commonest sensor comes last, and so stays.
    main_sensors = {year: sensor for (year, sensor), _ in reversed(sensors.most_common())}
    return Table(
        city=city,
        grid=grid,
        rows=rows,
        cols=cols,
        years=years,
        counts=np.concatenate(counts, axis=1),
        labels=np.concatenate(labels),
        sensors=main_sensors,
    )


def _keys(file: Any, path: Path) -> list[Array]:
    """Each row's pixel, counted eastwards and northwards, and its year, once the table proves to be a whole one."""
    present = set(file.schema_arrow.names)
    if missing := [name for name in _REQUIRED_COLUMNS if name not in present]:
        raise InputError(
            f"{path} is not a Hack4Dev table: it lacks the columns {', '.join(missing[:6])}. Give the raw table."
        )
    if not 0 < file.metadata.num_rows <= MAX_ROWS:
        raise InputError(f"{path} has {file.metadata.num_rows:,} rows. Give a table of 1 to {MAX_ROWS:,}.")
    keys = file.read(_KEYS)
    if any(keys[name].null_count for name in _KEYS):
        raise InputError(f"{path} has rows without {' or '.join(_KEYS)}. Remove them.")
    return [keys[name].to_numpy().astype(np.int32) for name in _KEYS]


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
        return parse_crs(given or KNOWN_CITIES[city].crs).to_wkt()
    except CRSError:
        raise InputError(f"Unknown CRS {given!r}. Give --crs a code like EPSG:32631.") from None


def _grid(east: Array, north: Array, crs: str, path: Path) -> Grid:
    height = int(north.max()) - int(north.min()) + 1
    width = int(east.max()) - int(east.min()) + 1
    if max(height, width) > MAX_SIDE:
        raise InputError(
            f"{path} spans {width:,} x {height:,} pixels; the limit is {MAX_SIDE:,} a side. Check its keys."
        )
    # A key is the coordinate of a pixel's centre, divided by 30 m.
    left = 30 * int(east.min()) - 15
    top = 30 * int(north.max()) + 15
    return Grid(crs, Affine(30, 0, left, 0, -30, top), height, width)


def _check_years(pixels: Array, years: Array, path: Path) -> None:
    if years.min() < 1972 or years.max() > 2099:
        raise InputError(
            f"The year column of {path} runs from {years.min()} to {years.max()}. It must hold image years."
        )
    pixel_years = np.sort(pixels * 10_000 + years)
    if not np.diff(pixel_years).all():
        raise InputError(f"{path} has several rows for one pixel and year. Keep one of each.")


def _slots(batch: Any, name: str) -> Array:
    """(slot, row) whole numbers, with 0 for an absent scene."""
    values = [batch[f"{name}_{slot}"].cast(pyarrow.float32()).to_numpy(zero_copy_only=False) for slot in _SLOTS]
    whole = np.rint(np.nan_to_num(values))
    return np.array(np.clip(whole, 0, 65535), np.uint16)


def _counts(batch: Any) -> Array:
    return np.stack([_slots(batch, band) for band in _BANDS], axis=1)


def _first_valid(batch: Any) -> Array:
    valid = _slots(batch, "qa_valid") > 0
    first = _counts(batch)[valid.argmax(axis=0), :, np.arange(len(batch))].T
    blue = first[_BANDS.index("Blue")]
    kept = valid.any(axis=0) & (blue <= OFFICIAL_HAZE_COUNT)
    # The organisers count a valid slot of zeros as a value; a stack would read it as missing.
    first[-1, ~first.any(axis=0)] = 1
    return np.array(first * kept, np.uint16)


def _median(batch: Any, in_season: Flags) -> Array:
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
    for name in set(_DATASET_COLUMNS) & set(batch.schema.names):
        grouped = pyarrow.table([batch["year"], batch[name].cast(pyarrow.string())], ["year", "dataset"])
        for row in grouped.group_by(["year", "dataset"]).aggregate([([], "count_all")]).to_pylist():
            if row["dataset"] in _SENSORS:
                counts[int(row["year"]), _SENSORS[row["dataset"]]] += row["count_all"]
    return Counter(dict(sorted(counts.items())))
