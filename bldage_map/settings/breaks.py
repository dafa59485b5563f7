"""The years that separate age classes."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.settings.lists import parse_whole_numbers

MAX_CLASSES = 16
BREAKS_TAG = "BLDAGE_BREAKS"


@dataclass(frozen=True)
class Breaks:
    """Each break is the last year of a class. Classes count from 0 in code and from 1 in files."""

    years: tuple[int, ...] = (1945, 1984, 2004)

    @classmethod
    def parse(cls, given: object) -> Breaks:
        """Breaks from text or a sequence of years; the default ones from None.

        >>> Breaks.parse("1960; 1984").years
        (1960, 1984)
        """
        if given is None:
            return cls()
        if isinstance(given, cls):
            return given
        years = tuple(parse_whole_numbers(given) or [0])
        if not all(1000 <= year < 3000 for year in years):
            raise InputError(f"Cannot read the breaks {given!r}. Give four-digit years, like 1945,1984,2004.")
        if any(earlier >= later for earlier, later in itertools.pairwise(years)):
            raise InputError(f"The breaks {given!r} must rise, with no year twice, like 1945,1984,2004.")
        if not 1 <= len(years) < MAX_CLASSES:
            raise InputError(f"{len(years)} breaks make {len(years) + 1} classes. Give 1 to {MAX_CLASSES - 1} breaks.")
        return cls(years)

    @property
    def class_count(self) -> int:
        return len(self.years) + 1

    def classify(self, years: Array) -> Array:
        """
        >>> Breaks().classify(np.array([1945, 1945.01, 2004, 2005])).tolist()
        [0, 1, 2, 3]
        """
        return np.digitize(years, self.years, right=True)

    def bounds(self, last_year: int) -> tuple[Array, Array]:
        """Each class's first and last year.

        >>> [ends.tolist() for ends in Breaks((1945,)).bounds(2025)]
        [[-inf, 1946.0], [1945.0, 2025.0]]
        """
        return np.array([-np.inf, *self.years]) + 1, np.array([*self.years, last_year], float)

    def names(self, last_year: int) -> list[str]:
        """
        >>> Breaks().names(2025)
        ['1945 or earlier', '1946-1984', '1985-2004', '2005-2025']
        """
        spans = itertools.pairwise((*self.years, last_year))
        later = [f"{start + 1}-{end}" if end > start + 1 else str(end) for start, end in spans]
        return [f"{self.years[0]} or earlier", *later]

    def require_visible(self, last_year: int, option: str = "--breaks") -> None:
        if self.years[-1] >= last_year:
            raise InputError(
                f"With the breaks {self}, the last class begins in {self.years[-1] + 1}, after the last "
                f"image ({last_year}). Give {option} that end before {last_year}, or add later imagery."
            )

    def __str__(self) -> str:
        return ",".join(map(str, self.years))
