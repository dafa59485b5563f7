import base64
import io
import re
import shutil
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bldage_map import InputError, assess, draw_sample, open_stack
from bldage_map.assessment.chips import CHIP_HALO, CHIP_SIDE, read_chips
from bldage_map.assessment.expressions import readable_pattern
from bldage_map.assessment.pictures import PictureLayout
from bldage_map.labels.years import NoYear, Span, parse_year
from tests.support import YEARS, answered, names, random_counts, reflectance, write_raster

FORMS = ["{}", "{}s", "c. {}", "~{}", "{}?", "before {}", "vor {}", "> {}", "{} or later", "{}+", "built in may {}"]
FORMS += ["{}-2010", "from {} to 2010", "{}-03-15", "15/03/{}", "{} +/- 5", "{}.0", "{} mill road", "rebuilt {}"]
FORMS += ["note: {}"]
NUMBERS = st.integers(1500, 2009) | st.integers(10, 99) | st.integers(100, 999) | st.integers(10_000, 99_998)


def is_accepted(text):
    return bool(re.match(readable_pattern(), text))


@settings(max_examples=500)
@given(st.sampled_from(FORMS), NUMBERS)
def test_the_form_accepts_the_years_that_are_read(form, number):
    text = form.format(number)
    assert is_accepted(text) == isinstance(parse_year(text), Span), text


@pytest.mark.parametrize("text", ["not a building", "no building", "unknown", "?", "19th century", "19850315", "1,985"])
def test_other_answers_that_are_read(text):
    assert is_accepted(text)
    assert parse_year(text) not in (NoYear.UNREADABLE, NoYear.TWO_DIGIT, NoYear.SERIAL)


def test_chips_are_whole_across_blocks_and_blank_beyond_the_edge(tmp_path):
    counts = random_counts(2, shape=(530, 30))
    counts[1, :, 512, 15] = 0
    stack = open_stack(write_raster(tmp_path / "city.tif", counts, names([1990, 2000]), tiled=True), units="counts")
    assert stack.read_shape[0] < 530
    rows = np.array([529, 512, 0, 509, 100])
    cols = np.array([29, 15, 0, 3, 20])
    padded = np.pad(reflectance(counts), [(0, 0), (0, 0), *[(CHIP_HALO, CHIP_HALO)] * 2], constant_values=np.nan)
    chips = dict(read_chips(stack, rows, cols))
    for index, (row, col) in enumerate(zip(rows, cols, strict=True)):
        np.testing.assert_allclose(chips[index], padded[..., row : row + CHIP_SIDE, col : col + CHIP_SIDE], atol=1e-6)


def test_the_picture_shows_the_year_of_building_despite_a_cloud():
    layout = PictureLayout(YEARS)
    chip = np.empty((len(YEARS), 6, CHIP_SIDE, CHIP_SIDE), "float32")
    chip[:] = np.array([0.03, 0.08, 0.04, 0.4, 0.15, 0.07])[:, None, None]
    chip[4:, :, CHIP_HALO, CHIP_HALO] = [0.1, 0.12, 0.25, 0.27, 0.4, 0.35]
    chip[1] = np.nan
    chip[2, :, 0] = 0.9
    opening, closing = layout.frame()
    drawing = layout.draw(chip)
    svg = ElementTree.fromstring(opening + drawing + closing)

    mosaic = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', drawing)[1]))).convert("RGB"))
    middles = np.array([mosaic[tuple(np.add(layout.chip_corner(year), CHIP_HALO))] for year in range(len(YEARS))])
    assert middles[[0, 2, 3, 4, 7]].argmax(axis=1).tolist() == [1, 1, 1, 0, 0]
    assert middles[4, 0] > 200
    assert middles[1].min() > 240

    lines = [np.array(group[0].get("d")[1:].split(), int).reshape(-1, 2) for group in svg.findall("{*}g")]
    for line, steps_down in zip(lines, (1, -1), strict=True):
        assert line[:, 0].tolist() == np.delete(layout.year_x, 1).tolist()
        assert np.sign(np.diff(line[:, 1])).tolist() == [0, 0, steps_down, 0, 0, 0]


def test_a_place_that_was_never_seen_has_no_curves():
    assert "<path" not in PictureLayout(YEARS).draw(np.full((len(YEARS), 6, CHIP_SIDE, CHIP_SIDE), np.nan, "float32"))


def test_each_point_of_a_sample_has_its_own_picture_and_the_file_still_reads(age_map, city, tmp_path):
    sample = draw_sample(age_map, tmp_path / "check.gpkg", count=40)
    assert sample.has_pictures
    points = answered(sample.path, city.truth)
    stack = open_stack(city.city)
    rows, cols = stack.grid.to_pixels(points.geometry.x.to_numpy(), points.geometry.y.to_numpy(), stack.grid.crs)
    for index in (0, 17, 39):
        ((_, chip),) = read_chips(stack, rows[[index]].astype(int), cols[[index]].astype(int))
        assert points.picture[index] == PictureLayout(stack.years).draw(chip)

    points.to_file(sample.path, layer="to_label")
    points.drop(columns="geometry").to_csv(tmp_path / "check.csv", index=False)
    points.drop(columns="geometry").to_excel(tmp_path / "check.xlsx", index=False)
    for suffix in (".gpkg", ".csv", ".xlsx"):
        result = assess(age_map, sample.path.with_suffix(suffix), save=False)
        assert (result.random_sample, result.points + sum(result.left_out.values())) == (True, 40)


def test_imagery_is_used_only_if_it_is_given_or_the_maps_own(age_map, city, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = age_map.with_suffix(".json")
    record.write_text(re.sub(r'"name": "[^"]*city.tif"', '"name": "city.tif"', record.read_text("utf-8")), "utf-8")

    def has_pictures(**options):
        sample = draw_sample(age_map, "check.gpkg", count=8, overwrite=True, **options)
        assert ("picture" in gpd.read_file(sample.path, layer="to_label")) == sample.has_pictures
        return sample.has_pictures

    assert not has_pictures()
    assert has_pictures(city=city.city)
    write_raster(tmp_path / "city.tif", random_counts(2), names([1990, 2000]))
    assert not has_pictures(units="counts")
    with pytest.raises(InputError, match="does not cover the map"):
        has_pictures(city="city.tif", units="counts")
    shutil.move(shutil.copy(city.city, "city.tif"), age_map.parent)
    assert has_pictures()


def test_digits_in_an_encoded_picture_are_no_range_of_years():
    assert parse_year("Qx1950kP1960" + "iVBORw0KGgo" * 30) == NoYear.UNREADABLE
