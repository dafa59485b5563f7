"""Step 5: write a map's rasters and legends beside their destination."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bldage_map.arrays import Array
from bldage_map.engine.decide import Layers, Tally
from bldage_map.engine.groundwork import Workspace
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.store import Store
from bldage_map.grid import Window
from bldage_map.imagery.writing import FILE_BLOCK
from bldage_map.products import legend
from bldage_map.products.cogs import ByteRaster, write_cog
from bldage_map.products.outputs import MapFiles
from bldage_map.products.stored import CLASS_BAND, CLASSES_TAG, RUN_TAG
from bldage_map.settings.breaks import BREAKS_TAG

PERCENT_NODATA = 255


def write_map(files: MapFiles, layers: Layers, tally: Tally, inputs: Inputs, run: str, workspace: Workspace) -> None:
    names, grid = inputs.class_names, inputs.stack.grid
    tags = {BREAKS_TAG: str(inputs.breaks), CLASSES_TAG: ";".join(names), RUN_TAG: run}
    rasters = (
        ByteRaster(files.probability, names, partial(_percent, layers.probabilities), PERCENT_NODATA, tags=tags),
        ByteRaster(files.classes, [CLASS_BAND], layers.classes.read, 0, legend.class_colours(len(names)), tags),
        ByteRaster(
            files.confidence, ["Confidence (%)"], partial(_percent, layers.confidence), PERCENT_NODATA, tags=tags
        ),
    )
    cells = {cell for block in layers.classes.present for cell in block.cells(FILE_BLOCK, FILE_BLOCK)}
    windows = [window for cell in sorted(cells) if (window := cell.overlap(grid.window))]
    with workspace.runner.reporter.step("Writing"), ThreadPoolExecutor(workspace.runner.workers) as executor:
        list(executor.map(partial(write_cog, grid=grid, windows=windows, scratch=workspace.scratch), rasters))
    legend.write_qgis_legend(files.qgis_legend, names, run)
    legend.write_attribute_table(files.attribute_table, names, tally.pixels.tolist())


def _percent(store: Store, window: Window) -> Array:
    # The stored 0 wraps round to 255, which is nodata.
    return store.read(window) - np.uint8(1)
