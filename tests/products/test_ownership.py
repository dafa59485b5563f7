"""A user's file is not lost for having a name that the product also uses."""

import shutil
from pathlib import Path

import pytest

from bldage_map import BldageError, InputError, assess, fetch, map_city, run_batch, summarise
from bldage_map.products.publishing import claim
from tests.fetching.archive import save_items

TOWN = Path(__file__).parents[1] / "stored/0.1.0"
MINE = '{"format": "mine", "run": 3}'


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TOWN, tmp_path / "town"))


def users_file(name):
    Path(name).write_text(MINE)
    return Path(name)


def make_map(output, **options):
    return map_city("city.tif", "shots.geojson", output, mask="truth.tif", quiet=True, **options)


@pytest.mark.parametrize(("stem", "overwrite"), [("new", False), ("age", True)])
def test_a_run_leaves_a_users_assessment(stem, overwrite):
    mine = users_file(f"{stem}_assessment.json")
    make_map(f"{stem}.tif", overwrite=overwrite)
    assert mine.read_text() == MINE


def test_a_batch_leaves_a_users_assessment():
    Path("maps/town_confidence.tif").unlink()
    mine = users_file("maps/town_assessment.json")
    assert run_batch("cities.toml").cities[0].state == "mapped"
    assert mine.read_text() == MINE


@pytest.mark.parametrize("name", ["age_assessment.json", "age.html"])
def test_assess_leaves_a_users_file_and_says_so(name):
    mine = users_file(name)
    warnings = assess("age.tif", "sample.gpkg").warnings
    assert mine.read_text() == MINE
    assert any("not saved" in warning and name in warning for warning in warnings)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("new.tif.ovr", lambda **options: make_map("new.tif", **options)),
        ("new_confidence.tif.aux.xml", lambda **options: make_map("new.tif", **options)),
        ("new.gpkg-wal", lambda **options: summarise("age.tif", "districts.geojson", "new.gpkg", **options)),
    ],
)
def test_a_sidecar_without_its_file_goes_only_when_asked(name, write):
    mine = users_file(name)
    with pytest.raises(InputError, match=f"{name} exists.*`overwrite`"):
        write()
    assert mine.read_text() == MINE
    write(overwrite=True)
    assert not mine.exists()


def test_fetch_stops_at_a_sidecar_without_its_file():
    users_file("new.tif.aux.xml")
    with pytest.raises(InputError, match=r"new\.tif\.aux\.xml exists"):
        fetch("new.tif", bbox="5.98,51.99,5.99,52", catalog=save_items(Path("items.json"), []))


@pytest.mark.parametrize("name", ["cities_status.json", "cities_status.html"])
def test_a_batch_does_not_start_over_a_users_status_file(name):
    mine = users_file(name)
    with pytest.raises(InputError, match=f"{name}.*`status_dir`"):
        run_batch("cities.toml")
    assert mine.read_text() == MINE


@pytest.mark.parametrize("name", ["town.tif.ovr", "town_zones.gpkg-wal"])
def test_a_batch_leaves_a_sidecar_of_a_map_that_it_never_made(name):
    shutil.rmtree("maps")
    Path("maps").mkdir()
    mine = users_file(f"maps/{name}")
    assert run_batch("cities.toml").failed
    assert mine.read_text() == MINE


def test_a_batch_leaves_a_users_page_in_place_of_its_report():
    Path("maps/town_confidence.tif").unlink()
    mine = users_file("maps/town.html")
    assert run_batch("cities.toml").failed
    assert mine.read_text() == MINE


def test_a_batch_that_fetches_anew_leaves_a_users_scene_list():
    shutil.copy("fetched.tif", "area_stack.tif")
    users_file("area_stack_scenes.json")
    save_items(Path("items.json"), [])
    Path("area.toml").write_text(
        "[[city]]\nbbox = [5.98, 51.99, 5.99, 52]\ncatalog = 'items.json'\noutput = 'area.tif'\nsettle = 0"
    )
    assert "area_stack_scenes.json" in run_batch("area.toml").cities[0].error


def test_a_file_that_appears_during_a_run_stays():
    with claim([Path("new.tif"), Path("new.json")], [], overwrite=False) as publication:
        publication.aside(Path("new.json")).write_text("result")
        mine = users_file("new.json")
        with pytest.raises(BldageError, match=r"appeared during the run.*kept in"):
            publication.publish()
    assert mine.read_text() == MINE
    assert Path("new_unpublished_1/new.json").read_text() == "result"
