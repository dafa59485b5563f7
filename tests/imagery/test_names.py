import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import InputError
from bldage_map.imagery.composite import growing_season
from bldage_map.imagery.names import parse_name
from bldage_map.settings.lists import parse_season, parse_years
from tests.support import BANDS


@pytest.mark.parametrize(
    ("name", "year", "band", "sensor"),
    [
        ("1985_blue", 1985, "blue", None),
        ("Blue_1985", 1985, "blue", None),
        ("SWIR 2 (1999)", 1999, "swir2", None),
        ("swir22_2020", 2020, "swir2", None),
        ("nir08_2008", 2008, "nir", None),
        ("B1_1995", 1995, 1, None),
        ("LC08_015028_20180910_SR_B1", 2018, 1, "oli"),
        ("1_2_LT05_003048_19841111_SR_B4", 1984, 4, "tm"),
        ("nbart_swir_1", None, "swir1", None),
        ("landsat_1990", 1990, None, None),
        ("landsat_tm5_1990_sr_b1", 1990, 1, "tm"),
        ("landsat-sao-paulo-1985-B4", 1985, 4, None),
        ("LT05_L2SP_090084_19980308_20200909_02_T1_SR_B1", 1998, 1, "tm"),
        ("LE07_L2SP_090084_20210331_20210426_02_T1_ST_B6", 2021, "other", "etm"),
        ("LE07_L2SP_090084_20210331_20210426_02_T1_QA_PIXEL", 2021, "qa_pixel", "etm"),
        ("export_2001-0000002000-0000001999", 2001, None, None),
        ("LT05_CU_003008_19900711_20210424_02_SR_B1", 1990, 1, "tm"),
        ("zurich_1990_EPSG2056", 1990, None, None),
        ("stack_1985_2020", None, None, None),
        ("1990_NDVI", 1990, "other", None),
        ("1990_red_edge", 1990, "other", None),
        ("1990_blue_stdDev", 1990, "other", None),
        ("1990_greenness", 1990, None, None),
    ],
)
def test_known_styles(name, year, band, sensor):
    facts = parse_name(name)
    assert (facts.year, facts.band, facts.sensor) == (year, band, sensor)


@given(
    st.dates(datetime.date(1984, 1, 1), datetime.date(2030, 1, 1)),
    st.sampled_from(BANDS),
    st.sampled_from("_-. "),
    st.sampled_from(["%Y", "%Y%m%d", "%Y-%m-%d"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.booleans(),
)
def test_any_spelling_of_a_date_and_band(date, band, separator, form, case, date_first):
    parts = [date.strftime(form), case(band)]
    facts = parse_name(separator.join(parts if date_first else parts[::-1]))
    assert (facts.year, facts.band, facts.date) == (date.year, band, None if form == "%Y" else date)


@pytest.mark.parametrize("text", ["", "85-90", "2000-1990", "1990-2000:0", "soon"])
def test_bad_years_are_refused(text):
    with pytest.raises(InputError, match="Cannot read the years"):
        parse_years(text)


def test_seasons():
    assert growing_season(52) == {5, 6, 7, 8, 9}
    assert growing_season(-34) == {11, 12, 1, 2, 3}
    assert len(growing_season(-10)) == 12
    assert parse_season("May - September") == growing_season(52)
    with pytest.raises(InputError, match="season"):
        parse_season("13-2")
