"""A boundary limits the map, the suggestions and the assessment sample."""

import json

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import AgeModel, InputError, assess, draw_sample, inspect_city, map_city, suggest, summarise
from bldage_map.batch.manifest import read_manifest
from bldage_map.grid import Window
from bldage_map.products.boundary import Boundary
from bldage_map.settings.files import BOUNDARY, LabelFile
from tests.support import GRID, answered, read, read_inputs, run

NORTH = Window(0, 0, 70, 100)


def outline(grid, window):
    return gpd.GeoDataFrame(geometry=[shapely.box(*grid.cropped(window).bounds(grid.crs))], crs=grid.crs)


@pytest.fixture(scope="module")
def north(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("boundary") / "north.geojson"
    outline(simulated.grid, NORTH).to_crs(4326).to_file(path)
    return path


@pytest.fixture(scope="module")
def inside(simulated):
    flags = np.zeros(simulated.grid.window.shape, bool)
    flags[NORTH.within(simulated.grid.window)] = True
    return flags


@given(st.integers(-5, 18), st.integers(-5, 22), st.integers(1, 12), st.integers(1, 12))
def test_any_window_holds_the_pixels_whose_centres_are_inside(row, col, height, width):
    centre = shapely.Point(GRID.to_world(10, 12))
    ring = gpd.GeoDataFrame(geometry=[centre.buffer(250) - centre.buffer(80)], crs=GRID.crs)
    boundary = Boundary.open(LabelFile.of(ring, BOUNDARY), GRID)
    rows, cols = np.mgrid[row : row + height, col : col + width]
    expected = shapely.contains_xy(ring.geometry[0], *GRID.to_world(rows + 0.5, cols + 0.5))
    assert np.array_equal(boundary.read(Window(row, col, height, width)), expected)


def test_the_command_maps_the_buildings_inside_and_learns_from_every_shot(city, north, inside, mapped, tmp_path):
    done = run("--city", city.city, "--shots", city.shots, "--boundary", north, "-o", tmp_path / "age.tif")
    assert done.returncode == 0, done.stderr
    has_age = read(tmp_path / "age.tif") > 0
    built = read(city.truth) > 0
    assert not has_age[~inside].any()
    assert has_age[inside & built].mean() > 0.85
    assert has_age[inside & ~built].mean() < 0.5
    record = json.loads((tmp_path / "age.json").read_text(encoding="utf-8"))
    assert len(record["training_shots"]) == len(mapped.training_shots)
    assert "boundary" in [entry["role"] for entry in record["inputs"]]


def test_with_a_mask_it_intersects(city, north, inside, tmp_path):
    made = map_city(city.city, city.shots, tmp_path / "age.tif", mask=city.truth, boundary=north, quiet=True)
    assert np.array_equal(read(made.path) > 0, inside & (read(city.truth) > 0))


def test_only_the_blocks_that_it_touches_are_decoded(city, north):
    with AgeModel(quiet=True) as model, model.workspace() as workspace:
        surveyed, _ = model.survey(read_inputs(city.city, None, {"boundary": north}), workspace)
    assert surveyed.ground.decoded_blocks == {Window(0, 0, 128, 128)}


def test_suggestions_lie_inside(city, north, simulated, tmp_path):
    places = gpd.read_file(
        suggest(city.city, count=20, output=tmp_path / "s.gpkg", boundary=north, quiet=True).path, layer="to_label"
    )
    assert len(places) == 20
    assert places.within(outline(simulated.grid, NORTH).geometry[0]).all()


def test_a_sample_inside_is_assessed_for_that_area(city, north, inside, simulated, age_map, tmp_path):
    path = tmp_path / "check.gpkg"
    done = run("suggest", "--for-assessment", "--map", age_map, "--boundary", north, "--count", 80, "-o", path)
    assert done.returncode == 0, done.stderr
    points = answered(path, city.truth)
    assert points.within(outline(simulated.grid, NORTH).geometry[0]).all()
    result = assess(age_map, points)
    hectares = np.bincount(read(age_map)[inside], minlength=5)[1:] * 0.09
    assert result.boundary == "north.geojson"
    assert [each.hectares_as_mapped for each in result.classes[:-1]] == pytest.approx(hectares, rel=0.01)
    assert sum(each.hectares.value for each in result.classes) == pytest.approx(hectares.sum(), rel=0.01)
    assert not summarise(age_map, north).adjusted
    with pytest.raises(InputError, match="one stratum have been deleted"):
        assess(age_map, points[points.stratum != points.stratum[0]])


def test_a_part_does_not_replace_the_assessment_of_the_whole(city, north, age_map, tmp_path):
    for name, boundary in (("whole.gpkg", None), ("part.gpkg", north)):
        sample = draw_sample(age_map, tmp_path / name, count=60, boundary=boundary)
        result = assess(age_map, answered(sample.path, city.truth))
    assert "whole map stays" in result.warnings[-1]
    assert summarise(age_map, north).adjusted


def test_a_bad_boundary_is_a_problem(city, simulated):
    elsewhere = outline(simulated.grid, Window(5000, 0, 10, 10))
    for boundary, message in ((city.shots, "no polygons"), (city.truth, "is a raster"), (elsewhere, "boundary_crs")):
        (problem,) = inspect_city(city.city, city.shots, boundary=boundary).problems
        assert message in problem


def test_in_a_manifest_it_limits_a_city_and_is_fetched_without_one(tmp_path):
    (tmp_path / "towns/c").mkdir(parents=True)
    manifest = tmp_path / "cities.toml"
    entries = [
        'city = "a.tif"\nboundary = "edge.gpkg"',
        'boundary = "b.gpkg"',
        'pattern = "towns/*"\nboundary = "e.gpkg"',
    ]
    manifest.write_text("".join(f"[[city]]\n{entry}\n" for entry in entries), encoding="utf-8")
    limited, *fetched = read_manifest(manifest)
    assert (limited.name, limited.fetch, limited.inputs.boundary.path) == ("a", None, tmp_path / "edge.gpkg")
    assert str(tmp_path / "edge.gpkg") in limited.input_paths
    assert [job.fetch.boundary.path.name for job in fetched] == ["b.gpkg", "e.gpkg"]
