"""How the default recipe fares on São Paulo when things go wrong, and whether its confidence can be trusted."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from bldage_map.assessment.testbed import open_testbed
from common import BREAKS, districts, print_row
from scipy.stats import rankdata

from bldage_map import evaluate
from bldage_map.assessment.draws import card_draw, spatial_folds
from bldage_map.assessment.evaluation import spatial_confusion
from bldage_map.decision.validation import class_f1, confusion
from bldage_map.recipes import Source, load_recipe
from bldage_map.settings.breaks import Breaks


def rewritten(path, folder, change):
    """A copy of a year raster whose labelled values have gone through `change`."""
    with rasterio.open(path) as raster:
        years, profile = raster.read(1), raster.profile
    years[years > 0] = change(years[years > 0])
    with rasterio.open(folder / path.name, "w", **profile) as raster:
        raster.write(years, 1)
    return folder / path.name


def swap_commonest_and_rarest(years):
    classes = Breaks.parse(BREAKS).classify(years)
    sizes = np.bincount(classes)
    wanted = sizes.copy()
    wanted[[sizes.argmin(), sizes.argmax()]] = sizes.max(), sizes.min()
    kept = (wanted / sizes) / (wanted / sizes).max()
    return years * (np.random.default_rng(0).random(len(years)) < kept[classes])


def macro_f1(bed, method, sizes, draws, spoil=None):
    def score(n, draw):
        picked = card_draw(bed.truth.classes, n, draw)
        mapped = bed.run(method, picked, spoil and spoil(bed.truth.classes[picked], draw)).classes
        return class_f1(confusion(np.delete(bed.truth.classes, picked), np.delete(mapped, picked), 4)).mean()

    scores = [np.mean([score(n, draw) for draw in draws]) for n in sizes]
    return *scores, np.mean(scores)


def thinned(args, folder):
    city, truth, options = districts()
    truth = rewritten(truth, folder, swap_commonest_and_rarest)
    settings = {"shots_per_class": args.n, "draws": len(args.draws), "first_draw": args.draws[0], "spatial_draws": 0}
    for recipe in args.recipe:
        (result,) = evaluate(
            city, truth, recipes=[recipe], quiet=True, workers=args.workers, **settings, **options
        ).recipes
        print_row(f"thinned, {recipe}", *(score.macro_f1 for score in result.random), result.mean_macro_f1)


def spatial(args, _):
    city, truth, options = districts()
    with open_testbed(city, truth, [], options | {"workers": args.workers}) as bed:
        for recipe in args.recipe:
            method = bed.prepare(load_recipe(recipe))
            scores = [
                np.mean([class_f1(spatial_confusion(bed, method, n, draw)).mean() for draw in args.draws])
                for n in args.n
            ]
            print_row(f"spatial folds, {recipe}", *scores, np.mean(scores))


def shuffled(args, folder):
    (city, truth, options), recipe = districts(), load_recipe(args.recipe[0])
    options["source_labels"] = rewritten(options["source_labels"], folder, np.random.default_rng(0).permutation)
    with open_testbed(city, truth, [], options | {"workers": args.workers}) as bed:
        print_row("shuffled source", *macro_f1(bed, bed.prepare(recipe), args.n, args.draws))
        print_row(
            "no source", *macro_f1(bed, bed.prepare(replace(recipe, source=Source(use=False))), args.n, args.draws)
        )


def mislabelled(args, _):
    def spoil(classes, draw):
        rng = np.random.default_rng(draw)
        wrong = rng.permutation(len(classes)) < len(classes) / 10
        return (classes + wrong * rng.integers(1, 4, len(classes))) % 4

    city, truth, options = districts()
    with open_testbed(city, truth, [], options | {"workers": args.workers}) as bed:
        method = bed.prepare(load_recipe(args.recipe[0]))
        print_row("a tenth mislabelled", *macro_f1(bed, method, args.n, args.draws, spoil))
        print_row("clean shots", *macro_f1(bed, method, args.n, args.draws))


def auc_and_calibration_error(confidence, right):
    ranks, hits = rankdata(confidence), right.sum()
    bins = np.minimum(confidence * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
    return (ranks[right].sum() - hits * (hits + 1) / 2) / (hits * (~right).sum()), error


def confidence_of(bed, method, n, draw, shares, away):
    truth = bed.truth.classes
    folds = spatial_folds(*np.divmod(bed.truth.pixels, bed.grid.width)) if away else np.zeros(len(truth))
    confidence, right = [], []
    for fold in np.unique(folds):
        picked, scored = card_draw(truth, n, draw, folds != fold if away else None), folds == fold
        outcome, scored[picked] = bed.run(method, picked, known_shares=shares), False
        confidence.append(outcome.confidence[scored])
        right.append((outcome.classes == truth)[scored])
    return auc_and_calibration_error(np.concatenate(confidence), np.concatenate(right))


def confidence(args, _):
    city, truth, options = districts()
    with open_testbed(city, truth, [], options | {"workers": args.workers}) as bed:
        method, known = (
            bed.prepare(load_recipe(args.recipe[0])),
            np.bincount(bed.truth.classes) / len(bed.truth.classes),
        )
        cases = (
            ("shares given", known, False),
            ("shares estimated", None, False),
            ("districts with no shot", None, True),
        )
        for name, shares, away in cases:
            draws = args.draws[:1] if away else args.draws
            figures = [
                np.mean([confidence_of(bed, method, n, draw, shares, away) for draw in draws], axis=0) for n in args.n
            ]
            print_row(f"AUC / calibration error, {name}", *(f"{auc:.3f} / {error:.3f}" for auc, error in figures))


def main():
    checks = {check.__name__: check for check in (thinned, spatial, shuffled, mislabelled, confidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--recipe", nargs="+", default=["final2-plus"])
    parser.add_argument("--n", type=int, nargs="+", default=[5, 25, 50, 100, 200])
    parser.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2, 3, 4], help="consecutive; tune on 100 and up")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    print_row("macro F1 at n =", *args.n, "mean")
    for name in args.checks:
        with tempfile.TemporaryDirectory() as folder:
            checks[name](args, Path(folder))


if __name__ == "__main__":
    main()
