"""`fetch` against a plain odc-stac load and median of the same scenes, with 50 ms added to each request.

Run it from the repository's root as `PYTHONPATH=. python scripts/fetch_speed.py`: it borrows the tests' archive.
"""

import sys
import tempfile
from pathlib import Path

from common import print_row
from speed import process

from tests.fetching.archive import make_archive, save_items
from tests.servers import serve_files

PLAIN = """
import sys, odc.stac, pystac, rioxarray
catalog, bbox, output, lazy = sys.argv[1:]
odc.stac.configure_rio(cloud_defaults=True)
bands = ["blue", "green", "red", "nir08", "swir16", "swir22"]
cube = odc.stac.load(
    pystac.ItemCollection.from_file(catalog), [*bands, "qa_pixel", "qa_radsat"], crs="EPSG:32631", resolution=30,
    bbox=[float(edge) for edge in bbox.split(",")], chunks={} if lazy == "yes" else None,
)
clear = cube[bands].where((cube.qa_pixel & 63 == 0) & (cube.qa_radsat == 0)).to_array("band")
median = clear.groupby("time.year").median().fillna(0).astype("uint16").compute()
layers = median.stack(layer=("year", "band")).transpose("layer", ...).drop_vars(["layer", "year", "band"])
layers.rio.to_raster(output, compress="deflate")
"""


def main():
    satellites = dict.fromkeys(range(1990, 2000), 5) | dict.fromkeys(range(2018, 2020), 8)
    with tempfile.TemporaryDirectory() as name, serve_files(Path(name), delay=0.05) as server:
        folder = Path(name)
        archive = make_archive(folder, satellites, side=600, months=(6, 8))
        catalog = save_items(folder / "items.json", archive.served_from(server.url))
        bbox = ",".join(map(str, archive.bbox))
        years = ",".join(map(str, satellites))
        options = ("--bbox", bbox, "--catalog", catalog, "--years", years, "--cache-dir", folder)
        seconds, megabytes = process(sys.executable, "-m", "bldage_map", "fetch", *options, "-o", folder / "ours.tif")
        print_row(f"fetch, {len(archive.items)} scenes", f"{seconds:.1f} s", f"{megabytes:.0f} MB")
        for label, lazy in (("plain load and median", "no"), ("the same with Dask chunks", "yes")):
            theirs, memory = process(sys.executable, "-c", PLAIN, catalog, bbox, folder / "plain.tif", lazy)
            print_row(label, f"{theirs:.1f} s", f"{memory:.0f} MB", f"fetch is {theirs / seconds:.1f}x as fast")


if __name__ == "__main__":
    main()
