import geopandas as gpd
import numpy as np
import pytest

from bldage_map import InputError, evaluate, map_city
from bldage_map.assessment.draws import card_draw, spatial_folds
from bldage_map.settings.breaks import Breaks
from tests.support import read


def test_a_score_is_that_of_the_real_map_from_the_published_draw(city, simulated, tmp_path):
    pixels = np.flatnonzero(simulated.town.year)
    truth, rng = Breaks().classify(simulated.town.year.ravel()[pixels]) + 1, np.random.default_rng(42 + 1000 * 10 + 3)
    picked = np.concatenate([rng.choice(np.flatnonzero(truth == c), 10, replace=False) for c in range(1, 5)])
    points = gpd.points_from_xy(*simulated.grid.centres(pixels[picked]), crs=simulated.grid.crs)
    result = map_city(
        city.city,
        gpd.GeoDataFrame({"class": truth[picked]}, geometry=points),
        tmp_path / "a.tif",
        mask=city.truth,
        quiet=True,
    )
    y, guess = np.delete(truth, picked), np.delete(read(result.path).ravel()[pixels], picked)
    expected = [2 * ((y == c) & (guess == c)).sum() / ((y == c).sum() + (guess == c).sum()) for c in range(1, 5)]
    (score,) = (
        evaluate(
            city.city,
            city.truth,
            shots_per_class=[10],
            draws=1,
            first_draw=3,
            spatial_draws=0,
            classes_only=True,
            quiet=True,
        )
        .recipes[0]
        .random
    )
    assert score.class_f1 == pytest.approx(expected, abs=1e-3)
    assert np.sum(score.confusion) == len(y)
    assert score.share_error == pytest.approx(np.abs(np.bincount(y) - np.bincount(guess)).sum() / 2 / len(y), abs=1e-3)


def test_spatial_folds_are_compact_and_hold_no_shot():
    rows, cols = np.divmod(np.arange(3600), 60)
    folds = spatial_folds(rows, cols)
    assert len(set(folds)) == 5
    assert (np.diff(folds.reshape(60, 60)) == 0).mean() > 0.95
    assert 2 not in folds[card_draw(cols % 4, 50, 0, among=folds != 2)]


def test_too_few_pixels_for_the_draw_are_refused(city):
    with pytest.raises(InputError, match="smaller `shots_per_class`"):
        evaluate(city.city, city.truth, shots_per_class=[100_000])
