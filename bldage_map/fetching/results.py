"""What `fetch` returns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from bldage_map.fetching.record import FetchedYear

_THIN_CLEAR_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class FetchResult:
    """The stack that `fetch` wrote, or after a dry run would write.

    Attributes
    ----------
    path : pathlib.Path
        The GeoTIFF.
    width, height : int
        Its size in pixels.
    crs : str
        Its UTM zone.
    years : list of FetchedYear
        Every year's scenes and clear share, those kept from an earlier fetch included.
    fetched : list of int
        The years that this call read, or after a dry run would read.
    megabytes_to_read : int
        The most that those years take to download.
    warnings : list of str
        Years that are missing or cloudy, and scenes that were skipped.
    """

    path: Path
    width: int
    height: int
    crs: str
    years: list[FetchedYear]
    fetched: list[int]
    megabytes_to_read: int
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<FetchResult {self.path}: {self.width} x {self.height} pixels, {len(self.years)} years>"


def warnings_about(years: list[FetchedYear]) -> list[str]:
    empty = [str(year.year) for year in years if not year.clear_share]
    thin = [str(year.year) for year in years if 0 < year.clear_share < _THIN_CLEAR_SHARE]
    skipped = [scene_id for year in years for scene_id in year.skipped]
    findings = {
        "Left out, for lack of a usable scene": empty,
        "Under half of the area is clear in": thin,
        "Skipped as unreadable (--overwrite tries them again)": skipped,
    }
    return [f"{finding}: {', '.join(names)}." for finding, names in findings.items() if names]
