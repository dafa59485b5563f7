"""Steps 3 and 4: the anchor from the source, and the classifier from the anchor and the shots."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, hashed_subset
from bldage_map.engine.feature_space import FeatureSpace
from bldage_map.engine.shots import training_shots, with_patches
from bldage_map.engine.workspace import Workspace
from bldage_map.estimators.anchor import Anchor
from bldage_map.estimators.classifier import Classifier, Learners, fit_classifier
from bldage_map.estimators.member import Member
from bldage_map.estimators.probability import even_probabilities
from bldage_map.estimators.protocol import Estimator, Pixels
from bldage_map.estimators.table import BUILT_IN
from bldage_map.estimators.years.embedding import Embedding, fit_embedding
from bldage_map.estimators.years.process import YearProcess
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.labels.reading import Labels
from bldage_map.recipes import Recipe
from bldage_map.settings.breaks import Breaks

_GUIDE_PIXELS = 500
_GUIDE_SEED = 3


def fit_anchor(space: FeatureSpace, recipe: Recipe, workspace: Workspace) -> Anchor:
    runner = workspace.runner
    estimators = recipe.anchor_estimators
    prepare = partial(_member, space=space, workspace=workspace, threads=1)
    with runner.reporter.step("Learning from the source"), ThreadPoolExecutor(runner.workers) as executor:
        members = list(executor.map(prepare, estimators))
    return Anchor(
        class_count=space.training.class_count,
        models=tuple(member.fit(space.training) for member in members),
        weights=tuple(estimator.weight for estimator in estimators),
        by_product=bool(recipe.anchor and recipe.anchor.pooling == "product"),
    )


def adapt_to_shots(
    anchor: Anchor, labels: Labels | None, breaks: Breaks, space: FeatureSpace, recipe: Recipe, workspace: Workspace
) -> Classifier:
    if not labels:
        scale = YearScale.of(YearRanges(low=NO_PIXELS, high=NO_PIXELS), breaks.years, space.featuriser.city.years[-1])
        return Classifier.of_anchor(anchor, scale, allows_for_gaps=recipe.years is not None)
    runner = workspace.runner
    shots = with_patches(training_shots(labels), breaks, space.featuriser, runner)
    with runner.reporter.step("Learning from the shots"):
        learners = Learners(
            members=[_member(estimator, space, workspace, runner.workers) for estimator in recipe.estimators.values()],
            years=recipe.years,
            embedding=embed(recipe.years, space, workspace) if recipe.years else None,
            city=_few_of_city(space),
            pooling=recipe.pooling,
            taught=(space.source_sizes > 0) & recipe.learns_from_source,
        )
        return fit_classifier(anchor, learners, shots, space.training)


def _few_of_city(space: FeatureSpace) -> Pixels:
    chosen = hashed_subset(space.sample_pixels, _GUIDE_PIXELS, seed=_GUIDE_SEED)
    rows, cols = np.divmod(space.sample_pixels[chosen], space.featuriser.city.grid.width)
    prior = even_probabilities(space.training.class_count, len(chosen))
    return Pixels(features=space.training.city_sample[:, chosen], rows=rows, cols=cols, prior=prior)


def embed(settings: YearProcess, space: FeatureSpace, workspace: Workspace) -> Embedding:
    features = space.featuriser.layout.columns(settings.groups)
    key = ("embedding", settings.components, settings.groups, space.source_key, space.city_key)
    prepared = workspace.remember(key, lambda: fit_embedding(space.training.on_features(features), settings.components))
    return Embedding(features=features, **prepared)


def _member(estimator: Estimator, space: FeatureSpace, workspace: Workspace, threads: int) -> Member:
    features = space.featuriser.layout.columns(estimator.groups) if estimator.groups else None

    def prepare() -> dict[str, Array]:
        training = replace(space.training, threads=threads)
        return estimator.prepare(training if features is None else training.on_features(features))

    # The cache cannot tell when the code of someone else's estimator changes.
    if type(estimator) not in BUILT_IN.values():
        return Member(estimator=estimator, features=features, prepared=prepare())
    source_key = estimator.learns_from != "shots" and space.source_key
    city_key = estimator.prepares_on_city and space.city_key
    prepared = workspace.remember(("prepared", estimator, source_key, city_key), prepare)
    return Member(estimator=estimator, features=features, prepared=prepared)
