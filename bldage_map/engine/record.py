"""The result of a run, which is also its record on disk."""

from __future__ import annotations

import datetime
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bldage_map.decision.validation import CrossValidation

if TYPE_CHECKING:
    from bldage_map.labels.reading import Labels

RECORD_FORMAT = 1


@dataclass(frozen=True)
class MappedClass:
    """Pixels, share and area are as mapped: they are counts, not estimates of the true figures."""

    value: int
    name: str
    pixels: int
    share_as_mapped: float
    km2_as_mapped: float


@dataclass(frozen=True)
class LabelSummary:
    read_from: str
    total: int
    used_per_class: list[int]
    dropped: dict[str, int]
    dropped_per_class: dict[str, list[int]]

    @classmethod
    def of(cls, labels: Labels, count: int) -> LabelSummary:
        by_class = {
            reason: [labels.dropped_by_class[reason, index] for index in range(count)] for reason in labels.dropped
        }
        dated = {reason: counts for reason, counts in by_class.items() if any(counts)}
        return cls(labels.read_from, labels.total, labels.per_class(count), labels.dropped, dated)


@dataclass(frozen=True)
class DoubtfulShot:
    longitude: float
    latitude: float
    row: int
    col: int
    labelled: int
    suggested: int
    probability_of_label: float


@dataclass(frozen=True)
class MapResult:
    """docs/outputs.md describes each field."""

    path: Path
    version: str
    created: str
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
    classes: list[MappedClass]
    assumed_shares: list[float]
    far_share: float
    mean_confidence: float
    cross_validation: CrossValidation | None
    doubtful_shots: list[DoubtfulShot]
    clear_share_by_year: list[float]
    trajectories: dict[str, list[list[float | None]]]
    seconds: dict[str, float]
    warnings: list[str]
    run: str
    files: dict[str, str]
    batch: dict[str, str] | None

    def to_record(self) -> dict[str, Any]:
        return {"format": RECORD_FORMAT} | asdict(self) | {"path": self.path.name}


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
