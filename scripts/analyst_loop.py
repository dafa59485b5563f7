"""Measure suggest, assess and summarise on São Paulo's districts, with the truth answering."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import rasterio.features
import shapely
from common import BREAKS, CLASS_COUNT, SAO_PAULO, districts, known_city, print_row
from exactextract import exact_extract

from bldage_map import AgeModel, map_city, summarise, write_map
from bldage_map.assessment.estimates import StratifiedSample
from bldage_map.assessment.ranges import class_fractions
from bldage_map.assessment.suggesting import choose_places
from bldage_map.decision.validation import class_f1
from bldage_map.products.outputs import MapFiles
from bldage_map.products.stored import StoredMap
from bldage_map.settings.breaks import Breaks

BLOCK_BREAKS = "1975,1984,1992"
ROUNDS = 5
PER_ROUND = 40
RANDOM_SIZES = (200, 300, 400, 600)


def suggested_in_rounds(known, seed, workers):
    """Indexes into the truth."""
    picked = np.empty(0, np.int64)
    with AgeModel(breaks=BREAKS, seed=seed, workers=workers, quiet=True) as model:
        for _ in range(ROUNDS):
            # The count of labels is what gives each round fresh candidates.
            shots = replace(known.shots(picked), total=len(picked)) if len(picked) else None
            pixels, _ = choose_places(model, replace(known.inputs, shots=shots), PER_ROUND)
            picked = np.union1d(picked, np.searchsorted(known.truth.pixels, pixels))
    return picked


def suggestions(args):
    target, source = ("source", "target") if args.swapped else ("target", "source")
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with AgeModel(breaks=BREAKS, workers=args.workers, quiet=True) as model:
        known = known_city(model, *districts(target, source if args.with_source else None))

        def scores(draws):
            return np.array([class_f1(known.try_shots(model, picked).confusion).mean() for picked in draws])

        chosen = scores(suggested_in_rounds(known, seed, args.workers) for seed in seeds)
        orders = [np.random.default_rng(seed).permutation(len(known.truth.pixels)) for seed in seeds]
        random = [scores(order[:size] for order in orders) for size in RANDOM_SIZES]
    names = ["200 suggested", *(f"{size} random" for size in RANDOM_SIZES)]
    for name, values in zip(names, [chosen, *random], strict=True):
        print_row(name, f"{values.mean():.3f} +/- {values.std():.3f}")
    print_row("seeds won against 200 random", f"{(chosen > random[0]).sum()} of {len(chosen)}")
    equivalent = np.interp(chosen.mean(), np.mean(random, axis=1), RANDOM_SIZES)
    print_row("random labels with the same score", f"{equivalent:.0f}")


def figures(sample):
    return [
        *map(sample.share, range(CLASS_COUNT)),
        sample.overall_accuracy(),
        *map(sample.users_accuracy, range(CLASS_COUNT)),
        *map(sample.producers_accuracy, range(CLASS_COUNT)),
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
    census = StratifiedSample(strata=mapped, mapped=mapped, truth=np.eye(CLASS_COUNT)[truth], areas=np.bincount(mapped))
    true_values = np.array([estimate.value for estimate in figures(census)])
    members = [np.flatnonzero(mapped == index) for index in range(CLASS_COUNT)]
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


def block_districts(years):
    """The districts of blocks_year.tif as polygons, and each one's true share of each class."""
    with rasterio.open(SAO_PAULO / "blocks_district.tif") as raster:
        numbers = raster.read(1) * (years > 0)
        patches = rasterio.features.shapes(numbers, numbers > 0, transform=raster.transform)
        features = [{"geometry": shape, "properties": {"district": number}} for shape, number in patches]
        zones = gpd.GeoDataFrame.from_features(features, raster.crs).dissolve("district")
    classes = Breaks.parse(BLOCK_BREAKS).classify(years[numbers > 0])
    return zones, pd.crosstab(numbers[numbers > 0], classes, normalize="index").to_numpy()


def district_tables(args):
    """Intervals and errors of the districts' shares, from random shots."""
    with rasterio.open(SAO_PAULO / "blocks_year.tif") as raster:
        years = raster.read(1)
    zones, truth = block_districts(years)
    print_row("draw", "truth inside the 90% interval", "mean width", "mean error", "of counted pixels", "ratio")
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        AgeModel(breaks=BLOCK_BREAKS, workers=args.workers, quiet=True) as model,
    ):
        for draw in range(args.first_seed, args.first_seed + args.draws):
            rows, cols = np.random.default_rng(draw).choice(np.argwhere(years), args.shots, replace=False).T
            points = gpd.points_from_xy(*rasterio.transform.xy(raster.transform, rows, cols), crs=raster.crs)
            shots = gpd.GeoDataFrame({"year": years[rows, cols]}, geometry=points)
            model.fit(SAO_PAULO / "city.tif", shots, mask=raster.name)
            table = summarise(write_map(model.predict(), Path(folder, f"age{draw}.tif")), zones).table
            low, estimated, high, counted = (
                table.filter(regex=f"^class.+_share{end}$").to_numpy() for end in ("_low", "", "_high", "_as_mapped")
            )
            inside = ((low <= truth) & (truth <= high)).mean()
            error = abs(estimated - truth).mean()
            counted_error = abs(counted - truth).mean()
            results.append([inside, (high - low).mean(), error, counted_error, error / counted_error])
            print_row(draw, *results[-1])
    print_row("mean", *np.mean(results, axis=0))


def write_footprints(age_map, path, count):
    """Houses of 12 x 16 m on mapped pixels."""
    rng = np.random.default_rng(0)
    with rasterio.open(age_map) as raster:
        rows, cols = rng.permutation(np.argwhere(raster.read(1)))[:count].T
        x, y = np.array(raster.xy(rows, cols)) + rng.uniform(-15, 15, (2, count))
        gpd.GeoDataFrame(geometry=shapely.box(x, y, x + 12, y + 16), crs=raster.crs).to_file(path)


def footprints(args):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = MapFiles(folder / "age.tif")
        map_city(SAO_PAULO / "city.tif", SAO_PAULO / "shots.gpkg", files.classes, breaks=BREAKS, quiet=True)
        write_footprints(files.classes, folder / "footprints.gpkg", args.footprints)

        start = time.perf_counter()
        summarise(files.classes, folder / "footprints.gpkg", folder / "out.gpkg")
        ours = time.perf_counter() - start

        zones = gpd.read_file(folder / "footprints.gpkg")
        settings = {"output": "pandas", "strategy": "raster-sequential"}
        start = time.perf_counter()
        exact_extract(files.classes, zones, ["count", "unique", "frac"], **settings)
        exact_extract([files.raster("probability"), files.raster("confidence")], zones, "mean", **settings)
        theirs = time.perf_counter() - start
    print_row(
        f"{args.footprints:,} footprints",
        f"summarise {ours:.1f} s",
        f"exactextract alone {theirs:.1f} s",
        f"{ours / theirs:.2f}x",
    )


def main():
    checks = {check.__name__: check for check in (suggestions, coverage, district_tables, footprints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0, help="tune on 100 and up")
    parser.add_argument("--with-source", action="store_true")
    parser.add_argument("--swapped", action="store_true", help="suggest in the source's districts")
    parser.add_argument("--samples", type=int, default=300)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--shots", type=int, default=800)
    parser.add_argument("--footprints", type=int, default=500_000)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    for name in args.checks:
        checks[name](args)


if __name__ == "__main__":
    main()
