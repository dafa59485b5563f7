"""LightGBM adapted to the shots: refitted with the source as in FINAL-2, or boosted from the anchor."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.estimators.boosters import fit_lightgbm
from bldage_map.estimators.forest import ZERO_INPUT
from bldage_map.estimators.rows import Expert, FeatureExpert, Labelled, Model, Pixels, balanced_weights, safe_log
from bldage_map.estimators.tree_formats import load_forest

_LIGHT_SOURCE_ROWS = 3000
_LIGHT_SPEED_UP = 5
_FEWEST_ROUNDS = 5


def most_important(source: Labelled, count: int, settings: recipes.Refit, seed: int, threads: int) -> Array:
    """The features that get domain copies: those of highest gain in a model of the source alone."""
    booster = fit_lightgbm(source.features.T, source.classes, count, settings, seed, threads=threads)
    return np.sort(np.argsort(-booster.feature_importance("gain"), kind="stable")[: settings.domain_copies])


def with_domain_copies(source: Array, target: Array, copied: Array) -> Array:
    """A (pixel, feature) table of source rows (x, x, 0) above target rows (x, 0, x)."""
    width, rows, extra = len(source), source.shape[1], len(copied)
    table = np.zeros((rows + target.shape[1], width + 2 * extra), np.float32)
    table[:rows, :width], table[:rows, width : width + extra] = source.T, source[copied].T
    table[rows:, :width], table[rows:, width + extra :] = target.T, target[copied].T
    return table


def fit_refit(
    source: Labelled,
    shots: Labelled,
    copied: Array,
    count: int,
    settings: recipes.Refit,
    seed: int,
    threads: int,
    fast: bool,
) -> Expert:
    classes = np.concatenate([source.classes, shots.classes])
    weights = balanced_weights(classes)
    weights[len(source.classes) :] *= settings.shot_weight
    if not len(source.classes):
        settings, weights = _for_few_rows(settings, len(classes) / count), balanced_weights(classes)
    table = with_domain_copies(source.features, shots.features, copied)
    booster = fit_lightgbm(table, classes, count, settings, seed, weights=weights, threads=threads)
    inputs = np.concatenate([np.arange(len(shots.features)), np.full(len(copied), ZERO_INPUT), copied])
    return FeatureExpert(load_forest(booster.model_to_string(), inputs, fast))


def lightened(source: Labelled, settings: recipes.Refit) -> tuple[Labelled, recipes.Refit]:
    """A cheap stand-in for cross-validation, which cannot afford five more full refits."""
    step = max(1, len(source.classes) // _LIGHT_SOURCE_ROWS)
    lighter = replace(
        settings,
        rounds=max(1, settings.rounds // (2 * _LIGHT_SPEED_UP)),
        learning_rate=min(0.3, settings.learning_rate * _LIGHT_SPEED_UP),
        shot_weight=max(1.0, settings.shot_weight / step),
        min_leaf_rows=max(5, settings.min_leaf_rows // step),
        column_share=settings.column_share / 3,
        bins=31,
    )
    return Labelled(source.features[:, ::step], source.classes[::step]), lighter


@dataclass(frozen=True, eq=False)
class Boosted:
    """Corrections to the anchor, for the classes that have shots."""

    model: Model | None
    classes: Array

    @property
    def used(self) -> Array:
        return self.model.used if self.model else np.empty(0, np.int64)

    def scores(self, pixels: Pixels) -> Array:
        scores = safe_log(pixels.prior)
        if self.model:
            corrections = self.model.scores(pixels.features)
            scores[self.classes] += corrections - corrections.mean(axis=0)
        return scores


def fit_boost(shots: Pixels, classes: Array, settings: recipes.Boost, seed: int, fast: bool) -> Expert:
    present, renumbered = np.unique(classes, return_inverse=True)
    if len(present) < 2:
        return Boosted(None, present)
    per_class = len(classes) / len(present)
    scaled = replace(
        _for_few_rows(settings, per_class), rounds=min(settings.rounds, max(_FEWEST_ROUNDS, round(per_class / 2)))
    )
    booster = fit_lightgbm(
        shots.features.T, renumbered, len(present), scaled, seed, start=safe_log(shots.prior[present])
    )
    return Boosted(load_forest(booster.model_to_string(), np.arange(len(shots.features)), fast), present)


def _for_few_rows(settings: recipes.AnyTrees, per_class: float) -> recipes.AnyTrees:
    """With its usual leaf size, LightGBM learns nothing from a few dozen rows."""
    return replace(settings, min_leaf_rows=min(settings.min_leaf_rows, max(2, round(per_class / 10))))
