"""Refuse a raster mask that cannot be buildings: one with untagged fill, land cover, an outline, or an inverted one.

The evidence is a bounded sample of the mask, the shots, and, only where there is doubt, the latest imagery.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import binary_erosion

from bldage_map.arrays import Array, Flags, PixelNumbers, hashed_subset
from bldage_map.errors import InputError
from bldage_map.grid import Window
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE
from bldage_map.imagery.stack import Stack
from bldage_map.labels.rasters import LabelRaster

_SAMPLED_WINDOWS = 8
_WINDOW_SIDE = 256
_LATEST_YEARS = 3
_LISTED_VALUES = 8
# The largest numbers of the integer types, and the usual nines.
_FILL_CODES = (99, 127, 255, 999, 9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1)
_FLOAT_FILL = 1e20
_EARLIEST_YEAR = 1000
_LATEST_YEAR = 2100
# Of the masked cells: less fill, or less of one value, cannot spoil a map.
_NOTABLE_SHARE = 0.02
_NEARLY_ALL = 0.95
# A pixel is deep inside an area if this many pixels on all sides are in it too.
_SOLID_DEPTH = 5
_LAKE_DEPTH = 2
# Water reflects less than this share of its green light in the short-wave infrared.
_WATER_SWIR1_TO_GREEN = 0.6
_GREENEST_SHARE = 0.1
# An inverted mask holds open ground this many times as often as the rest does.
_OPEN_GROUND_LEAD = 3
_SHOT_REACH = 16
_SAMPLED_SHOTS = 40
_FEWEST_SHOTS = 5
# With less of the mask on any side, a shot lies in another district and says nothing.
_SURROUNDING_COVER = 0.15
_MOST_SHOTS_SHARE = 2 / 3
_CLEAR_LEAD = 0.05
_LARGE_COVER = 0.25
_MOST = 0.8


def require_buildings(raster: LabelRaster, name: str, stack: Stack, shots: PixelNumbers) -> None:
    sample = _MaskSample(raster=raster, stack=stack, shots=shots)
    values = sample.values
    if _has_fill(values, sample.value_counts):
        raise InputError(
            f"{name} holds {values[-1]:g} beside {_listed(values[:-1])}, which looks like fill that is not tagged as "
            "nodata. Give --mask-values the values that mean a building."
        )
    if not len(values) or sample.holds_years:
        return
    if len(values) > 1 and _is_land_cover(sample):
        raise InputError(
            f"{name} looks like land cover, not buildings: its values ({_listed(values)}) take in water or all of the "
            "ground. Give --mask-values the values that mean a building, like 50 or 22-24."
        )
    if _is_inverted(sample):
        raise InputError(
            f"{name} looks inverted: it marks the open ground and leaves out the buildings. Give --mask-values the "
            f"value that means a building: 0 if it is inverted, or {_listed(values)} to use it as it is."
        )
    if _is_outline(sample):
        raise InputError(
            f"{name} looks like an area's outline, not buildings: it takes in open water. Give the outline, as "
            f"polygons, to --boundary. To date all of it even so, give --mask-values {_listed(values)}."
        )


@dataclass(frozen=True, kw_only=True)
class _Ground:
    """The sampled pixels that have imagery. `values` are the mask's."""

    values: Array
    water: Flags
    lake: Flags
    greenness: Array

    @property
    def masked(self) -> Flags:
        return self.values > 0


@dataclass(frozen=True, kw_only=True, eq=False)
class _MaskSample:
    raster: LabelRaster
    stack: Stack
    shots: PixelNumbers

    @cached_property
    def windows(self) -> dict[Window, Array]:
        """A few windows that the mask marks something in, with the value in the middle of each pixel."""
        windows = [part for window in self.raster.windows() for part in window.split(_WINDOW_SIDE, _WINDOW_SIDE)]
        found = {}
        for index in np.random.default_rng(0).permutation(len(windows)):
            cells = self.raster.read(windows[index])
            middles = cells[..., cells.shape[2] // 2]
            if (middles > 0).any():
                found[windows[index]] = middles
            if len(found) == _SAMPLED_WINDOWS:
                break
        return found

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        positive = [values[values > 0] for values in self.windows.values()]
        return np.unique(np.concatenate([np.empty(0), *positive]), return_counts=True)

    @property
    def values(self) -> Array:
        return self._distinct[0]

    @property
    def value_counts(self) -> Array:
        return self._distinct[1]

    @property
    def holds_years(self) -> bool:
        is_year = (self.values >= _EARLIEST_YEAR) & (self.values <= _LATEST_YEAR)
        return bool(np.average(is_year, weights=self.value_counts) > _MOST)

    @property
    def cover(self) -> float:
        return float(self.value_counts.sum() / sum(values.size for values in self.windows.values()))

    @property
    def solid_share(self) -> float:
        solid = sum(_deep_inside(values > 0, _SOLID_DEPTH).sum() for values in self.windows.values())
        return float(solid / self.value_counts.sum())

    @cached_property
    def latest(self) -> Stack:
        return self.stack.of_years(self.stack.years[-_LATEST_YEARS:])

    @cached_property
    def ground(self) -> _Ground:
        parts = [_ground_in(self.latest, window, values) for window, values in self.windows.items()]
        return _Ground(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def _ground_in(stack: Stack, window: Window, values: Array) -> _Ground:
    counts = stack.read(window)
    clear = counts.any(axis=1)
    seen = clear.any(axis=0)
    levels = counts.astype(np.float32) if stack.is_eight_bit else counts * SCALE + OFFSET
    green, red, nir, swir1 = (levels[:, BANDS.index(band)].clip(1e-3) for band in ("green", "red", "nir", "swir1"))
    is_wet = (swir1 < _WATER_SWIR1_TO_GREEN * green) & (nir < green + red)
    water = 2 * (is_wet & clear).sum(axis=0) > clear.sum(axis=0)
    lowest_ndvi = ((nir - red) / (nir + red)).min(axis=0, where=clear, initial=1)
    lake = _deep_inside(water & (values > 0), _LAKE_DEPTH)
    return _Ground(values=values[seen], water=water[seen], lake=lake[seen], greenness=lowest_ndvi[seen])


def _deep_inside(area: Flags, depth: int) -> Flags:
    return np.asarray(binary_erosion(area, np.ones((3, 3)), iterations=depth))


def _has_fill(values: Array, counts: Array) -> bool:
    """Alone, 255 means a building, and so it does at the top of a scale."""
    if len(values) < 2 or counts[-1] < _NOTABLE_SHARE * counts.sum():
        return False
    is_code = values[-1] in _FILL_CODES or values[-1] > _FLOAT_FILL
    return bool(is_code and values[-2] < values[-1] / 2)


def _is_land_cover(sample: _MaskSample) -> bool:
    """Heights, shares and age classes leave open ground at 0, and none of their values stands for water."""
    ground = sample.ground
    if not ground.masked.any():
        return False
    _, codes, sizes = np.unique(ground.values[ground.masked], return_inverse=True, return_counts=True)
    is_water = np.bincount(codes, ground.water[ground.masked]) > _MOST * sizes
    return bool(ground.masked.mean() > _NEARLY_ALL or sizes[is_water].sum() > _NOTABLE_SHARE * sizes.sum())


def _is_inverted(sample: _MaskSample) -> bool:
    """It takes two signs of three: the shots avoid the mask, it marks most ground, and the marked ground is open."""
    shots = _cover_at_shots(sample.raster, sample.shots)
    if shots.favour_mask:
        return False
    marks_most = sample.cover > 0.5
    if marks_most and shots.lie_in_gaps:
        return True
    avoid_large_mask = shots.miss_mask and sample.cover > _LARGE_COVER
    return (marks_most or shots.lie_in_gaps or avoid_large_mask) and _marks_open_ground(sample.ground)


@dataclass(frozen=True, kw_only=True)
class _CoverAtShots:
    """The marked share of each shot's pixel, of the eight beside it, and of the ground around it."""

    own: Array
    adjacent: Array
    around: Array
    is_amid_mask: Flags

    @property
    def miss_mask(self) -> bool:
        return len(self.own) >= _FEWEST_SHOTS and bool(np.mean(self.own == 0) > _MOST_SHOTS_SHARE)

    @property
    def lie_in_gaps(self) -> bool:
        is_in_gap = (self.own < self.around)[self.is_amid_mask]
        return self._lead_of_adjacent < 0 and bool(is_in_gap.mean() > _MOST_SHOTS_SHARE)

    @property
    def favour_mask(self) -> bool:
        return self._lead_of_adjacent > _CLEAR_LEAD

    @property
    def _lead_of_adjacent(self) -> float:
        """A mask of the undated buildings lacks the shots too, but has their neighbours."""
        if self.is_amid_mask.sum() < _FEWEST_SHOTS:
            return 0
        return float((self.adjacent - self.around)[self.is_amid_mask].mean())


def _cover_at_shots(raster: LabelRaster, shots: PixelNumbers) -> _CoverAtShots:
    reach = _SHOT_REACH
    chosen = shots[hashed_subset(shots, _SAMPLED_SHOTS)]
    cover = np.empty((len(chosen), 2 * reach + 1, 2 * reach + 1))
    for index, pixel in enumerate(chosen.tolist()):
        row, col = divmod(pixel, raster.grid.width)
        cover[index] = (raster.read(Window(row, col, 1, 1).grown(reach)) > 0).mean(axis=2)
    own = cover[:, reach, reach]
    near = cover[:, reach - 1 : reach + 2, reach - 1 : reach + 2]
    sides = (cover[:, :reach], cover[:, -reach:], cover[..., :reach], cover[..., -reach:])
    return _CoverAtShots(
        own=own,
        adjacent=(near.sum(axis=(1, 2)) - own) / 8,
        around=cover.mean(axis=(1, 2)),
        is_amid_mask=np.min([side.mean(axis=(1, 2)) for side in sides], axis=0) >= _SURROUNDING_COVER,
    )


def _marks_open_ground(ground: _Ground) -> bool:
    masked = ground.masked
    if masked.all() or not masked.any():
        return False
    is_open = ground.water | (ground.greenness > np.quantile(ground.greenness, 1 - _GREENEST_SHARE))
    return bool(is_open[masked].mean() > _OPEN_GROUND_LEAD * is_open[~masked].mean())


def _is_outline(sample: _MaskSample) -> bool:
    """A mask that marks all of its own extent, or all of the imagery, is taken to be meant."""
    if sample.cover > _NEARLY_ALL or sample.solid_share < 0.5:
        return False
    ground = sample.ground
    return bool(ground.lake.sum() > _NOTABLE_SHARE * ground.masked.sum()) and _leaves_imagery_out(sample)


def _leaves_imagery_out(sample: _MaskSample) -> bool:
    windows = sample.stack.grid.window.split(_WINDOW_SIDE, _WINDOW_SIDE)
    seen_pixels = 0
    marked_pixels = 0
    for index in hashed_subset(np.arange(len(windows)), 2 * _SAMPLED_WINDOWS):
        seen = sample.latest.read(windows[index]).any(axis=(0, 1))
        seen_pixels += seen.sum()
        marked_pixels += (sample.raster.read(windows[index])[seen] > 0).any(axis=1).sum()
    return bool(marked_pixels < _NEARLY_ALL * seen_pixels)


def _listed(values: Array) -> str:
    if len(values) > _LISTED_VALUES:
        return f"{values[0]:g}-{values[-1]:g}"
    return ",".join(f"{value:g}" for value in values)
