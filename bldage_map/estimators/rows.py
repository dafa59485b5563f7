"""Pixels with their features, as models see them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bldage_map.arrays import Array


@dataclass(frozen=True, eq=False)
class Labelled:
    """Scaled features (feature, pixel) and a class for each pixel."""

    features: Array
    classes: Array


@dataclass(frozen=True, eq=False)
class Pixels:
    """Target pixels: scaled features, positions, and the anchor's (class, pixel) probabilities."""

    features: Array
    rows: Array
    cols: Array
    prior: Array

    def take(self, index: Array) -> Pixels:
        return Pixels(self.features.take(index, axis=1), self.rows[index], self.cols[index], self.prior[:, index])


class Model(Protocol):
    """Scores (class, pixel) from features alone; their softmax gives probabilities."""

    @property
    def used(self) -> Array: ...

    def scores(self, features: Array) -> Array: ...


class Expert(Protocol):
    """A model that has learnt from the shots."""

    @property
    def used(self) -> Array: ...

    def scores(self, pixels: Pixels) -> Array: ...


@dataclass(frozen=True, eq=False)
class FeatureExpert:
    model: Model

    @property
    def used(self) -> Array:
        return self.model.used

    def scores(self, pixels: Pixels) -> Array:
        return self.model.scores(pixels.features)


def balanced_weights(classes: Array) -> Array:
    """Weights with a mean of 1 that give every class present the same total."""
    counts = np.bincount(classes)
    weights: Array = len(classes) / np.count_nonzero(counts) / counts[classes]
    return weights


def softmax(scores: Array) -> Array:
    raised = np.exp(scores - scores.max(axis=0))
    probabilities: Array = raised / raised.sum(axis=0)
    return probabilities


def safe_log(probabilities: Array) -> Array:
    logs: Array = np.log(np.maximum(probabilities, 1e-9))
    return logs
