"""Time each input form, small and large, against the plainest read of the same bytes by its library."""

import tempfile
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
import shapely
import xarray as xr
from common import print_row

from bldage_map import open_stack
from bldage_map.imagery.landsat import BANDS, OFFSET, SCALE
from bldage_map.imagery.writing import band_names, create_raster
from bldage_map.labels.reading import read_labels
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import SHOTS, LabelFile
from bldage_map.simulate.city import simulate_city

YEARS = range(1985, 2013, 3)
# The side of the imagery in pixels, and the number of labels.
SIZES = ((256, 100), (1280, 200_000))


def seconds(work, *arguments):
    """The best of three tries, so that imports and compilation do not count."""
    return min(timeit.repeat(partial(work, *arguments), "gc.enable()", number=1, repeat=3))


def write(path, grid, values, names=None, strip_rows=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = values.reshape(-1, *values.shape[-2:])
    with create_raster(path, grid, len(values), values.dtype.name) as raster:
        raster.write(values)
        raster.descriptions = names or [""] * len(values)
    if strip_rows:
        rasterio.shutil.copy(
            path, path.with_stem("strips"), compress="deflate", blockysize=strip_rows, interleave="band"
        )
        path.unlink()


def write_imagery(folder, city):
    grid = city.grid
    counts = city.counts
    names = band_names(YEARS)
    write(folder / "one GeoTIFF/s.tif", grid, counts, names)
    reflectance = np.where(counts, counts * SCALE + OFFSET, np.nan).astype("float32")
    write(folder / "float reflectance/s.tif", grid, reflectance, names)
    write(folder / "a strip a row/s.tif", grid, counts, names, strip_rows=1)
    write(folder / "one strip/s.tif", grid, counts, names, strip_rows=grid.height)
    degrees = rasterio.transform.from_origin(3, 55, 0.00047, 0.00027)
    write(folder / "in degrees/s.tif", replace(grid, crs="EPSG:4326", transform=degrees), counts, names)
    for index, (year, bands) in enumerate(zip(YEARS, counts, strict=True)):
        write(folder / f"a file a year/{year}.tif", grid, bands, BANDS)
        scene = f"LT05_L2SP_198023_{1990 + index // 3}060{1 + index % 3}_20200101_02_T1"
        write(folder / f"scenes/{scene}/{scene}_QA_PIXEL.TIF", grid, np.where(bands[0], 64, 8).astype("uint16"))
        for number, band in zip((1, 2, 3, 4, 5, 7), bands, strict=True):
            write(folder / f"a file a year and band/{year}_B{number}.tif", grid, band)
            write(folder / f"scenes/{scene}/{scene}_SR_B{number}.TIF", grid, band)
    cube = open_stack(folder / "one GeoTIFF").to_xarray().assign_coords(band=np.array(BANDS, object)).compute()
    cube.to_netcdf(folder / "NetCDF.nc", encoding={"counts": {"zlib": True, "chunksizes": (1, 6, 128, 128)}})
    cube.chunk({"year": 1, "y": 256, "x": 256}).to_zarr(folder / "Zarr.zarr", consolidated=False)


def our_imagery(path):
    stack = open_stack(path)
    for window in stack.grid.window.split(*stack.read_shape):
        stack.read(window)


def plain_imagery(path):
    if path.suffix:
        options = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
        xr.load_dataset(path, mask_and_scale=False, **options)
    for file in path.rglob("*.[tT][iI][fF]"):
        with rasterio.open(file) as raster:
            raster.read()


def write_labels(folder, grid, count):
    rng = np.random.default_rng(0)
    x, y = grid.to_world(*rng.uniform(0, grid.height, (2, count)))
    years = rng.integers(1900, 2012, count)
    footprints = gpd.GeoDataFrame(
        {"year": years}, geometry=shapely.buffer(shapely.points(x, y), 8, quad_segs=2), crs=grid.crs
    )
    for suffix in ("gpkg", "shp", "fgb", "geojson"):
        footprints.to_file(folder / f"footprints.{suffix}")
    footprints.to_parquet(folder / "footprints.parquet")
    table = pd.DataFrame({"year": years, "x": x.round(2), "y": y.round(2)})
    table.to_csv(folder / "points.csv", index=False)
    table.head(50_000).to_excel(folder / "points.xlsx", index=False)
    return [
        *(f"footprints.{suffix}" for suffix in ("gpkg", "shp", "fgb", "geojson", "parquet")),
        "points.csv",
        "points.xlsx",
    ]


def our_labels(path, grid):
    read_labels([LabelFile(data=path, role=SHOTS, crs=grid.crs)], grid, Breaks(), 2012)


def plain_labels(path):
    readers = {".parquet": gpd.read_parquet, ".xlsx": partial(pd.read_excel, engine="calamine")}
    table = readers.get(path.suffix, gpd.read_file)(path)
    if "x" in table:
        gpd.points_from_xy(table.x, table.y)


def main(sizes=SIZES):
    rows = {}
    for side, count in sizes:
        city = simulate_city(YEARS, Breaks(), shape=(side, side))
        with tempfile.TemporaryDirectory() as imagery, tempfile.TemporaryDirectory() as labels:
            write_imagery(Path(imagery), city)
            for path in sorted(Path(imagery).iterdir()):
                rows.setdefault(path.stem, []).append((seconds(our_imagery, path), seconds(plain_imagery, path)))
            for name in write_labels(Path(labels), city.grid, count):
                path = Path(labels, name)
                rows.setdefault(name, []).append((seconds(our_labels, path, city.grid), seconds(plain_labels, path)))
    print_row("form", "small", "large")
    for name, pairs in rows.items():
        print_row(name, *(f"{ours:.2f} s, {ours / plain:.1f}x" for ours, plain in pairs))


if __name__ == "__main__":
    main()
