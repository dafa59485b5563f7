"""What an estimator is given, and what it must give back."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Protocol

import numpy as np

from bldage_map.arrays import Array, Classes, Features, Indexes, Probabilities, Scores
from bldage_map.settings.base import Settings, positive
from bldage_map.settings.features import Group


@dataclass(frozen=True, kw_only=True, eq=False)
class Labelled:
    """Pixels whose class is known.

    Attributes
    ----------
    features : (feature, pixel) float32 array
        Scaled by their own city's statistics.
    classes : (pixel,) integer array
        Counted from 0, oldest first.
    year_scores : (pixel,) array or None
        For the source: each pixel's year, on a scale on which the source's years are a standard normal.
    """

    features: Features
    classes: Classes
    year_scores: Array | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Pixels:
    """Pixels of the city that is being mapped.

    Attributes
    ----------
    features : (feature, pixel) float32 array
        Scaled by the city's statistics.
    rows, cols : (pixel,) integer arrays
        Positions on the stack's grid.
    prior : (class, pixel) array
        The anchor's probabilities; even ones for the anchor's own models.
    """

    features: Features
    rows: Indexes
    cols: Indexes
    prior: Probabilities

    def take(self, index: Indexes) -> Pixels:
        return Pixels(
            features=self.features.take(index, axis=1),
            rows=self.rows[index],
            cols=self.cols[index],
            prior=self.prior[:, index],
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Training:
    """All that an estimator may learn from.

    Attributes
    ----------
    class_count : int
        How many classes there are. Some may have no shot.
    shots : Pixels
        The shots. There are none in `prepare`, and none for the anchor's estimators.
    classes : (shot,) integer array
        Their classes, counted from 0.
    source : Labelled
        The source city's labelled pixels; none if the recipe uses no source.
    source_is_simulated : bool
        Whether that is the built-in city.
    city_sample : (feature, pixel) float32 array
        Unlabelled pixels from all over the city.
    prepared : dict of arrays
        What the estimator's own `prepare` returned.
    is_fold : bool
        Whether this fit only serves cross-validation, and may be lighter.
    pixel_metres : float
        The side of a pixel on the ground.
    seed, threads : int
        The run's seed, and how many threads this fit may use.
    fast_forests : bool
        Whether trees may be evaluated by the product's own kernel.
    """

    class_count: int
    shots: Pixels
    classes: Classes
    source: Labelled
    source_is_simulated: bool
    city_sample: Features
    prepared: dict[str, Array] = field(default_factory=dict)
    is_fold: bool = False
    pixel_metres: float = 30.0
    seed: int
    threads: int
    fast_forests: bool

    def on_features(self, chosen: Indexes) -> Training:
        return replace(
            self,
            shots=replace(self.shots, features=self.shots.features[chosen]),
            source=replace(self.source, features=self.source.features[chosen]),
            city_sample=self.city_sample[chosen],
        )


class Model(Protocol):
    """A fitted estimator. It may also have `used`, the indexes of the features that it reads, to spare the others."""

    def scores(self, pixels: Pixels) -> Scores:
        """(class, pixel) scores, such as log-probabilities. A pixel's must not depend on the other pixels."""


class Estimator(Settings):
    """A kind of model. Its fields are the settings of its table in a recipe.

    Subclass it, write `fit`, and name it with `register_estimator`; docs/recipes.md has an example.

    Attributes
    ----------
    weight : float
        Its weight when the models' scores are pooled.
    groups : tuple of str
        The feature groups that it sees; all of the recipe's if none is named.
    learns_from : {"shots", "source", "both"}
        A class attribute. Those that learn from the source alone make up the anchor.
    """

    weight: float = positive(1.0, 100)
    groups: tuple[Group, ...] = ()

    learns_from: ClassVar[Literal["shots", "source", "both"]] = "shots"

    @property
    def prepares_on_city(self) -> bool:
        """Whether `prepare` reads the city's sample. If not, cities that share a source share its result."""
        return False

    def require_installed(self) -> None:
        """Raise InputError if a library that the estimator needs is missing."""

    def prepare(self, training: Training) -> dict[str, Array]:
        """Do once what does not depend on the shots. `fit` finds the arrays in `training.prepared`."""
        return {}

    @abstractmethod
    def fit(self, training: Training) -> Model:
        """Learn a model. For estimators that learn from shots, this is also called for each fold."""


def features_used(model: Model, feature_count: int) -> Indexes:
    used: Indexes = getattr(model, "used", np.arange(feature_count))
    return used
