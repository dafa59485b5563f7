"""The one reader behind shots, source labels and truth."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import shapely

from bldage_map.arrays import Array
from bldage_map.errors import InputError
from bldage_map.fingerprints import digest
from bldage_map.grid import DEGREES, Bounds, Grid, parse_crs
from bldage_map.labels.coverage import MAX_COVERED_PIXELS, Cover, cover
from bldage_map.labels.dating import Dates, date_classes, date_years
from bldage_map.labels.fields import choose_year_field, holds_classes, is_class_field, retired_records
from bldage_map.labels.names import find_name
from bldage_map.labels.rasters import LabelRaster
from bldage_map.labels.tables import POSITIONS
from bldage_map.labels.vectors import read_features
from bldage_map.labels.years import NoYear
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import SHOTS, LabelFile

OUTSIDE = "outside the imagery"
NO_POSITION = "no position"
NO_IMAGERY = "no imagery at the pixel"
TOO_SMALL = "covers under 15% of a pixel"


@dataclass(frozen=True)
class Labels:
    """Labelled pixels in ascending order.

    `trains` marks those that a classifier may learn from: as shots, one pixel a footprint, so that a huge
    building counts no more than a house. `unbuilt` pixels were marked as not a building, and `unanswered` ones
    had a label with no year.
    """

    pixels: Array
    classes: Array
    years: Array
    trains: Array
    unbuilt: Array = field(default_factory=lambda: np.empty(0, np.int64))
    total: int = 0
    dropped_by_class: Counter[tuple[str, int]] = field(default_factory=Counter)
    read_from: str = ""
    unanswered: Array = field(default_factory=lambda: np.empty(0, np.int64))
    file_fingerprints: tuple[str, ...] = ()

    def where(self, keep: Array, reason: str | None = None) -> Labels:
        """Only these pixels; the others count as dropped if a reason is given."""
        kept = replace(
            self, pixels=self.pixels[keep], classes=self.classes[keep], years=self.years[keep], trains=self.trains[keep]
        )
        if reason is None:
            return kept
        lost = self.classes[self.trains & ~np.isin(self.pixels, kept.pixels)]
        return replace(kept, dropped_by_class=self.dropped_by_class + Counter((reason, c) for c in lost.tolist()))

    @property
    def dropped(self) -> dict[str, int]:
        """How many labels each reason cost, the costliest first."""
        totals = Counter[str]()
        for (reason, _), count in sorted(self.dropped_by_class.items()):
            totals[reason] += count
        return dict(totals.most_common())

    def per_class(self, count: int) -> list[int]:
        return [int(n) for n in np.bincount(self.classes[self.trains], minlength=count)]

    @property
    def fingerprint(self) -> str:
        return digest(self.pixels, self.classes, self.trains, self.unbuilt)


@dataclass(frozen=True)
class _Placed:
    """One input's labels before they are merged by pixel."""

    cover: Cover
    dates: Dates
    read_from: str
    every_building_counts: bool = False
    year_field: str = ""
    layer: str = ""
    crs: str = ""


def read_labels(files: list[LabelFile], grid: Grid, breaks: Breaks, last_year: int) -> Labels:
    placed = [(_place_raster if file.is_raster else place_features)(file, grid, breaks, last_year) for file in files]
    if len(files) > 1:
        _require_options_used(files, placed)
    labels = _joined(placed, breaks)
    if not len(labels.pixels):
        raise InputError(
            f"None of the {labels.total:,} labels in {', '.join(file.name for file in files)} can be used: "
            f"{describe_dropped(labels.dropped) or 'it has no values'}. Give construction years up to "
            f"{last_year} for buildings inside the imagery."
        )
    each_alone = [_joined([part], breaks) for part in placed] if len(files) > 1 else [labels]
    return replace(
        labels,
        read_from="; ".join(part.read_from for part in placed),
        file_fingerprints=tuple(alone.fingerprint for alone in each_alone),
    )


def _require_options_used(files: list[LabelFile], placed: list[_Placed]) -> None:
    """An option that fits none of the files is a mistake. As with one file, rasters take none, nor a CSV a layer."""
    given = files[0]
    names = ", ".join(file.name for file in files)
    fields = [part.year_field for part in placed if part.year_field]
    layers = [part.layer for part in placed if part.layer]
    systems = [parse_crs(part.crs) for part in placed if part.crs]
    for kind, wanted, found, option in (
        ("field", given.year_field, fields, given.role.field_option),
        ("layer", given.layer, layers, given.role.layer_option),
    ):
        if wanted and found and not find_name(wanted, found):
            raise InputError(
                f"None of {names} has a {kind} {wanted!r}. Correct {option}, or leave it out to read "
                f"{', '.join(dict.fromkeys(found))}."
            )
    if given.crs and systems and not any(crs.equals(parse_crs(given.crs), ignore_axis_order=True) for crs in systems):
        raise InputError(
            f"Each of {names} has a CRS of its own, and among several files {given.role.crs_option} serves only those "
            "that have none. Leave it out, and correct a wrong CRS in the file itself."
        )


def _joined(placed: list[_Placed], breaks: Breaks) -> Labels:
    offsets = np.cumsum([0, *(len(part.dates.reasons) for part in placed)])
    entries = Cover(
        np.concatenate([part.cover.features + offset for part, offset in zip(placed, offsets, strict=False)]),
        np.concatenate([part.cover.pixels for part in placed]),
        np.concatenate([part.cover.shares for part in placed]),
    )
    dates = Dates(
        *(np.concatenate([getattr(part.dates, name) for part in placed]) for name in ("years", "classes", "reasons"))
    )
    is_building = np.repeat([part.every_building_counts for part in placed], np.diff(offsets))
    return _merged(entries, dates, breaks, is_building)


def describe_dropped(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _merged(entries: Cover, dates: Dates, breaks: Breaks, is_building: Array) -> Labels:
    """A pixel takes the area-weighted mean year of its labels, or else the class that covers most of it.

    A label that `is_building` trains on its own pixel, however small it is; the others on those that they cover.
    """
    usable = entries.where((dates.reasons == "")[entries.features])
    of_building = is_building[usable.features]
    own = np.union1d(usable.where(of_building).own_pixels(), usable.where(~of_building).covered_pixels())
    chosen = np.union1d(usable.covered_pixels(), own)
    usable = usable.where(np.isin(usable.pixels, chosen))
    slot, years = np.searchsorted(chosen, usable.pixels), dates.years[usable.features]
    # Rounding keeps the mean of equal years on their side of a break.
    mean = (
        np.bincount(slot, usable.shares * years, len(chosen)) / np.bincount(slot, usable.shares, len(chosen))
    ).round(4)
    classes = breaks.classify(mean)
    if np.isnan(mean).any():
        votes = np.bincount(
            slot * breaks.class_count + dates.classes[usable.features], usable.shares, len(chosen) * breaks.class_count
        )
        classes = np.where(np.isnan(mean), votes.reshape(-1, breaks.class_count).round(6).argmax(axis=1), classes)
    used = np.zeros(len(dates.reasons), bool)
    used[usable.features] = True
    dropped = Counter(
        zip((str(r) or TOO_SMALL for r in dates.reasons[~used]), dates.classes[~used].tolist(), strict=True)
    )
    unbuilt = np.setdiff1d(entries.pixels[(dates.reasons == NoYear.NOT_A_BUILDING)[entries.features]], chosen)
    unanswered = np.unique(entries.pixels[np.isin(dates.reasons, [NoYear.BLANK, NoYear.UNKNOWN])[entries.features]])
    return Labels(chosen, classes, mean, np.isin(chosen, own), unbuilt, len(used), dropped, unanswered=unanswered)


def place_features(labels: LabelFile, grid: Grid, breaks: Breaks, last_year: int) -> _Placed:
    features, layer = read_features(labels)
    name = choose_year_field(features, labels)
    column = features[name]
    codes, values = pd.factorize(column.map(str, na_action="ignore") if column.dtype == object else column)
    values = np.array([*values, None], object)  # Code -1, a missing value, takes the last.
    is_class = holds_classes(pd.Series(values))
    if is_class:
        dates = date_classes(values, breaks, labels, is_class_field(name)).take(codes)
    else:
        counts = np.bincount(codes % len(values), minlength=len(values))
        dates = date_years(values, counts, breaks, last_year, f"the field {name!r} in {labels.name}").take(codes)
    entries, unplaced = place(features.geometry.to_numpy(), features.crs.to_wkt(), grid, labels)
    for overriding in (unplaced, retired_records(features)):
        dates.reasons[overriding != ""] = overriding[overriding != ""]
    where = f"layer {layer!r}, " if layer else ""
    # --x-field and --y-field serve every input, so a table without them falls back on the usual names.
    columns = f", positions in {features.attrs[POSITIONS]}" if labels.x_field and POSITIONS in features.attrs else ""
    return _Placed(
        entries,
        dates,
        read_from=f"{where}{'classes' if is_class else 'years'} in field {name!r}{columns}",
        every_building_counts=labels.role == SHOTS,
        year_field=name,
        layer=layer,
        crs=features.crs.to_wkt(),
    )


def place(geometries: Array, crs: str, grid: Grid, labels: LabelFile) -> tuple[Cover, Array]:
    """The features' cover, and for each why it has none ('' if it has). At least one must have."""
    entries = cover(geometries, crs, grid)
    missing = shapely.is_missing(geometries) | shapely.is_empty(geometries)
    if missing.all():
        raise InputError(f"No feature of {labels.name} has a readable position. Check its geometry or coordinates.")
    if not len(entries.pixels):
        raise elsewhere(labels, tuple(shapely.total_bounds(geometries)), crs, grid)
    reasons = np.where(missing, NO_POSITION, OUTSIDE).astype(object)
    reasons[entries.features] = ""
    return entries, reasons


def elsewhere(labels: LabelFile, bounds: Bounds, crs: str, grid: Grid) -> InputError:
    """The error for an input that misses the imagery, with both extents in the input's own CRS."""
    middle = np.array([bounds[0] + bounds[2]]) / 2, np.array([bounds[1] + bounds[3]]) / 2
    if grid.holds(*grid.to_pixels(middle[1], middle[0], crs))[0]:
        remedy = "Its x and y look swapped: exchange the two columns, or --x-field and --y-field."
    else:
        remedy = f"Check that it is for this city, and that its CRS is right ({labels.role.crs_option} sets it)."
    shown = crs if np.isfinite(grid.bounds(crs)).all() else DEGREES
    return InputError(
        f"Nothing in {labels.name} lies inside the imagery. It spans {_extent(bounds, crs)}; "
        f"the imagery spans {_extent(grid.bounds(shown), shown)}. {remedy}"
    )


def _extent(bounds: Bounds, crs: str) -> str:
    left, bottom, right, top = bounds
    return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g} ({parse_crs(crs).name})"


def _place_raster(labels: LabelFile, grid: Grid, breaks: Breaks, last_year: int) -> _Placed:
    raster, own = LabelRaster.open(labels, grid), []
    pixels = [np.empty(0, np.int64)]
    for window in raster.windows():
        block = raster.read(window)
        # Negative values and the type's largest are fill whose nodata tag was lost.
        fill = np.iinfo(block.dtype).max if block.dtype.kind in "iu" else np.finfo(block.dtype).max
        rows, cols, samples = np.nonzero((block > 0) & (block < fill))
        pixels.append((rows + window.row) * grid.width + cols + window.col)
        own.append(block[rows, cols, samples])
        if sum(map(len, own)) > MAX_COVERED_PIXELS // 5:
            raise InputError(
                f"{labels.name} has over {MAX_COVERED_PIXELS // 5:,} labelled cells. Clip it, or resample it to 30 m."
            )
    if not sum(map(len, own)):
        header = raster.source.header
        raise elsewhere(labels, header.grid.bounds(header.grid.crs), header.grid.crs, grid)
    values, codes, counts = np.unique(np.concatenate(own).astype(float), return_inverse=True, return_counts=True)
    is_class = holds_classes(pd.Series(values))
    dates = (
        date_classes(values, breaks, labels) if is_class else date_years(values, counts, breaks, last_year, labels.name)
    )
    entries = Cover(np.arange(len(codes)), np.concatenate(pixels), np.full(len(codes), 1 / raster.samples**2))
    return _Placed(entries, dates.take(codes), f"a raster of {'classes' if is_class else 'years'}")
