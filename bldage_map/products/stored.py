"""A published map, opened again."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.grid import Grid, Window
from bldage_map.imagery.sources import RasterFile
from bldage_map.labels.masks import PixelSet
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.urls import is_remote, without_secrets

CLASSES_TAG = "BLDAGE_CLASSES"
RUN_TAG = "BLDAGE_RUN"
CLASS_BAND = "Built"
_WINDOW = 256


def read_json(path: Path, run: str | None = None) -> dict[str, Any] | None:
    """A record or an assessment; None if the file is absent, something else, or not from the given run."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    ours = isinstance(content, dict) and {"format", "run"} <= content.keys()
    return content if ours and run in (None, content["run"]) else None


@dataclass(frozen=True)
class StoredMap:
    """Files beside the map count only if they come from the same run."""

    files: MapFiles
    raster: RasterFile
    breaks: Breaks
    names: list[str]
    run: str

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> StoredMap:
        if is_remote(str(path)):
            raise InputError(f"{without_secrets(str(path))} is remote. Download the map with the files beside it.")
        raster = RasterFile.open(os.fspath(path))
        tags = raster.header.tags
        if not {BREAKS_TAG, CLASSES_TAG, RUN_TAG} <= tags.keys() or raster.header.layer_names != (CLASS_BAND,):
            raise InputError(f"{path} is not a class map from bldage-map. Give the age.tif that a run wrote.")
        return cls(
            MapFiles(Path(path)), raster, Breaks.parse(tags[BREAKS_TAG]), tags[CLASSES_TAG].split(";"), tags[RUN_TAG]
        )

    @property
    def grid(self) -> Grid:
        return self.raster.header.grid

    @property
    def last_year(self) -> int:
        return int(self.names[-1][-4:])

    @property
    def record(self) -> dict[str, Any] | None:
        return read_json(self.files.record, self.run)

    @property
    def assessment(self) -> dict[str, Any] | None:
        return read_json(self.files.assessment, self.run)

    @property
    def error_rates(self) -> Array | None:
        """The (mapped, true) shares that adjust areas. Only a random sample gives them."""
        assessment = self.assessment
        if assessment is None or not assessment["random_sample"]:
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

    def windows(self) -> Iterator[tuple[Window, Array, float]]:
        """Each window's classes (from 1), and the hectares of ground under one of its pixels."""
        for window in self.grid.window.split(_WINDOW, _WINDOW):
            if (classes := self.raster.read([0], window)[0]).any():
                yield (
                    window,
                    classes,
                    self.grid.pixel_area(window.row + window.height / 2, window.col + window.width / 2) / 1e4,
                )

    def class_sizes(self) -> tuple[Array, Array]:
        """The pixels and the hectares of each class."""
        pixels, hectares = np.zeros(self.breaks.class_count, np.int64), np.zeros(self.breaks.class_count)
        for _, classes, each in self.windows():
            counts = np.bincount(classes.ravel(), minlength=len(pixels) + 1)[1:]
            pixels, hectares = pixels + counts, hectares + counts * each
        return pixels, hectares

    def values_at(self, pixels: Array, raster: RasterFile | None = None) -> Array:
        """The classes (0 for unmapped), or a companion's first band, at ascending pixels."""
        wanted, values = PixelSet(pixels, self.grid.width), np.zeros(len(pixels), np.int64)
        for window in self.grid.window.split(_WINDOW, _WINDOW):
            if len(indexes := wanted.indexes_in(window)):
                values[indexes] = (raster or self.raster).read([0], window)[0][wanted.positions(indexes, window)]
        return values
