"""What each part of the default recipe earns: the change in mean macro F1 without it, or with an alternative."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import districts, print_row

from bldage_map import evaluate
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID, TEMPERATE
from bldage_map.simulate.example import Example, write_city

VARIANTS = {
    "the default": {},
    "contrasts alone": {"features": {"groups": ["contrasts"]}},
    "no source": {"source": {"use": False}},
    "no anchor": {"anchor": False},
    "no boosting on the shots": {"boost": False},
    "classes alone, with no year model": {"years": False, "process": True},
    "no distance kernels": {"years": {"reaches_m": []}},
    "no scars": {"years": {"scars": False}},
    "fixed trust and weights": {"pooling": {"fitted": False}},
    "no smoothing": {"smoothing": False},
    "equal class shares": {"decision": {"estimate_shares": False}},
}


def simulated_city(folder, climate, class_shares, seed):
    folder.mkdir()
    files = Example.inside(folder)
    city = simulate_city(range(1984, 2026), Breaks(), climate=climate, class_shares=class_shares, seed=seed)
    write_city(city, Breaks(), files, shots_per_class=1)
    return files


def simulated_pair(folder):
    source = simulated_city(folder / "arid", ARID, (15, 40, 25, 20), seed=5)
    target = simulated_city(folder / "temperate", TEMPERATE, (45, 25, 22, 8), seed=6)
    return target.city, target.truth, {"source": source.city, "source_labels": source.truth}


def mean_macro_f1(variant, pair, args):
    city, truth, options = pair
    evaluation = evaluate(
        city,
        truth,
        recipes=[{"extends": "final2-plus", **VARIANTS[variant]}],
        shots_per_class=args.n,
        draws=args.draws,
        first_draw=args.first_draw,
        spatial_draws=0,
        quiet=True,
        workers=args.workers,
        **options,
    )
    return evaluation.recipes[0].mean_macro_f1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, nargs="+", default=[5, 50, 200])
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--first-draw", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pairs = (districts(), districts("source", "target"), simulated_pair(Path(folder)))
        print_row("variant", "São Paulo", "districts swapped", "simulated, arid to temperate")
        first, *others = args.only
        baseline = np.array([mean_macro_f1(first, pair, args) for pair in pairs])
        print_row(first, *baseline)
        for variant in others:
            scores = np.array([mean_macro_f1(variant, pair, args) for pair in pairs])
            print_row(variant, *(f"{change:+.3f}" for change in scores - baseline))


if __name__ == "__main__":
    main()
