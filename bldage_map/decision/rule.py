"""The city-wide rule that turns probabilities into classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import StrictBool

from bldage_map.arrays import Array, Flags
from bldage_map.kernels import kernel
from bldage_map.settings.base import Settings, within

# Undamped, the plug-in rule swings between extremes.
_DAMPING = 0.3
_ROUNDS = 30
_WEIGHTING_ROUNDS = 100


class Decision(Settings):
    rule: Literal["macro-f1", "most-probable"] = "macro-f1"
    tau: float = within(0.0, 0, 2)
    estimate_shares: StrictBool = False
    keep_labels: StrictBool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    """A pixel takes the class with the largest (probability - threshold) * gain."""

    thresholds: Array
    gains: Array

    @classmethod
    def most_probable(cls, count: int) -> Rule:
        return cls(thresholds=np.zeros(count), gains=np.ones(count))

    @classmethod
    def for_macro_f1(cls, sample: Array, doubted: Flags | None = None) -> Rule:
        """The plug-in rule with the best expected macro F1 on a (class, pixel) sample of the city.

        It favours rare classes, except the `doubted` ones: those must be likelier than not.
        """
        count = len(sample)
        expected = sample.sum(axis=1, dtype=np.float64)
        # The floor keeps a class that nothing supports from winning through a vanishing denominator.
        floors = np.full(count, 1e-3) if doubted is None else np.where(doubted, 0.5, 1e-3)
        best = rule = cls(thresholds=floors, gains=np.ones(count))
        best_score = -1.0
        damped = None
        for _ in range(_ROUNDS):
            chosen = rule.classify(sample)
            assigned = np.bincount(chosen, minlength=count)
            hits = np.bincount(chosen, sample[chosen, np.arange(len(chosen))], count)
            f1 = 2 * hits / (expected + assigned + 1e-9)
            if f1.mean() > best_score:
                best = rule
                best_score = f1.mean()
            latest = np.array([f1, assigned])
            damped = latest if damped is None else damped + _DAMPING * (latest - damped)
            damped_f1, damped_assigned = damped
            rule = cls(thresholds=np.maximum(damped_f1 / 2, floors), gains=1 / (expected + damped_assigned + 1))
        return best

    def classify(self, probabilities: Array) -> Array:
        return _best_classes(np.ascontiguousarray(probabilities, np.float64), self.thresholds, self.gains)

    def scores(self, probabilities: Array) -> Array:
        """On a scale that does not depend on the size of the rule's sample."""
        return np.asarray((probabilities - self.thresholds[:, None]) * (self.gains / self.gains.mean())[:, None])


@kernel
def _best_classes(probabilities: Array, thresholds: Array, gains: Array) -> Array:
    """NumPy's argmax is slow across rows."""
    chosen = np.zeros(probabilities.shape[1], np.int64)
    best = np.full(probabilities.shape[1], -np.inf)
    for index in range(len(probabilities)):
        values = probabilities[index]
        threshold = thresholds[index]
        gain = gains[index]
        for pixel in range(len(chosen)):
            score = (values[pixel] - threshold) * gain
            chosen[pixel] = index if score > best[pixel] else chosen[pixel]
            best[pixel] = score if score > best[pixel] else best[pixel]
    return chosen


def reweighted(probabilities: Array, weights: Array) -> Array:
    """(class, pixel) probabilities under another prior: one weight a class, or one a class and pixel."""
    scaled = probabilities * weights.reshape(len(weights), -1)
    result: Array = scaled / scaled.sum(axis=0)
    return result


def weights_for(shares: Array, probabilities: Array) -> Array:
    """The class weights under which (class, pixel) probabilities average to these shares."""
    weights = np.ones(len(shares))
    for _ in range(_WEIGHTING_ROUNDS):
        weights *= np.maximum(shares, 1e-6) / reweighted(probabilities, weights).mean(axis=1)
    return np.asarray(weights / weights.mean())
