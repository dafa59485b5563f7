"""Step 3: the probabilities of every mapped pixel, block by block, into scratch files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bldage_map.engine.featurise import Featuriser
from bldage_map.engine.runner import BLOCK, Runner
from bldage_map.engine.store import Store
from bldage_map.engine.survey import blocks_of
from bldage_map.estimators.correction import GateCorrection
from bldage_map.estimators.model import Classifier
from bldage_map.grid import Window
from bldage_map.labels.masks import PixelSet

# Above 0, which stands for unmapped.
LOWEST_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class Prediction:
    """The `added` pixels are always mapped; the `correction` takes others off."""

    featuriser: Featuriser
    classifier: Classifier
    added: PixelSet
    correction: GateCorrection | None


def predict(prediction: Prediction, runner: Runner, folder: Path) -> Store:
    city, count = prediction.featuriser.city, prediction.classifier.anchor.count
    store = Store(folder, city.grid.window, (BLOCK, BLOCK), (count,), "float32").created()
    blocks = sorted({*city.mapped_per_block, *blocks_of(prediction.added.pixels, city.grid)})
    written = runner.over_blocks("Classifying", _predict_block, (prediction, store), blocks)
    return store.holding(block for block in blocks if written[block])


def _predict_block(shared: tuple[Prediction, Store], block: Window) -> bool:
    prediction, store = shared
    if store.has(block):
        return True
    added, classifier = prediction.added.read(block), prediction.classifier
    rows, cols = np.nonzero(prediction.featuriser.city.mapped.read(block) | added)
    probabilities = np.zeros((*store.layers, *block.shape), np.float32)
    grid_rows, grid_cols = rows + block.row, cols + block.col
    for part, features in prediction.featuriser.batches(grid_rows, grid_cols):
        scaled = classifier.scaler.apply(features)
        found = np.maximum(classifier.predict(scaled, grid_rows[part], grid_cols[part]), LOWEST_PROBABILITY)
        if prediction.correction:
            found *= prediction.correction.keeps(scaled) | added[rows[part], cols[part]]
        probabilities[:, rows[part], cols[part]] = found
    if written := bool(probabilities.any()):
        store.write(block, probabilities)
    return written
