"""The one reader behind shots, source labels and truth: each file is placed on the grid, then merged by pixel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Classes, Flags, Indexes, PixelNumbers, Reasons
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, parse_crs
from bldage_map.labels.coverage import Cover
from bldage_map.labels.dating import KEPT, NO_CLASS, Dates, class_of_range
from bldage_map.labels.names import find_name
from bldage_map.labels.placing import PlacedLabels, place
from bldage_map.labels.years import NoYear
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile, Role

NO_IMAGERY = "no imagery at the pixel"
TOO_SMALL = "covers under 15% of a pixel"
STRAY = "centuries older than the rest of its pixel"
# A wrong digit in the hundreds, as in 1196 for 1996, would drag its pixel's mean through several classes.
_STRAY_YEARS = 300
_EXAMPLES = 3


@dataclass(frozen=True, kw_only=True)
class Labels:
    """Labelled pixels in ascending order.

    Attributes
    ----------
    pixels
        Each pixel's number.
    year_low, year_high
        Its first and last possible year: the area-weighted means of its labels'. They are equal for an exact year,
        and infinite for an open end. A bare class gives that class's bounds.
    classes
        Its class, or NO_CLASS if its years span several.
    trains
        The pixels that a classifier may learn from: as shots, one a footprint, so that a huge building counts no
        more than a house.
    unbuilt
        Pixels that were marked as not a building.
    total
        How many labels the files hold, dropped or not.
    dropped_by_class
        How many labels were dropped, by reason and class.
    dropped_examples
        For each reason, a few of those labels, in words.
    read_from
        The layers and fields that were read, in words.
    unanswered
        Pixels that had a label with no year, or that `classed` set aside.
    set_aside
        How many pixels that train `classed` set aside.
    file_fingerprints
        The fingerprint that each file gives by itself.
    """

    pixels: PixelNumbers
    classes: Classes
    year_low: Array
    year_high: Array
    trains: Flags
    unbuilt: PixelNumbers = field(default_factory=NO_PIXELS.copy)
    total: int = 0
    dropped_by_class: Counter[tuple[str, int]] = field(default_factory=Counter)
    dropped_examples: dict[str, str] = field(default_factory=dict)
    read_from: str = ""
    unanswered: PixelNumbers = field(default_factory=NO_PIXELS.copy)
    set_aside: int = 0
    file_fingerprints: tuple[str, ...] = ()

    def where(self, keep: Array, reason: str | None = None) -> Labels:
        """Only these pixels; the others count as dropped if a reason is given."""
        kept = replace(
            self,
            pixels=self.pixels[keep],
            classes=self.classes[keep],
            year_low=self.year_low[keep],
            year_high=self.year_high[keep],
            trains=self.trains[keep],
        )
        if reason is None:
            return kept
        is_lost = self.trains & ~np.isin(self.pixels, kept.pixels)
        lost = Counter((reason, age_class) for age_class in self.classes[is_lost].tolist())
        return replace(kept, dropped_by_class=self.dropped_by_class + lost)

    def classed(self) -> Labels:
        """Only the pixels that have a class. The others still count as `spanning_classes`."""
        has_class = self.classes != NO_CLASS
        return replace(
            self.where(has_class),
            unanswered=np.union1d(self.unanswered, self.pixels[~has_class]),
            set_aside=self.spanning_classes,
        )

    @property
    def spanning_classes(self) -> int:
        """How many pixels that train have years in several classes."""
        return self.set_aside + int(np.count_nonzero(self.trains & (self.classes == NO_CLASS)))

    @property
    def dropped(self) -> dict[str, int]:
        """How many labels each reason cost, the costliest first."""
        totals = Counter[str]()
        for (reason, _), count in sorted(self.dropped_by_class.items()):
            totals[reason] += count
        return dict(totals.most_common())

    def per_class(self, class_count: int) -> list[int]:
        """How many pixels of each class train."""
        classes = self.classes[self.trains & (self.classes != NO_CLASS)]
        return [int(count) for count in np.bincount(classes, minlength=class_count)]

    @property
    def fingerprint(self) -> str:
        return digest(self.pixels, self.classes, self.year_low, self.year_high, self.trains, self.unbuilt)


def read_labels(files: list[LabelFile], grid: Grid, breaks: Breaks, last_year: int) -> Labels:
    """The labels of all the files on the grid's pixels. At least one must be usable."""
    placed = [place(file, grid, breaks, last_year) for file in files]
    if len(files) > 1:
        _require_options_used(files, placed)

    labels = _merge_by_pixel(placed, breaks)
    if not len(labels.pixels):
        causes = describe_dropped(labels.dropped, labels.dropped_examples) or "it has no values"
        raise InputError(
            f"None of the {labels.total:,} labels in {_names(files)} can be used: {causes}. "
            f"Give construction years up to {last_year} for buildings inside the imagery."
        )
    each_alone = [_merge_by_pixel([part], breaks) for part in placed] if len(files) > 1 else [labels]
    return replace(
        labels,
        read_from="; ".join(part.read_from for part in placed),
        file_fingerprints=tuple(alone.fingerprint for alone in each_alone),
    )


def require_classed(labels: Labels, role: Role) -> Labels:
    """The labels that have a class. There must be one."""
    classed = labels.classed()
    if not len(classed.pixels):
        raise InputError(
            f"The years of all the {role.name} span a class break. Give narrower years, or breaks at the ends of "
            "their ranges."
        )
    return classed


def describe_dropped(dropped: dict[str, int], examples: dict[str, str] | None = None) -> str:
    if not examples:
        return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return "; ".join(f"{count:,} {reason}, such as {examples[reason]}" for reason, count in dropped.items())


def final_dates(placed: Sequence[PlacedLabels], without_imagery: PixelNumbers) -> Dates:
    """The years of all the files' labels, each with the reason for which a run would drop it."""
    entries, dates, is_building = _concatenate(placed)
    used, _ = _select(entries, dates, is_building)
    _drop_unused(dates, used.where(~np.isin(used.pixels, without_imagery)), NO_IMAGERY)
    return dates


def _select(entries: Cover, dates: Dates, is_building: Flags) -> tuple[Cover, PixelNumbers]:
    """The entries that date a pixel, and the pixels that train. Labels left without an entry get their reason."""
    usable = entries.of_features(dates.reasons == KEPT)
    training_pixels = np.union1d(
        usable.of_features(is_building).own_pixels(),
        usable.of_features(~is_building).covered_pixels(),
    )
    pixels = np.union1d(usable.covered_pixels(), training_pixels)
    used = usable.where(np.isin(usable.pixels, pixels))
    _drop_unused(dates, used, TOO_SMALL)
    used = used.where(~_is_stray(used, dates))
    _drop_unused(dates, used, STRAY)
    return used, training_pixels


def _drop_unused(dates: Dates, used: Cover, reason: str) -> None:
    is_unused = dates.reasons == KEPT
    is_unused[used.features] = False
    dates.reasons[is_unused] = reason


def _is_stray(entries: Cover, dates: Dates) -> Flags:
    """The entries that are centuries older than the labels on half or more of their pixel's labelled area."""
    is_stray = np.zeros(len(entries.pixels), bool)
    year_low = dates.year_low[entries.features]
    year_high = dates.year_high[entries.features]
    is_old = year_high < year_low.max(initial=-np.inf) - _STRAY_YEARS
    # Only the few pixels that hold so old a label need sorting.
    doubtful = np.flatnonzero(np.isin(entries.pixels, entries.pixels[is_old]))
    doubtful = doubtful[np.lexsort((-year_low[doubtful], entries.pixels[doubtful]))]
    _, slots = np.unique(entries.pixels[doubtful], return_inverse=True)
    areas = np.bincount(slots, weights=entries.shares[doubtful])
    halfway = (np.cumsum(areas) - areas / 2).round(6)
    medians = year_low[doubtful][np.searchsorted(np.cumsum(entries.shares[doubtful]).round(6), halfway)]
    is_stray[doubtful] = year_high[doubtful] < medians[slots] - _STRAY_YEARS
    return is_stray


def _merge_by_pixel(placed: list[PlacedLabels], breaks: Breaks) -> Labels:
    entries, dates, is_building = _concatenate(placed)
    used, training_pixels = _select(entries, dates, is_building)
    pixels = np.unique(used.pixels)
    year_low, year_high, classes = _date_pixels(pixels, used, dates, breaks)

    dropped = np.flatnonzero(dates.reasons != KEPT)
    reasons = map(str, dates.reasons[dropped])
    unbuilt = entries.of_features(dates.reasons == NoYear.NOT_A_BUILDING)
    unanswered = entries.of_features(np.isin(dates.reasons, [NoYear.BLANK, NoYear.UNKNOWN]))
    return Labels(
        pixels=pixels,
        classes=classes,
        year_low=year_low,
        year_high=year_high,
        trains=np.isin(pixels, training_pixels),
        unbuilt=np.setdiff1d(unbuilt.pixels, pixels),
        total=len(dates.reasons),
        dropped_by_class=Counter(zip(reasons, dates.classes[dropped].tolist(), strict=True)),
        dropped_examples=_examples(placed, dropped, dates.reasons[dropped]),
        unanswered=np.unique(unanswered.pixels),
    )


def _concatenate(placed: Sequence[PlacedLabels]) -> tuple[Cover, Dates, Flags]:
    """All files' labels, numbered through, and for each whether it counts as a building however small it is."""
    covers = []
    is_building = []
    first_label = 0
    for part in placed:
        label_count = len(part.dates.reasons)
        covers.append(replace(part.cover, features=part.cover.features + first_label))
        is_building.append(np.full(label_count, part.every_building_counts))
        first_label += label_count
    dates = Dates.concatenate([part.dates for part in placed])
    return Cover.concatenate(covers), dates, np.concatenate(is_building)


def _date_pixels(pixels: PixelNumbers, entries: Cover, dates: Dates, breaks: Breaks) -> tuple[Array, Array, Classes]:
    """Each pixel's first and last year, and its class."""
    slots = np.searchsorted(pixels, entries.pixels)

    def weighted_sum(values: Array | float) -> Array:
        return np.bincount(slots, weights=entries.shares * values, minlength=len(pixels))

    # Rounding keeps the mean of equal years on their side of a break.
    areas = weighted_sum(1)
    year_low = (weighted_sum(dates.year_low[entries.features]) / areas).round(4)
    year_high = (weighted_sum(dates.year_high[entries.features]) / areas).round(4)
    classes = class_of_range(year_low, year_high, breaks)

    # Where the mean spans a break although no label does, the class that covers most decides.
    label_classes = dates.classes[entries.features]
    is_mixed = (classes == NO_CLASS) & (weighted_sum(label_classes == NO_CLASS) == 0)
    if is_mixed.any():
        class_areas = [weighted_sum(label_classes == index)[is_mixed] for index in range(breaks.class_count)]
        classes[is_mixed] = np.round(class_areas, 6).argmax(axis=0)
    return year_low, year_high, classes


def _examples(placed: list[PlacedLabels], dropped: Indexes, reasons: Reasons) -> dict[str, str]:
    """The first few of the dropped labels for each reason."""
    starts = np.cumsum([0, *(len(part.dates.reasons) for part in placed)])

    def describe(label: int) -> str:
        index = int(np.searchsorted(starts, label, side="right")) - 1
        part = placed[index]
        description = part.describe(int(label - starts[index]))
        return f"{description} of {part.file_name}" if len(placed) > 1 else description

    return {str(reason): ", ".join(map(describe, dropped[reasons == reason][:_EXAMPLES])) for reason in set(reasons)}


def _require_options_used(files: list[LabelFile], placed: list[PlacedLabels]) -> None:
    """An option that fits none of the files is a mistake. As with one file, rasters take none, nor a CSV a layer."""
    given = files[0]
    fields = [part.year_field for part in placed if part.year_field]
    layers = [part.layer for part in placed if part.layer]
    for kind, wanted, found, option in (
        ("field", given.year_field, fields, given.role.field_option),
        ("layer", given.layer, layers, given.role.layer_option),
    ):
        if wanted and found and not find_name(wanted, found):
            raise InputError(
                f"None of {_names(files)} has a {kind} {wanted!r}. Correct {option}, or leave it out to read "
                f"{', '.join(dict.fromkeys(found))}."
            )
    systems = [parse_crs(part.crs) for part in placed if part.crs]
    if not (given.crs and systems):
        return
    given_crs = parse_crs(given.crs)
    if not any(crs.equals(given_crs, ignore_axis_order=True) for crs in systems):
        raise InputError(
            f"Each of {_names(files)} has a CRS of its own, and among several files {given.role.crs_option} serves "
            "only those that have none. Leave it out, and correct a wrong CRS in the file itself."
        )


def _names(files: list[LabelFile]) -> str:
    return ", ".join(file.name for file in files)
