"""Time whole processes against their peers in one run. Cities are generated once into FOLDER."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from benchmark_cities import all_built, amsterdam_sized, write_shots
from common import BREAKS, SAO_PAULO, print_row

from bldage_map import write_example
from bldage_map.settings.breaks import Breaks

PEERS = Path(__file__).with_name("peers.py")
# A fresh small parent, because a child's peak memory starts from its parent's.
MEASURE = (
    "import os, subprocess, sys, time; start = time.perf_counter(); child = subprocess.Popen(sys.argv[1:]);"
    "_, status, usage = os.wait4(child.pid, 0); print(time.perf_counter() - start, usage.ru_maxrss / 1024); "
    "sys.exit(status > 0)"
)


@dataclass(frozen=True, kw_only=True)
class Timing:
    seconds: float
    megabytes: float
    record: dict

    @property
    def pixels(self):
        return sum(entry["pixels"] for entry in self.record["classes"])

    @property
    def tile_passes(self):
        return sum(self.record["seconds"][step] for step in ("survey", "predict", "decide"))


def process(*command):
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    seconds, megabytes = done.stdout.split()[-2:]
    return float(seconds), float(megabytes)


def seconds_of(*command):
    return process(*command)[0]


def product(name, city, shots, *options, cache=None):
    with tempfile.TemporaryDirectory() as folder:
        places = ("-o", Path(folder, "age.tif"), "--cache-dir", cache or folder)
        seconds, megabytes = process(
            sys.executable, "-m", "bldage_map", "--city", city, "--shots", shots, "--quiet", *places, *options
        )
        record = json.loads(Path(folder, "age.json").read_text("utf-8"))
    timing = Timing(seconds=seconds, megabytes=megabytes, record=record)
    steps = ", ".join(f"{step} {seconds:.1f}" for step, seconds in timing.record["seconds"].items())
    print_row(name, f"{timing.seconds:.1f} s", f"{timing.megabytes:.0f} MB", f"{timing.pixels:,} mapped", steps)
    return timing


def ratio(name, value):
    print_row(f"**{name}**", f"{value:.2f}x")


def against_plain(name, args, files, *options):
    default = product(name, files.city, files.shots, *options)
    many = product(
        "  at 200 shots a class", files.city, write_shots(files.truth, files.shots.with_stem("many"), 200), *options
    )
    ratio("200 shots against 25", many.seconds / default.seconds)
    if not args.no_baseline:
        recipe = args.folder / "plain.toml"
        recipe.write_text('extends = "final2"\nfast_forests = false\n')
        plain = product("  plain FINAL-2", files.city, files.shots, *options, "--recipe", recipe)
        ratio("faster than plain FINAL-2", plain.seconds / default.seconds)


def example(args):
    files = write_example(args.folder / "example", overwrite=True)
    product("example, once to compile", files.city, files.shots)
    product("example", files.city, files.shots)
    print_row("--help", f"{seconds_of(sys.executable, '-m', 'bldage_map', '--help'):.2f} s")


def amsterdam(args):
    files, source = amsterdam_sized(args.folder)
    against_plain(
        "Amsterdam's size", args, files, "--mask", files.truth, "--source", source.city, "--source-labels", source.truth
    )


def million(args):
    against_plain("1 Mpx x 252", args, all_built(args.folder / "1m", 4, 4))


def bare_read(path, threads):
    def read(windows):
        with rasterio.open(path) as raster:
            for window in windows:
                raster.read(window=window)

    with rasterio.open(path) as raster:
        windows = [window for _, window in raster.block_windows(1)]
    start = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=2**26), ThreadPoolExecutor(threads) as pool:
        list(pool.map(read, [windows[first::threads] for first in range(threads)]))
    return time.perf_counter() - start


def scaling(args):
    small = all_built(args.folder / "1m", 4, 4)
    large = all_built(args.folder / "10m", 16, 10)
    tries = [
        [product(f"1 Mpx x 252, --workers {count}", small.city, small.shots, "--workers", count) for count in (1, 2)]
        for _ in range(5)
    ]
    one, two = (sorted(runs, key=lambda run: run.tile_passes)[2] for runs in zip(*tries, strict=True))
    ten = product("10 Mpx x 252", large.city, large.shots, "--workers", 2)
    read_by_one = bare_read(small.city, threads=1)
    read_by_two = bare_read(small.city, threads=2)
    read_large = bare_read(large.city, threads=2)
    further = (ten.seconds - two.seconds) / (ten.pixels - two.pixels)
    print_row("each further pixel", f"{further * 1e6:.1f} us")
    ratio("against a bare read", further / ((read_large - read_by_two) / (144 * 256**2)))
    ratio("ten times the pixels: time", ten.seconds / two.seconds)
    ratio("ten times the pixels: memory", ten.megabytes / two.megabytes)
    ratio("two workers against one, tile passes", one.tile_passes / two.tile_passes)
    ratio("two threads against one, bare read", read_by_one / read_by_two)


def sao_paulo(args):
    city = SAO_PAULO / "city.tif"
    options = ("--breaks", BREAKS)
    with tempfile.TemporaryDirectory() as folder, rasterio.open(city) as raster:
        shots = gpd.read_file(SAO_PAULO / "shots.gpkg").to_crs(raster.crs)
        rows, cols = rasterio.transform.rowcol(raster.transform, shots.geometry.x, shots.geometry.y)
        np.save(Path(folder, "shots.npy"), [rows, cols, Breaks.parse(BREAKS).classify(shots.year) + 1])
        peer_command = (args.peers, PEERS, "forest", city, Path(folder, "shots.npy"), Path(folder, "peer.tif"))
        peer = min(seconds_of(*peer_command) for _ in range(2))
        print_row("sklearn-raster, raw-band forest", f"{peer:.1f} s")
        cold = product("São Paulo", city, SAO_PAULO / "shots.gpkg", *options, cache=folder)
        redrawn = {
            n: write_shots(SAO_PAULO / "target_year.tif", Path(folder, f"{n}.gpkg"), n, BREAKS) for n in (27, 200)
        }
        warm = product("  only the shots changed", city, redrawn[27], *options, cache=folder)
        many = product("  at 200 shots a class", city, redrawn[200], *options)
    ratio("against sklearn-raster, empty cache", cold.seconds / peer)
    ratio("against sklearn-raster, only the shots changed", warm.seconds / peer)
    ratio("200 shots against 25", many.seconds / cold.seconds)


def forest(args):
    import lightgbm

    from bldage_map.estimators.tree_formats import load_forest

    rng = np.random.default_rng(0)
    rows = rng.standard_normal((10_240, 633), np.float32)
    settings = {"objective": "multiclass", "num_class": 4, "num_leaves": 31, "learning_rate": 0.01, "verbosity": -1}
    settings |= {"feature_fraction": 0.05, "max_bin": 31}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows[:4000], rng.integers(4, size=4000)), 400)
    fast = load_forest(booster.model_to_string(), np.arange(633))
    batches = [np.ascontiguousarray(batch.T) for batch in np.split(rows, 20)]
    stock_predict = partial(booster.predict, rows, raw_score=True, num_threads=1)
    error = np.abs(np.concatenate([fast.scores(batch) for batch in batches], axis=1).T - stock_predict()).max()
    ours = min(timeit.repeat(lambda: [fast.scores(batch) for batch in batches], number=1, repeat=3))
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(Path(folder, "model.txt"))
        np.save(Path(folder, "rows.npy"), rows)
        printed = subprocess.check_output(
            [args.peers, PEERS, "onnx", Path(folder, "model.txt"), Path(folder, "rows.npy")]
        )
    onnx = float(printed.split()[-1])
    print_row(
        f"{len(fast.outputs)} trees, {len(fast.features)} nodes",
        f"{ours / len(rows) * 1e6:.1f} us a pixel",
        f"error {error:.0e}",
    )
    ratio("faster than Booster.predict", min(timeit.repeat(stock_predict, number=1, repeat=3)) / ours)
    ratio("faster than onnxruntime", onnx / ours)


def main():
    jobs = {job.__name__: job for job in (example, forest, sao_paulo, amsterdam, million, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--peers", default=sys.executable, help="a Python with the libraries that peers.py names")
    parser.add_argument("--no-baseline", action="store_true", help="skip the plain FINAL-2, which takes minutes")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores")
    for name in args.jobs:
        jobs[name](args)


if __name__ == "__main__":
    main()
