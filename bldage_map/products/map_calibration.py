"""What a map's record and assessment add to its rasters, for estimating areas."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bldage_map.arrays import Array, Indexes, position_hash, position_keys
from bldage_map.decision.rule import reweighted, weights_for
from bldage_map.grid import Grid, Window
from bldage_map.imagery.sources import RasterFile
from bldage_map.products.shared_error import SharedError
from bldage_map.products.stored import StoredMap

_SAMPLED_PIXELS = 100_000
_LEAST_PERCENT = 0.25
_STANDARD_ERRORS_IN_MARGIN = 1.96


@dataclass(frozen=True, kw_only=True, eq=False)
class MapCalibration:
    """`class_weights` turn the stored probabilities into the chances of each class.

    `built_shares` is the part of each mapped class that is buildings at all.
    """

    class_weights: Array
    built_shares: Array
    city_shares: Array
    error: SharedError

    @classmethod
    def of(cls, stored: StoredMap) -> MapCalibration:
        class_count = stored.breaks.class_count
        record = stored.record or {}
        rows, cols, classes = np.array(record.get("training_shots", []), int).reshape(-1, 3).T
        city_shares = np.array(record.get("assumed_shares", [1 / class_count] * class_count))
        calibration = cls(
            class_weights=_class_weights(stored, record, city_shares),
            built_shares=np.ones(class_count),
            city_shares=city_shares,
            error=SharedError.learn(pixel_places(stored.grid, rows, cols), classes - 1),
        )
        error_rates = stored.error_rates
        if error_rates is None or stored.assessment is None:
            return calibration
        calibration = replace(calibration, built_shares=error_rates.sum(axis=1))
        return calibration._assessed(stored.assessment, _sampled_percents(stored))

    def probabilities(self, percents: Array) -> Array:
        """(pixel, class), from the raster's values."""
        return reweighted(_possible(percents).T, self.class_weights).T

    def _assessed(self, assessment: dict[str, Any], sample: Array) -> MapCalibration:
        """The city's shares move from the model's to the assessment's, as far as that is the more precise."""
        found = [each["share"] for each in assessment["classes"][: len(self.city_shares)]]
        values = np.array([share["value"] or 0 for share in found])
        margins = np.array([share["margin"] or 0 for share in found])
        if not values.any():
            return self
        assessed = values / values.sum()
        assessed_variance = ((margins / values.sum() / _STANDARD_ERRORS_IN_MARGIN) ** 2).sum()

        probabilities = self.probabilities(sample)
        modelled = probabilities.mean(axis=0)
        variance_if_all_shared = (np.sqrt(probabilities * (1 - probabilities)).mean(axis=0) ** 2).sum()
        # A gap that sampling cannot explain shows that the model is further off than was thought.
        unexplained = ((assessed - modelled) ** 2).sum() - assessed_variance
        modelled_variance = max(self.error.city_wide * variance_if_all_shared, unexplained)
        trust = modelled_variance / (modelled_variance + assessed_variance)
        error = replace(self.error, city_wide=trust * assessed_variance / variance_if_all_shared)
        shares = modelled + trust * (assessed - modelled)
        return replace(self, error=error, city_shares=shares, class_weights=weights_for(shares, _possible(sample).T))


def _class_weights(stored: StoredMap, record: dict[str, Any], city_shares: Array) -> Array:
    """Records by 0.1.0 lack them, so they are found again from the raster."""
    if record.get("probability_weights"):
        return np.array(record["probability_weights"])
    if not record or record["recipe"]["decision"]["estimate_shares"]:
        return np.ones(len(city_shares))
    return weights_for(city_shares, _possible(_sampled_percents(stored)).T)


def _possible(percents: Array) -> Array:
    """A stored 0 is only a small probability, rounded."""
    return np.asarray(np.maximum(percents, _LEAST_PERCENT))


def pixel_places(grid: Grid, rows: Indexes, cols: Indexes) -> Array:
    """(pixel, 2) positions in metres, near enough for telling neighbours."""
    return np.asarray(np.column_stack([rows, cols]) * math.sqrt(grid.pixel_area()))


def read_percents(raster: RasterFile, window: Window) -> Array:
    """The stored probabilities, as (y, x, class)."""
    bands = raster.read(range(len(raster.header.layer_names)), window)
    return np.moveaxis(bands, 0, -1)


def _sampled_percents(stored: StoredMap) -> Array:
    rate = _SAMPLED_PIXELS / stored.class_sizes().pixels.sum()
    raster = stored.companion(stored.files.probability)
    parts = []
    for window, classes in stored.mapped_windows():
        rows, cols = np.nonzero(classes)
        chosen = position_hash(position_keys(rows + window.row, cols + window.col)) < rate
        parts.append(read_percents(raster, window)[rows[chosen], cols[chosen]])
    return np.concatenate(parts)
