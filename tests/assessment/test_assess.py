import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from bldage_map import InputError, assess, draw_sample, map_city, summarise
from bldage_map.assessment.estimates import StratifiedSample
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import Breaks
from tests.support import answered, read, run


def test_the_worked_example_of_olofsson_et_al_2014():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, truth = np.divmod(np.repeat(np.arange(16), counts.ravel()), 4)
    areas = 0.09 * np.array([200_000, 150_000, 3_200_000, 6_450_000])
    sample = StratifiedSample(strata=mapped, mapped=mapped, truth=np.eye(4)[truth], areas=areas)
    assert [round(sample.area(i).value) for i in range(4)] == [21158, 11686, 285770, 581386]
    assert [round(sample.users_accuracy(i).value, 2) for i in range(4)] == [0.88, 0.73, 0.93, 0.96]
    assert [round(sample.producers_accuracy(i).value, 2) for i in range(4)] == [0.75, 0.85, 0.93, 0.96]
    assert round(sample.overall_accuracy().value, 2) == 0.95
    # With a hundred times the points, the intervals become the paper's normal ones, at a tenth of their width.
    large = StratifiedSample(
        strata=mapped.repeat(100), mapped=mapped.repeat(100), truth=np.eye(4)[truth.repeat(100)], areas=areas
    )
    widths = [large.area(i).high - large.area(i).low for i in range(4)]
    assert 5 * np.array(widths) == pytest.approx([6158, 3756, 15510, 16282], rel=0.06)


@pytest.mark.parametrize("size", [10, 100])
def test_intervals_hold_a_rare_class_that_hides_in_a_large_stratum(size):
    chances = np.array([[0.9, 0.1], [0.01, 0.99]])
    areas = np.array([0.05, 0.95])
    mapped = np.arange(2).repeat(size)
    rng = np.random.default_rng(0)
    share = areas @ chances[:, 0]
    held = []
    for _ in range(200):
        truth = (rng.random(2 * size) > chances[mapped, 0]).astype(int)
        sample = StratifiedSample(strata=mapped, mapped=mapped, truth=np.eye(2)[truth], areas=areas)
        pairs = ((sample.share(0), share), (sample.producers_accuracy(0), 0.045 / share))
        held.append([estimate.low <= value <= estimate.high for estimate, value in pairs])
    assert np.mean(held, axis=0).min() >= 0.93


@pytest.fixture
def sample(age_map, city, tmp_path):
    return answered(draw_sample(age_map, tmp_path / "check.gpkg", count=600).path, city.truth)


def test_a_sample_is_stratified_and_its_intervals_hold_the_truth(age_map, sample, city):
    classes, years = read(age_map), read(city.truth)
    assert sample.stratum.value_counts().tolist() == [150] * 4
    assert sample.groupby("stratum").stratum_ha.first().tolist() == pytest.approx(
        0.09 * np.bincount(classes.ravel())[1:], rel=2e-3
    )
    result, truth = assess(age_map, sample), np.where(years > 0, Breaks().classify(years), 4)[classes > 0]
    assert (result.random_sample, result.warnings, result.points + result.left_out.get("trained the map", 0)) == (
        True,
        [],
        600,
    )
    for index, estimate in enumerate(entry.share for entry in result.classes):
        assert estimate.value == pytest.approx((truth == index).mean(), abs=1.5 * estimate.margin)
    assert result.overall_accuracy.value == pytest.approx(
        (truth == classes[classes > 0] - 1).mean(), abs=1.5 * result.overall_accuracy.margin
    )


def test_the_design_survives_a_spreadsheet(age_map, sample, tmp_path):
    pd.DataFrame(sample.drop(columns="geometry")).to_csv(tmp_path / "check.csv", sep=";", decimal=",", index=False)
    printed = json.loads(run("assess", age_map, "--reference", tmp_path / "check.csv", "--json").stdout)
    assert (printed["random_sample"], printed["overall_accuracy"]["value"]) == (
        True,
        assess(age_map, sample).overall_accuracy.value,
    )


def test_blank_and_deleted_rows_are_non_response(age_map, sample):
    sample.loc[:49, "year"] = None
    result = assess(age_map, sample[:-30])
    assert result.non_response == 80
    assert "blank or left out" in result.warnings[0]


def test_points_that_trained_the_map_are_left_out(age_map, sample, city):
    with pytest.raises(InputError, match="48 trained the map"):
        assess(age_map, city.shots)
    map_city(
        city.city,
        [city.shots, sample[:40], sample[sample.year == "not a building"]],
        age_map,
        overwrite=True,
        quiet=True,
    )
    result = assess(age_map, sample)
    assert result.left_out["trained the map"] >= 40
    assert (sample.year == "not a building").any() and not np.array(result.confusion)[:, -1].any()
    assert "another map" in result.warnings[0]


def test_other_points_are_flagged_and_never_displace_a_random_sample(age_map, sample, city):
    picked = gpd.GeoDataFrame(sample[["year", "geometry"]][:200])
    assert "not a random sample" in assess(age_map, picked).warnings[0]
    assess(age_map, sample)
    assert not assess(age_map, city.truth).random_sample
    assert json.loads(MapFiles(age_map).assessment.read_text())["random_sample"]


def test_an_assessment_stays_only_with_the_same_map(age_map, sample, city):
    assess(age_map, sample)
    map_city(city.city, city.shots, age_map, overwrite=True, quiet=True)
    assert "Share adjusted" in MapFiles(age_map).report.read_text("utf-8")
    map_city(city.city, city.shots, age_map, seed=1, overwrite=True, quiet=True)
    assert not MapFiles(age_map).assessment.exists()


def test_other_rasters_are_not_maps(age_map, city):
    for path in (city.truth, MapFiles(age_map).confidence):
        with pytest.raises(InputError, match="not a class map"):
            assess(path, city.shots)


def test_a_remote_map_is_refused_without_its_token(city):
    with pytest.raises(InputError, match=r"age\.tif is remote"):
        assess("http://127.0.0.1/age.tif?sig=SECRET", city.shots)


def test_a_thin_stratum_is_named_by_its_class(age_map, sample):
    sample = sample[sample.stratum > 1].assign(map_run="another")
    sample.loc[sample.stratum == 3, "year"] = None
    with pytest.raises(InputError, match="0 usable points in mapped class 3"):
        assess(age_map, sample)


def in_decades(sample):
    return sample.assign(year=sample.year.str.replace(r"\d$", "0s", regex=True))


def everywhere():
    return gpd.GeoDataFrame(geometry=[shapely.box(-180, -90, 180, 90)], crs=4326)


def test_answers_in_decades_are_all_used(age_map, sample):
    exact = assess(age_map, sample)
    result = assess(age_map, in_decades(sample))
    assert (result.points, result.left_out) == (exact.points, exact.left_out)
    assert result.spanning_classes > 60 and "span a class break" in result.warnings[0]
    assert np.sum(result.confusion, axis=1).tolist() == np.sum(exact.confusion, axis=1).tolist()
    for rough, fine in zip(result.classes[:-1], exact.classes[:-1], strict=True):
        assert rough.share.value == pytest.approx(fine.share.value, abs=0.04)
        assert rough.share.low <= fine.share.low + 0.003 and fine.share.high - 0.003 <= rough.share.high


@pytest.mark.parametrize("answer", ["1980-2010", "after 1975", "before 2000"])
@pytest.mark.parametrize("as_footprints", [False, True])
def test_a_class_that_only_ranges_reach_keeps_its_area(age_map, sample, answer, as_footprints):
    sample["year"] = answer
    if as_footprints:
        sample = gpd.GeoDataFrame(sample[["year"]], geometry=sample.buffer(10))
    result = assess(age_map, sample)
    share = result.classes[2].share
    assert result.spanning_classes == result.points > 550
    assert share.low == 0 and 0.05 < share.value < 0.95 and share.high == 1


@pytest.mark.parametrize("answer", ["road", "85", "31121", "198"])
def test_an_unreadable_answer_stops_the_run_and_is_named(age_map, sample, tmp_path, answer):
    sample.loc[[6, 40], "year"] = answer
    sample[3:].to_file(tmp_path / "answers.gpkg")
    done = run("assess", age_map, "--reference", tmp_path / "answers.gpkg")
    assert done.returncode == 2
    assert f"point 7 ('{answer}'), point 41 ('{answer}')" in done.stderr
    assert not MapFiles(age_map).assessment.exists()


def test_unreadable_answers_stop_other_points_but_not_footprints(age_map, sample):
    sample.loc[6, "year"] = "road"
    with pytest.raises(InputError, match=r"feature 7 \('road'\)"):
        assess(age_map, sample[["year", "geometry"]])
    footprints = gpd.GeoDataFrame(sample[["year"]], geometry=sample.buffer(10))
    assert assess(age_map, footprints).left_out["unreadable year"] == 1


@pytest.mark.parametrize("wrong", [0, 1])
def test_ten_points_a_class_give_wide_intervals_within_bounds(age_map, sample, wrong):
    few = sample.groupby("stratum").head(10).reset_index(drop=True)
    few["year"] = few.stratum.map({1: "1900", 2: "1960", 3: "1990", 4: "2010"})
    few.loc[few.index < wrong, "year"] = "not a building"
    result = assess(age_map, few)
    estimates = [result.overall_accuracy, result.classes[-1].share]
    for entry in result.classes[:-1]:
        estimates += [entry.share, entry.users_accuracy, entry.producers_accuracy]
    assert all(estimate.margin > 0.03 for estimate in estimates)
    assert all(0 <= estimate.low <= estimate.value <= estimate.high <= 1 for estimate in estimates)
    assert f"({result.overall_accuracy.low:.1%} to " in MapFiles(age_map).report.read_text("utf-8")


def test_areas_from_other_points_are_never_called_adjusted(age_map, sample, tmp_path):
    sample[["year", "geometry"]].to_file(tmp_path / "picked.gpkg")
    done = run("assess", age_map, "--reference", tmp_path / "picked.gpkg")
    assert "Overall accuracy" in done.stdout and "adjusted" not in done.stdout
    assert "adjusted" not in MapFiles(age_map).report.read_text("utf-8").lower()
    summary = summarise(age_map, everywhere(), tmp_path / "z.csv")
    assert not summary.adjusted and not any("adjusted" in name for name in summary.table)


def test_an_assessment_with_margins_alone_still_opens(age_map, sample, city, tmp_path):
    result = assess(age_map, sample)
    path = MapFiles(age_map).assessment
    later = {"low", "high", "spanning_classes"}
    content = json.loads(path.read_text(), object_hook=lambda entry: {k: entry[k] for k in entry.keys() - later})
    path.write_text(json.dumps(content | {"overall_accuracy": {"value": 0.9, "margin": 0.2}}))
    map_city(city.city, city.shots, age_map, overwrite=True, quiet=True)
    assert '90.0% <span class="range">(70.0% to 100.0%)' in MapFiles(age_map).report.read_text("utf-8")
    table = summarise(age_map, everywhere(), tmp_path / "z.csv").table
    assert table.class1_m2_adjusted[0] == pytest.approx(1e4 * result.classes[0].hectares.value, rel=1e-3)


def test_without_an_output_the_figures_are_the_same_and_nothing_is_written(age_map, sample, tmp_path, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    monkeypatch.chdir(tmp_path)
    before = files()
    assessment = assess(age_map, sample, save=False)
    summary = summarise(age_map, everywhere())
    assert files() == before
    assert summary.path is None
    assert summary.table.equals(summarise(age_map, everywhere(), "z.csv").table)
    assert assessment == assess(age_map, sample)
    assert f"{assessment.overall_accuracy.value:.3f}" in repr(assessment)
    assert max(len(repr(assessment)), len(repr(summary))) < 100


def test_label_options_are_validated(age_map, sample):
    with pytest.raises(InputError, match=r"year_field.* is 3"):
        assess(age_map, sample, year_field=3)
    with pytest.raises(InputError, match="zones from a list"):
        summarise(age_map, [])
