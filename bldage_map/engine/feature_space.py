"""Step 2: the features of the city and of its source, each on its own scale. All of it is cached by content."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, Counts, Features, PixelNumbers
from bldage_map.engine.cache import Arrays
from bldage_map.engine.featurise import Featuriser
from bldage_map.engine.source import SourceCity
from bldage_map.engine.survey import City
from bldage_map.engine.workspace import Workspace
from bldage_map.estimators.protocol import Labelled, Pixels, Training
from bldage_map.estimators.scaling import Scaler
from bldage_map.estimators.years.scale import YearRanges, YearScale
from bldage_map.features.layout import Layout
from bldage_map.fingerprints import digest
from bldage_map.recipes import Recipe
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.features import FeatureSettings


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureSpace:
    """All that is known before the shots are looked at. The keys stand for each city's features."""

    featuriser: Featuriser
    sample_pixels: PixelNumbers
    sample_counts: Counts
    training: Training
    source_key: str
    city_key: str

    @property
    def source_sizes(self) -> Array:
        return np.bincount(self.training.source.classes, minlength=self.training.class_count)

    @property
    def source_shares(self) -> Array:
        """A class that the source lacks gets an even share, which leaves it unadjusted."""
        sizes = self.source_sizes
        return np.where(sizes > 0, sizes / max(sizes.sum(), 1), 1 / len(sizes))


def featurise_cities(
    city: City, source: SourceCity | None, breaks: Breaks, recipe: Recipe, workspace: Workspace
) -> FeatureSpace:
    """Without a `source`, a recipe that uses one gets the simulated city."""
    layout = _layout(city, source, breaks, recipe)
    settings = recipe.features
    content = (source.stack.fingerprint, source.labels.fingerprint, source.breaks) if source else (city.years, breaks)
    source_key = digest(content, layout, settings, recipe.source, breaks.class_count)
    city_key = digest(city.key, layout, settings, settings.scaling == "source" and source_key)

    no_features = np.empty((len(layout.names), 0), np.float32)
    rows = {"features": no_features, "classes": NO_PIXELS, "year_scores": NO_PIXELS}
    if recipe.source.use:
        rows = workspace.remember(
            ("source", source_key),
            lambda: _source_rows(source or SourceCity.simulated(city.years, breaks), layout, recipe, workspace),
        )
    sample = workspace.remember(("sample", city.key), lambda: _sample(city, workspace))
    featuriser = Featuriser.of(city, layout, sample["counts"], level_years=settings.level_years)

    def scaled_sample() -> Arrays:
        features = featuriser.table(sample["pixels"], workspace.runner, "Sampling")
        return _scaled(features, _restored(rows) if settings.scaling == "source" else _scaler(features, settings))

    city_rows = workspace.remember(("city", city_key), scaled_sample)
    training = Training(
        class_count=breaks.class_count,
        shots=Pixels(features=no_features, rows=NO_PIXELS, cols=NO_PIXELS, prior=np.empty((breaks.class_count, 0))),
        classes=NO_PIXELS,
        source=Labelled(features=rows["features"], classes=rows["classes"], year_scores=rows["year_scores"]),
        source_is_simulated=source is None,
        city_sample=city_rows["features"],
        pixel_metres=city.pixel_metres,
        seed=workspace.seed,
        threads=workspace.runner.workers,
        fast_forests=recipe.fast_forests,
    )
    return FeatureSpace(
        featuriser=replace(featuriser, scaler=_restored(city_rows)),
        sample_pixels=sample["pixels"],
        sample_counts=sample["counts"],
        training=training,
        source_key=source_key,
        city_key=city_key,
    )


def _layout(city: City, source: SourceCity | None, breaks: Breaks, recipe: Recipe) -> Layout:
    """The recipe's features, less the groups that either city lacks."""
    source_lacks_sensors = recipe.source.use and not (source and source.stack.sensors)
    has_sensors = len(city.sensors) > 0 and not source_lacks_sensors
    groups = [group for group in recipe.features.groups if group != "sensors" or has_sensors]
    return Layout.of(city.years, breaks.years, groups, recipe.features.radii)


def _sample(city: City, workspace: Workspace) -> Arrays:
    pixels = city.sample(workspace.seed)
    return {"pixels": pixels, "counts": city.counts_at(pixels, workspace.runner)}


def _source_rows(source: SourceCity, layout: Layout, recipe: Recipe, workspace: Workspace) -> Arrays:
    city, labels = source.survey(recipe.source.rows, workspace)
    sample = _sample(city, workspace)["counts"]
    featuriser = Featuriser.of(city, layout, sample, level_years=recipe.features.level_years)
    features = featuriser.table(labels.pixels, workspace.runner, "Reading the source")
    ranges = YearRanges(low=labels.year_low, high=labels.year_high)
    year_scores, _ = YearScale.of(ranges, source.breaks.years, city.years[-1]).moments(ranges)
    rows = _scaled(features, _scaler(features, recipe.features))
    return rows | {"classes": labels.classes, "year_scores": year_scores}


def _scaler(features: Features, settings: FeatureSettings) -> Scaler:
    if settings.scaling == "none":
        return Scaler.identity(features)
    if settings.scaling == "city":
        return Scaler.robust(features, settings.clip)
    return Scaler.standard(features, settings.clip)


def _scaled(features: Features, scaler: Scaler) -> Arrays:
    """Scaled features with their scaler, as the cache keeps them."""
    return {"features": scaler.apply(features)} | {name: np.asarray(part) for name, part in vars(scaler).items()}


def _restored(kept: Arrays) -> Scaler:
    return Scaler(centre=kept["centre"], spread=kept["spread"], typical=kept["typical"], limit=float(kept["limit"]))
