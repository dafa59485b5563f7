"""Time `date-buildings` on a simulated register of any size, half of it dated, and print its peak memory.

python scripts/register_speed.py 100000 1000000
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.example import Example, write_city

HOUSES_PER_PIXEL = 4
BUILT_SHARE = 0.6


def write_inputs(folder: Path, count: int) -> None:
    side = math.ceil(1.2 * math.sqrt(count / HOUSES_PER_PIXEL / BUILT_SHARE))
    city = simulate_city(range(1985, 2021, 5), Breaks(), shape=(side, side), built_share=BUILT_SHARE)
    write_city(city, Breaks(), Example.inside(folder), 1)
    rng = np.random.default_rng(0)
    years = city.town.year.ravel()
    pixels = np.repeat(np.flatnonzero(years > 0), HOUSES_PER_PIXEL)[:count]
    x, y = city.grid.centres(pixels)
    west = x - 14 + 7 * (np.arange(count) % HOUSES_PER_PIXEL)
    shapes = shapely.box(west, y - 6, west + rng.uniform(5, 7, count), y + rng.uniform(2, 8, count))
    known = np.where(rng.random(count) < 0.5, years[pixels], np.nan)
    gpd.GeoDataFrame({"year_built": known}, geometry=shapes, crs=city.grid.crs).to_file(folder / "register.gpkg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--write-into", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write_into:
        write_inputs(arguments.write_into, *arguments.counts)
        return
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, as a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, str(count), "--write-into", folder], check=True)
            inputs = ["--city", f"{folder}/city.tif", "--buildings", f"{folder}/register.gpkg"]
            command = [sys.executable, "-m", "bldage_map", "date-buildings", *inputs, "-o", f"{folder}/dated.gpkg"]
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([*command, "--quiet"]).pid, 0)
            if status:
                raise SystemExit("The command failed.")
            print(
                f"{count:>9,} buildings: {time.perf_counter() - started:.0f} s, "
                f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB",
                flush=True,
            )


if __name__ == "__main__":
    main()
