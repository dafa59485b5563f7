"""A published map, opened again."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bldage_map.arrays import Array, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window
from bldage_map.imagery.sources import RasterFile
from bldage_map.labels.masks import PixelSet
from bldage_map.products.boundary import Boundary
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.urls import is_remote, without_secrets
from bldage_map.variables import CLASS_BAND

CLASSES_TAG = "BLDAGE_CLASSES"
RUN_TAG = "BLDAGE_RUN"
LAST_YEAR_TAG = "BLDAGE_LAST_YEAR"
# The confidence of a pixel that keeps its shot's class. No estimate reaches it.
KEPT_LABEL_PERCENT = 100
# In the class raster, whose classes count from 1.
UNMAPPED = 0
_SQUARE_METRES_A_HECTARE = 10_000
_WINDOW = 256


def read_json(path: Path, run: str | None = None) -> dict[str, Any] | None:
    """A record or an assessment; None if the file is absent, something else, or not from the given run."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    if not (isinstance(content, dict) and {"format", "run"} <= content.keys()):
        return None
    return content if run in (None, content["run"]) else None


def adjusts_areas(assessment: Mapping[str, Any]) -> bool:
    """Whether an assessment speaks for the whole map."""
    return bool(assessment.get("random_sample")) and not assessment.get("boundary")


def _migrate_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Maps by 0.1.0 state their last year only as the end of the newest class's name, such as "2005-2025"."""
    last_year = tags[CLASSES_TAG][-4:]
    return {LAST_YEAR_TAG: last_year, **tags}


@dataclass(frozen=True, kw_only=True)
class ClassSizes:
    """How much of a map each class takes."""

    pixels: Array
    hectares: Array


@dataclass(frozen=True, kw_only=True)
class StoredMap:
    """Files beside the map count only if they come from the same run."""

    files: MapFiles
    raster: RasterFile
    breaks: Breaks
    names: list[str]
    last_year: int
    run: str

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> StoredMap:
        path = os.fspath(path)
        if is_remote(path):
            raise InputError(f"{without_secrets(path)} is remote. Download the map with the files beside it.")
        raster = RasterFile.open(path)
        tags = raster.header.tags
        if not {BREAKS_TAG, CLASSES_TAG, RUN_TAG} <= tags.keys() or raster.header.layer_names != (CLASS_BAND,):
            raise InputError(f"{path} is not a class map from bldage-map. Give the age.tif that a run wrote.")
        tags = _migrate_tags(tags)
        return cls(
            files=MapFiles(Path(path)),
            raster=raster,
            breaks=Breaks.parse(tags[BREAKS_TAG]),
            names=tags[CLASSES_TAG].split(";"),
            last_year=int(tags[LAST_YEAR_TAG]),
            run=tags[RUN_TAG],
        )

    @property
    def grid(self) -> Grid:
        return self.raster.header.grid

    @property
    def record(self) -> dict[str, Any] | None:
        return read_json(self.files.record, self.run)

    @property
    def assessment(self) -> dict[str, Any] | None:
        return read_json(self.files.assessment, self.run)

    @property
    def error_rates(self) -> Array | None:
        """The (mapped, true) shares that adjust areas. Only a random sample of the whole map gives them."""
        assessment = self.assessment
        if assessment is None or not adjusts_areas(assessment):
            return None
        return np.array(assessment["true_class_given_mapped"])

    def companion(self, path: Path) -> RasterFile:
        raster = RasterFile.open(path) if path.exists() else None
        if raster is None or raster.header.tags.get(RUN_TAG) != self.run:
            raise InputError(
                f"{path} is missing, or is from another run than {self.files.classes}. Keep a map's files together, "
                "or map again."
            )
        return raster

    def mapped_windows(self, boundary: Boundary | None = None) -> Iterator[tuple[Window, Array]]:
        """Each window in which something is mapped, with its classes (from 1)."""
        for window in self.grid.window.split(_WINDOW, _WINDOW):
            classes = self.raster.read([0], window)[0]
            if boundary:
                classes *= boundary.read(window)
            if classes.any():
                yield window, classes

    def class_sizes(self, boundary: Boundary | None = None) -> ClassSizes:
        class_count = self.breaks.class_count
        pixels = np.zeros(class_count, np.int64)
        hectares = np.zeros(class_count)
        for window, classes in self.mapped_windows(boundary):
            counts = np.bincount(classes[classes != UNMAPPED] - 1, minlength=class_count)
            pixel_area = self.grid.pixel_area(window.row + window.height / 2, window.col + window.width / 2)
            pixels += counts
            hectares += counts * (pixel_area / _SQUARE_METRES_A_HECTARE)
        return ClassSizes(pixels=pixels, hectares=hectares)

    def values_at(self, pixels: PixelNumbers, raster: RasterFile | None = None) -> Array:
        """The classes (from 1, or `UNMAPPED`), or a companion's first band, at ascending pixels."""
        raster = raster or self.raster
        wanted = PixelSet(pixels, self.grid.width)
        values = np.zeros(len(pixels), np.int64)
        for window in self.grid.window.split(_WINDOW, _WINDOW):
            indexes = wanted.indexes_in(window)
            if len(indexes):
                band = raster.read([0], window)[0]
                values[indexes] = band[wanted.positions(indexes, window)]
        return values
