"""The record of a run: what the fit found, and what the written map holds."""

from __future__ import annotations

import datetime
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from bldage_map.decision.validation import CrossValidation, YearCheck
from bldage_map.grid import Window
from bldage_map.products.outlines import counted_in

if TYPE_CHECKING:
    from bldage_map.labels.reading import Labels

RECORD_FORMAT = 1
# Where a Dataset from `AgeModel.predict` carries its record, its stack's grid, how to compute it,
# and the files that it must never replace.
RECORD_ATTRIBUTE = "record"
CRS_ATTRIBUTE = "stack_crs"
TRANSFORM_ATTRIBUTE = "stack_transform"
SHAPE_ATTRIBUTE = "stack_shape"
COMPUTING_ENCODING = "computing"
INPUTS_ENCODING = "inputs"


@dataclass(frozen=True, kw_only=True)
class MappedClass:
    """Pixels, share and area are as mapped: they are counts, not estimates of the true figures."""

    value: int
    name: str
    pixels: int
    share_as_mapped: float
    km2_as_mapped: float


@dataclass(frozen=True, kw_only=True)
class LabelSummary:
    read_from: str
    total: int
    used_per_class: list[int]
    spanning_classes: int = 0
    dropped: dict[str, int]
    dropped_per_class: dict[str, list[int]]

    @classmethod
    def of(cls, labels: Labels, class_count: int) -> LabelSummary:
        dropped_per_class = {}
        for reason in labels.dropped:
            counts = [labels.dropped_by_class[reason, index] for index in range(class_count)]
            if any(counts):
                dropped_per_class[reason] = counts
        return cls(
            read_from=labels.read_from,
            total=labels.total,
            used_per_class=labels.per_class(class_count),
            spanning_classes=labels.spanning_classes,
            dropped=labels.dropped,
            dropped_per_class=dropped_per_class,
        )


@dataclass(frozen=True, kw_only=True)
class DoubtfulShot:
    longitude: float
    latitude: float
    row: int
    col: int
    labelled: int
    suggested: int
    probability_of_label: float


@dataclass(frozen=True, kw_only=True)
class FitRecord:
    """What a fit was given and what it found. docs/outputs.md describes each field."""

    version: str
    inputs: list[dict[str, str]]
    years: list[int]
    units: str
    breaks: list[int]
    recipe: dict[str, Any]
    seed: int
    source: dict[str, Any]
    feature_groups: list[str]
    feature_groups_dropped: list[str]
    shots: LabelSummary | None
    training_shots: list[tuple[int, int, int]]
    not_buildings: list[tuple[int, int]]
    masked: bool
    built_share: float | None
    found_share: float | None = None
    assumed_shares: list[float]
    probability_weights: list[float] | None = None
    cross_validation: CrossValidation | None
    year_check: YearCheck | None
    learnt_share: float | None
    doubtful_shots: list[DoubtfulShot]
    clear_share_by_year: list[float]
    trajectories: dict[str, list[list[float | None]]]
    seconds: dict[str, float]
    warnings: list[str]
    run: str
    outlines: str | None = None
    pixels_averaged: int = 1

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    @staticmethod
    def from_json(text: str) -> FitRecord:
        return TypeAdapter(FitRecord).validate_python(json.loads(text))

    def cropped(self, window: Window) -> FitRecord:
        """The record with its rows and columns counted in a window, and without the shots outside it."""

        def inside(row: int, col: int) -> bool:
            return window.overlap(Window(row, col, 1, 1)) is not None

        top, left, _, _ = window
        return replace(
            self,
            outlines=self.outlines and counted_in(self.outlines, window),
            training_shots=[(row - top, col - left, age) for row, col, age in self.training_shots if inside(row, col)],
            not_buildings=[(row - top, col - left) for row, col in self.not_buildings if inside(row, col)],
            doubtful_shots=[
                replace(shot, row=shot.row - top, col=shot.col - left)
                for shot in self.doubtful_shots
                if inside(shot.row, shot.col)
            ],
        )

    def __repr__(self) -> str:
        score = f"{self.cross_validation.macro_f1:.2f}" if self.cross_validation else "unknown"
        shots = f"{len(self.training_shots):,} shots, {len(self.doubtful_shots)} doubtful"
        return f"FitRecord({shots}, cross-validated macro F1 {score}, {len(self.warnings)} warnings)"


@dataclass(frozen=True, kw_only=True)
class MapResult(FitRecord):
    """A written map and its record. It can stand in for the map's path.

    Attributes
    ----------
    path : Path
        The class raster.
    name : str
        What its report calls it.
    classes : list of MappedClass
        Each class's name, pixels, share and area, as mapped.
    cross_validation, doubtful_shots, warnings
        What the shots say of the map. docs/outputs.md describes these and the other fields.
    """

    path: Path
    name: str
    created: str
    classes: list[MappedClass]
    far_share: float
    mean_confidence: float
    files: dict[str, str]
    batch: dict[str, str] | None

    def to_record(self) -> dict[str, Any]:
        """The fields as the run record holds them."""
        return {"format": RECORD_FORMAT} | asdict(self) | {"path": self.path.name}

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        shares = ", ".join(f"{each.name}: {each.share_as_mapped:.0%}" for each in self.classes)
        return f"MapResult({self.path.name!r}, {shares}, {len(self.warnings)} warnings)"


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
