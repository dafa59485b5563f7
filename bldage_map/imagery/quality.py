"""Read an observation's quality layers, whatever their coding, as Collection 2's flags."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bldage_map.arrays import Array, Counts
from bldage_map.imagery.composite import screen_view
from bldage_map.imagery.landsat import COLLECTION_1_UNCLEAR_BITS, SENSOR_YEARS
from bldage_map.imagery.observations import Layer, Observation


def screen_observation(view: Observation, counts: Counts, planes: Mapping[Layer, Array]) -> Array:
    """Grade each pixel as `screen_view` does, by those of the view's quality layers that are in `planes`."""
    by_band = {band: planes[layer] for band, layer in view.layers.items() if layer in planes}
    return screen_view(counts, _qa_pixel(by_band), _qa_radsat(view, by_band), _flagging_sensor(view))


def _qa_pixel(by_band: Mapping[str, Array]) -> Array | None:
    if "pixel_qa" in by_band:
        return by_band["pixel_qa"].astype(np.uint16) & COLLECTION_1_UNCLEAR_BITS
    return by_band.get("qa_pixel")


def _qa_radsat(view: Observation, by_band: Mapping[str, Array]) -> Array | None:
    flags = by_band.get("qa_radsat")
    if flags is not None and "radsat_qa" in view.layers["qa_radsat"].name.lower():
        # Collection 1 gives band n bit n.
        return flags.astype(np.uint16) >> 1
    return flags


def _flagging_sensor(view: Observation) -> str | None:
    if view.sensor or view.year in SENSOR_YEARS["oli"]:
        return view.sensor
    # TM and ETM+ flag the six bands alike.
    return "tm"
