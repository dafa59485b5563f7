"""What the pixel model makes of the ground under each building."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Features, Flags, Indexes, hashed_subset
from bldage_map.buildings.register import OFF_GRID, Sites
from bldage_map.decision.rule import reweighted
from bldage_map.engine.feature_space import FeatureSpace, featurise_cities
from bldage_map.engine.fitting import adapt_to_shots, fit_anchor
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import InputError
from bldage_map.estimators.anchor import Anchor
from bldage_map.estimators.classifier import Classifier
from bldage_map.estimators.years.distribution import Timing, year_quantiles
from bldage_map.features.contrasts import BLUR_METRES
from bldage_map.inputs.reading import Inputs
from bldage_map.labels.dating import class_of_range
from bldage_map.labels.masks import PixelSet
from bldage_map.labels.reading import Labels
from bldage_map.model import AgeModel
from bldage_map.recipes import Recipe
from bldage_map.settings.breaks import Breaks

# The pixel model is fitted once a fold. With more known years than this, the neighbours say more than it does.
_MOST_SHOTS = 1200
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
# The column of a reading that holds the pixel model's median year.
MEDIAN_YEAR = 2
# The contrasts of the pixel and of its narrower blur. The wider one says no more than the neighbours do.
_OWN_GROUND = ("contrast0m_", f"contrast{BLUR_METRES[0]}m_")


@dataclass(frozen=True, kw_only=True, eq=False)
class Ground:
    """The imagery under those of some sites that are `seen`. `slots` are their indexes among the distinct pixels."""

    seen: Flags
    slots: Indexes
    rows: Indexes
    cols: Indexes
    features: Features
    sightings: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class PixelModel:
    """A classifier, and the class shares of the buildings that it learnt from. `looks` index the features."""

    classifier: Classifier
    shares: Array
    looks: Indexes

    def read(self, ground: Ground) -> Array:
        """(site, column): quantiles of the year, its timing, and what the ground looks like. NaN where unseen."""
        looks = ground.features[self.looks]
        readings = np.full((len(ground.seen), len(_LEVELS) + len(Timing) + len(looks)), np.nan, np.float32)
        if ground.seen.any():
            probabilities, timing = self.classifier.predict(ground.features, ground.rows, ground.cols, ground.sightings)
            likely = reweighted(probabilities, self.shares)
            years = year_quantiles(likely, timing, self.classifier.scale, _LEVELS)
            by_pixel = np.vstack([years, timing, looks])
            readings[ground.seen] = by_pixel.T[ground.slots]
        return readings


@dataclass(frozen=True, kw_only=True, eq=False)
class Imagery:
    """The surveyed city, and all of the pixel model that comes before the shots. `seen` flags the sites."""

    sites: Sites
    seen: Flags
    space: FeatureSpace
    anchor: Anchor
    breaks: Breaks
    recipe: Recipe
    workspace: Workspace

    @classmethod
    def survey(cls, sites: Sites, inputs: Inputs, model: AgeModel, workspace: Workspace) -> Imagery:
        on_grid = sites.stands & (sites.pixels != OFF_GRID)
        pixels = np.unique(sites.pixels[on_grid])
        if not len(pixels):
            raise InputError("No building that stands lies inside the imagery. Check that it covers them.")
        mask = PixelSet(pixels=pixels, width=inputs.stack.grid.width)
        city, _ = model.survey(replace(inputs, mask=mask), workspace)
        space = featurise_cities(city, inputs.source, model.breaks, model.recipe, workspace)
        return cls(
            sites=sites,
            seen=on_grid & np.isin(sites.pixels, pixels[city.is_mapped(pixels)]),
            space=space,
            anchor=fit_anchor(space, model.recipe, workspace),
            breaks=model.breaks,
            recipe=model.recipe,
            workspace=workspace,
        )

    def under(self, sites: Indexes) -> Ground:
        featuriser = self.space.featuriser
        runner = self.workspace.runner
        seen = self.seen[sites]
        pixels, slots = np.unique(self.sites.pixels[sites[seen]], return_inverse=True)
        rows, cols = np.divmod(pixels, featuriser.city.grid.width)
        return Ground(
            seen=seen,
            slots=slots,
            rows=rows,
            cols=cols,
            features=featuriser.table(pixels, runner, "Reading the ground"),
            sightings=featuriser.sightings_table(pixels, runner, "Reading the ground"),
        )

    def fit(self, known: Indexes) -> PixelModel:
        """Learn from these sites' years, and from no others."""
        labels = self._labels(known)
        classifier = adapt_to_shots(self.anchor, labels, self.breaks, self.space, self.recipe, self.workspace)
        counts = np.array(labels.per_class(self.breaks.class_count) if labels else [0] * self.breaks.class_count) + 1
        looks = np.flatnonzero([name.startswith(_OWN_GROUND) for name in self.space.featuriser.layout.names])
        return PixelModel(classifier=classifier, shares=counts / counts.sum(), looks=looks)

    def _labels(self, known: Indexes) -> Labels | None:
        """One building a pixel. The imagery cannot show those that were built after it."""
        sites = self.sites
        known = known[self.seen[known] & (sites.year_low[known] <= self.space.featuriser.city.years[-1])]
        if not len(known):
            return None
        pixels, firsts = np.unique(sites.pixels[known], return_index=True)
        chosen = hashed_subset(pixels, _MOST_SHOTS, self.workspace.seed)
        year_low = sites.year_low[known[firsts[chosen]]]
        year_high = sites.year_high[known[firsts[chosen]]]
        return Labels(
            pixels=pixels[chosen],
            classes=class_of_range(year_low, year_high, self.breaks),
            year_low=year_low,
            year_high=year_high,
            trains=np.ones(len(chosen), bool),
        )
