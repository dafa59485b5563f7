"""Estimators written as a user would, with only the public names."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bldage_map import Estimator


class Stripes(Estimator):
    """Columns take the classes in turn, which no model of the product's would do."""

    width: int = 10

    def fit(self, training):
        return StripeModel(self.width, training.class_count)


@dataclass
class StripeModel:
    width: int
    class_count: int

    def scores(self, pixels):
        return 10 * np.eye(self.class_count)[:, pixels.cols // self.width % self.class_count]


class Witness(Estimator):
    """Learns nothing, and keeps what its last full fit was given and every batch that the model then scored."""

    learns_from = "both"
    models: ClassVar[dict] = {}

    def fit(self, training):
        model = WitnessModel(training, [])
        if not training.is_fold:
            self.models[self.groups] = model
        return model


@dataclass
class WitnessModel:
    training: object
    batches: list

    def scores(self, pixels):
        self.batches.append(pixels.take(np.arange(len(pixels.rows))))
        return np.zeros(pixels.prior.shape)

    def seen(self, name):
        return np.concatenate([getattr(batch, name) for batch in self.batches], axis=-1)
