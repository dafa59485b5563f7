"""The classifier, and how a recipe makes one from the groundwork and the shots."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.estimators.adapted import fit_boost, fit_refit, lightened
from bldage_map.estimators.anchor import Anchor, fit_trust
from bldage_map.estimators.folds import Folds, evidence_weights
from bldage_map.estimators.linear import fit_nearest_mean
from bldage_map.estimators.pooling import Pool
from bldage_map.estimators.process import fit_process
from bldage_map.estimators.rows import Expert, FeatureExpert, Labelled, Pixels, safe_log
from bldage_map.estimators.scaling import Scaler
from bldage_map.recipes import Recipe

# A shot's patch is its 3 x 3 pixels, row by row.
PATCH, PATCH_CENTRE = 9, 4


@dataclass(frozen=True, eq=False)
class Groundwork:
    """Everything that is fitted before the shots are looked at. `taught` flags the classes that the source teaches."""

    recipe: Recipe
    seed: int
    scaler: Scaler
    anchor: Anchor
    trust_belief: tuple[float, float]
    source_shares: Array
    taught: Array
    source: Labelled
    copied: Array
    axes: Array


@dataclass(frozen=True, eq=False)
class Shots:
    """The shots' patches: unscaled features and positions, and (shot, PATCH) indexes into them, -1 for none."""

    features: Array
    rows: Array
    cols: Array
    patches: Array
    classes: Array


@dataclass(frozen=True, eq=False)
class Classifier:
    scaler: Scaler
    anchor: Anchor
    trust: float
    experts: tuple[Expert, ...]
    pool: Pool

    @property
    def needed(self) -> Array:
        """Flags for the features that any model reads."""
        needed = np.zeros(len(self.scaler.centre), bool)
        for used in (*(model.used for _, model in self.anchor.models), *(expert.used for expert in self.experts)):
            needed[used] = True
        return needed

    def predict(self, scaled: Array, rows: Array, cols: Array) -> Array:
        """(class, pixel) probabilities under equal class shares, from features that `scaler` has scaled."""
        pixels = Pixels(scaled, rows, cols, _trusted(self.anchor.probabilities(scaled), self.trust))
        return self.pool.probabilities(_scores(self.experts, pixels))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What models that had not seen each shot made of its patch."""

    probabilities: Array
    classes: Array
    rows: Array
    cols: Array
    folds: Array
    weights: Array


def fit(groundwork: Groundwork, shots: Shots | None, threads: int) -> tuple[Classifier, HeldOut | None]:
    """The classifier, and (class, shot, PATCH) held-out probabilities, which are 0 where nothing is mapped."""
    recipe, anchor, count = groundwork.recipe, groundwork.anchor, groundwork.anchor.count
    if shots is None:
        return Classifier(groundwork.scaler, anchor, 1.0, (), Pool(np.ones(1), np.zeros(count))), None
    scaled, centres = groundwork.scaler.apply(shots.features.copy()), shots.patches[:, PATCH_CENTRE]
    prior = anchor.probabilities(scaled)
    rows, cols = shots.rows[centres], shots.cols[centres]
    folds, trust = Folds.of(rows, cols, shots.classes), 1.0
    evidence = evidence_weights(shots.classes, folds.weights)
    if recipe.pooling.fitted:
        trust = fit_trust(prior[:, centres], shots.classes, evidence, groundwork.trust_belief)
    pixels, pool = (
        Pixels(scaled, shots.rows, shots.cols, _trusted(prior, trust)),
        _fixed_pool(groundwork, shots.classes),
    )
    scores = _held_out_scores(groundwork, pixels, shots, folds.numbers, threads)
    if recipe.pooling.fitted:
        pool = pool.fitted(scores[..., PATCH_CENTRE], shots.classes, evidence)
    patches = pool.probabilities(scores.reshape(len(scores), count, -1)).reshape(count, -1, PATCH)
    held_out = HeldOut(patches * (shots.patches >= 0), shots.classes, rows, cols, folds.numbers, folds.weights)
    # Not beside the folds: LightGBM's thread count is one setting for the whole process.
    experts = _experts(groundwork, pixels.take(centres), shots.classes, threads, light=False)
    return Classifier(groundwork.scaler, anchor, trust, experts, pool), held_out


def _held_out_scores(groundwork: Groundwork, pixels: Pixels, shots: Shots, folds: Array, threads: int) -> Array:
    """(model, class, shot, PATCH)."""

    def of_fold(fold: int) -> Array:
        # A lone group has no others to be held out from.
        known = folds != fold if folds.any() else folds == fold
        experts = _experts(
            groundwork, pixels.take(shots.patches[known, PATCH_CENTRE]), shots.classes[known], 1, light=True
        )
        scores = _scores(experts, pixels.take(shots.patches[folds == fold].ravel()))
        return scores.reshape(*scores.shape[:2], -1, PATCH)

    with ThreadPoolExecutor(threads) as executor:
        by_fold = np.concatenate(list(executor.map(of_fold, np.unique(folds))), axis=2)
    return by_fold[:, :, np.argsort(np.argsort(folds, kind="stable"))]


def _experts(groundwork: Groundwork, shots: Pixels, classes: Array, threads: int, light: bool) -> tuple[Expert, ...]:
    recipe, count, seed = groundwork.recipe, groundwork.anchor.count, groundwork.seed
    labelled, experts = Labelled(shots.features, classes), []
    if recipe.refit:
        source, settings = lightened(groundwork.source, recipe.refit) if light else (groundwork.source, recipe.refit)
        experts.append(
            fit_refit(source, labelled, groundwork.copied, count, settings, seed, threads, recipe.fast_forests)
        )
    if recipe.boost:
        experts.append(fit_boost(shots, classes, recipe.boost, seed, recipe.fast_forests))
    if recipe.process:
        experts.append(fit_process(shots, classes, groundwork.axes, recipe.process))
    if recipe.nearest_mean:
        experts.append(FeatureExpert(fit_nearest_mean(labelled, count, recipe.nearest_mean)))
    return tuple(experts)


def _fixed_pool(groundwork: Groundwork, classes: Array) -> Pool:
    recipe, count = groundwork.recipe, groundwork.anchor.count
    parts = (recipe.refit, recipe.boost, recipe.process, recipe.nearest_mean)
    weights = np.array([getattr(part, "weight", 1.0) for part in parts if part])
    half_weight_at = recipe.pooling.anchor_shots if groundwork.anchor.models else 0
    anchor = half_weight_at / (half_weight_at + len(classes) / count) if len(weights) else 1.0
    # With neither a shot nor a source, nothing is known of a class, so it is not mapped.
    known = groundwork.taught | (np.bincount(classes, minlength=count) > 0)
    return Pool(np.array([anchor, *((1 - anchor) * weights)]), np.where(known, 0.0, -30.0))


def _scores(experts: tuple[Expert, ...], pixels: Pixels) -> Array:
    return np.stack([safe_log(pixels.prior), *(expert.scores(pixels) for expert in experts)])


def _trusted(prior: Array, trust: float) -> Array:
    return trust * prior + (1 - trust) / len(prior)
