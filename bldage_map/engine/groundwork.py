"""Step 2, before the shots: both cities' features and the source's models, all cached by content."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array, hashed_subset
from bldage_map.engine.cache import Cache
from bldage_map.engine.featurise import Featuriser, is_mapped, yearly_counts
from bldage_map.engine.inputs import Inputs, Source
from bldage_map.engine.runner import Runner
from bldage_map.engine.survey import City, sample_pixels, survey
from bldage_map.errors import InputError
from bldage_map.estimators import anchor
from bldage_map.estimators.adapted import most_important
from bldage_map.estimators.model import Groundwork
from bldage_map.estimators.process import principal_axes
from bldage_map.estimators.rows import Labelled, Model
from bldage_map.estimators.scaling import Scaler
from bldage_map.features.layout import Layout
from bldage_map.fingerprints import digest
from bldage_map.imagery.memory import stack_of
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import Labels
from bldage_map.settings.breaks import Breaks


@dataclass(frozen=True)
class Workspace:
    runner: Runner
    cache: Cache
    scratch: Path
    seed: int

    def holds(self, key: tuple[object, ...]) -> bool:
        return self.cache.holds((*key, self.seed))

    def remember(self, key: tuple[object, ...], compute: Callable[[], list[Array]]) -> list[Array]:
        return self.cache.remember((*key, self.seed), compute)


def layout_for(inputs: Inputs, recipe: recipes.Recipe) -> Layout:
    """The recipe's features, less the groups that either city lacks."""
    has_sensors = inputs.stack.sensors and (not recipe.source.use or (inputs.source and inputs.source.stack.sensors))
    groups = [group for group in recipe.features.groups if group != "sensors" or has_sensors]
    return Layout.of(inputs.stack.years, inputs.breaks.years, groups, recipe.features.radii)


def reference_city(years: tuple[int, ...], breaks: Breaks) -> Source:
    """The built-in source: a simulated city with the run's own years and breaks."""
    from bldage_map.simulate.city import simulate_city

    city = simulate_city(years, breaks)
    pixels = np.flatnonzero(city.town.year)
    built = city.town.year.ravel()[pixels]
    labels = Labels(pixels, breaks.classify(built), built, np.ones(len(pixels), bool))
    return Source(stack_of("the simulated reference city", city.grid, years, city.counts), labels, breaks)


def survey_source(source: Source, rows: int, workspace: Workspace) -> tuple[City, Labels]:
    """The surveyed source, and at most `rows` of its labels that have imagery."""
    labelled = PixelSet(source.labels.pixels, source.stack.grid.width)
    city = survey(source.stack, labelled, labelled.pixels[:0], workspace.runner, workspace.scratch)
    labels = source.labels.where(is_mapped(city, labelled.pixels))
    labels = labels.where(hashed_subset(labels.pixels, rows, workspace.seed))
    if len(np.unique(labels.classes)) < 2:
        raise InputError(f"{source.stack.name} has imagery for labels of one class only. Check that it covers all.")
    return city, labels


class Preparation:
    """Each part is worked out when first asked for, so that a cached model never loads its source."""

    def __init__(self, inputs: Inputs, city: City, recipe: recipes.Recipe, workspace: Workspace) -> None:
        self.inputs, self.city, self.recipe, self.workspace = inputs, city, recipe, workspace
        self.layout, self.count = layout_for(inputs, recipe), inputs.breaks.class_count
        source = inputs.source
        content = (source.stack.fingerprint, source.labels.fingerprint) if source else (city.years, inputs.breaks)
        self._source_key = digest(content, self.layout, recipe.features, recipe.source, self.count)
        by_source = recipe.features.scaling == "source" and self._source_key
        self._target_key = digest(city.key, self.layout, recipe.features, by_source)
        self.key = digest(self._source_key, self._target_key)

    @cached_property
    def featuriser(self) -> Featuriser:
        return self._featuriser_of(self.city, self.sampled_counts[1])

    @cached_property
    def sampled_counts(self) -> list[Array]:
        """The city's sample of pixels, and their (year, band, pixel) counts."""
        return self.workspace.remember(("sample", self.city.key), lambda: self._sampled_counts(self.city))

    @cached_property
    def axes(self) -> Array:
        components = (self.recipe.process or recipes.Process()).components
        return self.workspace.remember(
            ("axes", self._target_key, components), lambda: [principal_axes(self._sample, components)]
        )[0]

    def groundwork(self) -> Groundwork:
        recipe, remember = self.recipe, self.workspace.remember
        with_source, simulated = recipe.source.use, self.inputs.source is None
        none = Labelled(np.empty((len(self.layout.names), 0), np.float32), np.empty(0, np.int64))
        copied, sizes = np.empty(0, np.int64), np.ones(self.count)
        if with_source:
            (sizes,) = remember(
                ("sizes", self._source_key), lambda: [np.bincount(self._source.classes, minlength=self.count)]
            )
        if with_source and (refit := recipe.refit) and refit.domain_copies:
            (copied,) = remember(
                ("copied", self._source_key, refit),
                lambda: [
                    most_important(self._source, self.count, refit, self.workspace.seed, self.workspace.runner.workers)
                ],
            )
        return Groundwork(
            recipe,
            self.workspace.seed,
            self._scaler,
            self._anchor(),
            anchor.SIMULATED_SOURCE_TRUST if simulated else anchor.REAL_SOURCE_TRUST,
            # A class that the source lacks is left unadjusted.
            np.where(sizes > 0, sizes / sizes.sum(), 1 / self.count),
            (sizes > 0) & recipe.learns_from_source,
            self._source if with_source and recipe.refit else none,
            copied,
            self.axes if recipe.process else np.empty((0, 0), np.float32),
        )

    def _anchor(self) -> anchor.Anchor:
        members = self.recipe.anchor.members if self.recipe.anchor and self.recipe.source.use else []
        if any(not self.workspace.holds(self._member_key(member)) for member in members):
            # Here, once, rather than in each of the threads.
            _ = self._source, any(map(anchor.sees_target, members)) and self._sample
        runner = self.workspace.runner
        with runner.reporter.step("Learning from the source"), ThreadPoolExecutor(runner.workers) as executor:
            models = tuple(zip((member.weight for member in members), executor.map(self._member, members), strict=True))
        return anchor.Anchor(self.count, models, bool(self.recipe.anchor and self.recipe.anchor.pooling == "product"))

    def _member_key(self, member: recipes.Member) -> tuple[object, ...]:
        return "member", self._source_key, member, anchor.sees_target(member) and self._target_key

    def _member(self, member: recipes.Member) -> Model:
        columns = self.layout.columns(member.groups)
        settings = member
        if isinstance(member, recipes.AnchorLinear) and self.inputs.source is None:
            # A simulation gets the classes' broad differences right, and their fine correlations wrong.
            settings = replace(member, shrinkage=member.simulated_shrinkage)

        def fit() -> list[Array]:
            source = Labelled(self._source.features[columns], self._source.classes)
            target = self._sample[columns] if anchor.sees_target(member) else source.features[:, :0]
            return anchor.fit_member(settings, source, target, self.count, self.workspace.seed)

        arrays = self.workspace.remember(self._member_key(member), fit)
        return anchor.load_member(member, arrays, columns, len(self.layout.names), self.recipe.fast_forests)

    @cached_property
    def _scaler(self) -> Scaler:
        def fit() -> list[Array]:
            by_source = self.recipe.features.scaling == "source"
            scaler = self._scaler_of(self._source_table[0] if by_source else self._unscaled_sample)
            return [scaler.centre, scaler.spread, scaler.typical, np.array(scaler.limit)]

        centre, spread, typical, limit = self.workspace.remember(("scaler", self._target_key), fit)
        return Scaler(centre=centre, spread=spread, typical=typical, limit=float(limit))

    def _scaler_of(self, features: Array) -> Scaler:
        settings = self.recipe.features
        if settings.scaling == "none":
            return Scaler.identity(features)
        return (Scaler.robust if settings.scaling == "city" else Scaler.standard)(features, settings.clip)

    @cached_property
    def _unscaled_sample(self) -> Array:
        return self.featuriser.table(self.sampled_counts[0], self.workspace.runner, "Sampling")

    @cached_property
    def _sample(self) -> Array:
        return self._scaler.apply(self._unscaled_sample.copy())

    @cached_property
    def _source(self) -> Labelled:
        features, classes = self._source_table
        return Labelled(self._scaler_of(features).apply(features.copy()), classes)

    @cached_property
    def _source_table(self) -> list[Array]:
        return self.workspace.remember(("source", self._source_key), self._featurise_source)

    def _featurise_source(self) -> list[Array]:
        source, runner = (
            self.inputs.source or reference_city(self.city.years, self.inputs.breaks),
            self.workspace.runner,
        )
        city, labels = survey_source(source, self.recipe.source.rows, self.workspace)
        featuriser = self._featuriser_of(city, self._sampled_counts(city)[1])
        return [featuriser.table(labels.pixels, runner, "Reading the source"), labels.classes]

    def _sampled_counts(self, city: City) -> list[Array]:
        pixels = sample_pixels(city, self.workspace.seed)
        return [pixels, yearly_counts(city, pixels, self.workspace.runner)]

    def _featuriser_of(self, city: City, sampled_counts: Array) -> Featuriser:
        levelled = city.calibration.levelled(sampled_counts) if self.recipe.features.level_years else city.calibration
        return Featuriser.of(city, self.layout, levelled)
