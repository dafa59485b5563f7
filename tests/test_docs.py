"""The examples in the docs run as written, and their tables are true."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import bldage_map
from bldage_map.estimators.table import BUILT_IN
from bldage_map.estimators.years.process import YearProcess
from tests.support import read

ROOT = Path(__file__).parents[1]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def examples(page):
    return re.findall(r"```(sh|python)\n(.*?)```", text_of(page), re.S)


def run_example(language, code, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    shell = ["bash", "-ec", re.sub(r"(?m)^pip install.*", "", code)]
    command = shell if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, code + done.stderr
    return done.stdout


def run_page(page, folder):
    for language, code in examples(page):
        run_example(language, code, folder)


def test_the_readme(tmp_path):
    run_page("README.md", tmp_path)
    assert {"city_age.tif", "age.tif", "from_python.tif"} <= {path.name for path in tmp_path.iterdir()}
    assert (read(tmp_path / "from_python.tif") == read(tmp_path / "age.tif")).all()


def test_the_python_reference(tmp_path):
    printed = run_example("python", "\n".join(code for _, code in examples("docs/python.md")), tmp_path)
    written = {path.name for path in tmp_path.iterdir()}
    assert {"age.tif", "age.png", "north_doubt.tif"} <= written
    assert not {"cancelled.tif", "age_assessment.json"} & written
    assert (read(tmp_path / "north.tif") == read(tmp_path / "age.tif")[:64]).all()
    assert "Cancelled at the step 'Learning" in printed
    assert "workers" in printed.splitlines()[-1]


def test_the_python_reference_names_everything_public():
    named = set(re.findall(r"`(\w+)[`(]", text_of("docs/python.md")))
    assert set(bldage_map.__all__) - named == {"__version__"}


def test_the_estimator_from_outside(tmp_path):
    ((_, code),) = examples("docs/recipes.md")
    run_example("python", code + 'bldage_map.map_city(demo.city, demo.shots, "default.tif")', tmp_path)
    record = json.loads((tmp_path / "neighbours.json").read_text("utf-8"))
    assert record["recipe"]["neighbours"]["count"] == 7
    assert (read(tmp_path / "neighbours_probability.tif") != read(tmp_path / "default_probability.tif")).any()


def documented_defaults():
    section = text_of("docs/recipes.md").split("## Settings")[1].split("\n## ")[0]
    cells = dict(re.findall(r"(?m)^\| `?([\w. ]+)`? \| (`.*?) \|", section))
    trees = cells.pop("the tree settings")
    tables = {}
    for name, cell in cells.items():
        settings = re.findall(r"`(.*?)`", cell.replace("the tree settings", trees))
        tables[name] = tomllib.loads("\n".join(settings))
    return tables


def flattened(table, name="top level"):
    prefix = "" if name == "top level" else f"{name}."
    tables = {name: {key: value for key, value in table.items() if not isinstance(value, dict)}}
    for key, value in table.items():
        if isinstance(value, dict):
            tables |= flattened(value, prefix + key)
    return tables


def test_the_table_of_settings_has_every_default():
    anchor = {name: kind() for name, kind in BUILT_IN.items() if kind.learns_from == "source"}
    others = {name: kind() for name, kind in BUILT_IN.items() if name not in anchor}
    recipe = bldage_map.Recipe(anchor={"estimators": anchor}, estimators=others, smoothing={})
    defaults = flattened(json.loads(json.dumps(recipe.but(years=YearProcess()).to_table())))
    for name in (*others, *(f"anchor.{name}" for name in anchor)):
        assert defaults[name].pop("groups") == []
    assert documented_defaults() == defaults


def test_the_tutorial(tmp_path):
    run_page("docs/tutorial.md", tmp_path)
    assert {"dated.gpkg", "floor_area.xlsx"} <= {path.name for path in tmp_path.iterdir()}
    table, assessment = (
        pd.read_csv(tmp_path / "districts_age.csv"),
        json.loads((tmp_path / "age_assessment.json").read_text()),
    )
    assert (table.name.tolist(), assessment["random_sample"]) == (["NW", "NE", "SW", "SE"], True)
    assert table.class1_m2_adjusted.sum() / 1e4 == pytest.approx(
        assessment["classes"][0]["hectares"]["value"], rel=1e-3
    )
    assert "Share adjusted" in (tmp_path / "age.html").read_text("utf-8")


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", ROOT / "models/README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
