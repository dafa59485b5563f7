"""LightGBM adapted to the shots: refitted with the source as in FINAL-2, or boosted from the anchor."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Indexes, Scores
from bldage_map.estimators.boosters import ForestModel, Trees
from bldage_map.estimators.forest import ZERO_INPUT, Forest
from bldage_map.estimators.probability import balanced_weights, safe_log
from bldage_map.estimators.protocol import Labelled, Model, Pixels, Training
from bldage_map.estimators.tree_formats import LibraryForest, load_forest
from bldage_map.settings.base import positive, within

_FOLD_SOURCE_ROWS = 3000
_FOLD_SPEED_UP = 5
_FEWEST_ROUNDS = 5


class Refit(Trees):
    """FINAL-2's LightGBM: the source's rows and the shots together, with a copy of the best features for each."""

    shot_weight: float = positive(30.0, 1e6)
    domain_copies: int = within(120, 0, 10_000)

    learns_from = "both"

    def prepare(self, training: Training) -> dict[str, Array]:
        """The features that get domain copies are those of highest gain in a model of the source alone."""
        source = training.source
        if not (len(source.classes) and self.domain_copies):
            return {"copied": np.empty(0, np.int64)}
        booster = self.train(
            source.features.T,
            source.classes,
            class_count=training.class_count,
            seed=training.seed,
            threads=training.threads,
        )
        best_first = np.argsort(-booster.feature_importance("gain"), kind="stable")
        return {"copied": np.sort(best_first[: self.domain_copies])}

    def fit(self, training: Training) -> Model:
        if training.is_fold:
            return self._fit_lighter(training)
        source = training.source
        copied = training.prepared["copied"]
        classes = np.concatenate([source.classes, training.classes])
        weights = balanced_weights(classes)
        trees = self
        if len(source.classes):
            weights[len(source.classes) :] *= self.shot_weight
        else:
            trees = self.for_few_rows(len(classes) / training.class_count)
        booster = trees.train(
            with_domain_copies(source.features, training.shots.features, copied),
            classes,
            class_count=training.class_count,
            seed=training.seed,
            threads=training.threads,
            weights=weights,
        )
        # The city's pixels are target rows: (x, 0, x).
        every_feature = np.arange(len(training.shots.features))
        inputs = np.concatenate([every_feature, np.full(len(copied), ZERO_INPUT), copied])
        return ForestModel(load_forest(booster.model_to_string(), inputs, training.fast_forests))

    def _fit_lighter(self, training: Training) -> Model:
        """Cross-validation cannot afford five more full refits."""
        source = training.source
        step = max(1, len(source.classes) // _FOLD_SOURCE_ROWS)
        thinned = Labelled(features=source.features[:, ::step], classes=source.classes[::step])
        lighter = self.but(
            rounds=max(1, self.rounds // (2 * _FOLD_SPEED_UP)),
            learning_rate=min(0.3, self.learning_rate * _FOLD_SPEED_UP),
            shot_weight=max(1.0, self.shot_weight / step),
            min_leaf_rows=max(5, self.min_leaf_rows // step),
            column_share=self.column_share / 3,
            bins=31,
        )
        return lighter.fit(replace(training, source=thinned, is_fold=False))


def with_domain_copies(source: Features, target: Features, copied: Indexes) -> Array:
    """A (pixel, feature) table of source rows (x, x, 0) above target rows (x, 0, x)."""
    feature_count, source_rows = source.shape
    target_copies_start = feature_count + len(copied)
    table = np.zeros((source_rows + target.shape[1], target_copies_start + len(copied)), np.float32)
    table[:source_rows, :feature_count] = source.T
    table[:source_rows, feature_count:target_copies_start] = source[copied].T
    table[source_rows:, :feature_count] = target.T
    table[source_rows:, target_copies_start:] = target[copied].T
    return table


class Boost(Trees):
    """LightGBM on the shots alone, starting from the anchor's scores."""

    weight: float = positive(0.2, 10)

    def fit(self, training: Training) -> Model:
        shots = training.shots
        present, renumbered = np.unique(training.classes, return_inverse=True)
        if len(present) < 2:
            return BoostedAnchor(forest=None, classes=present)
        per_class = len(training.classes) / len(present)
        rounds = min(self.rounds, max(_FEWEST_ROUNDS, round(per_class / 2)))
        trees = self.for_few_rows(per_class).but(rounds=rounds)
        booster = trees.train(
            shots.features.T,
            renumbered,
            class_count=len(present),
            seed=training.seed,
            start=safe_log(shots.prior[present]),
        )
        forest = load_forest(booster.model_to_string(), np.arange(len(shots.features)), training.fast_forests)
        return BoostedAnchor(forest=forest, classes=present)


@dataclass(frozen=True, kw_only=True, eq=False)
class BoostedAnchor:
    """The anchor with corrections, for the `classes` that have shots."""

    forest: Forest | LibraryForest | None
    classes: Classes

    @property
    def used(self) -> Indexes:
        return self.forest.used if self.forest else np.empty(0, np.int64)

    def scores(self, pixels: Pixels) -> Scores:
        scores = safe_log(pixels.prior)
        if self.forest:
            corrections = self.forest.scores(pixels.features)
            scores[self.classes] += corrections - corrections.mean(axis=0)
        return scores
