"""Run by the project's Python: writes a small city, its buildings and a Landsat archive into a folder."""

import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from bldage_map import write_example
from tests.fetching.archive import make_archive, save_items

folder = Path(sys.argv[1])
example = write_example(folder)
with rasterio.open(example.truth) as truth:
    years = truth.read(1)
    rows, columns = (at[::12] for at in np.nonzero(years))
    footprints = shapely.buffer(shapely.points(*truth.xy(rows, columns)), 8, cap_style="square")
    known = np.where(np.arange(len(rows)) % 3, years[rows, columns], np.nan)
    gpd.GeoDataFrame({"year": known}, geometry=footprints, crs=truth.crs).to_file(folder / "buildings.gpkg")

archive = make_archive(folder / "archive", {1995: 5, 2020: 8}, side=32, months=(6,))
save_items(archive.folder / "items.json", archive.items)
