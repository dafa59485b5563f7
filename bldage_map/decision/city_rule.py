"""Solve the decision once for the whole city, then apply it to any window."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Classes, Indexes, Probabilities
from bldage_map.decision.confidence import REACH, Confidence, Evidence, differences_around, distances_to
from bldage_map.decision.rule import Decision, Rule, reweighted
from bldage_map.decision.shares import DatedShots, LocalShares, default_shares, estimate_shares
from bldage_map.decision.smoothing import Smoothing, halo_of, smoothed
from bldage_map.decision.years import RANGE_TAIL, fit_range_tail, year_values
from bldage_map.estimators.folds import evidence_weights
from bldage_map.estimators.shots import HeldOut, class_trust
from bldage_map.estimators.years.scale import YearScale
from bldage_map.grid import Window

_AMONG_SHOTS_PERCENTILE = 98

_LIKENESS_ELSEWHERE = 0.5
# Shots that cover less of the city than this, but enough of its sample, get a rule for their own districts.
_MOST_COVERED = 0.5
_FEWEST_NEAR_PIXELS = 500
_NO_LIMIT = 1e5
# The corners of a 3 x 3 patch lie this near its centre.
_PATCH_RADIUS = 1.5


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleSample:
    """Smoothed probabilities of pixels from all over the city."""

    probabilities: Probabilities
    rows: Indexes
    cols: Indexes


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdicts:
    """The mapped pixels of a window, at rows and columns within it, and their values of each of the map's variables."""

    rows: Indexes
    cols: Indexes
    values: dict[str, Array]


@dataclass(frozen=True, kw_only=True, eq=False)
class CityRule:
    """`class_weights` adjust the probabilities for the rule; without them the local shares do.

    Other classes are rare in the shots' districts than in a much larger city, so these may have a `near_rule`.
    """

    smoothing: Smoothing | None
    scale: YearScale
    local_shares: LocalShares
    city_shares: Array
    class_weights: Array | None
    rule: Rule
    near_rule: Rule | None
    confidence: Confidence
    range_tail: float = RANGE_TAIL
    shot_positions: Array

    @classmethod
    def solve(
        cls,
        sample: RuleSample,
        held_out: HeldOut | None,
        *,
        smoothing: Smoothing | None,
        decision: Decision,
        scale: YearScale,
        label_counts: Array | None,
        source_shares: Array,
        source_is_real: bool,
        known_shares: tuple[float, ...] | None,
    ) -> CityRule:
        """`label_counts` are all the labels by class, if that is known. There can be more than were held out."""
        class_count = len(sample.probabilities)
        shot_positions = np.array([held_out.rows, held_out.cols]) if held_out else np.empty((2, 0))
        distances = distances_to(shot_positions, sample.rows, sample.cols, _NO_LIMIT)
        if held_out and known_shares is None:
            local_shares = _shares_among_shots(
                sample,
                distances,
                held_out,
                smoothing=smoothing,
                scale=scale,
                label_counts=label_counts,
                source_is_real=source_is_real,
            )
        else:
            assumed = np.maximum(known_shares or [1 / class_count] * class_count, 1e-9)
            local_shares = LocalShares(among_shots=assumed, elsewhere=assumed)
        shares = local_shares.at(distances)

        goes_by_shares = decision.estimate_shares or known_shares is not None
        class_weights = None if goes_by_shares else source_shares**-decision.tau
        adjusted = reweighted(sample.probabilities, shares if class_weights is None else class_weights)
        rule = Rule.most_probable(class_count)
        near_rule = None
        if decision.rule == "macro-f1":
            rule = Rule.for_macro_f1(adjusted, local_shares.doubted if goes_by_shares else None)
            near = adjusted[:, distances <= local_shares.reach]
            is_local = 0 < local_shares.covered < _MOST_COVERED and near.shape[1] >= _FEWEST_NEAR_PIXELS
            if decision.estimate_shares and is_local:
                near_rule = Rule.for_macro_f1(near, local_shares.doubted)
        city_rule = cls(
            smoothing=smoothing,
            scale=scale,
            local_shares=local_shares,
            city_shares=shares.mean(axis=1),
            class_weights=class_weights,
            rule=rule,
            near_rule=near_rule,
            confidence=Confidence.unlearnt(class_count),
            shot_positions=shot_positions,
        )
        return city_rule._calibrated(held_out) if held_out else city_rule

    @property
    def halo(self) -> int:
        return halo_of(self.smoothing)

    def decide(self, probabilities: Probabilities, timing: Array, window: Window) -> Verdicts | None:
        """From the probabilities of the window with its halo, and its timing. None if nothing in it is mapped."""
        dense = smoothed(probabilities, self.smoothing)
        rows, cols = np.nonzero(dense.any(axis=0))
        if not len(rows):
            return None
        places = rows * window.width + cols
        own = dense.reshape(len(dense), -1).take(places, axis=1)
        own_timing = timing.reshape(len(timing), -1).take(places, axis=1)
        distances = self._distances(rows + window.row, cols + window.col)
        adjusted, evidence = self._weigh(own, distances, probabilities, rows=rows + self.halo, cols=cols + self.halo)
        values = {
            "age_class": evidence.classes + 1,
            "probability": adjusted,
            "confidence": self.confidence.of(evidence),
            **year_values(evidence.probabilities, own_timing, evidence.classes, self.scale, self.range_tail),
        }
        return Verdicts(rows=rows, cols=cols, values=values)

    def classify(self, sample: RuleSample) -> Classes:
        distances = self._distances(sample.rows, sample.cols)
        weights = self.local_shares.at(distances) if self.class_weights is None else self.class_weights
        return self._choose(reweighted(sample.probabilities, weights), distances)

    def _choose(self, adjusted: Probabilities, distances: Array) -> Classes:
        classes = self.rule.classify(adjusted)
        if self.near_rule:
            is_near = distances < self.local_shares.fade_end
            nearness = self.local_shares.nearness(distances[is_near])
            near = adjusted[:, is_near]
            scores = nearness * self.near_rule.scores(near) + (1 - nearness) * self.rule.scores(near)
            classes[is_near] = scores.argmax(axis=0)
        return classes

    def _distances(self, rows: Indexes, cols: Indexes) -> Array:
        return distances_to(self.shot_positions, rows, cols, max(REACH, self.local_shares.fade_end))

    def _weigh(
        self, own: Probabilities, distances: Array, unsmoothed: Probabilities, *, rows: Indexes, cols: Indexes
    ) -> tuple[Probabilities, Evidence]:
        """The probabilities that the rule sees, and its classes with what confidence is judged by."""
        likely = reweighted(own, self.local_shares.at(distances))
        adjusted = likely if self.class_weights is None else reweighted(own, self.class_weights)
        classes = self._choose(adjusted, distances)
        around = differences_around(unsmoothed, rows, cols, classes)
        return adjusted, Evidence(probabilities=likely, classes=classes, around=around, distances=distances)

    def _held_out_evidence(self, held_out: HeldOut) -> Evidence:
        shots = np.arange(len(held_out.classes))
        _, evidence = self._weigh(
            smoothed_shots(held_out, self.smoothing),
            _held_out_distances(held_out),
            _stacked_patches(held_out),
            rows=3 * shots + 1,
            cols=np.ones_like(shots),
        )
        return evidence

    def _calibrated(self, held_out: HeldOut) -> CityRule:
        evidence = self._held_out_evidence(held_out)
        shares = self.local_shares.among_shots
        weights = held_out.weights * class_trust(held_out.spans_classes)
        # Shots are usually balanced and cities are not, so each class weighs as much as its share.
        exact_weights = evidence_weights(held_out.classes, held_out.weights, shares) * held_out.ranges.is_exact
        return replace(
            self,
            confidence=Confidence.learn(evidence, held_out.classes, weights, shares),
            range_tail=fit_range_tail(
                evidence.probabilities, held_out.timing, held_out.years, exact_weights, self.scale
            ),
        )

    def held_out_years(self, held_out: HeldOut) -> dict[str, Array]:
        """The years that the map would have given each shot without it."""
        evidence = self._held_out_evidence(held_out)
        return year_values(evidence.probabilities, held_out.timing, evidence.classes, self.scale, self.range_tail)


def smoothed_shots(held_out: HeldOut, smoothing: Smoothing | None) -> Probabilities:
    """(class, shot) probabilities, smoothed as far as the shots' 3 x 3 patches reach."""
    near = smoothing and smoothing.but(radius=min(smoothing.radius, _PATCH_RADIUS))
    return smoothed(_stacked_patches(held_out), near)[:, ::3, 0]


def _shares_among_shots(
    sample: RuleSample,
    distances: Array,
    held_out: HeldOut,
    *,
    smoothing: Smoothing | None,
    scale: YearScale,
    label_counts: Array | None,
    source_is_real: bool,
) -> LocalShares:
    reach = max(1.0, float(np.percentile(_held_out_distances(held_out), _AMONG_SHOTS_PERCENTILE)))
    near = sample.probabilities[:, distances <= reach]
    shots = smoothed_shots(held_out, smoothing)
    defaults, doubted = default_shares(
        sample.probabilities, shots, held_out.classes, held_out.weights, source_is_real=source_is_real
    )
    dated = DatedShots(ranges=held_out.ranges, years=held_out.years, scale=scale)
    among_shots = estimate_shares(
        near, shots, held_out.classes, held_out.weights, defaults, dated=dated, label_counts=label_counts
    )
    # Other districts are somewhat like those of the shots.
    elsewhere = among_shots**_LIKENESS_ELSEWHERE * defaults ** (1 - _LIKENESS_ELSEWHERE)
    return LocalShares(
        among_shots=among_shots,
        elsewhere=elsewhere / elsewhere.sum(),
        reach=reach,
        doubted=doubted,
        covered=near.shape[1] / len(distances),
    )


def _held_out_distances(held_out: HeldOut) -> Array:
    """From each shot to the nearest one that trained its fold's model."""
    positions = np.array([held_out.rows, held_out.cols])
    distances = np.empty(len(held_out.rows))
    for fold in np.unique(held_out.folds):
        inside = held_out.folds == fold
        distances[inside] = distances_to(positions[:, ~inside], held_out.rows[inside], held_out.cols[inside], _NO_LIMIT)
    return distances


def _stacked_patches(held_out: HeldOut) -> Probabilities:
    """The patches one below the other, as a raster three pixels wide."""
    return np.ascontiguousarray(held_out.probabilities.reshape(len(held_out.probabilities), -1, 3), np.float32)
