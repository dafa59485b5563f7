"""What goes wrong on Windows and macOS, as far as Linux can be made to show it."""

import json
import os
import select
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bldage_map import InputError
from bldage_map.batch.manifest import read_manifest
from bldage_map.engine.cache import Cache
from bldage_map.errors import explain
from bldage_map.products.publishing import claim
from tests.support import run, wait_until

TOWN = Path(__file__).parent / "stored/0.1.0"
CLICK_ON_WINDOWS = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
from bldage_map.cli import main
main()
"""


def test_a_quoted_pattern_stays_one_argument_on_windows(tmp_path):
    shutil.copy(TOWN / "city.tif", tmp_path)
    (tmp_path / "city.txt").touch()
    command = [sys.executable, "-c", CLICK_ON_WINDOWS, "inspect", "--city", "city.*", "--shots", TOWN / "shots.geojson"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "1985" in done.stdout


@pytest.mark.parametrize("use", [Cache.open, lambda folder: claim([folder / "age.tif"], [], False).__enter__()])
def test_an_unwritable_folder_is_refused_at_once_on_windows(tmp_path, monkeypatch, use):
    attempts = []

    def refuse(path, *_, **__):
        attempts.append(path)
        assert len(attempts) < 10, "it keeps trying"
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "open", refuse)
    monkeypatch.setattr(tempfile, "_os", type("Windows", (), vars(os) | {"name": "nt"}))
    with pytest.raises(InputError, match="Access is denied"):
        use(tmp_path)


def test_the_worker_leaves_stdin_alone_while_it_works_on_a_city(tmp_path):
    os.mkfifo(tmp_path / "hangs.csv")
    manifest = tmp_path / "cities.toml"
    manifest.write_text(f"[[city]]\nname = 'a'\ncity = '{TOWN / 'city.tif'}'\nshots = 'hangs.csv'\nsettle = 0")
    (job,) = read_manifest(manifest)
    request = json.dumps({"entry": job.entry_json, "dry_run": False, "report_progress": False}).encode() + b"\n"
    reading, writing = os.pipe()
    command = [sys.executable, "-m", "bldage_map.batch.worker", str(os.getpid())]
    with subprocess.Popen(command, stdin=reading) as worker:
        try:
            os.write(writing, request)
            wait_until((tmp_path / ".a_age.tif.lock").exists, 30)
            os.write(writing, request)
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(0.5)
            assert select.select([reading], [], [], 0)[0], "the second request was read"
        finally:
            worker.kill()
            os.close(reading)
            os.close(writing)


@pytest.mark.parametrize(
    ("system", "message", "remedy"),
    [
        ("linux", "libgomp.so.1: cannot open shared object file: No such file or directory", "libgomp1"),
        ("darwin", "dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib", "brew install"),
        ("win32", r"Could not find module 'C:\bin\lib_lightgbm.dll' (or one of its dependencies)", "Visual C++"),
    ],
)
def test_a_missing_openmp_runtime_has_a_remedy_for_each_system(monkeypatch, system, message, remedy):
    monkeypatch.setattr(sys, "platform", system)
    explained = explain(OSError(message))
    assert remedy in explained
    assert "disk" not in explained


@pytest.mark.parametrize(("library", "kind"), [("lightgbm", "OSError"), ("xgboost", "ValueError")])
def test_the_command_names_a_missing_openmp_runtime(tmp_path, library, kind):
    (tmp_path / f"{library}.py").write_text(f"raise {kind}('libgomp.so.1: cannot open shared object file')")
    inputs = ("--city", TOWN / "city.tif", "--shots", TOWN / "shots.geojson", "--mask", TOWN / "truth.tif")
    done = run(*inputs, "--recipe", TOWN / "recipe.toml", "--cache-dir", "cache", cwd=tmp_path)
    assert done.returncode == 1
    assert "Error: The OpenMP runtime" in done.stderr
    assert "Traceback" not in done.stderr
