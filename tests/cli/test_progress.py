"""`--progress json` puts one object a line on stderr."""

import json

import pytest

from bldage_map.cli import command
from tests.support import run


def events_of(done, kind):
    return [event for event in map(json.loads, done.stderr.splitlines()) if event["event"] == kind]


def test_a_map_reports_steps_notes_and_warnings(city, tmp_path):
    done = run("--city", city.city, "--shots", city.shots, "--progress", "json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Wrote")
    steps = events_of(done, "progress")
    assert steps[-1] == {"event": "progress", "step": "Writing", "done": 0, "total": None}
    assert any(step["done"] == step["total"] for step in steps)
    assert any(note["message"].startswith("Breaks:") for note in events_of(done, "note"))
    record = json.loads((tmp_path / "city_age.json").read_text("utf-8"))
    assert [warning["message"] for warning in events_of(done, "warning")] == record["warnings"] != []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--city", "São.tif", "--shots", "none.gpkg"], "São.tif"),
        (["--city", "city.tif", "--workers", "many"], "--workers"),
        (["summarise", "age.tif"], "--zones"),
        (["batch", "none.toml"], "none.toml"),
    ],
)
def test_a_failure_is_one_error(tmp_path, arguments, cause):
    done = run(*arguments, "--progress", "json", cwd=tmp_path)
    (error,) = events_of(done, "error")
    assert done.returncode == 2
    assert cause in error["message"]


def test_every_command_but_example_takes_it():
    without = [name for name, each in command.commands.items() if "progress" not in [p.name for p in each.params]]
    assert without == ["example"]
