"""Large masks and source labels, placed on a grid once and then taken from the cache."""

from __future__ import annotations

import datetime
import json
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np

from bldage_map.arrays import Array
from bldage_map.engine.cache import Cache
from bldage_map.errors import InputChangedError
from bldage_map.fingerprints import files_digest
from bldage_map.grid import Grid
from bldage_map.labels.masks import Mask, PixelSet, read_mask
from bldage_map.labels.reading import Labels, read_labels
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

_WORTH_CACHING_BYTES = 2**20


def remembered_mask(file: LabelFile, grid: Grid, options: Mapping[str, Any]) -> Mask:
    if not _is_large_register(file):
        return read_mask(file, grid)
    (pixels,) = _remember(file, (grid,), options, lambda: [cast(PixelSet, read_mask(file, grid)).pixels])
    return PixelSet(pixels, grid.width)


def remembered_labels(
    file: LabelFile, grid: Grid, breaks: Breaks, last_year: int, options: Mapping[str, Any]
) -> Labels:
    def read() -> list[Array]:
        labels = read_labels([file], grid, breaks, last_year)
        notes = json.dumps([labels.total, list(labels.dropped_by_class.items()), labels.read_from])
        return [labels.pixels, labels.classes, labels.years, labels.trains, labels.unbuilt, np.array(notes)]

    if not _is_large_register(file):
        return read_labels([file], grid, breaks, last_year)
    # Which years lie in the future depends on the date.
    pixels, classes, years, trains, unbuilt, notes = _remember(
        file, (grid, breaks, last_year, datetime.date.today().year), options, read
    )
    total, dropped, read_from = json.loads(str(notes))
    return Labels(
        pixels, classes, years, trains, unbuilt, total, Counter({tuple(key): n for key, n in dropped}), read_from
    )


def _is_large_register(file: LabelFile) -> bool:
    return bool(
        file.path and not file.is_raster and file.path.is_file() and file.path.stat().st_size > _WORTH_CACHING_BYTES
    )


def _remember(
    file: LabelFile, key: tuple[object, ...], options: Mapping[str, Any], read: Callable[[], list[Array]]
) -> list[Array]:
    def read_unchanged() -> list[Array]:
        arrays = read()
        if files_digest([file.name]) != content:
            raise InputChangedError(file.name)
        return arrays

    content = files_digest([file.name])
    return Cache.open(options.get("cache_dir")).remember((content, file, *key), read_unchanged)
