"""The year raster, and the wrong maps that the year model must not make. Simulated cities only check for harm."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio

from bldage_map import AgeModel, evaluate, suggest
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID, TEMPERATE
from tests.support import YEARS, answered, names, read, run, write_raster

ANNUAL = range(1984, 2026)


def shots_among(city, allowed, count, seed=0, label=int):
    pixels = np.random.default_rng(seed).choice(np.flatnonzero(allowed), count, replace=False)
    years = [label(year) for year in city.town.year.ravel()[pixels]]
    return gpd.GeoDataFrame({"year": years}, geometry=gpd.points_from_xy(*city.grid.centres(pixels)), crs=city.grid.crs)


def mapped_from(city, shots, folder, counts=None, mask=None, **settings):
    stack = write_raster(folder / "city.tif", city.counts if counts is None else counts, names(city.years), city.grid)
    mask = write_raster(
        folder / "mask.tif", (city.town.built if mask is None else mask).astype("uint8"), grid=city.grid
    )
    return AgeModel(quiet=True, **settings).fit(stack, shots, mask=mask).predict().compute()


def share_right(result, city, where, breaks=None):
    return (result.age_class.values == Breaks.parse(breaks).classify(city.town.year) + 1)[where].mean()


def test_the_year_raster_agrees_with_the_classes_the_shots_and_the_truth(mapped, city):
    with rasterio.open(MapFiles(mapped.path).raster("year")) as raster:
        assert (raster.dtypes, raster.nodata) == (("uint16",) * 3, 0)
        assert [name.split()[0] for name in raster.descriptions] == ["Median", "Earliest", "Latest"]
        year, low, high = raster.read()
        shots = gpd.read_file(city.shots)
        assert [list(values) for values in raster.sample(shots.get_coordinates().to_numpy())] == [
            [built] * 3 for built in shots.year
        ]
    classes = read(mapped.path).astype(int)
    assert np.array_equal(year > 0, classes > 0)
    assert ((low <= year) & (year <= high)).all()
    firsts, lasts = Breaks().bounds(YEARS[-1])
    assert ((low <= lasts[classes - 1]) & (high >= firsts[classes - 1]))[classes > 0].all()
    truth = read(city.truth)
    assert 0.7 < ((low <= truth) & (truth <= high))[(truth > 0) & (classes > 0)].mean() < 0.92


def test_the_summary_and_evaluate_give_the_error_in_years(city, tmp_path):
    assert "years on average" in run("--city", city.city, "--shots", city.shots, "-o", tmp_path / "a.tif").stdout
    settings = {"shots_per_class": [3, 60], "draws": 1, "spatial_draws": 0, "quiet": True}
    few, many = evaluate(city.city, city.truth, **settings).recipes[0].random
    assert 0 < many.year_error < few.year_error
    assert 0.7 < many.in_range < 0.9


def test_decades_that_span_classes_teach_and_are_kept(simulated, tmp_path):
    built = simulated.town.built
    breaks = (1954, 1985, 2005)
    years = shots_among(simulated, built, 150)
    decades = years.assign(year=[f"{year // 10 * 10}s" for year in years.year])
    by_years, by_decades = (mapped_from(simulated, shots, tmp_path, breaks=breaks) for shots in (years, decades))
    assert share_right(by_decades, simulated, built, breaks) > share_right(by_years, simulated, built, breaks) - 0.05
    for point, year in zip(years.geometry, years.year, strict=True):
        pixel = by_decades.sel(x=point.x, y=point.y, method="nearest")
        assert year // 10 * 10 <= pixel.year_low <= pixel.year_high <= year // 10 * 10 + 9


def test_shots_that_all_span_classes_make_a_map(simulated, tmp_path):
    def vague(year):
        return "before 1970" if year < 1970 else "1970 onwards"

    built = simulated.town.built
    result = mapped_from(simulated, shots_among(simulated, built, 100, label=vague), tmp_path)
    assert ((result.year.values < 1970) == (simulated.town.year < 1970))[built].mean() > 0.75


def test_sixteen_classes(simulated, tmp_path):
    breaks = range(1910, 2015, 7)
    built = simulated.town.built
    result = mapped_from(simulated, shots_among(simulated, built, 300), tmp_path, breaks=breaks)
    assert result.sizes["period"] == 16
    assert share_right(result, simulated, built, breaks) > 0.3


def test_what_the_imagery_cannot_show_widens_the_range_and_lowers_the_confidence(simulated, tmp_path):
    is_east = np.indices(simulated.town.year.shape)[1] > 64
    counts = simulated.counts.copy()
    counts[1:, :, is_east] = 0
    result = mapped_from(simulated, shots_among(simulated, simulated.town.built & ~is_east, 100), tmp_path, counts)
    east, west = (side & (result.age_class.values > 0) for side in (is_east, ~is_east))
    assert result.confidence.values[east].mean() == pytest.approx(share_right(result, simulated, east), abs=0.13)
    width = (result.year_high - result.year_low).values
    assert width[east].mean() > 1.8 * width[west].mean()


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_the_city_lacks_is_not_mapped(simulated, tmp_path, seed):
    is_new = simulated.town.year > 1984
    result = mapped_from(simulated, shots_among(simulated, is_new, 15, seed), tmp_path, mask=is_new)
    assert (result.age_class.values[is_new] <= 2).mean() < 0.03


@pytest.mark.parametrize("climate", [ARID, TEMPERATE])
def test_scars_date_new_buildings_on_open_land(tmp_path, climate):
    city = simulate_city(ANNUAL, Breaks(), shape=(100, 100), climate=climate, seed=21)
    on_open_land = (city.town.year > 1990) & (city.town.year == city.town.first_year)
    shots = shots_among(city, city.town.built, 150)

    def within_two_years(recipe):
        result = mapped_from(city, shots, tmp_path, recipe=recipe)
        return (np.abs(result.year.values - city.town.year) <= 2)[on_open_land].mean()

    assert within_two_years(None) > 0.7 > within_two_years({"extends": "final2-plus", "years": {"scars": False}})


@pytest.fixture(scope="module")
def sao_paulo(real_data):
    folder = real_data / "sao_paulo"

    def classes(seed):
        model = AgeModel(breaks=(1965, 1984, 1997), seed=seed, quiet=True)
        return model.fit(folder / "city.tif", folder / "shots.gpkg").predict()[["age_class", "confidence"]].compute()

    return classes(0), classes(1)


def test_another_seed_changes_little_of_sao_paulo(sao_paulo):
    first, second = (result.age_class.values for result in sao_paulo)
    assert (first != second)[first > 0].mean() < 0.05


def test_sao_paulos_centre_and_east_are_not_mapped_as_new(sao_paulo, real_data):
    classes = sao_paulo[0].age_class.values
    blocks = read(real_data / "sao_paulo" / "blocks_year.tif") > 0
    assert (classes[:, 1200:] == 4)[blocks[:, 1200:]].mean() < 0.25
    assert (classes[700:770, 610:680] == 4).mean() < 0.05


def test_the_learnt_share_rises_with_the_true_score_over_rounds_of_labelling(real_data, tmp_path):
    folder = real_data / "sao_paulo"
    inputs = {"mask": folder / "target_year.tif", "breaks": (1965, 1984, 1997), "quiet": True}
    years = read(folder / "target_year.tif")
    model = AgeModel(breaks=inputs["breaks"], quiet=True)
    rounds, learnt, errors = [], [], []
    for number, count in enumerate((15, 45, 140, 400)):
        places = suggest(folder / "city.tif", rounds, count=count, output=tmp_path / f"{number}.gpkg", **inputs)
        rounds.append(answered(places.path, folder / "target_year.tif"))
        model.fit(folder / "city.tif", rounds, mask=inputs["mask"])
        learnt.append(model.record.learnt_share)
        errors.append(np.abs(model.values_at(np.flatnonzero(years))["year"] - years[years > 0].astype(int)).mean())
    assert learnt == sorted(learnt)
    assert np.corrcoef(learnt, errors)[0, 1] < -0.9
