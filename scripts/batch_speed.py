"""Fifty small cities, three of them broken: a batch against separate commands, then two reruns."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
from common import print_row

from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.example import Example, write_city

COMMAND = [sys.executable, "-m", "bldage_map"]


def write_cities(folder, count):
    cities = [Example.inside(folder / "incoming" / f"city{number:02}") for number in range(count)]
    for number, files in enumerate(cities):
        files.city.parent.mkdir(parents=True)
        city = simulate_city(range(1985, 2025, 3), Breaks(), shape=(100, 100), seed=number + 1)
        write_city(city, Breaks(), files, shots_per_class=10)
    cities[7].city.write_bytes(cities[7].city.read_bytes()[:100_000])
    cities[19].shots.unlink()
    gpd.read_file(cities[33].shots).set_crs(32723, allow_override=True).to_file(cities[33].shots)
    (folder / "cities.toml").write_text('[[city]]\npattern = "incoming/*/"\ncache_dir = "cache"\nsettle = 0\n')
    return cities


def batch(name, folder):
    start = time.perf_counter()
    code = subprocess.run([*COMMAND, "batch", folder / "cities.toml"], capture_output=True, check=False).returncode
    seconds = time.perf_counter() - start
    status = json.loads((folder / "cities_status.json").read_text())
    print_row(name, f"{seconds:.1f} s", f"exit code {code}", status["counts"])
    return seconds, status["cities"]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cities = write_cities(folder, 50)
        together, statuses = batch("first run", folder)
        for status in statuses:
            if status["error"]:
                print_row(status["name"], status["error"])
        peaks = [status["peak_megabytes"] for status in statuses]
        print_row("peak memory, first and last ten cities", f"{max(peaks[:10])} MB", f"{max(peaks[-10:])} MB")
        batch("second run", folder)
        gpd.read_file(cities[0].shots)[1:].to_file(cities[0].shots)
        batch("one shots file changed", folder)
        start = time.perf_counter()
        for files in cities:
            places = ["-o", files.city.with_stem("age"), "--cache-dir", folder / "another cache"]
            subprocess.run(
                [*COMMAND, "--city", files.city, "--shots", files.shots, *places], capture_output=True, check=False
            )
        apart = time.perf_counter() - start
        print_row("50 separate commands", f"{apart:.1f} s", f"the batch takes {together / apart:.2f} of that")


if __name__ == "__main__":
    main()
