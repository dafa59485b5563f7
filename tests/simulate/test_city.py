import numpy as np
import pytest

from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city


@pytest.mark.parametrize(
    ("years", "breaks"),
    [((2000, 2001, 2002), (2001,)), ((1985, 2000, 2020), (1900, 1920, 1940, 1960, 1980, 2000, 2019))],
)
def test_any_years_and_breaks_give_every_class(years, breaks):
    town = simulate_city(years, Breaks(breaks)).town
    assert np.bincount(Breaks(breaks).classify(town.year[town.year > 0])).min() > 300
    assert town.year.max() == years[-1]


def test_eras_cluster_and_new_buildings_vary_more():
    city = simulate_city(range(1984, 2026), Breaks())
    built, classes = city.town.year > 0, Breaks().classify(city.town.year)
    assert 0.7 < (classes[1:] == classes[:-1])[built[1:] & built[:-1]].mean() < 0.9
    spread = np.nanstd(np.where(city.counts[:, 3], city.counts[:, 3], np.nan), axis=0)
    assert spread[built & (classes == 3)].mean() > spread[built & (classes == 0)].mean()
