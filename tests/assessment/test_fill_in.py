import geopandas as gpd
import numpy as np
import pytest

from bldage_map import InputError, fill_in
from bldage_map.assessment.points import claim_points, write_points
from tests.support import answered

PIXELS = np.arange(500, 19_000, 900)


@pytest.fixture
def places(simulated, tmp_path):
    with claim_points(tmp_path / "places.gpkg", len(PIXELS), [], overwrite=False) as publication:
        write_points(publication, PIXELS, simulated.grid, stack=None)
    return tmp_path / "places.gpkg"


def years_in(path):
    return gpd.read_file(path, layer="to_label").year.fillna("").tolist()


def test_a_raster_answers_and_the_form_is_kept(places, city, tmp_path):
    expected = answered(places, city.truth).year.tolist()
    assert "not a building" in expected
    whole = fill_in(places, city.truth, tmp_path / "whole.gpkg", city=city.city, complete=True)
    assert (years_in(whole.path), whole.filled, whole.blank) == (expected, len(PIXELS), 0)
    assert whole.not_buildings == expected.count("not a building") > 0
    part = fill_in(places, city.truth, tmp_path / "part.gpkg", city=city.city)
    assert years_in(part.path) == [year if year.isdigit() else "" for year in expected]
    assert len({gpd.read_file(path, layer="layer_styles").styleQML[0] for path in (places, whole.path)}) == 1


def test_footprints_give_ranges_and_leave_answers_and_undated_buildings_alone(places, city, tmp_path):
    points = gpd.read_file(places, layer="to_label")
    points.loc[0, "year"] = "1999"
    points.to_file(places, layer="to_label")
    years = {"bouwjaar": ["1950", "1960s", "before 1900", "2005+", None, "soon"]}
    register = gpd.GeoDataFrame(years, geometry=points[:6].translate(8, 8).buffer(5)).to_crs(4326)
    result = fill_in(places, register, tmp_path / "out.gpkg", city=city.city, complete=True)
    assert years_in(result.path)[:7] == [
        "1999",
        "1960-1969",
        "1899 or earlier",
        "2005 or later",
        "",
        "",
        "not a building",
    ]
    assert (result.filled, result.blank) == (len(PIXELS) - 3, 2)
    with pytest.raises(InputError, match="never overwritten"):
        fill_in(places, register, result.path, city=city.city, overwrite=True)


def test_a_file_of_another_kind_is_refused(city, tmp_path):
    with pytest.raises(InputError, match="not a file of places to label"):
        fill_in(city.shots, city.truth, tmp_path / "out.gpkg", city=city.city)
