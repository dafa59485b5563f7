"""The city-wide rule that turns probabilities into classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import StrictBool

from bldage_map.arrays import Array
from bldage_map.kernels import kernel
from bldage_map.settings.base import Settings, within

# Undamped, the plug-in rule swings between extremes.
_DAMPING = 0.3
_ROUNDS = 30


class Decision(Settings):
    rule: Literal["macro-f1", "most-probable"] = "macro-f1"
    tau: float = within(0.0, 0, 2)
    estimate_shares: StrictBool = False
    keep_labels: StrictBool = False


@dataclass(frozen=True, eq=False)
class Rule:
    """A pixel takes the class with the largest (probability - threshold) * gain."""

    thresholds: Array
    gains: Array

    @classmethod
    def most_probable(cls, count: int) -> Rule:
        return cls(np.zeros(count), np.ones(count))

    @classmethod
    def for_macro_f1(cls, sample: Array) -> Rule:
        """The plug-in rule with the best expected macro F1 on a (class, pixel) sample of the city."""
        count, expected = len(sample), sample.sum(axis=1, dtype=np.float64)
        best = rule = cls.most_probable(count)
        best_score, state = -1.0, None
        for _ in range(_ROUNDS):
            chosen = rule.classify(sample)
            assigned = np.bincount(chosen, minlength=count)
            hits = np.bincount(chosen, sample[chosen, np.arange(len(chosen))], count)
            latest = np.array([2 * hits / (expected + assigned + 1e-9), assigned])
            if latest[0].mean() > best_score:
                best, best_score = rule, latest[0].mean()
            state = latest if state is None else state + _DAMPING * (latest - state)
            # The floor keeps a class that nothing supports from winning through a vanishing denominator.
            rule = cls(np.maximum(state[0] / 2, 1e-3), 1 / (expected + state[1] + 1))
        return best

    def classify(self, probabilities: Array) -> Array:
        return _best_classes(np.ascontiguousarray(probabilities, np.float64), self.thresholds, self.gains)


@kernel
def _best_classes(probabilities: Array, thresholds: Array, gains: Array) -> Array:
    """NumPy's argmax is slow across rows."""
    chosen, best = np.zeros(probabilities.shape[1], np.int64), np.full(probabilities.shape[1], -np.inf)
    for index in range(len(probabilities)):
        values, threshold, gain = probabilities[index], thresholds[index], gains[index]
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
