"""Features of a surveyed city's pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array
from bldage_map.engine.runner import Runner
from bldage_map.engine.store import Store
from bldage_map.engine.survey import City, blocks_of
from bldage_map.features.calibration import Calibration
from bldage_map.features.extraction import Extractor
from bldage_map.features.layout import Layout
from bldage_map.features.position import position_grids
from bldage_map.grid import Grid, Window
from bldage_map.labels.masks import PixelSet


@dataclass(frozen=True, eq=False)
class Featuriser:
    city: City
    extractor: Extractor

    @classmethod
    def of(cls, city: City, layout: Layout, levelled: Calibration) -> Featuriser:
        needed = np.ones(len(layout.names), bool)
        grids = position_grids(*city.cells) if "position" in layout.groups else np.empty((3, 0, 0), np.float32)
        return cls(
            city,
            Extractor(
                layout=layout,
                years=np.array(city.years),
                calibration=city.calibration,
                levelled=levelled,
                sensors=city.sensors,
                position_grids=grids,
                needed=needed,
            ),
        )

    def only(self, needed: Array) -> Featuriser:
        return replace(self, extractor=replace(self.extractor, needed=needed))

    def batches(self, rows: Array, cols: Array) -> Iterator[tuple[slice, Array]]:
        """(feature, pixel) arrays for pixels of one block that have imagery."""
        window = Window.around(rows, cols).grown(self.extractor.layout.halo)
        return self.extractor.batches(self.city.counts.read(window), self.city.mapped.read(window), window, rows, cols)

    def table(self, pixels: Array, runner: Runner, label: str) -> Array:
        """(feature, pixel) for ascending pixels that have imagery."""
        wanted = PixelSet(pixels, self.city.grid.width)
        parts = runner.over_blocks(label, _block_features, (self, wanted), blocks_of(pixels, self.city.grid))
        return _in_pixel_order(parts, wanted, np.empty((len(self.extractor.needed), len(pixels)), np.float32))


def yearly_counts(city: City, pixels: Array, runner: Runner) -> Array:
    """The (year, band, pixel) counts of ascending pixels."""
    wanted = PixelSet(pixels, city.grid.width)
    parts = runner.over_blocks("Sampling", _block_values, (city.counts, wanted), blocks_of(pixels, city.grid))
    return _in_pixel_order(parts, wanted, np.empty((len(city.years), 6, len(pixels)), np.uint16))


def has_imagery(city: City, pixels: Array, runner: Runner) -> Array:
    found = is_mapped(city, pixels)
    found[~found] = yearly_counts(city, pixels[~found], runner).any(axis=(0, 1))
    return found


def is_mapped(city: City, pixels: Array) -> Array:
    return values_at(city.mapped, pixels, city.grid)


def values_at(store: Store, pixels: Array, grid: Grid) -> Array:
    """For stores of a few bytes a pixel, which are not worth a Dask pass."""
    wanted = PixelSet(pixels, grid.width)
    parts = {block: _block_values((store, wanted), block) for block in blocks_of(pixels, grid)}
    return _in_pixel_order(parts, wanted, np.empty((*store.layers, len(pixels)), store.dtype))


def _in_pixel_order(parts: dict[Window, Array], wanted: PixelSet, out: Array) -> Array:
    while parts:
        block, values = parts.popitem()
        out[..., wanted.indexes_in(block)] = values
    return out


def _block_features(shared: tuple[Featuriser, PixelSet], block: Window) -> Array:
    featuriser, wanted = shared
    rows, cols = np.divmod(wanted.pixels[wanted.indexes_in(block)], wanted.width)
    return np.concatenate([features for _, features in featuriser.batches(rows, cols)], axis=1)


def _block_values(shared: tuple[Store, PixelSet], block: Window) -> Array:
    store, wanted = shared
    rows, cols = np.divmod(wanted.pixels[wanted.indexes_in(block)], wanted.width)
    window = Window.around(rows, cols)
    values: Array = store.read(window)[..., rows - window.row, cols - window.col]
    return values
