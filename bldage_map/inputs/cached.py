"""Large masks and source labels, placed on a grid once and then taken from the cache."""

from __future__ import annotations

import datetime
import json
from collections import Counter
from collections.abc import Callable
from typing import cast

import numpy as np

from bldage_map.engine.cache import Arrays, Cache
from bldage_map.errors import InputChangedError
from bldage_map.fingerprints import files_digest
from bldage_map.grid import Grid
from bldage_map.labels.masks import Mask, PixelSet, read_mask
from bldage_map.labels.reading import Labels, read_labels
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

_WORTH_CACHING_BYTES = 2**20


def cached_mask(file: LabelFile, grid: Grid, cache: Cache) -> Mask:
    if not _is_large_register(file):
        return read_mask(file, grid)
    kept = _remember(file, (grid,), cache, lambda: {"pixels": cast(PixelSet, read_mask(file, grid)).pixels})
    return PixelSet(pixels=kept["pixels"], width=grid.width)


def cached_labels(file: LabelFile, grid: Grid, breaks: Breaks, last_year: int, cache: Cache) -> Labels:
    if not _is_large_register(file):
        return read_labels([file], grid, breaks, last_year)

    def read() -> Arrays:
        labels = read_labels([file], grid, breaks, last_year)
        arrays = {name: value for name, value in vars(labels).items() if isinstance(value, np.ndarray)}
        notes = [labels.total, list(labels.dropped_by_class.items()), labels.dropped_examples, labels.read_from]
        return arrays | {"notes": np.array(json.dumps(notes))}

    # Which years lie in the future depends on the date.
    arrays = _remember(file, (grid, breaks, last_year, datetime.date.today().year), cache, read)
    total, dropped, examples, read_from = json.loads(str(arrays.pop("notes")))
    dropped_by_class = Counter({tuple(reason_and_class): count for reason_and_class, count in dropped})
    return Labels(
        **arrays,  # type: ignore[arg-type]
        total=total,
        dropped_by_class=dropped_by_class,
        dropped_examples=examples,
        read_from=read_from,
    )


def _is_large_register(file: LabelFile) -> bool:
    if not file.path or file.is_raster or not file.path.is_file():
        return False
    return file.path.stat().st_size > _WORTH_CACHING_BYTES


def _remember(file: LabelFile, key: tuple[object, ...], cache: Cache, read: Callable[[], Arrays]) -> Arrays:
    content = files_digest([file.name])

    def read_unchanged() -> Arrays:
        arrays = read()
        if files_digest([file.name]) != content:
            raise InputChangedError(file.name)
        return arrays

    return cache.remember((content, file, *key), read_unchanged)
