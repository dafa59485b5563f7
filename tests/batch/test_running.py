import json
import os
import re
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import geopandas as gpd
import numpy as np
import psutil
import pytest
import rasterio.shutil
import shapely

from bldage_map import assess, draw_sample, map_city, run_batch
from bldage_map.batch import freshness
from bldage_map.batch.job import Job
from bldage_map.batch.manifest import read_manifest
from bldage_map.batch.supervisor import Supervisor
from bldage_map.batch.worker import attempt
from bldage_map.errors import CancelledError
from bldage_map.products.publishing import claim
from bldage_map.progress import Reporter
from tests.support import command, pixel_box, read, run, wait_until


def changed(job, **keys):
    entry = json.loads(job.entry_json) | keys
    return Job.parse({key: value for key, value in entry.items() if value is not None})


@pytest.fixture
def project(city, tmp_path):
    def project(*names, extra=""):
        for name in names:
            shutil.copytree(city.city.parent, tmp_path / "incoming" / name)
        (tmp_path / "cities.toml").write_text(
            f'[defaults]\nsettle = 0\noutput = "maps/{{name}}.tif"\n{extra}\n[[city]]\npattern = "incoming/*/"\n'
        )
        return tmp_path / "cities.toml"

    return project


@pytest.fixture
def job(project):
    """One city that a batch has mapped."""
    (job,) = read_manifest(project("a"))
    assert attempt(job.entry_json, dry_run=False).state == "mapped"
    return job


def states(result):
    return {city.name: city.state for city in result.cities}


def test_a_folder_name_that_is_not_utf8_fails_only_its_city(project, tmp_path):
    done = run("batch", project("S\udce3o", "good"))
    assert (done.returncode, done.stdout) == (1, "1 failed, 1 mapped\n"), done.stderr
    cities = {city["name"]: city for city in json.loads((tmp_path / "cities_status.json").read_bytes())["cities"]}
    assert "Rename the file or folder" in cities["S?o"]["error"]


def test_broken_cities_are_named_and_only_changes_are_redone(project, mapped, city, tmp_path):
    manifest, incoming = project("<b>good", "corrupt", "far", "later", "missing"), tmp_path / "incoming"
    (incoming / "corrupt/city.tif").write_bytes(city.city.read_bytes()[:50_000])
    (incoming / "missing/shots.gpkg").unlink()
    gpd.read_file(city.shots).set_crs(32723, allow_override=True).to_file(incoming / "far/shots.gpkg")
    assert "later: would run: it has no map yet" in run("batch", manifest, "--dry-run").stdout
    assert {path.name for path in tmp_path.iterdir()} == {"incoming", "cities.toml"}

    done = run("batch", manifest, "--log-format", "json")
    errors = {line["name"]: line["error"] for line in map(json.loads, done.stderr.splitlines())}
    assert (done.returncode, done.stdout) == (1, "2 mapped, 3 failed\n")
    assert (
        "damaged" in errors["corrupt"]
        and "does not exist" in errors["missing"]
        and "inside the imagery" in errors["far"]
    )
    assert np.array_equal(read(tmp_path / "maps/later.tif"), read(mapped.path))

    gpd.read_file(city.shots)[1:].to_file(incoming / "later/shots.gpkg")
    failed = dict.fromkeys(["corrupt", "far", "missing"], "failed")
    assert states(run_batch(manifest)) == {"<b>good": "unchanged", "later": "mapped", **failed}

    (incoming / "later/shots.gpkg").write_text("nonsense")
    run_batch(manifest)
    status = {city["name"]: city for city in json.loads((tmp_path / "cities_status.json").read_text())["cities"]}
    assert [name for name, city in status.items() if city["stale"]] == ["later"]
    assert status["<b>good"]["warnings"] == mapped.warnings
    page = (tmp_path / "cities_status.html").read_text()
    assert "&lt;b&gt;good" in page and "<b>good" not in page and "Stale" in page
    assert str(tmp_path) not in page and "incoming/missing/shots.gpkg does not exist" in page
    assert page.count("Open the report") == 2 and 'class="report" href="maps/later.html"' in page


def test_the_page_keeps_up_with_a_batch(project, tmp_path, monkeypatch):
    def look(progress):
        if progress.step.startswith("b: "):
            seen.append(dict(re.findall(r'<h2>(\w)</h2> <b class="state">(.*?)<', page.read_text())))

    monkeypatch.setattr("bldage_map.batch.status._EVERY_SECONDS", 0.2)
    seen = []
    page = tmp_path / "cities_status.html"
    manifest = project("a", "b", "c")
    for name in "ac":
        (tmp_path / "incoming" / name / "shots.gpkg").unlink()
    run_batch(manifest, log_format="none", progress=look)
    assert seen[-1] == {"a": "Failed", "b": "Running", "c": "Not started"}
    assert "Because it had no map." in page.read_text() and "Running" not in page.read_text()


def test_a_report_has_its_citys_name_and_its_zones_outlines(project, city, simulated, tmp_path):
    manifest = project("Oslo")
    manifest.write_text(manifest.read_text().replace("{name}.tif", "age.tif") + 'zones = "zone.gpkg"\n')
    pixel_box(simulated.grid, 10, 20, 40, 60).to_file(tmp_path / "incoming/Oslo/zone.gpkg")
    assert attempt(read_manifest(manifest)[0].entry_json, dry_run=False).error is None
    assert "<title>Building age: Oslo<" in (tmp_path / "maps/age.html").read_text()
    assert shapely.from_wkt(json.loads((tmp_path / "maps/age.json").read_text())["outlines"]).bounds == (10, 20, 40, 60)


def test_a_hang_and_a_memory_hog_do_not_stop_the_next_city(project, city, tmp_path):
    os.mkfifo(tmp_path / "hangs.csv")
    entries = (("hangs", tmp_path / "hangs.csv", "time_limit = 4"), ("hog", city.shots, "memory_limit = 60"))
    extra = "\n".join(
        f'[[city]]\nname = "{name}"\ncity = "{city.city}"\nshots = "{shots}"\n{limit}' for name, shots, limit in entries
    )
    hangs, hog, fine = run_batch(project("fine", extra=extra)).cities
    assert "time limit" in hangs.error and "memory limit" in hog.error
    assert fine.state == "mapped"


def test_a_crash_fails_one_city_and_a_dead_batch_leaves_no_worker(project, tmp_path):
    with subprocess.Popen(command("batch", project("a", "b", "c")), stderr=subprocess.PIPE, text=True) as batch:
        wait_until((tmp_path / "maps/.a.tif.lock").exists)
        psutil.Process(batch.pid).children()[0].kill()
        assert "a: failed" in batch.stderr.readline()
        wait_until((tmp_path / "maps/.b.tif.lock").exists)
        (worker,) = psutil.Process(batch.pid).children()
        batch.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    assert not run_batch(tmp_path / "cities.toml").failed


def test_what_counts_as_a_change(job, monkeypatch):
    def verdict():
        return attempt(job.entry_json, dry_run=True).reason

    os.utime(job.inputs.city.data)
    job = changed(job, workers=1)
    job.files.attribute_table.write_text("statistics from QGIS")
    assert verdict() == ""
    job.files.qgis_legend.write_text('<qgis bldageRun="0123"/>')
    assert verdict() == "its legend is another run's"
    job.files.confidence.unlink()
    assert verdict() == "a_confidence.tif is missing"
    with closing(sqlite3.connect(job.inputs.shots[0].data, isolation_level=None)) as editor:
        editor.execute("PRAGMA journal_mode = WAL")
        before = freshness.fingerprints(job)
        editor.execute("DELETE FROM shots WHERE fid = 1")
        assert freshness.fingerprints(job)["shots"] != before["shots"]
    job = changed(job, seed=1)
    monkeypatch.setattr(freshness, "VERSION", "99")
    assert verdict() == "version, settings, shots changed"


def test_outputs_of_others_are_left_alone(job, city):
    map_city(city.city, city.shots, job.files.classes, breaks="1984", overwrite=True, quiet=True)
    assert "not written by a batch" in attempt(job.entry_json, False).error
    job = changed(job, overwrite=True)
    assert attempt(job.entry_json, False).state == "mapped"
    job = changed(job, overwrite=False)
    job.files.classes.write_bytes(b"edited")
    assert (attempt(job.entry_json, False).state, job.files.classes.read_bytes()) == ("failed", b"edited")


def test_a_city_that_another_run_holds_is_left_to_it(job):
    with claim(job.files.all, [], True):
        assert attempt(job.entry_json, False).state == "busy"


def test_inputs_that_are_still_being_written_wait(job):
    def append():
        time.sleep(0.3)
        with open(job.inputs.city.data, "ab") as file:  # noqa: PTH123
            file.write(b"more")

    os.utime(job.inputs.city.data)
    job = changed(job, settle=1.5)
    threading.Thread(target=append).start()
    assert attempt(job.entry_json, False).state == "waiting"


def test_the_sources_of_a_vrt_are_watched_too(project, tmp_path):
    (job,) = read_manifest(project("a", extra='city = "city.vrt"'))
    rasterio.shutil.copy(source := tmp_path / "incoming/a/city.tif", job.inputs.city.data, driver="VRT")
    source.write_bytes(source.read_bytes()[:50_000])
    assert source in freshness.input_stamps(job)


def test_zones_follow_the_assessment_and_go_with_their_key(job, simulated, tmp_path):
    outline = shapely.box(*simulated.grid.bounds(simulated.grid.crs))
    gpd.GeoDataFrame(geometry=[outline], crs=simulated.grid.crs).to_file(tmp_path / "all.gpkg")
    job = changed(job, zones=str(tmp_path / "all.gpkg"))
    assert attempt(job.entry_json, False).reason == "zones changed"
    sample = gpd.read_file(draw_sample(job.files.classes, tmp_path / "sample.gpkg", count=40).path, layer="to_label")
    sample["year"] = ["1950", "2000"] * 20
    sample.to_file(tmp_path / "answers.gpkg")
    hectares = assess(job.files.classes, tmp_path / "answers.gpkg").classes[0].hectares.value
    assert [attempt(job.entry_json, False).state for _ in range(2)] == ["mapped", "unchanged"]
    found = gpd.read_file(job.files.zones, layer="building_age")
    assert found.class1_m2_adjusted[0] == pytest.approx(1e4 * hectares, rel=1e-3)

    (edits := job.files.zones.with_suffix(".gpkg-wal")).write_bytes(b"saved in QGIS")
    assert "edited since" in attempt(job.entry_json, False).error
    edits.unlink()
    job = changed(job, zones=None)
    assert (attempt(job.entry_json, False).state, job.files.zones.exists()) == ("mapped", False)


def test_an_unforeseen_error_leaks_no_token(project, monkeypatch):
    def fail(_):
        raise RuntimeError("http://127.0.0.1/a.tif?sig=SECRET")

    monkeypatch.setattr("bldage_map.batch.worker.still_being_written", fail)
    error = attempt(read_manifest(project("a"))[0].entry_json, True).error
    assert "http://127.0.0.1/a.tif" in error and "SECRET" not in error


def test_a_city_does_not_inherit_a_worker_that_fills_its_memory_limit(project):
    (job,) = read_manifest(project("a"))
    supervisor = Supervisor(Reporter())
    try:
        job = changed(job, memory_limit=1.5 * supervisor.run(job, dry_run=True).peak_megabytes)
        (used,) = (child for child in psutil.Process().children() if "bldage_map.batch.worker" in child.cmdline())
        assert (supervisor.run(job, dry_run=True).state, used.is_running()) == ("pending", False)
    finally:
        supervisor.stop()


def test_a_progress_callback_follows_the_cities_and_can_stop_one_midway(project, tmp_path):
    def stop_in_the_second_city(progress):
        events.append(progress)
        return not progress.step.startswith("b: ")

    events = []
    project("a")
    manifest = project("b")
    with pytest.raises(CancelledError):
        run_batch(manifest, log_format="none", progress=stop_in_the_second_city)
    assert [(event.done, event.total) for event in events if event.step == "Cities"] == [(0, 2), (1, 2)]
    status = json.loads(manifest.with_name(f"{manifest.stem}_status.json").read_text("utf-8"))
    assert [(city["state"], bool(city["outputs"])) for city in status["cities"]] == [
        ("mapped", True),
        ("pending", False),
    ]
