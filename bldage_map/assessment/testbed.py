"""A labelled city held in memory, so that the product's own steps can be run on many sets of shots."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bldage_map.arrays import Array
from bldage_map.decision.decider import Decider
from bldage_map.engine.decide import decide_block, rule_sample
from bldage_map.engine.featurise import is_mapped
from bldage_map.engine.fitting import require_something_to_learn_from
from bldage_map.engine.groundwork import Preparation, Workspace
from bldage_map.engine.inputs import Inputs, label_files, read_inputs
from bldage_map.engine.predict import LOWEST_PROBABILITY
from bldage_map.engine.session import open_workspace, survey_city
from bldage_map.engine.shots import training_shots, with_patches
from bldage_map.engine.survey import City
from bldage_map.errors import InputError
from bldage_map.estimators.model import Classifier, Groundwork, HeldOut, fit
from bldage_map.features.spectral import BATCH
from bldage_map.grid import Grid, Window
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import NO_IMAGERY, Labels, read_labels
from bldage_map.progress import Reporter
from bldage_map.recipes import Recipe
from bldage_map.settings.files import TRUTH
from bldage_map.settings.keywords import ImageryInput, LabelInput, RunOptions

MAX_TRUTH_PIXELS = 500_000


@dataclass(frozen=True, eq=False)
class Outcome:
    """One value for each of the truth's pixels, and the class shares that the run assumed."""

    classes: Array
    confidence: Array
    shares: Array


@dataclass(frozen=True, eq=False)
class _InMemory:
    pixels: PixelSet
    values: Array

    def read(self, window: Window) -> Array:
        dense, indexes = np.zeros((len(self.values), *window.shape), np.float32), self.pixels.indexes_in(window)
        dense[(slice(None), *self.pixels.positions(indexes, window))] = self.values[:, indexes]
        return dense


@dataclass(frozen=True, eq=False)
class Method:
    """One recipe, ready for shots."""

    groundwork: Groundwork
    features: Array


class Testbed:
    """The truth's pixels are the city's buildings, as if they had been given as its mask."""

    __test__ = False  # Not a test class, whatever its name suggests to pytest.

    def __init__(self, inputs: Inputs, city: City, truth: Labels, workspace: Workspace) -> None:
        self.inputs, self.city, self.truth, self.workspace = inputs, city, truth, workspace
        self.pixels = PixelSet(truth.pixels, city.grid.width)
        self._features: dict[object, Array] = {}

    @property
    def grid(self) -> Grid:
        return self.city.grid

    def prepare(self, recipe: Recipe) -> Method:
        preparation = Preparation(self.inputs, self.city, recipe, self.workspace)
        key = preparation.layout, recipe.features.level_years
        if key not in self._features:
            self._features[key] = preparation.featuriser.table(self.truth.pixels, self.workspace.runner, "Features")
        return Method(preparation.groundwork(), self._features[key])

    def run(
        self, method: Method, picked: Array, classes: Array | None = None, known_shares: Array | None = None
    ) -> Outcome:
        """Map the city from the `picked` indexes into the truth. `classes` replaces what the shots say."""
        recipe, runner, (classifier, held_out) = (
            method.groundwork.recipe,
            self.workspace.runner,
            self._fit(method, picked, classes),
        )
        probabilities, sizes = self._predict(classifier, method.features), self.city.mapped_per_block
        sample = rule_sample(probabilities, self.grid, sizes, recipe.smoothing, runner, self.workspace.seed)
        decider = Decider.solve(recipe, sample, held_out, method.groundwork.source_shares, known_shares)
        outcome = Outcome(
            np.empty(len(self.truth.pixels), np.int64), np.empty(len(self.truth.pixels)), decider.city_shares
        )
        for block in sizes:
            decided, indexes = decide_block(decider, probabilities, block), self.pixels.indexes_in(block)
            outcome.classes[indexes], outcome.confidence[indexes] = decided.classes, decided.confidence
        return outcome

    def _fit(self, method: Method, picked: Array, classes: Array | None = None) -> tuple[Classifier, HeldOut | None]:
        order = np.argsort(picked)
        labels = self.truth.where(picked[order])
        labels = labels if classes is None else replace(labels, classes=classes[order])
        shots = with_patches(
            training_shots(labels),
            self.grid,
            lambda pixels: np.isin(pixels, self.truth.pixels),
            partial(self.features_of, method),
        )
        return fit(method.groundwork, shots, self.workspace.runner.workers)

    def features_of(self, method: Method, pixels: Array) -> Array:
        return method.features.take(np.searchsorted(self.truth.pixels, pixels), axis=1)

    def _predict(self, classifier: Classifier, features: Array) -> _InMemory:
        rows, cols = np.divmod(self.truth.pixels, self.grid.width)
        parts = [slice(start, start + BATCH) for start in range(0, len(rows), BATCH)]
        found = [
            classifier.predict(classifier.scaler.apply(features[:, part].copy()), rows[part], cols[part])
            for part in parts
        ]
        return _InMemory(self.pixels, np.maximum(np.concatenate(found, axis=1), LOWEST_PROBABILITY))


@contextmanager
def open_testbed(
    city: ImageryInput, truth: LabelInput, recipes: Sequence[Recipe], options: RunOptions
) -> Iterator[Testbed]:
    if options.get("mask") is not None:
        raise InputError("An evaluation maps exactly the truth's pixels. Leave out the mask.")
    inputs = read_inputs(city, None, options)
    files, grid = label_files(truth, TRUTH, options), inputs.stack.grid
    labels = read_labels(files, grid, inputs.breaks, inputs.stack.years[-1])
    if len(labels.pixels) > MAX_TRUTH_PIXELS:
        raise InputError(
            f"The truth labels {len(labels.pixels):,} pixels; the limit is {MAX_TRUTH_PIXELS:,}. Clip it to some "
            "districts."
        )
    for recipe in recipes:
        require_something_to_learn_from(replace(inputs, shots=labels), recipe)
    inputs = replace(inputs, mask=PixelSet(labels.pixels, grid.width), label_files=(*inputs.label_files, *files))
    with open_workspace(options, Reporter(quiet=True)) as workspace:
        surveyed, _ = survey_city(inputs, workspace)
        yield Testbed(inputs, surveyed, labels.where(is_mapped(surveyed, labels.pixels), NO_IMAGERY), workspace)
