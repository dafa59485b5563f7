"""All the input files of one map."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bldage_map.errors import InputError
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import BOUNDARY, BUILDINGS, MASK, SHOTS, SOURCE, ImageryFile, LabelFile


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceFiles:
    """A labelled city to learn from. Without `breaks`, it has those that its labels record, or the city's."""

    imagery: ImageryFile
    labels: LabelFile
    breaks: Breaks | None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> SourceFiles | None:
        imagery = keywords.get("source")
        labels = keywords.get("source_labels")
        breaks = keywords.get("source_breaks")
        if imagery is None and labels is None and breaks is None:
            return None
        if labels is None and isinstance(imagery, tuple) and len(imagery) == 2:
            imagery, labels = imagery
        if imagery is None or labels is None:
            raise InputError("A source city needs both --source (its imagery) and --source-labels (its years).")
        season = keywords.get("source_season") or keywords.get("season")
        return cls(
            imagery=ImageryFile.of(imagery, {**keywords, "source_season": season}, prefix="source_"),
            labels=LabelFile.of(labels, SOURCE, keywords),
            breaks=None if breaks is None else Breaks.parse(breaks),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class InputFiles:
    city: ImageryFile
    shots: tuple[LabelFile, ...]
    mask: LabelFile | None
    boundary: LabelFile | None
    source: SourceFiles | None

    @classmethod
    def of(cls, city: Any, shots: Any, keywords: Mapping[str, Any]) -> InputFiles:
        """From the keywords that the command line, the API and a manifest have in common."""
        mask = keywords.get("mask")
        boundary = keywords.get("boundary")
        if mask is None and keywords.get("mask_values") is not None:
            raise InputError("--mask-values describes a raster of buildings. Give that as --mask.")
        return cls(
            city=ImageryFile.of(city, keywords),
            shots=LabelFile.several(shots, SHOTS, keywords),
            mask=None if mask is None else LabelFile.of(mask, MASK, keywords),
            boundary=None if boundary is None else LabelFile.of(boundary, BOUNDARY, keywords),
            source=SourceFiles.of(keywords),
        )

    @property
    def labels(self) -> list[LabelFile]:
        others = [self.mask, self.boundary, self.source.labels if self.source else None]
        return [*self.shots, *filter(None, others)]

    @property
    def named_paths(self) -> list[Path]:
        """The local files that were named outright. A folder's or a pattern's show only once it is opened."""
        imagery = [self.city, self.source.imagery] if self.source else [self.city]
        named = [file.data for file in imagery] + [file.data for file in self.labels]
        return [Path(name) for name in named if isinstance(name, str | os.PathLike) and os.path.lexists(name)]


@dataclass(frozen=True, kw_only=True, eq=False)
class BuildingsFile:
    """The buildings to date, and which of their fields to learn from."""

    file: LabelFile
    predictors: tuple[str, ...]

    @classmethod
    def of(cls, buildings: Any, keywords: Mapping[str, Any], *, has_shots: bool) -> BuildingsFile:
        """Without shots, the options for reading labels can only be meant for the buildings."""
        if not has_shots:
            layer = keywords.get("buildings_layer") or keywords.get("layer")
            crs = keywords.get("buildings_crs") or keywords.get("shots_crs")
            keywords = {**keywords, "buildings_layer": layer, "buildings_crs": crs}
        given = keywords.get("predictors") or ()
        # Only commas part the names, which may hold spaces.
        names = given if isinstance(given, Sequence) and not isinstance(given, str) else str(given).split(",")
        predictors = tuple(filter(None, (str(name).strip() for name in names)))
        return cls(file=LabelFile.of(buildings, BUILDINGS, keywords), predictors=predictors)
