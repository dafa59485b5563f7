"""The classifier's probabilities, worked out once for each block that is asked for and kept in scratch files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bldage_map.engine import blocks as blocking
from bldage_map.engine.featurise import Featuriser
from bldage_map.engine.limits import single_threaded_blas
from bldage_map.engine.runner import Runner
from bldage_map.engine.scratch import Scratch
from bldage_map.engine.store import Store
from bldage_map.estimators.classifier import Classifier
from bldage_map.estimators.years.distribution import Timing
from bldage_map.grid import Window

# Above 0, which stands for unmapped.
_LOWEST_PROBABILITY = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbabilityMap:
    """The `store` holds the probabilities, and `timing` the shape of the years within the classes."""

    featuriser: Featuriser
    classifier: Classifier
    store: Store
    timing: Store

    @classmethod
    def of(cls, classifier: Classifier, featuriser: Featuriser, folder: Scratch) -> ProbabilityMap:
        city = featuriser.city
        featuriser = featuriser.only(classifier.features_read(len(featuriser.layout.names)))
        store = Store(
            folder=folder,
            extent=city.grid.window,
            piece_shape=(blocking.BLOCK,) * 2,
            layers=(classifier.anchor.class_count,),
            dtype="float32",
            present=frozenset(city.mapped_per_block),
        )
        return cls(
            featuriser=featuriser,
            classifier=classifier,
            store=store,
            timing=replace(store, folder=folder / "timing", layers=(len(Timing),)),
        )

    def fill(self, windows: Iterable[Window], runner: Runner) -> None:
        """Make sure that the store holds these windows."""
        blocks = {block for window in windows for block in self.store.pieces_in(window)}
        missing = [block for block in sorted(blocks) if not self.store.has(block)]
        runner.over_blocks("Classifying", ProbabilityMap.fill_block, self, missing)

    def fill_block(self, block: Window) -> None:
        if self.store.has(block):
            return
        mapped = self.featuriser.city.mapped.read(block)
        rows, cols = np.nonzero(mapped)
        grid_rows = rows + block.row
        grid_cols = cols + block.col
        places = rows * block.width + cols
        sightings = self.featuriser.sightings(grid_rows, grid_cols) if self.classifier.reads_sightings else None
        probabilities = np.zeros((*self.store.layers, mapped.size), np.float32)
        timing = np.zeros((*self.timing.layers, mapped.size), np.float32)
        with single_threaded_blas():
            for part, features in self.featuriser.batches(grid_rows, grid_cols):
                seen = None if sightings is None else sightings[:, part]
                found, timing[:, places[part]] = self.classifier.predict(
                    features, grid_rows[part], grid_cols[part], seen
                )
                probabilities[:, places[part]] = np.maximum(found, _LOWEST_PROBABILITY)
        # The probabilities come last, as they mark the block as done.
        self.timing.write(block, timing)
        self.store.write(block, probabilities)
