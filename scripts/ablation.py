"""What each part of the default recipe earns: the change in mean macro F1 without it, or with an alternative."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import districts, print_row

from bldage_map import evaluate
from bldage_map.features.layout import GROUPS
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID, TEMPERATE
from bldage_map.simulate.example import Example, write_city

VARIANTS = {
    "the default": "",
    "with per-year normalisation": "features.level_years = true",
    "with context at radii 1, 3 and 7": f"features.groups = {list(GROUPS[:5])}\nfeatures.radii = [1, 3, 7]",
    "no official features": f"features.groups = {list(GROUPS[1:4])}",
    "no source": "source.use = false",
    "anchor without LightGBM": "anchor.lightgbm = false\nanchor.linear.weight = 0.7",
    "anchor without the discriminant": "anchor.linear = false\nanchor.lightgbm.weight = 1.0",
    "with class-wise covariance alignment": "anchor.linear.alignment_rounds = 2",
    "no boosting on the shots": "boost = false\nprocess.weight = 3.5",
    "no Gaussian process": "process = false\nboost.weight = 1.0",
    "no distance kernel": "process.reaches = []\nprocess.reach_variances = []",
    "fixed trust and weights": "pooling.fitted = false",
    "no smoothing": "smoothing = false",
    "equal class shares": "decision.estimate_shares = false",
}


def simulated_pair(folder):
    cities = []
    for name, climate, shares, seed in (
        ("arid", ARID, (15, 40, 25, 20), 5),
        ("temperate", TEMPERATE, (45, 25, 22, 8), 6),
    ):
        (folder / name).mkdir()
        cities.append(Example.inside(folder / name))
        write_city(
            simulate_city(range(1984, 2026), Breaks(), climate=climate, class_shares=shares, seed=seed),
            Breaks(),
            cities[-1],
            1,
        )
    source, target = cities
    return target.city, target.truth, {"source": source.city, "source_labels": source.truth}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, nargs="+", default=[5, 50, 200])
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--first-draw", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    settings = {"shots_per_class": args.n, "draws": args.draws, "first_draw": args.first_draw, "spatial_draws": 0}
    with tempfile.TemporaryDirectory() as name:
        folder, default = Path(name), None
        pairs = (districts(), districts("source", "target"), simulated_pair(folder))
        print_row("variant", "São Paulo", "districts swapped", "simulated, arid to temperate")
        for variant in args.only:
            (recipe := folder / "variant.toml").write_text(f'extends = "final2-plus"\n{VARIANTS[variant]}\n')
            results = [
                evaluate(city, truth, recipes=[recipe], quiet=True, workers=args.workers, **settings, **options)
                for city, truth, options in pairs
            ]
            scores = np.array([result.recipes[0].mean_macro_f1 for result in results])
            print_row(variant, *(scores if default is None else (f"{change:+.3f}" for change in scores - default)))
            default = scores if default is None else default


if __name__ == "__main__":
    main()
