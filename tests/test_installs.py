"""The product runs however it was installed, and with whatever the account lacks."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import run

ROOT = Path(__file__).parents[1]
TOWN = ROOT / "tests/stored/0.1.0"
INPUTS = ("--city", TOWN / "city.tif", "--shots", TOWN / "shots.geojson", "--mask", TOWN / "truth.tif")
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
PRINT_RECIPES = "from bldage_map.recipes import built_in_recipes; print(*built_in_recipes())"


def python(*arguments, cwd=None, **variables):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """With a recipe that no other copy has."""
    folder = tmp_path / "clone"
    for name in ("bldage_map", "models"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    shutil.copy(folder / "models/nearest-mean.toml", folder / "models/only-here.toml")
    return folder


def write_manifest(folder, name, extra=""):
    shutil.copy(TOWN / "city.tif", folder / f"{name}.tif")
    text = f"[[city]]\ncity = '{name}.tif'\nshots = '{TOWN / 'shots.geojson'}'\nsettle = 0\n{extra}"
    (folder / "cities.toml").write_text(text, "utf-8")
    return folder / "cities.toml"


def test_a_wheel_and_the_clone_that_it_came_from_each_read_their_own_recipes(clone, tmp_path):
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, clone)
    (clone / "models/only-here.toml").rename(clone / "models/renamed.toml")
    # -S leaves out the hooks of an editable install, which a plain one does not have.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    installed = python("-S", "-c", PRINT_RECIPES, cwd=tmp_path, PYTHONPATH=path).split()
    cloned = python("-S", "-c", PRINT_RECIPES, cwd=clone, PYTHONPATH=path).split()
    assert "final2-plus" in installed
    assert set(installed) - set(cloned) == {"only-here"}
    assert set(cloned) - set(installed) == {"renamed"}


def test_a_second_clone_on_the_path_reads_its_own_recipes(clone, tmp_path):
    assert "only-here" in python("-c", PRINT_RECIPES, cwd=tmp_path, PYTHONPATH=str(clone)).split()


def test_a_batch_started_inside_a_clone_runs_that_clone(clone, tmp_path):
    manifest = write_manifest(tmp_path, "town", "recipe = 'only-here'")
    assert "would run" in python("-m", "bldage_map", "batch", manifest, "--dry-run", cwd=clone, PYTHONPATH="")


def test_a_read_only_install_with_no_home_makes_a_map(clone, tmp_path):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    for source in list(clone.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    account = {"PYTHONPATH": str(clone), "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "tmp")}
    done = run(*INPUTS, "--recipe", "nearest-mean", cwd=tmp_path, env=account)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "city_age.tif").exists()
    (cache,) = (tmp_path / "tmp").iterdir()
    assert cache.stat().st_mode & 0o777 == 0o700


def test_a_temporary_folder_that_others_can_write_in_holds_no_cache(tmp_path):
    (tmp_path / "home").touch()
    shared = tmp_path / f"bldage-map-{os.getuid()}"
    shared.mkdir()
    shared.chmod(0o777)
    account = {"PYTHONPATH": str(ROOT), "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    done = run(*INPUTS, cwd=tmp_path, env=account)
    assert done.returncode == 2
    assert "Other users can write" in done.stderr
    assert not list(shared.iterdir())


def test_an_ascii_locale_runs_a_manifest_with_accents(tmp_path):
    done = run("batch", write_manifest(tmp_path, "São Łódź"), env=os.environ | ASCII_LOCALE)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "São Łódź_age.tif").exists()
    assert json.loads((tmp_path / "cities_status.json").read_bytes())["cities"][0]["name"] == "São Łódź"


def test_an_ascii_locale_takes_arguments_with_accents(tmp_path):
    zones = shutil.copy(TOWN / "districts.geojson", tmp_path / "municípios.geojson")
    output = tmp_path / "região.csv"
    done = run("summarise", TOWN / "age.tif", "--zones", zones, "-o", output, env=os.environ | ASCII_LOCALE)
    assert done.returncode == 0, done.stderr
    assert output.exists()


@pytest.mark.parametrize("call", ["run_batch('cities.toml')", r"map_city('city.tif', None, 'S\xe3o.tif')"])
def test_python_in_an_ascii_locale_is_told_the_remedy(tmp_path, call):
    write_manifest(tmp_path, "São")
    code = f"import bldage_map\ntry: bldage_map.{call}\nexcept bldage_map.InputError as error: print(ascii(error))"
    assert "PYTHONUTF8=1" in python("-c", code, cwd=tmp_path, **ASCII_LOCALE)
