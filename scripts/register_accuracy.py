"""Hide some of a real register's years, date the buildings, and score the hidden ones.

python scripts/register_accuracy.py city.tif lots.gpkg ano_construcao --known 200 2000 0.5
python scripts/register_accuracy.py city.tif lots.gpkg ano_construcao --blank "distrito in ('SE', 'MORUMBI')"
"""

import argparse

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import bldage_map


def score(city: str, register: gpd.GeoDataFrame, years: pd.Series, is_known: np.ndarray, breaks: str) -> dict:
    given = register[["geometry"]].assign(year_built=years.where(is_known))
    hidden = bldage_map.date_buildings(city, given, breaks=breaks, quiet=True).buildings[~is_known]
    truth = years[~is_known]
    known_years = years[is_known].to_numpy()
    centres = register.centroid.get_coordinates()
    _, nearest = KDTree(centres[is_known]).query(centres[~is_known], k=5)
    return {
        "estimate": (truth - hidden.age_year).abs().mean(),
        "five nearest": (truth - np.median(known_years[nearest], axis=1)).abs().mean(),
        "median year": (truth - np.median(known_years)).abs().mean(),
        "in range": truth.between(hidden.age_year_low, hidden.age_year_high).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("city", "register", "year_field"):
        parser.add_argument(name)
    parser.add_argument("--known", type=float, nargs="*", default=[], help="counts, or shares, to keep at random")
    parser.add_argument("--blank", nargs="*", default=[], help="pandas expressions that pick the buildings to hide")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--breaks", default="1965,1984,1997")
    arguments = parser.parse_args()
    register = gpd.read_file(arguments.register)
    register = register[register[arguments.year_field].between(1800, 2021)].reset_index(drop=True)
    years = register[arguments.year_field]

    turns = [np.random.default_rng(draw).permutation(len(years)).argsort() for draw in range(arguments.draws)]
    cases = {expression: [~register.eval(expression).to_numpy(bool)] for expression in arguments.blank}
    for known in arguments.known:
        count = int(known * len(years) if known < 1 else known)
        cases[f"{count:,} known"] = [turn < count for turn in turns]
    for name, draws in cases.items():
        scores = pd.DataFrame(score(arguments.city, register, years, is_known, arguments.breaks) for is_known in draws)
        print(name, scores.mean().round(2).to_dict(), flush=True)


if __name__ == "__main__":
    main()
