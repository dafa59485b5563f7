import re

import numpy as np
import pytest
import shapely

from bldage_map import AgeModel, write_map
from bldage_map.products import outlines
from bldage_map.products.boundary import Boundary
from bldage_map.products.ownership import is_foreign_page
from bldage_map.products.report import write_report
from bldage_map.products.stored import StoredMap
from bldage_map.settings.files import BOUNDARY, LabelFile
from tests.support import GRID, pixel_box, run


@pytest.fixture
def page_with(age_map):
    def page_with(**changes):
        stored = StoredMap.open(age_map)
        write_report(stored.files.report, stored, stored.record | changes, None)
        assert not is_foreign_page(stored.files.report)
        return stored.files.report.read_text("utf-8")

    return page_with


def title(result):
    return re.search("<title>Building age: (.*?)<", result.with_suffix(".html").read_text("utf-8"))[1]


def test_the_command_takes_a_name_even_if_it_is_not_utf8(city, tmp_path):
    done = run("--city", city.city, "--shots", city.shots, "-o", tmp_path / "a.tif", "--name", "Łódź\n S\udce3o")
    assert done.returncode == 0, done.stderr
    assert title(tmp_path / "a.tif") == "Łódź S?o"


def test_a_cropped_map_has_a_name_and_its_boundary_in_place(city, simulated, tmp_path):
    with AgeModel(quiet=True) as model:
        result = model.fit(city.city, city.shots, boundary=pixel_box(simulated.grid, 10, 20, 60, 70)).predict()
        cropped = result.isel(x=slice(4, 50), y=slice(15, 50))
        assert title(write_map(cropped, tmp_path / "oslo_age.tif").path) == "oslo"
        named = write_map(cropped, tmp_path / "b.tif", name="Old town")
    assert title(named.path) == "Old town"
    assert shapely.from_wkt(named.outlines).bounds == (6, 5, 56, 55)


@pytest.mark.parametrize("folder", ["/home/Jo Secret/", "C:\\Users\\Secret\\", "https://127.0.0.1/Secret/"])
def test_no_folder_is_named(page_with, folder):
    page = page_with(name=None, inputs=[{"role": "city", "name": f"{folder}a.tif"}], warnings=[f"See {folder}a.tif."])
    assert "Secret" not in page and "See a.tif." in page and "<td>a.tif<" in page


def test_one_pixel_is_not_nothing(page_with, mapped):
    classes = mapped.to_record()["classes"]
    classes[0] |= {"pixels": 1, "km2_as_mapped": 0.0009, "share_as_mapped": 0.0001}
    assert "<td>0.0009</td><td>under 1%</td>" in page_with(classes=classes)


def test_a_map_that_may_be_guessing_says_so_first(page_with, mapped):
    scores = mapped.to_record()["cross_validation"]
    assert "Do not rely on it" not in page_with()
    assert "Do not rely on it" in page_with(cross_validation=scores | {"beats_chance": False})
    assert "Nothing has tested it" in page_with(cross_validation=None)


def test_the_page_stops_growing_with_the_shots(page_with):
    doubtful = {"latitude": 1, "longitude": 2, "labelled": 1, "suggested": 2, "row": 3, "col": 4}
    page = page_with(name="x" * 10**6, training_shots=[(100, 100, 1)] * 200_000, doubtful_shots=[doubtful] * 20_000)
    assert len(page) < 700_000


def test_a_boundary_on_averaged_pixels_is_outlined_on_the_maps_own():
    boundary = Boundary.open(LabelFile.of(pixel_box(GRID, 2, 3, 10, 12), BOUNDARY, {}), GRID)
    assert shapely.from_wkt(outlines.boundary_outlines(boundary, GRID, GRID.refined(3))).bounds == (6, 9, 30, 36)


def test_outlines_are_thinned_and_footprints_have_none():
    centres = shapely.points(np.arange(3000) * 500, 0)
    thinned = shapely.from_wkt(outlines.outlines_of(shapely.buffer(centres[:1000], 200, quad_segs=32)))
    assert len(thinned.geoms) == 1000 and shapely.get_num_coordinates(thinned) <= outlines.MOST_POINTS
    assert outlines.outlines_of(shapely.buffer(centres, 2)) is None
