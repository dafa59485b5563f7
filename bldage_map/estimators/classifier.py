"""The classifier: the anchor and the models that learn from the shots, pooled and cross-validated."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Features, Flags, Indexes, Probabilities, Scores
from bldage_map.estimators.anchor import REAL_SOURCE_TRUST, SIMULATED_SOURCE_TRUST, Anchor, fit_trust
from bldage_map.estimators.folds import Folds, evidence_weights
from bldage_map.estimators.member import Member
from bldage_map.estimators.pooling import Pool, Pooling
from bldage_map.estimators.probability import safe_log
from bldage_map.estimators.protocol import Model, Pixels, Training, features_used
from bldage_map.estimators.shots import NOT_MAPPED, PATCH, PATCH_CENTRE, HeldOut, Shots, class_trust
from bldage_map.estimators.years.distribution import Timing, vague_timing
from bldage_map.estimators.years.embedding import Embedding
from bldage_map.estimators.years.learning import learnt_share
from bldage_map.estimators.years.model import YearModel
from bldage_map.estimators.years.process import YearFit, YearProcess, fit_years
from bldage_map.estimators.years.scale import YearScale
from bldage_map.estimators.years.scars import Scars
from bldage_map.features.sightings import Sighting

# An offset that keeps a class off the map.
_NEVER = -30.0
# Between these shares of the shots' usual visibility, the models go from knowing nothing of a pixel to all they can.
_BLIND_SHARE = 0.2
_SIGHTED_SHARE = 0.8
_USUAL_VISIBILITY_PERCENTILE = 75


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    """Without a `usual_visibility`, gaps in a pixel's imagery do not weaken its prediction, as in FINAL-2."""

    anchor: Anchor
    models: tuple[Model, ...] = ()
    years: YearModel | None = None
    pool: Pool
    scale: YearScale
    scars: Scars | None = None
    usual_visibility: float | None = None
    held_out: HeldOut | None = None
    learnt_share: float | None = None

    @classmethod
    def of_anchor(cls, anchor: Anchor, scale: YearScale, *, allows_for_gaps: bool) -> Classifier:
        """The classifier of a city that has no shots."""
        pool = Pool(weights=np.ones(1), offsets=np.zeros(anchor.class_count))
        return cls(anchor=anchor, pool=pool, scale=scale, usual_visibility=1.0 if allows_for_gaps else None)

    @property
    def reads_sightings(self) -> bool:
        return self.usual_visibility is not None

    def features_read(self, feature_count: int) -> Flags:
        read = np.zeros(feature_count, bool)
        if self.years:
            read[self.years.embedding.features] = True
        for model in (*self.anchor.models, *self.models):
            read[features_used(model, feature_count)] = True
        return read

    def predict(
        self, features: Features, rows: Indexes, cols: Indexes, sightings: Array | None = None
    ) -> tuple[Probabilities, Array]:
        """Probabilities under equal class shares, and the (timing, pixel) shape of the years within the classes."""
        scores, timing = _scores(self.models, self.years, self.anchor.judge(features, rows, cols))
        return self.finish(self.pool.probabilities(scores), timing, sightings), timing

    def finish(self, probabilities: Probabilities, timing: Array, sightings: Array | None) -> Probabilities:
        """Allow for what each pixel's own imagery shows, and cannot show. `timing` is changed to match."""
        if sightings is None or not self.usual_visibility:
            return probabilities
        visibility = sightings[Sighting.VISIBILITY] / self.usual_visibility
        sight = np.interp(visibility, [_BLIND_SHARE, _SIGHTED_SHARE], [0, 1])
        if sight.min() < 1:
            is_known = self.pool.offsets > _NEVER / 2
            probabilities = sight * probabilities + (1 - sight) * (is_known / is_known.sum())[:, None]
            timing[Timing.MEAN] *= sight
            timing[Timing.SPREAD] = np.sqrt(sight * timing[Timing.SPREAD] ** 2 + 1 - sight)
        return self.scars.apply(sightings, probabilities, timing) if self.scars else probabilities


@dataclass(frozen=True, kw_only=True, eq=False)
class Learners:
    """What learns from the shots. `taught` flags the classes that the source teaches. `city` is a sample."""

    members: Sequence[Member]
    years: YearProcess | None
    embedding: Embedding | None
    city: Pixels
    pooling: Pooling
    taught: Flags


def fit_classifier(anchor: Anchor, learners: Learners, shots: Shots, training: Training) -> Classifier:
    rows = shots.rows[shots.centres]
    cols = shots.cols[shots.centres]
    folds = Folds.of(rows, cols, shots.classes)
    evidence = evidence_weights(shots.classes, folds.weights)
    if learners.pooling.fitted:
        belief = SIMULATED_SOURCE_TRUST if training.source_is_simulated else REAL_SOURCE_TRUST
        prior = anchor.judge(shots.features, shots.rows, shots.cols).prior[:, shots.centres]
        anchor = replace(anchor, trust=fit_trust(prior, shots.classes, evidence, belief))
    pixels = anchor.judge(shots.features, shots.rows, shots.cols)
    training = replace(training, shots=pixels.take(shots.centres), classes=shots.classes)
    year_fit = _fit_years(learners, shots, training, folds.numbers)

    scores, timing = _held_out_scores(learners.members, year_fit, training, pixels, shots.patches, folds.numbers)
    pool = _fixed_pool(anchor, learners, shots)
    if learners.pooling.fitted:
        pool = pool.fitted(scores[..., PATCH_CENTRE], shots.classes, evidence * class_trust(shots.spans_classes))
    probabilities = pool.probabilities(scores.reshape(*scores.shape[:2], -1)).reshape(scores.shape[1:])

    classifier = Classifier(
        anchor=anchor,
        # Not beside the folds: LightGBM's thread count is one setting for the whole process.
        models=tuple(member.fit(training) for member in learners.members),
        years=year_fit.model(hidden=np.zeros(len(rows), bool)) if year_fit else None,
        pool=pool,
        scale=shots.scale,
    )
    if learners.years:
        classifier = _with_sightings(classifier, learners.years, shots, probabilities, timing, evidence)
        sightings = shots.sightings[:, shots.patches.ravel()]
        flat = classifier.finish(
            probabilities.reshape(len(probabilities), -1), timing.reshape(len(Timing), -1), sightings
        )
        probabilities = flat.reshape(probabilities.shape)
    if learners.embedding:
        learnt = learnt_share(training.shots, learners.city, learners.embedding, training.pixel_metres)
        classifier = replace(classifier, learnt_share=learnt)
    held_out = HeldOut(
        probabilities=probabilities * (shots.patches != NOT_MAPPED),
        timing=timing[..., PATCH_CENTRE],
        classes=shots.classes,
        ranges=shots.ranges,
        years=shots.years,
        rows=rows,
        cols=cols,
        folds=folds.numbers,
        weights=folds.weights,
        spans_classes=shots.spans_classes,
    )
    return replace(classifier, held_out=held_out)


def _fit_years(learners: Learners, shots: Shots, training: Training, folds: Indexes) -> YearFit | None:
    if not (learners.years and learners.embedding):
        return None
    return fit_years(
        learners.years,
        learners.embedding,
        training.shots,
        ranges=shots.ranges,
        memberships=shots.memberships,
        scale=shots.scale,
        folds=folds,
        pixel_metres=training.pixel_metres,
    )


def _with_sightings(
    classifier: Classifier, settings: YearProcess, shots: Shots, held_out: Probabilities, timing: Array, evidence: Array
) -> Classifier:
    sightings = shots.sightings[:, shots.centres]
    usual_visibility = float(np.percentile(sightings[Sighting.VISIBILITY], _USUAL_VISIBILITY_PERCENTILE))
    scars = None
    if settings.scars:
        scars = Scars.learn(
            sightings,
            held_out[..., PATCH_CENTRE],
            timing[..., PATCH_CENTRE],
            ranges=shots.ranges,
            weights=evidence,
            scale=shots.scale,
            image_count=shots.image_count,
        )
    return replace(classifier, usual_visibility=usual_visibility, scars=scars)


def _held_out_scores(
    members: Sequence[Member],
    year_fit: YearFit | None,
    training: Training,
    pixels: Pixels,
    patches: Indexes,
    folds: Indexes,
) -> tuple[Scores, Array]:
    """(model, class, shot, PATCH) scores, and (timing, shot, PATCH)."""

    def of_fold(fold: int) -> tuple[Scores, Array]:
        inside = folds == fold
        # A lone group has no others to be held out from.
        hidden = inside & ~inside.all()
        known = np.flatnonzero(~hidden)
        shots = training.shots.take(known)
        without = replace(training, shots=shots, classes=training.classes[known], is_fold=True, threads=1)
        models = [member.fit(without) for member in members]
        years = year_fit.model(hidden) if year_fit else None
        return _scores(models, years, pixels.take(patches[inside].ravel()))

    with ThreadPoolExecutor(training.threads) as executor:
        by_fold = list(executor.map(of_fold, np.unique(folds)))
    back_in_order = np.argsort(np.argsort(folds, kind="stable"))

    def by_shot(parts: Sequence[Array]) -> Array:
        joined = np.concatenate(parts, axis=-1)
        return joined.reshape(*joined.shape[:-1], -1, PATCH).take(back_in_order, axis=-2)

    scores, timing = zip(*by_fold, strict=True)
    return by_shot(scores), by_shot(timing)


def _fixed_pool(anchor: Anchor, learners: Learners, shots: Shots) -> Pool:
    shots_per_class = np.count_nonzero(~shots.spans_classes) / anchor.class_count
    weights = [member.estimator.weight for member in learners.members]
    if learners.years:
        weights += learners.years.blend_weights(shots_per_class)
    half_weight_at = learners.pooling.anchor_shots if anchor.models else 0
    anchor_weight = half_weight_at / max(half_weight_at + shots_per_class, 1e-9) if weights else 1.0
    # With neither a shot nor a source, nothing is known of a class.
    known = learners.taught | (np.bincount(shots.classes, minlength=anchor.class_count) > 0)
    return Pool(
        weights=np.array([anchor_weight, *((1 - anchor_weight) * weight for weight in weights)]),
        offsets=np.where(known, 0.0, _NEVER),
    )


def _scores(models: Sequence[Model], years: YearModel | None, pixels: Pixels) -> tuple[Scores, Array]:
    """(model, class, pixel) scores, the anchor's first and the year model's two last; and the timing."""
    scores = [safe_log(pixels.prior), *(model.scores(pixels) for model in models)]
    timing = vague_timing(len(pixels.rows))
    if years:
        prediction = years.predict(pixels)
        scores.extend(prediction.scores)
        timing[Timing.MEAN] = prediction.mean
        timing[Timing.SPREAD] = prediction.spread
    return np.stack(scores), timing
