"""`inspect` stops on whatever a run would stop on, in the run's own words."""

import geopandas as gpd
import numpy as np
import pytest

from bldage_map import InputError, inspect_city, map_city
from tests.support import YEARS, names, read, run, write_raster


def stack_with(simulated, folder, change, name="changed.tif"):
    counts = simulated.counts.copy()
    change(counts)
    return write_raster(folder / name, counts, names(YEARS), simulated.grid, nodata=0)


def mask_over_a_gap(city, simulated, folder):
    mask = np.zeros(simulated.counts.shape[2:], "uint8")
    mask[:10] = 1
    stack = stack_with(simulated, folder, lambda counts: counts[..., :10, :].fill(0))
    return {"city": stack, "mask": write_raster(folder / "mask.tif", mask, grid=simulated.grid)}


def nothing_built(city, simulated, folder):
    def afforest(counts):
        counts[:] = np.array([8000, 8800, 8200, 20000, 13000, 9500])[:, None, None]

    return {"city": stack_with(simulated, folder, afforest)}


def one_year_with_data(city, simulated, folder):
    return {"city": stack_with(simulated, folder, lambda counts: counts[:-1].fill(0))}


def source_seen_in_one_class(city, simulated, folder):
    def hide(counts):
        counts[..., read(city.truth) <= 2004] = 0

    return {"source": stack_with(simulated, folder, hide), "source_labels": city.truth}


def one_class_and_no_source(city, simulated, folder):
    return {"shots": gpd.read_file(city.shots).query("year > 2004"), "recipe": "nearest-mean"}


def recipe_that_needs_a_source(city, simulated, folder):
    return {"recipe": "zero-shot"}


def too_few_shares(city, simulated, folder):
    return {"class_shares": "50,50"}


@pytest.mark.parametrize(
    "fault",
    [
        mask_over_a_gap,
        nothing_built,
        one_year_with_data,
        source_seen_in_one_class,
        one_class_and_no_source,
        recipe_that_needs_a_source,
        too_few_shares,
    ],
)
def test_what_stops_a_run_is_a_problem(fault, city, simulated, tmp_path):
    inputs = {"city": city.city, "shots": city.shots} | fault(city, simulated, tmp_path)
    with pytest.raises(InputError) as stopped:
        map_city(**inputs, output=tmp_path / "age.tif", quiet=True)
    assert inspect_city(**inputs).problems == [str(stopped.value)]


def test_imagery_alone_is_not_called_enough_for_a_run(city):
    done = run("inspect", "--city", city.city)
    assert done.returncode == 0
    assert "also needs --shots" in done.stdout
    assert "would stop" not in done.stdout
