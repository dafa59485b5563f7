"""Measure suggest, assess and summarise on São Paulo's target districts, with the truth answering."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from bldage_map.assessment.testbed import open_testbed
from common import BREAKS, SAO_PAULO, districts, print_row
from exactextract import exact_extract

from bldage_map import map_city, summarise
from bldage_map.arrays import hashed_subset
from bldage_map.assessment.estimates import StratifiedSample
from bldage_map.assessment.evaluation import random_confusion
from bldage_map.assessment.ranges import class_fractions
from bldage_map.assessment.selection import CANDIDATES
from bldage_map.assessment.suggesting import choose
from bldage_map.decision.validation import class_f1
from bldage_map.products.outputs import MapFiles
from bldage_map.products.stored import StoredMap
from bldage_map.recipes import load_recipe
from bldage_map.settings.breaks import Breaks

ROUNDS, PER_ROUND = 5, 40


def suggested_in_rounds(bed, method, seed):
    pixels, answered = bed.truth.pixels, np.empty(0, np.int64)
    for _ in range(ROUNDS):
        pool = np.setdiff1d(pixels, answered)
        pool = pool[hashed_subset(pool, CANDIDATES, 1000 * seed + len(answered))]
        picks = choose(method.groundwork, pool, answered, partial(bed.features_of, method), bed.grid.width, PER_ROUND)
        answered = np.union1d(answered, picks)
    return np.searchsorted(pixels, answered)


def suggestions(args):
    target, source = ("source", "target") if args.swapped else ("target", "source")
    city, truth, options = districts(target, source if args.with_source else None)
    seeds, sizes = range(args.first_seed, args.first_seed + args.seeds), (200, 300, 400, 600)
    with open_testbed(city, truth, [], options | {"workers": args.workers}) as bed:
        method, everything = bed.prepare(load_recipe(None)), len(bed.truth.pixels)

        def scores(draw):
            return np.array([class_f1(random_confusion(bed, method, draw(seed))).mean() for seed in seeds])

        chosen = scores(partial(suggested_in_rounds, bed, method))
        random = [scores(lambda seed, n=n: np.random.default_rng(seed).permutation(everything)[:n]) for n in sizes]
    for name, values in (("200 suggested", chosen), *zip((f"{n} random" for n in sizes), random, strict=True)):
        print_row(name, f"{values.mean():.3f} +/- {values.std():.3f}")
    print_row("seeds won against 200 random", f"{(chosen > random[0]).sum()} of {len(chosen)}")
    print_row("random labels with the same score", f"{np.interp(chosen.mean(), np.mean(random, axis=1), sizes):.0f}")


def figures(sample):
    return [
        *map(sample.share, range(4)),
        sample.overall_accuracy(),
        *map(sample.users_accuracy, range(4)),
        *map(sample.producers_accuracy, range(4)),
    ]


def coverage(args):
    with tempfile.TemporaryDirectory() as folder, rasterio.open(SAO_PAULO / "target_year.tif") as raster:
        years = raster.read(1)
        result = map_city(
            SAO_PAULO / "city.tif",
            SAO_PAULO / "shots.gpkg",
            Path(folder, "age.tif"),
            mask=raster.name,
            breaks=BREAKS,
            quiet=True,
        )
        with rasterio.open(result.path) as classes:
            mapped = classes.read(1)[years > 0] - 1
        last_year = StoredMap.open(result.path).last_year
    breaks = Breaks.parse(BREAKS)
    years = years[years > 0].astype(int)
    truth = breaks.classify(years)
    census = StratifiedSample(strata=mapped, mapped=mapped, truth=np.eye(4)[truth], areas=np.bincount(mapped))
    true_values = np.array([estimate.value for estimate in figures(census)])
    members = [np.flatnonzero(mapped == index) for index in range(4)]
    rng = np.random.default_rng(args.first_seed)
    for size, step in ((100, 1), (10, 1), (100, 10)):
        found = []
        for _ in range(args.samples):
            points = np.concatenate([rng.choice(stratum, size, replace=False) for stratum in members])
            first = years[points] // step * step
            fractions = class_fractions(np.column_stack([first, first + step - 1]), mapped[points], breaks, last_year)
            sample = StratifiedSample(strata=mapped[points], mapped=mapped[points], truth=fractions, areas=census.areas)
            found.append([(estimate.low, estimate.value, estimate.high) for estimate in figures(sample)])
        low, value, high = np.array(found, float).transpose(2, 0, 1)
        print_row(f"{size} points a stratum, answers to {step} years: shares, overall, user's and producer's accuracy")
        for name, values in (
            ("truth inside the 95% interval", (low <= true_values) & (true_values <= high)),
            ("mean error", value - true_values),
            ("mean width", high - low),
        ):
            print_row(name, *(f"{mean:.1%}" for mean in np.nanmean(values, axis=0)))
    for name, values in (("true shares", truth), ("shares as mapped", mapped)):
        print_row(name, *(f"{share:.1%}" for share in np.bincount(values) / len(values)))


def footprints(args):
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        result = map_city(
            SAO_PAULO / "city.tif", SAO_PAULO / "shots.gpkg", folder / "age.tif", breaks=BREAKS, quiet=True
        )
        with rasterio.open(result.path) as raster:
            x, y = np.array(
                raster.xy(*rng.permutation(np.argwhere(raster.read(1)))[: args.footprints].T)
            ) + rng.uniform(-15, 15, (2, args.footprints))
            gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 12, y + 16), crs=raster.crs).to_file(
                folder / "footprints.gpkg"
            )
        start, files = time.perf_counter(), MapFiles(result.path)
        summarise(result.path, folder / "footprints.gpkg", folder / "out.gpkg")
        ours, zones = time.perf_counter() - start, gpd.read_file(folder / "footprints.gpkg")
        start = time.perf_counter()
        for rasters, operations in (
            (files.classes, ["count", "unique", "frac"]),
            ([files.probability, files.confidence], "mean"),
        ):
            exact_extract(rasters, zones, operations, output="pandas", strategy="raster-sequential")
        theirs = time.perf_counter() - start
    print_row(
        f"{args.footprints:,} footprints",
        f"summarise {ours:.1f} s",
        f"exactextract alone {theirs:.1f} s",
        f"{ours / theirs:.2f}x",
    )


def main():
    checks = {check.__name__: check for check in (suggestions, coverage, footprints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="tune on 100 and up")
    parser.add_argument("--with-source", action="store_true")
    parser.add_argument("--swapped", action="store_true", help="suggest in the source's districts")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--footprints", type=int, default=500_000)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    for name in args.checks:
        checks[name](args)


if __name__ == "__main__":
    main()
