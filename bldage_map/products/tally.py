"""What a map holds, counted block by block as it is written."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bldage_map.arrays import Array
from bldage_map.decision.confidence import distances_to
from bldage_map.fingerprints import digest
from bldage_map.grid import Grid, Window
from bldage_map.products.record import MappedClass
from bldage_map.products.stored import KEPT_LABEL_PERCENT

FAR_METRES = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Tally:
    """`pixels` and `square_metres` have a value for each class. `content` is a digest of the classes."""

    pixels: Array
    square_metres: Array
    far_pixels: int
    percent_confidence_sum: int
    content: str

    @classmethod
    def of_block(
        cls, classes: Array, percent_confidence: Array, block: Window, *, grid: Grid, class_count: int, shots: Array
    ) -> Tally:
        """From a block's values as they are written, and the (2, shot) positions of the shots."""
        rows, cols = np.nonzero(classes)
        confidence = percent_confidence[rows, cols]
        pixels = np.bincount(classes[rows, cols], minlength=class_count + 1)[1:]
        pixel_area = grid.pixel_area(block.row + block.height / 2, block.col + block.width / 2)
        reach = FAR_METRES / math.sqrt(pixel_area)
        is_far = distances_to(shots, rows + block.row, cols + block.col, reach + 1) > reach
        return cls(
            pixels=pixels,
            square_metres=pixels * pixel_area,
            far_pixels=int(np.count_nonzero(is_far & (confidence != KEPT_LABEL_PERCENT))),
            percent_confidence_sum=int(confidence.sum(where=confidence <= KEPT_LABEL_PERCENT)),
            content=digest(block, classes),
        )

    @classmethod
    def total(cls, tallies: Sequence[Tally]) -> Tally:
        return cls(
            pixels=np.sum([tally.pixels for tally in tallies], axis=0),
            square_metres=np.sum([tally.square_metres for tally in tallies], axis=0),
            far_pixels=sum(tally.far_pixels for tally in tallies),
            percent_confidence_sum=sum(tally.percent_confidence_sum for tally in tallies),
            content=digest(*(tally.content for tally in tallies)),
        )

    @property
    def far_share(self) -> float:
        return round(self.far_pixels / int(self.pixels.sum()), 4)

    @property
    def mean_confidence(self) -> float:
        return round(self.percent_confidence_sum / 100 / int(self.pixels.sum()), 4)

    def classes(self, names: Sequence[str]) -> list[MappedClass]:
        shares = self.pixels / self.pixels.sum()
        return [
            MappedClass(
                value=index + 1,
                name=name,
                pixels=int(self.pixels[index]),
                share_as_mapped=round(float(shares[index]), 4),
                km2_as_mapped=round(float(self.square_metres[index]) / 1e6, 4),
            )
            for index, name in enumerate(names)
        ]
