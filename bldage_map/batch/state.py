"""Where a city stands, and a whole batch."""

from __future__ import annotations

from collections import Counter
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum

# The reasons to run a city that are no longer true once it has been mapped.
_PAST_TENSE = {
    "has no map yet": "had no map",
    "is missing": "was missing",
    "are not the batch's own": "were not the batch's own",
    "lack the latest": "lacked the latest",
    "is another run's": "was another run's",
}


def in_past_tense(reason: str) -> str:
    for present, past in _PAST_TENSE.items():
        reason = reason.replace(present, past)
    return reason


class State(StrEnum):
    MAPPED = "mapped"
    UNCHANGED = "unchanged"
    FAILED = "failed"
    WAITING = "waiting"
    BUSY = "busy"
    PENDING = "pending"


@dataclass(frozen=True)
class CityStatus:
    """What a batch did with one city.

    Attributes
    ----------
    name : str
        The city's name in the manifest.
    state : str
        "mapped", "unchanged", "failed", "waiting", "busy" or "pending".
    reason : str
        Why it was mapped, would be mapped, or has to wait.
    error : str or None
        Why it failed.
    warnings : list of str
        Those of its fetch and of its map.
    outputs : list of str
        Its files that exist.
    stale : bool
        Whether they are older than the city's inputs or settings.
    mapped_at : str or None
        When its map was made, in ISO 8601.
    seconds : float
        The time that it took in this batch.
    peak_megabytes : int
        The most memory that it used.
    """

    name: str
    state: State
    _: KW_ONLY
    reason: str = ""
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    stale: bool = False
    mapped_at: str | None = None
    seconds: float = 0.0
    peak_megabytes: int = 0

    def __repr__(self) -> str:
        detail = self.error or self.reason
        ending = f" ({detail})" if detail else ""
        return f"<CityStatus {self.name}: {self.state}{ending}>"


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """What a batch did with each city of its manifest.

    Attributes
    ----------
    manifest : str
        The manifest's absolute path.
    version : str
        The version of bldage-map.
    started, finished : str
        Times in ISO 8601. `finished` is None in the status of a batch that is running or was stopped.
    cities : list of CityStatus
        In the manifest's order.
    """

    manifest: str
    version: str
    started: str
    finished: str | None
    cities: list[CityStatus]

    @property
    def failed(self) -> list[CityStatus]:
        """The cities that failed."""
        return [city for city in self.cities if city.state == State.FAILED]

    @property
    def counts(self) -> dict[str, int]:
        """The number of cities in each state that occurs."""
        return Counter(city.state.value for city in self.cities)

    @property
    def summary(self) -> str:
        """The counts as text, like "2 mapped, 1 failed"."""
        return ", ".join(f"{count} {state}" for state, count in self.counts.items())

    def __repr__(self) -> str:
        return f"<BatchResult: {self.summary}>"
