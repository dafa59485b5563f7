"""Curved geometries, which Shapely does not read, as straight segments."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyogrio

from bldage_map.arrays import Array, Geometries


def straightened(cells: Array) -> Geometries:
    """From WKT or WKB; None where a cell is unreadable. GDAL does the work, and takes both from a CSV file."""
    texts = [cell.hex() if isinstance(cell, bytes) else cell for cell in cells]
    with TemporaryDirectory(prefix="bldage-map-") as folder:
        path = Path(folder, "curves.csv")
        pd.DataFrame({"WKT": texts}).to_csv(path, index_label="row")
        features = pyogrio.read_dataframe(path, on_invalid="ignore", MAX_LINE_SIZE="-1")
    geometries: Geometries = features.geometry.to_numpy()
    return geometries
