"""What to fetch, parsed once. The command line, the API and manifests share it."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, InstanceOf, field_validator

from bldage_map.errors import InputError
from bldage_map.fetching.area import Area
from bldage_map.fetching.catalogue import locate
from bldage_map.fetching.record import Request
from bldage_map.imagery.composite import growing_season
from bldage_map.settings.base import Settings, Whole
from bldage_map.settings.files import BOUNDARY, LabelFile, Season, Years
from bldage_map.urls import is_remote, without_secrets

DEFAULT_FIRST_YEAR = 1984
EARLIEST_YEAR = 1982
MAX_SCENES_PER_YEAR = 24


class FetchSettings(Settings):
    """The fields are as given. The properties fill in the defaults, and read the boundary when first asked."""

    bbox: Annotated[InstanceOf[Area], BeforeValidator(Area.of_bbox)] | None = None
    boundary: InstanceOf[LabelFile] | None = None
    catalog: str | Path | None = Field(None, repr=False)
    years: Years = ()
    season: Season | None = None
    scenes_per_year: Whole = Field(4, ge=1, le=MAX_SCENES_PER_YEAR)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From the keywords of `fetch`, or the keys of a manifest. Empty text leaves a default as it is."""
        given = {key: value for key, value in keywords.items() if not (isinstance(value, str) and value == "")}
        boundary = given.get("boundary")
        if (given.get("bbox") is None) == (boundary is None):
            raise InputError("Say where to fetch with either --bbox or --boundary, and not both.")
        if boundary is not None:
            given["boundary"] = LabelFile.of(boundary, BOUNDARY, keywords)
        return cls.from_keywords(given)

    @field_validator("years")
    @classmethod
    def _within_the_archive(cls, years: tuple[int, ...]) -> tuple[int, ...]:
        this_year = datetime.date.today().year
        if not all(EARLIEST_YEAR <= year <= this_year for year in years):
            raise InputError(
                f"--years runs from {min(years)} to {max(years)}. Give years from {EARLIEST_YEAR} to {this_year}."
            )
        return tuple(sorted(set(years)))

    @cached_property
    def area(self) -> Area:
        if self.bbox:
            return self.bbox
        assert self.boundary
        return Area.of_boundary(self.boundary)

    @cached_property
    def location(self) -> str:
        """The catalogue's URL, or its absolute path."""
        return locate(str(self.catalog or ""))

    @cached_property
    def preferred_months(self) -> frozenset[int]:
        return self.season or growing_season(self.area.shape.centroid.y)

    @cached_property
    def wanted_years(self) -> tuple[int, ...]:
        last_year = last_complete_year(self.preferred_months, datetime.date.today())
        return self.years or tuple(range(DEFAULT_FIRST_YEAR, last_year + 1))

    @cached_property
    def request(self) -> Request:
        return Request(
            catalog=without_secrets(self.location) if is_remote(self.location) else Path(self.location).name,
            area=self.area.fingerprint,
            season=sorted(self.preferred_months),
            scenes_per_year=self.scenes_per_year,
        )

    @property
    def local_inputs(self) -> list[Path]:
        paths = [] if is_remote(self.location) else [Path(self.location)]
        if self.boundary and self.boundary.path:
            paths.append(self.boundary.path)
        return paths


def last_complete_year(season: frozenset[int], today: datetime.date) -> int:
    """A month after the season's end, its scenes have been processed.

    >>> last_complete_year(frozenset(range(5, 10)), datetime.date(2025, 10, 31))
    2024
    """
    first_month_after_processing = max(season) + 2
    return (12 * today.year + today.month - first_month_after_processing) // 12
