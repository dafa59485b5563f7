import os
import resource
import signal
import subprocess

import numpy as np
import pytest

from bldage_map import BldageError, map_city
from bldage_map.engine import decide, predict, survey
from bldage_map.products.outputs import MapFiles
from bldage_map.products.tally import Tally
from scripts.kill_runs import kill_runs
from tests.support import command, read, run, wait_until


def test_random_kills_damage_nothing(city, tmp_path):
    assert kill_runs(city, tmp_path, 4).total() == 4


def test_a_stopped_run_resumes_without_redoing_its_tiles(mapped, city, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(decide.AgeMap, "read", interrupt)
        map_city(city.city, city.shots, tmp_path / "age.tif", quiet=True)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(predict.Classifier, "predict", None)
    monkeypatch.setattr(survey.Stack, "read", None)
    assert np.array_equal(
        read(map_city(city.city, city.shots, tmp_path / "age.tif", quiet=True).path), read(mapped.path)
    )


def test_sigterm_ends_the_run_with_one_line(city, tmp_path):
    arguments = (
        "--city",
        city.city,
        "--shots",
        city.shots,
        "-o",
        tmp_path / "age.tif",
        "--quiet",
        "--cache-dir",
        tmp_path / "cache",
    )
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as child:
        wait_until(lambda: any(tmp_path.glob("cache/*/*/mapped-*/*")))
        child.send_signal(signal.SIGTERM)
        assert (child.wait(), child.stderr.read().count("\n")) == (1, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_imagery_that_changes_while_it_is_read_is_not_mapped(city, tmp_path, monkeypatch):
    def read_and_touch(stack, window, real=survey.Stack.read):
        os.utime(tmp_path / "city.tif", (0, 0))
        return real(stack, window)

    (tmp_path / "city.tif").write_bytes(city.city.read_bytes())
    monkeypatch.setattr(survey.Stack, "read", read_and_touch)
    with pytest.raises(BldageError, match="changed while"):
        map_city(tmp_path / "city.tif", city.shots, tmp_path / "age.tif", quiet=True)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True, check=False
    ).returncode:
        pytest.skip("Mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("free_kilobytes", [0, 16, 40, 60])
def test_a_disk_that_fills_up_leaves_the_earlier_outputs(city, small_disk, monkeypatch, free_kilobytes):
    def fill_then_decide(*arguments, real=Tally.total):
        (small_disk / "filler").write_bytes(bytes(os.statvfs(small_disk).f_bavail * 4096 - free_kilobytes * 1024))
        return real(*arguments)

    files = MapFiles(map_city(city.city, city.shots, small_disk / "age.tif", breaks="1984", quiet=True).path)
    before = [file.read_bytes() for file in files.all]
    monkeypatch.setattr(Tally, "total", fill_then_decide)
    with pytest.raises((BldageError, OSError), match="space"):
        map_city(city.city, city.shots, files.classes, overwrite=True, quiet=True)
    assert [file.read_bytes() for file in files.all] == before
    assert set(small_disk.iterdir()) == {*files.all, small_disk / "filler"}


def test_finished_tiles_outlive_a_full_output_disk(city, small_disk, monkeypatch):
    def fill_then_decide(*arguments, real=Tally.total):
        (small_disk / "filler").write_bytes(bytes(os.statvfs(small_disk).f_bavail * 4096))
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Tally, "total", fill_then_decide)
        with pytest.raises(BldageError, match="space"):
            map_city(city.city, city.shots, small_disk / "age.tif", quiet=True)
    (small_disk / "filler").unlink()
    monkeypatch.setattr(survey.Stack, "read", lambda *_: pytest.fail("The imagery was decoded again"))
    assert map_city(city.city, city.shots, small_disk / "age.tif", quiet=True).path.exists()


def test_scratch_space_is_checked_before_the_work(city, small_disk, tmp_path):
    done = run(
        "--city", city.city, "--shots", city.shots, "-o", tmp_path / "age.tif", "--cache-dir", small_disk, "--quiet"
    )
    assert (done.returncode, "MB free" in done.stderr, "--cache-dir" in done.stderr) == (1, True, True)
    assert not [path for path in small_disk.rglob("*") if path.is_file()]


def test_a_failed_write_to_scratch_is_one_error(mapped, city, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    done = run("--city", city.city, "--shots", city.shots, "-o", tmp_path / "age.tif", "--quiet", preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
