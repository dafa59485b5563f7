import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from bldage_map import InputError, map_city, suggest
from bldage_map.assessment.selection import NOISE, most_informative
from bldage_map.estimators.protocol import Pixels
from bldage_map.settings.breaks import Breaks
from tests.support import answered, read


def test_each_pick_is_the_one_that_lowers_the_variance_most():
    rng = np.random.default_rng(0)
    rows, cols = np.divmod(np.arange(45) * 7, 63)
    pixels = Pixels(features=rng.standard_normal((4, 45), "f4"), rows=5 * rows, cols=cols, prior=np.full((2, 45), 0.5))
    known = list(range(40, 45))

    def covariance_of(first, second):
        return np.exp(-cdist(first.features.T, second.features.T) / 3).astype("f4")

    covariance = covariance_of(pixels, pixels)

    def explained(some):
        across = covariance[some, :40]
        return np.trace(across.T @ np.linalg.solve(covariance[np.ix_(some, some)] + NOISE * np.eye(len(some)), across))

    for pick in most_informative(pixels.take(np.arange(40)), pixels.take(np.array(known)), covariance_of, 6):
        assert pick == max(set(range(40)) - set(known), key=lambda index: explained([*known, index]))
        known.append(pick)


def test_two_rounds_make_a_map(city, tmp_path):
    first = suggest(city.city, count=40, output=tmp_path / "1.gpkg", quiet=True).path
    blank = gpd.read_file(first, layer="to_label")
    assert (len(blank), blank.year.count()) == (40, 0)
    np.testing.assert_allclose(blank.to_crs(4326).get_coordinates(), blank[["longitude", "latitude"]], atol=1e-6)
    with closing(sqlite3.connect(first)) as database:
        assert database.execute(
            "SELECT f_table_name, f_geometry_column, useAsDefault FROM layer_styles ORDER BY update_time"
        ).fetchall() == [("to_label", "geom", 1)]
    filled = answered(first, city.truth)
    assert len(set(Breaks().classify(filled.year[filled.year.str.isdigit()].astype(int)))) == 4
    filled.to_file(first, layer="to_label")
    second = suggest(city.city, first, count=30, output=tmp_path / "2.gpkg", quiet=True).path
    old, new = filled.get_coordinates(), gpd.read_file(second, layer="to_label").get_coordinates()
    assert min(pdist(old).min(), pdist(new).min(), cdist(old, new).min()) >= 90
    result = map_city(city.city, [first, second], tmp_path / "age.tif", quiet=True)
    assert (result.shots.total, result.shots.dropped["no year"]) == (70, 30)
    third = suggest(city.city, [first, second], count=30, output=tmp_path / "3.gpkg", quiet=True).path
    assert cdist(new, gpd.read_file(third, layer="to_label").get_coordinates()).min() > 0
    with pytest.raises(InputError, match="never overwritten"):
        suggest(city.city, count=5, output=first, overwrite=True)
    assert suggest(city.city, count=5, output=second, overwrite=True, quiet=True).points == 5


def test_not_a_building_takes_similar_ground_off_the_map_and_leaves_buildings(mapped, city, simulated, tmp_path):
    before, built = read(mapped.path) > 0, simulated.town.year > 0
    wrong = np.flatnonzero(before & ~built)[::20]
    answers = gpd.GeoDataFrame(
        {"year": "Not a building"},
        range(len(wrong)),
        geometry=gpd.points_from_xy(*simulated.grid.centres(wrong)),
        crs=simulated.grid.crs,
    )
    after = read(map_city(city.city, [city.shots, answers], tmp_path / "age.tif", quiet=True).path) > 0
    assert not after.ravel()[wrong].any()
    assert (before & ~after & ~built).sum() > 2 * len(wrong)
    assert after[before & built].mean() > 0.99


def test_a_source_steers_the_picks(city, tmp_path):
    def picks(name, **source):
        suggest(city.city, count=24, output=tmp_path / name, mask=city.truth, quiet=True, **source)
        return gpd.read_file(tmp_path / name, layer="to_label").geometry.to_wkt().tolist()

    assert picks("taught.gpkg", source=city.city, source_labels=city.truth) != picks("alone.gpkg")
