"""How the default recipe fares on São Paulo when things go wrong, and whether its confidence can be trusted."""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from common import BREAKS, CLASS_COUNT, districts, known_city, print_row
from scipy.stats import rankdata

from bldage_map import AgeModel, evaluate
from bldage_map.assessment.draws import card_draw, spatial_folds
from bldage_map.decision.validation import class_f1, confusion
from bldage_map.recipes import SourceSettings, load_recipe
from bldage_map.settings.breaks import Breaks


def open_model(args, recipe=None, class_shares=None):
    return AgeModel(recipe or args.recipe[0], BREAKS, class_shares=class_shares, workers=args.workers, quiet=True)


def rewritten(path, folder, change):
    """A copy of a year raster whose labelled values have gone through `change`."""
    with rasterio.open(path) as raster:
        years = raster.read(1)
        profile = raster.profile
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


def macro_f1(truth, mapped):
    return class_f1(confusion(truth, mapped, CLASS_COUNT)).mean()


def print_scores(name, score, args):
    """The mean of `score(n, draw)` for each number of shots, and over them all."""
    means = [np.mean([score(n, draw) for draw in args.draws]) for n in args.n]
    print_row(name, *means, np.mean(means))


def score_among_shots(known, model, n, draw, spoil=None):
    truth = known.truth.classes
    picked = card_draw(truth, n, draw)
    shots = known.shots(picked)
    if spoil:
        shots = replace(shots, classes=spoil(truth[picked], draw)[np.argsort(picked)])
    mapped = known.map(model, shots)["age_class"].astype(int) - 1
    return macro_f1(np.delete(truth, picked), np.delete(mapped, picked))


def score_from_afar(known, model, n, draw):
    return macro_f1(known.truth.classes, known.map_from_afar(model, n, draw)["age_class"].astype(int) - 1)


def thinned(args, folder):
    city, truth, options = districts()
    truth = rewritten(truth, folder, swap_commonest_and_rarest)
    evaluation = evaluate(
        city,
        truth,
        recipes=args.recipe,
        shots_per_class=args.n,
        draws=len(args.draws),
        first_draw=args.draws[0],
        spatial_draws=0,
        quiet=True,
        workers=args.workers,
        **options,
    )
    for recipe, result in zip(args.recipe, evaluation.recipes, strict=True):
        print_row(f"thinned, {recipe}", *(score.macro_f1 for score in result.random), result.mean_macro_f1)


def spatial(args, _):
    for recipe in args.recipe:
        with open_model(args, recipe) as model:
            known = known_city(model, *districts())
            print_scores(f"spatial folds, {recipe}", partial(score_from_afar, known, model), args)


def shuffled(args, folder):
    city, truth, options = districts()
    options["source_labels"] = rewritten(options["source_labels"], folder, np.random.default_rng(0).permutation)
    whole = load_recipe(args.recipe[0])
    recipes = {"shuffled source": whole, "no source": whole.but(source=SourceSettings(use=False))}
    for name, recipe in recipes.items():
        with open_model(args, recipe) as model:
            known = known_city(model, city, truth, options)
            print_scores(name, partial(score_among_shots, known, model), args)


def mislabel_a_tenth(classes, draw):
    rng = np.random.default_rng(draw)
    wrong = rng.permutation(len(classes)) < len(classes) / 10
    return (classes + wrong * rng.integers(1, CLASS_COUNT, len(classes))) % CLASS_COUNT


def mislabelled(args, _):
    with open_model(args) as model:
        score = partial(score_among_shots, known_city(model, *districts()), model)
        print_scores("a tenth mislabelled", partial(score, spoil=mislabel_a_tenth), args)
        print_scores("clean shots", score, args)


def auc_and_calibration_error(confidence, right):
    hits = right.sum()
    misses = len(right) - hits
    auc = (rankdata(confidence)[right].sum() - hits * (hits + 1) / 2) / (hits * misses)
    bins = np.minimum(confidence * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
    return auc, error


def confidence_of(known, model, n, draw, away):
    truth = known.truth.classes
    folds = spatial_folds(*known.positions) if away else np.zeros(len(truth))
    confidence = []
    right = []
    for fold in np.unique(folds):
        scored = folds == fold
        picked = card_draw(truth, n, draw, among=~scored if away else None)
        scored[picked] = False
        values = known.map(model, known.shots(picked))
        confidence.append(values["confidence"][scored])
        right.append((values["age_class"] == truth + 1)[scored])
    return auc_and_calibration_error(np.concatenate(confidence), np.concatenate(right))


def print_confidence(name, known, model, sizes, draws, away=False):
    figures = [np.mean([confidence_of(known, model, n, draw, away) for draw in draws], axis=0) for n in sizes]
    print_row(f"AUC / calibration error, {name}", *(f"{auc:.3f} / {error:.3f}" for auc, error in figures))


def confidence(args, _):
    with open_model(args) as model:
        known = known_city(model, *districts())
        with open_model(args, class_shares=known.truth.per_class(CLASS_COUNT)) as informed:
            print_confidence("shares given", known, informed, args.n, args.draws)
        print_confidence("shares estimated", known, model, args.n, args.draws)
        print_confidence("districts with no shot", known, model, args.n, args.draws[:1], away=True)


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
