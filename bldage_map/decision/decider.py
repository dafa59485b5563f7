"""Solve the decision once for the whole city, then apply it to any window."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.decision.confidence import REACH, Confidence, Evidence, differences_around, distances_to
from bldage_map.decision.rule import Rule, reweighted
from bldage_map.decision.shares import LocalShares, default_shares, estimate_shares
from bldage_map.decision.smoothing import smooth
from bldage_map.estimators.model import HeldOut
from bldage_map.grid import Window

_AMONG_SHOTS_PERCENTILE = 98
_NO_LIMIT = 1e5


def halo_of(smoothing: recipes.Smoothing | None) -> int:
    """At least the one pixel that confidence looks at."""
    return math.floor(smoothing.radius) if smoothing else 1


def smoothed(probabilities: Array, smoothing: recipes.Smoothing | None) -> Array:
    """Of (class, y, x) probabilities that include the halo."""
    settings = smoothing or recipes.Smoothing(1, 0)
    return smooth(probabilities, halo_of(smoothing), settings.radius, settings.strength)


def smoothed_shots(held_out: HeldOut, smoothing: recipes.Smoothing | None) -> Array:
    """(class, shot) probabilities, smoothed as far as the shots' 3 x 3 patches reach."""
    near = smoothing and replace(smoothing, radius=min(smoothing.radius, 1.5))
    return smoothed(_stacked_patches(held_out), near)[:, ::3, 0]


@dataclass(frozen=True, eq=False)
class Sample:
    """Smoothed (class, pixel) probabilities from all over the city, and their (2, pixel) rows and columns."""

    probabilities: Array
    positions: Array


@dataclass(frozen=True, eq=False)
class Decided:
    """The mapped pixels of a window, at rows and columns within it."""

    rows: Array
    cols: Array
    classes: Array
    probabilities: Array
    confidence: Array


@dataclass(frozen=True, eq=False)
class Decider:
    """`weights` adjust the probabilities for the rule; without them the local shares do."""

    smoothing: recipes.Smoothing | None
    local_shares: LocalShares
    city_shares: Array
    weights: Array | None
    rule: Rule
    confidence: Confidence
    shot_positions: Array

    @classmethod
    def solve(
        cls,
        recipe: recipes.Recipe,
        sample: Sample,
        held_out: HeldOut | None,
        source_shares: Array,
        known_shares: Array | None,
    ) -> Decider:
        count, settings = len(sample.probabilities), recipe.decision
        shots = np.array([held_out.rows, held_out.cols]) if held_out else np.empty((2, 0))
        distances = distances_to(shots, sample.positions[0], sample.positions[1], _NO_LIMIT)
        assumed = np.full(count, 1 / count) if known_shares is None else np.maximum(known_shares, 1e-9)
        local = LocalShares(among_shots=assumed, elsewhere=assumed)
        if held_out and known_shares is None:
            local = _shares_among_shots(sample, distances, held_out, recipe.smoothing)
        shares = local.at(distances)
        weights = None if settings.estimate_shares or known_shares is not None else source_shares**-settings.tau
        adjusted = reweighted(sample.probabilities, shares if weights is None else weights)
        rule = Rule.for_macro_f1(adjusted) if settings.rule == "macro-f1" else Rule.most_probable(count)
        decider = cls(recipe.smoothing, local, shares.mean(axis=1), weights, rule, Confidence.unlearnt(count), shots)
        return replace(decider, confidence=decider._learn_confidence(held_out)) if held_out else decider

    def decide(self, probabilities: Array, window: Window) -> Decided:
        """`probabilities` cover the window and its halo, and some pixel in the window is mapped."""
        halo, dense = halo_of(self.smoothing), smoothed(probabilities, self.smoothing)
        rows, cols = np.nonzero(dense.any(axis=0))
        own = dense.reshape(len(dense), -1).take(rows * window.width + cols, axis=1)
        distances = distances_to(
            self.shot_positions, rows + window.row, cols + window.col, max(REACH, self.local_shares.fade_end)
        )
        adjusted, evidence = self._weigh(own, distances, probabilities, rows + halo, cols + halo)
        return Decided(rows, cols, evidence.classes, adjusted, self.confidence.of(evidence))

    def _weigh(
        self, own: Array, distances: Array, unsmoothed: Array, rows: Array, cols: Array
    ) -> tuple[Array, Evidence]:
        """The probabilities that the rule sees, and its classes with what confidence is judged by."""
        likely = reweighted(own, self.local_shares.at(distances))
        adjusted = likely if self.weights is None else reweighted(own, self.weights)
        classes = self.rule.classify(adjusted)
        return adjusted, Evidence(
            probabilities=likely,
            classes=classes,
            around=differences_around(unsmoothed, rows, cols, classes),
            distances=distances,
        )

    def _learn_confidence(self, held_out: HeldOut) -> Confidence:
        own, shots = smoothed_shots(held_out, self.smoothing), np.arange(len(held_out.classes))
        _, evidence = self._weigh(
            own, _held_out_distances(held_out), _stacked_patches(held_out), 3 * shots + 1, np.ones_like(shots)
        )
        return Confidence.learn(evidence, held_out.classes, held_out.weights, self.local_shares.among_shots)


def _shares_among_shots(
    sample: Sample, distances: Array, held_out: HeldOut, smoothing: recipes.Smoothing | None
) -> LocalShares:
    reach = max(1.0, float(np.percentile(_held_out_distances(held_out), _AMONG_SHOTS_PERCENTILE)))
    near = sample.probabilities[:, distances <= reach]
    shots = smoothed_shots(held_out, smoothing)
    elsewhere = default_shares(sample.probabilities, shots, held_out.classes, held_out.weights)
    among_shots = estimate_shares(near, shots, held_out.classes, held_out.weights, elsewhere)
    return LocalShares(
        among_shots=among_shots, elsewhere=elsewhere, reach=reach, covered=near.shape[1] / len(distances)
    )


def _held_out_distances(held_out: HeldOut) -> Array:
    """From each shot to the nearest one that trained its fold's model."""
    positions, distances = np.array([held_out.rows, held_out.cols]), np.empty(len(held_out.rows))
    for fold in np.unique(held_out.folds):
        inside = held_out.folds == fold
        distances[inside] = distances_to(positions[:, ~inside], held_out.rows[inside], held_out.cols[inside], _NO_LIMIT)
    return distances


def _stacked_patches(held_out: HeldOut) -> Array:
    """The patches one below the other, as a raster three pixels wide."""
    return np.ascontiguousarray(held_out.probabilities.reshape(len(held_out.probabilities), -1, 3), np.float32)
