"""The commands of docs/speed.md, each in a process of its own, on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.example import Example, write_city
from tests.support import YEARS, command, read, run, wait_until

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder = folder
        self.stack = stack
        meeting = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", meeting)
        wait_until(lambda: meeting.exists() and meeting.read_text().rstrip().endswith("}"))
        self.address = json.loads(meeting.read_text())["address"]

    def start(self, *arguments):
        log = self.stack.enter_context((self.folder / "log").open("a"))
        child = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *LOOPBACK], cwd=self.folder, stderr=log)
        self.stack.callback(child.wait)
        self.stack.callback(child.kill)
        return child

    def add_workers(self, count):
        wanted = self.registered() + count
        workers = [self.start("worker", self.address, "--no-nanny", "--nthreads", "1") for _ in range(count)]
        wait_until(lambda: self.registered() >= wanted)
        return workers

    def registered(self):
        return (self.folder / "log").read_text().count("Registered to:")


@pytest.fixture
def cluster(tmp_path_factory):
    """Its working folder is not the command's, so relative paths would not reach it."""
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A folder with a city of sixteen tiles, and its map from a local run."""
    folder = tmp_path_factory.mktemp("town")
    simulated = simulate_city(YEARS, Breaks(), shape=(500, 500), built_share=0.9, seed=8)
    write_city(simulated, Breaks(), Example.inside(folder), 10)
    assert run(*arguments("local"), cwd=folder).returncode == 0
    return folder


def arguments(name, *others):
    inputs = ["--city", "city.tif", "--shots", "shots.gpkg", "--mask", "truth.tif", "--tile-size", 128]
    return [*inputs, "--cache-dir", f"{name}-cache", "-o", f"{name}.tif", "--quiet", *others]


def rasters(folder, name):
    return np.concatenate([read(folder / f"{name}{part}.tif", None) for part in ("", "_probability", "_confidence")])


def start_until_classifying(town, name, cluster):
    words = command(*arguments(name, "--scheduler", cluster.address))
    running = subprocess.Popen(words, cwd=town, stderr=subprocess.PIPE, text=True)
    cluster.stack.callback(running.kill)
    wait_until(lambda: finished_tiles(town, name) or running.poll() is not None)
    assert running.poll() is None, running.stderr.read()
    return running


def finished_tiles(town, name):
    return list(town.glob(f"{name}-cache/*/*/probabilities-*/*_*"))


def test_a_cluster_gives_the_local_map_even_if_a_worker_is_killed(town, cluster):
    workers = cluster.add_workers(2)
    running = start_until_classifying(town, "wounded", cluster)
    workers[0].kill()
    assert running.communicate(timeout=120)[1].count("Error") == 0
    assert np.array_equal(rasters(town, "wounded"), rasters(town, "local"))


def test_losing_the_last_worker_is_a_clear_error_and_the_run_resumes(town, cluster):
    (worker,) = cluster.add_workers(1)
    running = start_until_classifying(town, "resumed", cluster)
    worker.kill()
    printed = running.communicate(timeout=120)[1]
    assert running.returncode == 1
    assert "lost its last worker" in printed
    assert "Traceback" not in printed
    assert finished_tiles(town, "resumed")

    cluster.add_workers(1)
    again = run(*arguments("resumed", "--scheduler", cluster.address), cwd=town)
    assert again.returncode == 0, again.stderr
    assert np.array_equal(rasters(town, "resumed"), rasters(town, "local"))


def test_losing_the_scheduler_is_a_clear_error(town, cluster):
    cluster.add_workers(1)
    running = start_until_classifying(town, "orphan", cluster)
    cluster.scheduler.kill()
    printed = running.communicate(timeout=120)[1]
    assert running.returncode == 1
    assert "stopped answering" in printed
    assert "Traceback" not in printed
    assert finished_tiles(town, "orphan")


def test_sao_paulo_on_a_cluster_equals_a_local_run(real_data, cluster, tmp_path):
    cluster.add_workers(2)
    data = real_data / "sao_paulo"
    inputs = ["--city", data / "city.tif", "--shots", data / "shots.gpkg", "--breaks", "1965,1984,1997"]
    for name, where in (("local", []), ("cluster", ["--scheduler", cluster.address])):
        done = run(*inputs, *where, "--cache-dir", tmp_path / name, "-o", tmp_path / f"{name}.tif")
        assert done.returncode == 0, done.stderr
    assert np.array_equal(rasters(tmp_path, "cluster"), rasters(tmp_path, "local"))
