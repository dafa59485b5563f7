"""What 0.1.0 stored still opens whole. The product is used only through its public functions and its command."""

import json
import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from bldage_map import assess, draw_sample, fetch, map_city, open_stack, run_batch, summarise
from tests.fetching.archive import make_archive, save_items
from tests.support import read, run

STORED = Path(__file__).with_name("0.1.0")
FETCHED_BBOX = (5.9801, 51.9936, 5.9929, 52.0008)


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def load(path):
    return json.loads(Path(path).read_bytes())


def flattened(settings):
    return pd.json_normalize(settings).iloc[0].to_dict()


def test_the_map_is_summarised_with_its_assessment():
    summary = summarise("age.tif", "districts.geojson", "districts.csv")
    assert summary.adjusted
    recorded = load("age.json")["classes"]
    assessed = load("age_assessment.json")["classes"][:-1]
    for mapped, estimate in zip(recorded, assessed, strict=True):
        field = f"class{mapped['value']}_m2"
        assert summary.table[f"{field}_as_mapped"].sum() / 1e6 == pytest.approx(mapped["km2_as_mapped"], abs=1e-3)
        assert summary.table[f"{field}_adjusted"].sum() / 1e4 == pytest.approx(estimate["hectares"]["value"], rel=1e-2)


def test_the_filled_in_sample_gives_the_same_assessment():
    stored = load("age_assessment.json")
    Path("age.html").unlink()
    result = assess("age.tif", "sample.gpkg")
    assert result.random_sample
    assert result.points == stored["points"]
    assert result.confusion == stored["confusion"]
    assert result.overall_accuracy.value == pytest.approx(stored["overall_accuracy"]["value"])
    # The report is drawn again from the stored record.
    assert load("age.json")["classes"][0]["name"] in Path("age.html").read_text("utf-8")
    assert "<title>Building age: city<" in Path("age.html").read_text("utf-8")


def test_a_new_sample_is_drawn_from_the_map():
    assert draw_sample("age.tif", "more.gpkg", count=20).points_per_class == [5, 5, 5, 5]
    assert set(gpd.read_file("more.gpkg", layer="to_label").map_run) == {load("age.json")["run"]}


def test_the_recipe_and_the_filled_in_suggestions_make_a_map():
    inputs = ("--city", "city.tif", "--shots", "shots.geojson", "--shots", "suggested.gpkg", "--mask", "truth.tif")
    done = run(*inputs, "--recipe", "recipe.toml", "-o", "age.tif", "--overwrite")
    assert done.returncode == 0, done.stderr
    record = load("age.json")
    assert sum(record["shots"]["used_per_class"]) == 32 + 12
    assert np.array_equal(read("age.tif") > 0, read(STORED / "age.tif") > 0)
    wanted = flattened(tomllib.loads(Path("recipe.toml").read_text("utf-8")))
    del wanted["extends"]
    wanted["anchor.dann"] = None
    # It extends the default, whose year model brings its own features.
    wanted["features.groups"].append("contrasts")
    used = flattened(record["recipe"])
    assert {key: used[key] for key in wanted} == wanted
    assert not Path("age_assessment.json").exists(), "it describes the map that was replaced"


def test_the_assessment_sample_serves_as_shots():
    result = map_city("city.tif", "sample.gpkg", "new.tif", mask="truth.tif", quiet=True)
    assert sum(result.shots.used_per_class) == 40


def test_the_batch_knows_its_map_and_status():
    (before,) = run_batch("cities.toml", dry_run=True).cities
    assert before.state in ("unchanged", "pending"), before.error
    assert before.mapped_at == load("maps/town.json")["created"]
    assert len(before.outputs) == len(load("cities_status.json")["cities"][0]["outputs"])

    gpd.read_file("shots.geojson")[1:].to_file("shots.geojson")
    done = run("batch", "cities.toml")
    assert (done.returncode, done.stdout) == (0, "1 mapped\n"), done.stderr
    assert "shots" in load("cities_status.json")["cities"][0]["reason"]
    assert "/srv/age" not in Path("cities_status.json").read_text("utf-8")
    assert load("maps/town.json")["seed"] == 3
    assert gpd.read_file("maps/town_zones.gpkg", layer="building_age").name.tolist() == ["west", "east"]


def test_the_batch_sees_that_its_map_was_edited():
    with Path("maps/town_confidence.tif").open("ab") as file:
        file.write(b"edited")
    (city,) = run_batch("cities.toml", dry_run=True).cities
    assert "edited" in city.error


def test_the_fetched_stack_is_extended(tmp_path):
    archive = make_archive(tmp_path / "archive", {1986: 5, 1995: 5, 2002: 7, 2020: 8}, side=32, months=(6, 8))
    catalog = save_items(archive.folder / "items.json", archive.items)
    result = fetch("fetched.tif", bbox=FETCHED_BBOX, catalog=catalog, years="1986,1995,2002,2020", quiet=True)
    assert result.fetched == [2020]
    assert list(open_stack("fetched.tif").years) == [1986, 1995, 2002, 2020]
    with rasterio.open("fetched.tif") as extended, rasterio.open(STORED / "fetched.tif") as stored:
        assert extended.transform == stored.transform
        assert np.array_equal(extended.read(stored.indexes), stored.read())
    kept = load("fetched_scenes.json")["years"][:3]
    for year, stored_year in zip(kept, load(STORED / "fetched_scenes.json")["years"], strict=True):
        assert stored_year.items() <= year.items()
