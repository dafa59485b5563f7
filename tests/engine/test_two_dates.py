"""A stack of two dates is enough for every recipe."""

import numpy as np
import pytest

from bldage_map import map_city
from tests.support import YEARS, names, read, write_raster


@pytest.fixture(scope="module")
def two_dates(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("two") / "city.tif"
    return write_raster(path, simulated.counts[[0, -1]], names([YEARS[0], YEARS[-1]]), simulated.grid)


@pytest.mark.parametrize("recipe", ["final2-plus", "retrained", "nearest-mean", "nearest-mean-mahalanobis"])
def test_two_dates_tell_the_newer_buildings_from_the_older(city, two_dates, tmp_path, recipe):
    made = map_city(two_dates, city.shots, tmp_path / "age.tif", recipe=recipe, mask=city.truth, quiet=True)
    classes = read(made.path)
    years = read(city.truth)
    older = classes[(years > 0) & (years <= 1984) & (classes > 0)]
    newer = classes[(years > 1990) & (classes > 0)]
    assert np.mean(newer > 2) > np.mean(older > 2) + 0.3
    assert "nan" not in next(tmp_path.glob("*.html")).read_text(encoding="utf-8").split()
