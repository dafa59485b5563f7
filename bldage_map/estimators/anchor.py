"""The anchor: models that know the source's labels and none of the target's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.estimators.boosters import fit_lightgbm, fit_xgboost
from bldage_map.estimators.linear import Linear, fit_discriminant
from bldage_map.estimators.network import Network, fit_network
from bldage_map.estimators.rows import Labelled, Model, softmax
from bldage_map.estimators.tree_formats import load_forest

# Beta priors on how far the anchor can be trusted. A simulation is a hint; a real city is evidence.
REAL_SOURCE_TRUST, SIMULATED_SOURCE_TRUST = (9.0, 1.5), (2.0, 6.0)


@dataclass(frozen=True, eq=False)
class Anchor:
    """With no models, it finds every class equally likely."""

    count: int
    models: tuple[tuple[float, Model], ...] = ()
    by_product: bool = False

    def probabilities(self, features: Array) -> Array:
        total = np.zeros((self.count, features.shape[1]))
        for weight, model in self.models:
            total += weight * (model.scores(features) if self.by_product else softmax(model.scores(features)))
        return softmax(total) if self.by_product or not self.models else total / total.sum(axis=0)


def sees_target(member: recipes.Member) -> bool:
    return isinstance(member, recipes.AnchorDann) or bool(getattr(member, "alignment_rounds", 0))


def fit_member(member: recipes.Member, source: Labelled, target: Array, count: int, seed: int) -> list[Array]:
    """One model as plain arrays, which can be cached without pickling."""
    if isinstance(member, recipes.AnchorDann):
        return fit_network(source, target, count, member, seed)
    if isinstance(member, recipes.AnchorLinear):
        model = fit_discriminant(source, target, count, member)
        return [model.weights, model.bias]
    if isinstance(member, recipes.AnchorXgboost):
        text = fit_xgboost(source, count, member, seed)
    else:
        assert isinstance(member, recipes.Trees)
        text = fit_lightgbm(source.features.T, source.classes, count, member, seed).model_to_string()
    return [np.frombuffer(text.encode(), np.uint8)]


def load_member(member: recipes.Member, arrays: list[Array], columns: Array, width: int, fast: bool) -> Model:
    if isinstance(member, recipes.AnchorDann):
        return Network(columns, tuple(arrays))
    if isinstance(member, recipes.AnchorLinear):
        return Linear(*arrays).widened(columns, width)
    return load_forest(arrays[0].tobytes().decode(), columns, fast)


def fit_trust(prior: Array, classes: Array, weights: Array, belief: tuple[float, float]) -> float:
    """The share of the anchor, against an even guess, that the shots bear out: a posterior mean.

    The anchor never saw the shots, so this needs no folds.
    """
    trust = np.linspace(0.01, 0.99, 50)
    own = prior[classes, np.arange(len(classes))]
    evidence = np.log(np.outer(trust, own) + (1 - trust)[:, None] / len(prior)) @ weights
    return float(softmax(evidence + (belief[0] - 1) * np.log(trust) + (belief[1] - 1) * np.log(1 - trust)) @ trust)
