"""The one reader behind shots, source labels and truth: each file is placed on the grid, then merged by pixel."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Classes, Flags, PixelNumbers
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, parse_crs
from bldage_map.labels.coverage import Cover
from bldage_map.labels.dating import KEPT, Dates
from bldage_map.labels.names import find_name
from bldage_map.labels.placing import PlacedLabels, place_features, place_raster
from bldage_map.labels.years import NoYear
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import LabelFile

NO_IMAGERY = "no imagery at the pixel"
TOO_SMALL = "covers under 15% of a pixel"


@dataclass(frozen=True)
class Labels:
    """Labelled pixels in ascending order.

    Attributes
    ----------
    pixels, classes, years
        Each pixel's number, class and year. The year is NaN where only the class is known.
    trains
        The pixels that a classifier may learn from: as shots, one a footprint, so that a huge building counts no
        more than a house.
    unbuilt
        Pixels that were marked as not a building.
    total
        How many labels the files hold, dropped or not.
    dropped_by_class
        How many labels were dropped, by reason and class.
    read_from
        The layers and fields that were read, in words.
    unanswered
        Pixels that had a label with no year.
    file_fingerprints
        The fingerprint that each file gives by itself.
    """

    pixels: PixelNumbers
    classes: Classes
    years: Array
    trains: Flags
    unbuilt: PixelNumbers = field(default_factory=NO_PIXELS.copy)
    total: int = 0
    dropped_by_class: Counter[tuple[str, int]] = field(default_factory=Counter)
    read_from: str = ""
    unanswered: PixelNumbers = field(default_factory=NO_PIXELS.copy)
    file_fingerprints: tuple[str, ...] = ()

    def where(self, keep: Array, reason: str | None = None) -> Labels:
        """Only these pixels; the others count as dropped if a reason is given."""
        kept = replace(
            self,
            pixels=self.pixels[keep],
            classes=self.classes[keep],
            years=self.years[keep],
            trains=self.trains[keep],
        )
        if reason is None:
            return kept
        is_lost = self.trains & ~np.isin(self.pixels, kept.pixels)
        lost = Counter((reason, age_class) for age_class in self.classes[is_lost].tolist())
        return replace(kept, dropped_by_class=self.dropped_by_class + lost)

    @property
    def dropped(self) -> dict[str, int]:
        """How many labels each reason cost, the costliest first."""
        totals = Counter[str]()
        for (reason, _), count in sorted(self.dropped_by_class.items()):
            totals[reason] += count
        return dict(totals.most_common())

    def per_class(self, class_count: int) -> list[int]:
        """How many pixels of each class train."""
        return [int(count) for count in np.bincount(self.classes[self.trains], minlength=class_count)]

    @property
    def fingerprint(self) -> str:
        return digest(self.pixels, self.classes, self.trains, self.unbuilt)


def read_labels(files: list[LabelFile], grid: Grid, breaks: Breaks, last_year: int) -> Labels:
    """The labels of all the files on the grid's pixels. At least one must be usable."""
    placed = []
    for file in files:
        place = place_raster if file.is_raster else place_features
        placed.append(place(file, grid, breaks, last_year))
    if len(files) > 1:
        _require_options_used(files, placed)

    labels = _merge_by_pixel(placed, breaks)
    if not len(labels.pixels):
        raise InputError(
            f"None of the {labels.total:,} labels in {_names(files)} can be used: "
            f"{describe_dropped(labels.dropped) or 'it has no values'}. Give construction years up to "
            f"{last_year} for buildings inside the imagery."
        )
    each_alone = [_merge_by_pixel([part], breaks) for part in placed] if len(files) > 1 else [labels]
    return replace(
        labels,
        read_from="; ".join(part.read_from for part in placed),
        file_fingerprints=tuple(alone.fingerprint for alone in each_alone),
    )


def describe_dropped(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _merge_by_pixel(placed: list[PlacedLabels], breaks: Breaks) -> Labels:
    entries, dates, is_building = _concatenate(placed)
    usable = entries.of_features(dates.reasons == KEPT)
    training_pixels = np.union1d(
        usable.of_features(is_building).own_pixels(),
        usable.of_features(~is_building).covered_pixels(),
    )
    pixels = np.union1d(usable.covered_pixels(), training_pixels)
    used = usable.where(np.isin(usable.pixels, pixels))
    years, classes = _date_pixels(pixels, used, dates, breaks)

    unbuilt = entries.of_features(dates.reasons == NoYear.NOT_A_BUILDING)
    unanswered = entries.of_features(np.isin(dates.reasons, [NoYear.BLANK, NoYear.UNKNOWN]))
    return Labels(
        pixels=pixels,
        classes=classes,
        years=years,
        trains=np.isin(pixels, training_pixels),
        unbuilt=np.setdiff1d(unbuilt.pixels, pixels),
        total=len(dates.reasons),
        dropped_by_class=_count_dropped(used, dates),
        unanswered=np.unique(unanswered.pixels),
    )


def _concatenate(placed: list[PlacedLabels]) -> tuple[Cover, Dates, Flags]:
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


def _date_pixels(pixels: PixelNumbers, entries: Cover, dates: Dates, breaks: Breaks) -> tuple[Array, Classes]:
    """A pixel takes the area-weighted mean year of its labels, or else the class that covers most of it."""
    slots = np.searchsorted(pixels, entries.pixels)
    weighted_years = entries.shares * dates.years[entries.features]
    year_sums = np.bincount(slots, weights=weighted_years, minlength=len(pixels))
    share_sums = np.bincount(slots, weights=entries.shares, minlength=len(pixels))
    # Rounding keeps the mean of equal years on their side of a break.
    years = (year_sums / share_sums).round(4)
    classes = breaks.classify(years)

    has_no_year = np.isnan(years)
    if has_no_year.any():
        class_shares = np.zeros((len(pixels), breaks.class_count))
        np.add.at(class_shares, (slots, dates.classes[entries.features]), entries.shares)
        classes = np.where(has_no_year, class_shares.round(6).argmax(axis=1), classes)
    return years, classes


def _count_dropped(used: Cover, dates: Dates) -> Counter[tuple[str, int]]:
    """A label that went unused with no reason of its own was too small."""
    is_dropped = np.ones(len(dates.reasons), bool)
    is_dropped[used.features] = False
    reasons = [TOO_SMALL if reason == KEPT else str(reason) for reason in dates.reasons[is_dropped]]
    return Counter(zip(reasons, dates.classes[is_dropped].tolist(), strict=True))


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
