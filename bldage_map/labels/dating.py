"""From a field's values to a range of years a label, with a reason for each that has none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Indexes, Reasons
from bldage_map.errors import InputError
from bldage_map.labels.years import NoYear, Span, parse_year
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

# The reason of a label that is not dropped, and the class of one that has none.
KEPT = ""
NO_CLASS = -1
TOO_LATE = "built after the last image"
# The number 1985 becomes 7 June 1905 in a spreadsheet's date cell, and 1 January 1970 as a timestamp.
_YEAR_TAKEN_FOR_DATE = re.compile(
    r"1905[-/.](?!01[-/.]01)\d\d[-/.]|\d[-/.]\d\d?[-/.]1905|1970-01-01[T ]00:(?!00:00(?!\.\d*[1-9]))"
)


@dataclass(frozen=True, kw_only=True)
class Dates:
    """For each value its first and last possible year (NaN if it has none), its class, and why it is dropped."""

    year_low: Array
    year_high: Array
    classes: Classes
    reasons: Reasons

    @classmethod
    def concatenate(cls, parts: Sequence[Dates]) -> Dates:
        return cls(
            year_low=np.concatenate([part.year_low for part in parts]),
            year_high=np.concatenate([part.year_high for part in parts]),
            classes=np.concatenate([part.classes for part in parts]),
            reasons=np.concatenate([part.reasons for part in parts]),
        )

    def take(self, indexes: Indexes) -> Dates:
        return Dates(
            year_low=self.year_low[indexes],
            year_high=self.year_high[indexes],
            classes=self.classes[indexes],
            reasons=self.reasons[indexes],
        )


def class_of_range(year_low: Array, year_high: Array, breaks: Breaks) -> Classes:
    """The class that holds each whole range, or NO_CLASS."""
    classes = breaks.classify(year_low)
    return np.where(classes == breaks.classify(year_high), classes, NO_CLASS)


def date_years(values: Array, counts: Array, breaks: Breaks, last_year: int, subject: str) -> Dates:
    """Date distinct `values`, each of which `counts` labels share."""
    parsed = [parse_year(value) for value in values]
    reasons = np.array([KEPT if isinstance(item, Span) else item.value for item in parsed], object)
    first, last = (
        np.array([item if isinstance(item, Span) else (np.nan,) * 2 for item in parsed], float).reshape(-1, 2).T
    )
    _question_calendar(values, counts, reasons, last, subject)
    reasons[first >= last_year + 1] = TOO_LATE
    classes = np.where(reasons == KEPT, class_of_range(first, last, breaks), NO_CLASS)
    return Dates(year_low=first, year_high=last, classes=classes, reasons=reasons)


def date_classes(values: Array, breaks: Breaks, last_year: int, labels: LabelFile, called_class: bool = False) -> Dates:
    parsed = [parse_year(value) for value in values]
    reasons = np.array([item.value if isinstance(item, NoYear) else KEPT for item in parsed], object)
    numbers = np.array([_whole_number(value) for value in values])
    if numbers.max() > breaks.class_count:
        raise InputError(
            f"{labels.name} has class {numbers.max()}, but the breaks {breaks} make {breaks.class_count} classes. "
            "Give the breaks that its classes follow."
        )
    if numbers.max() == 1 and not called_class:
        raise InputError(
            f"{labels.name} holds no value above 1, so it says where buildings are but not how old. "
            "Give it as --mask, or give construction years or a field called class."
        )
    if not labels.is_raster and (numbers == 0).any() and numbers.max() < breaks.class_count:
        raise InputError(
            f"The classes in {labels.name} run from 0 to {numbers.max()}. Number them 1 to {breaks.class_count}, "
            "oldest first, and leave unknown ones empty."
        )
    is_class = numbers > 0
    reasons[~is_class & (reasons == KEPT)] = NoYear.UNREADABLE.value
    reasons[is_class] = KEPT
    classes = np.where(is_class, numbers - 1, NO_CLASS)
    first_years, last_years = breaks.bounds(last_year)
    return Dates(
        year_low=np.where(is_class, first_years[classes], np.nan),
        year_high=np.where(is_class, last_years[classes], np.nan),
        classes=classes,
        reasons=reasons,
    )


def _whole_number(value: object) -> int:
    head = str(value).strip().replace(",", ".").partition(".")[0]
    return int(head) if head.isdecimal() else -1


def _question_calendar(values: Array, counts: Array, reasons: Array, last: Array, subject: str) -> None:
    """Refuse a field that is mostly in another notation; filing it under the oldest class would look fine."""
    stated = counts[~np.isin(reasons, [NoYear.BLANK, NoYear.UNKNOWN, NoYear.NOT_A_BUILDING])].sum()
    misformatted = np.array([bool(_YEAR_TAKEN_FOR_DATE.search(str(value))) for value in values], bool)
    suspicions = (
        (misformatted, "years that a program took for dates", "Format the years as plain numbers"),
        ((last >= 1300) & (last <= 1450), "Hijri years", "Convert them to Gregorian years"),
        (reasons == NoYear.TWO_DIGIT, "two-digit years or ages", "Write the years with four digits"),
        (
            reasons == NoYear.SERIAL,
            "spreadsheet serials, timestamps or another calendar",
            "Format them as dates or Gregorian years",
        ),
    )
    for suspect, kind, remedy in suspicions:
        if counts[suspect].sum() > stated / 2:
            examples = ", ".join(str(value) for value in values[suspect][:3])
            raise InputError(f"Most values of {subject} look like {kind} ({examples}). {remedy}.")
