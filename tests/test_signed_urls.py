"""Files behind signed URLs read like local ones, and their tokens go nowhere."""

import logging
import shutil
import traceback
from urllib.parse import quote

import geopandas as gpd
import pandas as pd
import pytest

import bldage_map
from bldage_map import BldageError, InputError, inspect_city, map_city, open_stack
from tests.servers import serve_files
from tests.support import run

TOKEN = "MADEUP"
FORMS = {
    "signed": lambda url: f"{url}?se=2030-01-01T00%3A00Z&sig=a%2F{TOKEN}%3D",
    "bare token": lambda url: f"{url}?{TOKEN}",
    "password": lambda url: url.replace("://", f"://me:{TOKEN}@"),
    "vsicurl": lambda url: f"/vsicurl/{url}?sig={TOKEN}",
    "vsicurl options": lambda url: "/vsicurl?use_head=no&url=" + quote(f"{url}?sig={TOKEN}", safe=""),
}
signed = FORMS["signed"]


@pytest.fixture(scope="module")
def server(city, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    shutil.copy(city.city, folder / "city.tif")
    shutil.copy(city.truth, folder / "s.tif")
    shots = gpd.read_file(city.shots).to_crs(4326)
    for suffix in ("gpkg", "geojson", "fgb", "shp", "shp.zip", "gml"):
        shots.to_file(folder / f"s.{suffix}")
    shots.to_parquet(folder / "s.parquet")
    table = pd.DataFrame({"year": shots.year, "lon": shots.geometry.x, "lat": shots.geometry.y})
    table.to_csv(folder / "s.csv", sep=";", decimal=",", index=False)
    table.to_excel(folder / "s.xlsx", index=False)
    for suffix in ("gpkg", "tif", "xlsx"):
        (folder / f"damaged.{suffix}").write_text("no such format")
    with serve_files(folder) as served:
        served.refuse = lambda path: 403 if "expired" in path else None
        yield served


def everything_in(error):
    """Also the causes that a traceback would hide, since error trackers follow them."""
    if error is None:
        return ""
    own = "".join(traceback.format_exception(error)) + repr(error)
    return own + everything_in(error.__cause__ or error.__context__)


@pytest.mark.parametrize(
    ("suffix", "form"),
    [(suffix, "signed") for suffix in ("xlsx", "parquet", "geojson", "fgb", "shp", "shp.zip", "gml")]
    + [(suffix, form) for suffix in ("csv", "gpkg", "tif") for form in FORMS],
)
def test_remote_labels_read_like_local_ones(city, server, caplog, capfd, suffix, form):
    caplog.set_level(logging.DEBUG)
    local = inspect_city(city.city, server.folder / f"s.{suffix}")
    remote = inspect_city(city.city, FORMS[form](f"{server.url}/s.{suffix}"))
    assert remote.problems == []
    assert remote.shots == local.shots
    assert TOKEN not in repr(remote) + caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["damaged.gpkg", "damaged.tif", "damaged.xlsx", "expired.csv", "absent.gpkg"])
def test_an_unreadable_file_is_named_without_its_token(city, server, tmp_path, caplog, capfd, recwarn, name, form):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match=f"{server.url}/{name}") as caught:
        map_city(city.city, FORMS[form](f"{server.url}/{name}"), tmp_path / "age.tif")
    warned = [str(warning.message) for warning in recwarn]
    assert TOKEN not in "".join([everything_in(caught.value), caplog.text, *capfd.readouterr(), *warned])


CALLS = {
    "city": lambda url, city, age: map_city(url, city.shots),
    "output": lambda url, city, age: map_city(city.city, city.shots, url),
    "mask": lambda url, city, age: map_city(city.city, city.shots, mask=url),
    "recipe": lambda url, city, age: map_city(city.city, city.shots, recipe=url),
    "source": lambda url, city, age: map_city(city.city, source=url, source_labels=city.truth),
    "source labels": lambda url, city, age: map_city(city.city, source=city.city, source_labels=url),
    "truth": lambda url, city, age: bldage_map.evaluate(city.city, url),
    "table": lambda url, city, age: bldage_map.import_table(url, "out.tif"),
    "manifest": lambda url, city, age: bldage_map.run_batch(url),
    "map": lambda url, city, age: bldage_map.draw_sample(url, "out.gpkg", count=40),
    "reference": lambda url, city, age: bldage_map.assess(age, url),
    "zones": lambda url, city, age: bldage_map.summarise(age, url, "out.csv"),
    "boundary": lambda url, city, age: bldage_map.fetch("out.tif", boundary=url, catalog=url),
}


@pytest.mark.parametrize("option", CALLS)
def test_no_option_raises_its_token(city, server, age_map, tmp_path, monkeypatch, option):
    monkeypatch.chdir(tmp_path)
    for form in FORMS.values():
        with pytest.raises(BldageError) as caught:
            CALLS[option](form(f"{server.url}/damaged.gpkg"), city, age_map)
        assert TOKEN not in everything_in(caught.value)


def test_an_unforeseen_error_loses_its_token(server, monkeypatch):
    def fail(location):
        raise RuntimeError(f"{location} broke")

    monkeypatch.setattr("rasterio.open", fail)
    with pytest.raises(BldageError, match=r"RuntimeError: .*city.tif broke") as caught:
        open_stack(signed(f"{server.url}/city.tif"))
    assert TOKEN not in everything_in(caught.value)


def test_a_stack_read_later_shows_no_token(server, caplog):
    caplog.set_level(logging.DEBUG)
    stack = open_stack(signed(f"{server.url}/city.tif"))
    assert stack.to_xarray()[0].values.any()
    assert TOKEN not in repr(stack) + caplog.text


@pytest.mark.parametrize("before", [[], ["--seed"], ["example", "here"]])
def test_a_misplaced_url_is_not_repeated(server, tmp_path, before):
    done = run(*before, signed(f"{server.url}/s.csv"), cwd=tmp_path)
    assert done.returncode == 2
    assert "s.csv" in done.stderr
    assert TOKEN not in done.stderr


def test_a_batch_writes_no_token(server, tmp_path):
    imagery = FORMS["vsicurl options"](f"{server.url}/city.tif")
    (tmp_path / "m.toml").write_text(
        f"[defaults]\ncity = '{imagery}'\nsettle = 0\n"
        f"[[city]]\nshots = '{signed(server.url + '/s.csv')}'\n"
        f"[[city]]\nname = 'late'\nshots = '{signed(server.url + '/expired.csv')}'\n"
    )
    done = run("batch", tmp_path / "m.toml", "--log-format", "json")
    assert done.stdout.strip() == "1 mapped, 1 failed"
    assert "HTTP 403" in done.stderr
    assert TOKEN not in done.stderr
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file() and path.name != "m.toml"}
    assert {"json", "html", "tif"} <= {name.partition("_age.")[2] for name in written}
    assert TOKEN not in repr(written)


def test_an_oversized_download_is_refused(city, server, monkeypatch):
    monkeypatch.setattr("bldage_map.labels.downloading.MAX_DOWNLOAD_BYTES", 10)
    (problem,) = inspect_city(city.city, signed(f"{server.url}/s.csv")).problems
    assert problem.startswith(f"{server.url}/s.csv is over")


def test_the_default_output_is_named_without_the_token(city, server, tmp_path):
    imagery = FORMS["vsicurl options"](f"{server.url}/city.tif")
    done = run("--city", imagery, "--shots", signed(f"{server.url}/s.gpkg"), cwd=tmp_path)
    assert done.returncode == 0
    assert (tmp_path / "city_age.tif").exists()
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert TOKEN not in done.stdout + done.stderr + repr(written)
