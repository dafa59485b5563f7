import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import YEARS, names, run, write_raster


def test_the_example_maps_and_says_what_it_did(tmp_path):
    assert run("example", "demo", cwd=tmp_path).returncode == 0
    done = run("--city", "demo/city.tif", "--shots", "demo/shots.gpkg", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "city_age.tif").exists()) == (0, True)
    for text in (
        "1945,1984,2004",
        "2005-2025",
        "share as mapped",
        "Dropped shots: none",
        "from any shot",
        "not the map's accuracy",
    ):
        assert text in done.stdout
    for text in ("simulated reference city", "field 'year'", "Footprints as --mask would be better"):
        assert text in done.stderr


def test_names_that_the_output_encoding_lacks_are_escaped(city, tmp_path):
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run("--city", city.city, "--shots", city.shots, "-o", "Łeba.tif", cwd=tmp_path, env=legacy)
    assert (done.returncode, (tmp_path / "Łeba.tif").exists()) == (0, True), done.stderr
    assert r"\u0141eba.tif" in done.stdout


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from bldage_map.cli import command; command.main(['--help'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "--shots" in printed
    assert not {"numpy", "rasterio", "dask", "rich"} & set(printed)


@pytest.fixture(scope="module")
def broken(city, simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    for name, good in (("cut.tif", city.city), ("cut.gpkg", city.shots)):
        (folder / name).write_bytes(good.read_bytes()[: good.stat().st_size // 2])
    for name in ("empty.tif", "empty.csv", "S\udce3o.tif", "S\udce3o.nc"):
        (folder / name).touch()
    write_raster(folder / "no_crs.tif", simulated.counts, names(YEARS), crs=None)
    write_raster(folder / "one_year.tif", simulated.counts[-1:], names(YEARS[-1:]), simulated.grid)
    return folder


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--city", "cut.tif", "incomplete or damaged"),
        ("--city", "empty.tif", "Cannot read"),
        ("--city", "absent.tif", "does not exist"),
        ("--city", "no_crs.tif", "no CRS"),
        ("--city", "one_year.tif", "at least 2 years"),
        ("--shots", "cut.gpkg", "incomplete or damaged"),
        ("--shots", "empty.csv", "is empty"),
        ("--breaks", "1984,1945", "must rise"),
        ("--breaks", "1945,2020", "after the last image"),
        ("-o", "nowhere/age.tif", "does not exist"),
        ("--city", "S\udce3o.tif", "S?o.tif is not valid UTF-8"),
        ("--city", "S\udce3o.nc", "S?o.nc is not valid UTF-8"),
        ("--shots", "S\udce3o.csv", "S?o.csv is not valid UTF-8"),
        ("-o", "S\udce3o.tif", "S?o.tif is not valid UTF-8"),
        ("--recipe", "S\udce3o.toml", "S?o.toml is not valid UTF-8"),
        ("--cache-dir", "S\udce3o", "S?o is not valid UTF-8"),
        ("-o", "age.png", "ends in .tif"),
        ("--recipe", "final3", "Did you mean"),
        ("--source", "cut.tif", "--source-labels"),
        ("--workers", "0", "--workers is 0"),
    ],
)
def test_bad_input_exits_2_with_one_line_before_fitting(city, broken, tmp_path, option, value, message):
    options = {
        "--city": city.city,
        "--shots": city.shots,
        "-o": tmp_path / "age.tif",
        "--cache-dir": tmp_path / "cache",
        option: value,
    }
    done = run(*(part for pair in options.items() for part in pair), cwd=broken)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert message in done.stderr
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_inspect_reports_in_text_and_json(city, simulated):
    report = json.loads(run("inspect", "--city", city.city, "--shots", city.shots, "--json").stdout)
    assert (report["years"], report["units"], report["units_from"], report["problems"]) == (
        list(YEARS),
        "counts",
        "tags",
        [],
    )
    assert report["clear_share_by_year"] == pytest.approx((simulated.counts[:, 0] > 0).mean(axis=(1, 2)), abs=1e-3)
    assert report["shots"]["used_per_class"] == [12] * 4
    stopped = run("inspect", "--city", city.city, "--shots", "absent.gpkg", "--breaks", "2020")
    assert (stopped.returncode, "Units: counts" in stopped.stdout) == (2, True)
    assert "after the last image" in stopped.stderr and "absent.gpkg" in stopped.stderr


def test_evaluate_compares_recipes_and_plots(city, tmp_path):
    recipes = ("--recipe", "final2-plus", "--recipe", "nearest-mean-mahalanobis")
    done = run(
        "evaluate",
        "--city",
        city.city,
        "--truth",
        city.truth,
        *recipes,
        "--n",
        "5,10",
        "--draws",
        2,
        "--plot",
        tmp_path / "p.svg",
    )
    assert done.stdout.count("away from shots") == done.stdout.count("Confusion at n=10") == 2
    assert len(ElementTree.parse(tmp_path / "p.svg").findall("{*}polyline")) == 4


def test_an_assessment_sample_refuses_options_that_it_would_ignore(tmp_path):
    done = run("suggest", "--for-assessment", "--map", "age.tif", "--count", 8, "--mask", "bag.gpkg", cwd=tmp_path)
    assert (done.returncode, "--mask has no effect" in done.stderr) == (2, True)
