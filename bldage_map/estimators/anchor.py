"""The anchor: models that know the source's labels and none of the city's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Indexes, Probabilities
from bldage_map.estimators.probability import even_probabilities, softmax
from bldage_map.estimators.protocol import Model, Pixels

# Beta priors on how far the anchor can be trusted. A simulation is a hint; a real city is evidence.
REAL_SOURCE_TRUST = (9.0, 1.5)
SIMULATED_SOURCE_TRUST = (2.0, 6.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Anchor:
    """With no models, it finds every class equally likely. `trust` is its share against an even guess."""

    class_count: int
    models: tuple[Model, ...] = ()
    weights: tuple[float, ...] = ()
    by_product: bool = False
    trust: float = 1.0

    def judge(self, features: Features, rows: Indexes, cols: Indexes) -> Pixels:
        """The pixels, with the anchor's probabilities as their prior."""
        even = even_probabilities(self.class_count, len(rows))
        pooled = self._pooled(Pixels(features=features, rows=rows, cols=cols, prior=even)) if self.models else even
        prior = self.trust * pooled + (1 - self.trust) / self.class_count
        return Pixels(features=features, rows=rows, cols=cols, prior=prior)

    def _pooled(self, pixels: Pixels) -> Probabilities:
        total = np.zeros(pixels.prior.shape)
        for model, weight in zip(self.models, self.weights, strict=True):
            scores = model.scores(pixels)
            total += weight * (scores if self.by_product else softmax(scores))
        return softmax(total) if self.by_product else total / total.sum(axis=0)


def fit_trust(prior: Probabilities, classes: Classes, weights: Array, belief: tuple[float, float]) -> float:
    """The share of the anchor, against an even guess, that the shots bear out: a posterior mean.

    The anchor never saw the shots, so this needs no folds.
    """
    trust = np.linspace(0.01, 0.99, 50)
    of_own_class = prior[classes, np.arange(len(classes))]
    log_likelihood = np.log(np.outer(trust, of_own_class) + (1 - trust)[:, None] / len(prior)) @ weights
    log_belief = (belief[0] - 1) * np.log(trust) + (belief[1] - 1) * np.log(1 - trust)
    return float(softmax(log_likelihood + log_belief) @ trust)
