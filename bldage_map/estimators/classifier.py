"""The classifier: the anchor and the models that learn from the shots, pooled and cross-validated."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Flags, Indexes, Probabilities, Scores
from bldage_map.estimators.anchor import REAL_SOURCE_TRUST, SIMULATED_SOURCE_TRUST, Anchor, fit_trust
from bldage_map.estimators.folds import Folds, evidence_weights
from bldage_map.estimators.member import Member
from bldage_map.estimators.pooling import Pool, Pooling
from bldage_map.estimators.probability import safe_log
from bldage_map.estimators.protocol import Model, Pixels, Training, features_used

# A shot's patch is its 3 x 3 pixels, row by row.
PATCH = 9
PATCH_CENTRE = 4
NOT_MAPPED = -1
# An offset that keeps a class off the map.
_NEVER = -30.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Shots:
    """The pixels of the shots' patches, and (shot, PATCH) indexes into them, or NOT_MAPPED."""

    features: Features
    rows: Indexes
    cols: Indexes
    patches: Indexes
    classes: Classes

    @property
    def centres(self) -> Indexes:
        return self.patches[:, PATCH_CENTRE]


@dataclass(frozen=True, kw_only=True, eq=False)
class HeldOut:
    """What models that had not seen each shot made of its patch: (class, shot, PATCH) probabilities."""

    probabilities: Probabilities
    classes: Classes
    rows: Indexes
    cols: Indexes
    folds: Indexes
    weights: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    anchor: Anchor
    models: tuple[Model, ...]
    pool: Pool
    held_out: HeldOut | None

    @classmethod
    def of_anchor(cls, anchor: Anchor) -> Classifier:
        """The classifier of a city that has no shots."""
        pool = Pool(weights=np.ones(1), offsets=np.zeros(anchor.class_count))
        return cls(anchor=anchor, models=(), pool=pool, held_out=None)

    def features_read(self, feature_count: int) -> Flags:
        read = np.zeros(feature_count, bool)
        for model in (*self.anchor.models, *self.models):
            read[features_used(model, feature_count)] = True
        return read

    def predict(self, features: Features, rows: Indexes, cols: Indexes) -> Probabilities:
        """Probabilities under equal class shares."""
        pixels = self.anchor.judge(features, rows, cols)
        return self.pool.probabilities(_scores(self.models, pixels))


def fit_classifier(
    anchor: Anchor, members: Sequence[Member], shots: Shots, *, training: Training, pooling: Pooling, taught: Flags
) -> Classifier:
    """Adapt to the shots. `taught` flags the classes that the source teaches."""
    rows = shots.rows[shots.centres]
    cols = shots.cols[shots.centres]
    folds = Folds.of(rows, cols, shots.classes)
    evidence = evidence_weights(shots.classes, folds.weights)
    if pooling.fitted:
        belief = SIMULATED_SOURCE_TRUST if training.source_is_simulated else REAL_SOURCE_TRUST
        prior = anchor.judge(shots.features, shots.rows, shots.cols).prior[:, shots.centres]
        anchor = replace(anchor, trust=fit_trust(prior, shots.classes, evidence, belief))

    pixels = anchor.judge(shots.features, shots.rows, shots.cols)
    training = replace(training, shots=pixels.take(shots.centres), classes=shots.classes)
    scores = _held_out_scores(members, training, pixels, patches=shots.patches, folds=folds.numbers)
    pool = _fixed_pool(anchor, members, pooling, classes=shots.classes, taught=taught)
    if pooling.fitted:
        pool = pool.fitted(scores[..., PATCH_CENTRE], shots.classes, evidence)

    pooled = pool.probabilities(scores.reshape(*scores.shape[:2], -1)).reshape(scores.shape[1:])
    held_out = HeldOut(
        probabilities=pooled * (shots.patches != NOT_MAPPED),
        classes=shots.classes,
        rows=rows,
        cols=cols,
        folds=folds.numbers,
        weights=folds.weights,
    )
    # Not beside the folds: LightGBM's thread count is one setting for the whole process.
    models = tuple(member.fit(training) for member in members)
    return Classifier(anchor=anchor, models=models, pool=pool, held_out=held_out)


def _held_out_scores(
    members: Sequence[Member], training: Training, pixels: Pixels, *, patches: Indexes, folds: Indexes
) -> Scores:
    """(model, class, shot, PATCH)."""
    scores = np.empty((1 + len(members), training.class_count, *patches.shape))

    def score_fold(fold: int) -> None:
        hidden = folds == fold
        # A lone group has no others to be held out from.
        known = np.flatnonzero(hidden if hidden.all() else ~hidden)
        shots = training.shots.take(known)
        of_fold = replace(training, shots=shots, classes=training.classes[known], is_fold=True, threads=1)
        models = [member.fit(of_fold) for member in members]
        found = _scores(models, pixels.take(patches[hidden].ravel()))
        scores[:, :, hidden] = found.reshape(*found.shape[:2], -1, PATCH)

    with ThreadPoolExecutor(training.threads) as executor:
        list(executor.map(score_fold, np.unique(folds)))
    return scores


def _fixed_pool(
    anchor: Anchor, members: Sequence[Member], pooling: Pooling, *, classes: Classes, taught: Flags
) -> Pool:
    shots_per_class = len(classes) / anchor.class_count
    half_weight_at = pooling.anchor_shots if anchor.models else 0
    anchor_weight = half_weight_at / (half_weight_at + shots_per_class) if members else 1.0
    weights = [anchor_weight, *((1 - anchor_weight) * member.estimator.weight for member in members)]
    # With neither a shot nor a source, nothing is known of a class.
    known = taught | (np.bincount(classes, minlength=anchor.class_count) > 0)
    return Pool(weights=np.array(weights), offsets=np.where(known, 0.0, _NEVER))


def _scores(models: Sequence[Model], pixels: Pixels) -> Scores:
    """(model, class, pixel), the anchor's first."""
    return np.stack([safe_log(pixels.prior), *(model.scores(pixels) for model in models)])
