"""Read an observation's quality layers, whatever their coding."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from bldage_map.arrays import Array, Counts, Flags
from bldage_map.imagery.composite import screen_view
from bldage_map.imagery.landsat import SENSOR_YEARS
from bldage_map.imagery.layers import Layer
from bldage_map.imagery.observations import Observation


def screen_observation(view: Observation, counts: Counts, planes: Mapping[Layer, Array]) -> Array:
    """Grade each pixel as `screen_view` does, by those of the view's quality layers that are in `planes`."""
    grades = screen_view(counts, None, _qa_radsat(view, planes), _flagging_sensor(view))
    if view.mask:
        grades *= clear_pixels(view, planes)
    return grades


def clear_pixels(view: Observation, planes: Mapping[Layer, Array]) -> Flags | bool:
    """Where the view's cloud mask shows the ground. Without one, that is everywhere."""
    if view.mask is None or view.mask.layer not in planes:
        return True
    return view.mask.coding.is_clear(planes[view.mask.layer])


def _qa_radsat(view: Observation, planes: Mapping[Layer, Array]) -> Array | None:
    flags = planes.get(view.layers["qa_radsat"]) if "qa_radsat" in view.layers else None
    if flags is not None and "radsat_qa" in view.layers["qa_radsat"].name.lower():
        # Collection 1 gives band n bit n.
        return flags.astype(np.uint16) >> 1
    return flags


def _flagging_sensor(view: Observation) -> str | None:
    if view.sensor or view.year in SENSOR_YEARS["oli"]:
        return view.sensor
    # TM and ETM+ flag the six bands alike.
    return "tm"
