"""`inspect -o` lists every shot."""

import csv

import geopandas as gpd
import numpy as np
import pyogrio
import pytest

from bldage_map import InputError, inspect_city
from bldage_map.imagery.stack import Stack
from tests.support import YEARS, names, read, run, write_raster


@pytest.fixture
def shots(city):
    """Five shots, of which the last is far away."""
    points = gpd.read_file(city.shots).head(5)[["geometry"]]
    points.loc[4, "geometry"] = points.translate(1e5)[4]
    years = ["1950", "before 1900", "1940s", "=1+1", "1990"]
    return points.assign(year=years, dropped="mine", lot=[7, None, 9, 10, 11])


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_command_lists_each_shot_in_order(city, shots, tmp_path):
    table = shots.to_crs(4326).get_coordinates().join(shots.drop(columns="geometry"))
    table.to_csv(tmp_path / "shots.csv", index=False)
    done = run("inspect", "--city", city.city, "--shots", tmp_path / "shots.csv", "-o", tmp_path / "read.csv")
    rows = rows_of(tmp_path / "read.csv")
    assert [(row["year_low"], row["year_high"], row["year_class"], row["dropped"]) for row in rows] == [
        ("1950", "1950", "2", ""),
        ("", "1899", "1", ""),
        ("1940", "1949", "", ""),
        ("", "", "", "unreadable year"),
        ("1990", "1990", "3", "outside the imagery"),
    ]
    assert (rows[3]["year"], rows[3]["dropped_2"], rows[3]["x"]) == ("'=1+1", "mine", str(table.x[3]))
    assert "feature 4 ('=1+1')" in done.stdout
    assert "spanning classes" in done.stdout


def test_several_files_as_a_styled_layer(city, shots, tmp_path):
    footprints = shots.set_geometry(shots.buffer(5)).to_crs(4326)
    path = inspect_city(city.city, [shots, footprints, city.truth], output=tmp_path / "read.gpkg").path
    listed = gpd.read_file(path, layer="labels")
    assert len(listed) == 10 + np.count_nonzero(read(city.truth))
    assert listed.dropped[:10].notna().tolist() == [False, False, False, True, True] * 2
    assert listed.geometry[5].distance(shots.geometry[0]) < 5
    assert listed.file.iloc[-1] == str(city.truth)
    assert 'label="dropped"' in pyogrio.read_dataframe(path, layer="layer_styles").styleQML[0]


def test_there_is_a_list_when_every_shot_is_dropped(city, shots, tmp_path):
    result = inspect_city(city.city, shots.head(2).assign(year=9999), output=tmp_path / "read.csv")
    assert result.problems
    assert [(row["lot"], row["dropped"]) for row in rows_of(result.path)] == [
        ("7", "unknown year"),
        ("", "unknown year"),
    ]


def test_nothing_is_replaced_unasked(city, shots, tmp_path):
    shots.to_file(path := tmp_path / "shots.gpkg")
    before = path.read_bytes()
    with pytest.raises(InputError, match="one of the inputs"):
        inspect_city(city.city, path, output=path, overwrite=True)
    with pytest.raises(InputError, match="exists already"):
        inspect_city(city.city, shots, output=path)
    assert path.read_bytes() == before
    inspect_city(city.city, shots, output=path, overwrite=True)
    assert "year_low" in gpd.read_file(path, layer="labels")


def test_an_old_house_that_its_pixel_leaves_out_is_listed(city, shots, tmp_path):
    terrace = shots.iloc[[0, 0, 0, 1]].assign(year=[1994, 1650, 1996, 1650])
    rows = rows_of(inspect_city(city.city, terrace, output=tmp_path / "read.csv").path)
    assert [row["dropped"] for row in rows] == ["", "centuries older than the rest of its pixel", "", ""]


def test_shots_without_imagery_are_listed_beyond_the_sample(city, simulated, tmp_path, monkeypatch):
    monkeypatch.setattr("bldage_map.inspecting._READ_BUDGET_VALUES", 1)
    monkeypatch.setattr(Stack, "read_shape", (16, 16))
    points = gpd.read_file(city.shots)[["geometry", "year"]].astype({"year": str})
    points.loc[::2, "year"] = "1940-1990"
    rows, cols = simulated.grid.to_pixels(points.geometry.x, points.geometry.y, points.crs.to_wkt())
    counts = simulated.counts.copy()
    counts[..., rows[:20].astype(int), cols[:20].astype(int)] = 0
    holed = write_raster(tmp_path / "holed.tif", counts, names(YEARS), simulated.grid)
    listed = rows_of(inspect_city(holed, points, output=tmp_path / "read.csv").path)
    assert [row["dropped"] for row in listed] == ["no imagery at the pixel"] * 20 + [""] * (len(points) - 20)
