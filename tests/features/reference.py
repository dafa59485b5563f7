"""Run the product's extractor over a whole array."""

import numpy as np

from bldage_map.features.calibration import Calibration
from bldage_map.features.extraction import Extractor
from bldage_map.features.layout import Layout
from bldage_map.grid import Window


def features_of(counts, years, groups, mapped=None, timeline_years=None, sensors=(), needed=None):
    """Each feature by name, for the mapped pixels in row order."""
    layout = Layout.of(timeline_years or years, (1945, 1984, 2004), groups, (1, 3))
    calibration = Calibration.collection_2(len(years))
    mapped = counts.any(axis=(0, 1)) if mapped is None else mapped
    flags = np.array([needed is None or name in needed for name in layout.names])
    extractor = Extractor(
        layout=layout,
        years=np.array(years),
        calibration=calibration,
        levelled=calibration,
        relative=calibration,
        pixel_metres=30,
        sensors=np.array(sensors, int),
        position_grids=np.zeros((3, 1, 1), "f4"),
        needed=flags,
    )
    halo = max(3, extractor.halo)
    window = Window(0, 0, *mapped.shape).grown(halo)
    padded = np.pad(counts, ((0, 0), (0, 0), (halo, halo), (halo, halo))), np.pad(mapped, halo)
    table = np.concatenate([batch for _, batch in extractor.batches(*padded, window, *np.nonzero(mapped))], axis=1)
    return dict(zip(layout.names, table, strict=True))
