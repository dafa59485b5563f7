"""What a fetched stack is made of. It is kept inside the GeoTIFF, and beside it for people to read."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bldage_map.errors import InputError
from bldage_map.imagery.sources import RasterFile
from bldage_map.products.ownership import is_foreign_json

FETCH_TAG = "BLDAGE_FETCH"
FETCH_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Request:
    """What must be the same for years of an earlier fetch to be kept."""

    catalog: str
    area: str
    season: list[int]
    scenes_per_year: int


@dataclass(frozen=True, kw_only=True)
class FetchedYear:
    """What one year of a fetched stack is made of.

    Attributes
    ----------
    year : int
        The calendar year.
    scenes : list of str
        The identifiers of the scenes used.
    sensor : str or None
        The sensor of most of them.
    clear_share : float
        The share of the area with a clear view. A year with none has no bands.
    skipped : dict of str to str
        The scenes that could not be read, each with the cause.
    complete : bool
        False if the year's season had not ended.
    """

    year: int
    scenes: list[str] = field(default_factory=list)
    sensor: str | None = None
    clear_share: float = 0.0
    skipped: dict[str, str] = field(default_factory=dict)
    complete: bool = True


@dataclass(frozen=True)
class FetchRecord:
    request: Request
    years: list[FetchedYear]

    @property
    def skipped(self) -> frozenset[str]:
        return frozenset(name for year in self.years for name in year.skipped)

    def to_json(self) -> str:
        return json.dumps({"format": FETCH_FORMAT} | asdict(self), indent=1) + "\n"


@dataclass(frozen=True)
class EarlierFetch:
    raster: RasterFile
    record: FetchRecord

    @classmethod
    def at(cls, path: Path) -> EarlierFetch | None:
        """None if there is no file, or one that `fetch` did not write."""
        try:
            raster = RasterFile.open(path)
            content = json.loads(raster.header.tags[FETCH_TAG])
            request = Request(**content["request"])
            years = [FetchedYear(**year) for year in content["years"]]
            return cls(raster, FetchRecord(request, years))
        except (InputError, KeyError, TypeError, ValueError):
            return None


def is_foreign_record(path: Path) -> bool:
    """Whether a file lies there that `fetch` did not write."""
    return is_foreign_json(path, {"format", "request", "years"})


def record_path(stack: Path) -> Path:
    return stack.with_name(f"{stack.stem}_scenes.json")
