"""What registers hold beside the year, and shapes that are not plain: each is read rightly, or the user is asked."""

import json
import struct
import tarfile

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from bldage_map import InputError
from bldage_map.labels.masks import read_mask
from bldage_map.labels.vectors import read_features
from bldage_map.settings.files import MASK, ZONES, LabelFile
from tests.labels.test_reading import DEGREES, PIXELS, PLANE, POINTS, YEARS, assert_clean, labels_of
from tests.support import GRID

BARE = POINTS.drop(columns="year")
LATER = [1975, 1999, 2001, 2018]


@pytest.mark.parametrize(
    "fields",
    [
        {"YR_BLT": YEARS, "year": 2021, "YR_RENOVATED": LATER},
        {"ACT_YR_BLT": YEARS, "EFF_YR_BLT": LATER},
        {"GBAUJ": YEARS, "GKLAS": 1110, "DPLZ4": 1950},
        {"annee_construction": YEARS, "millesime": 2023},
        {"bygge\u00e5r": YEARS, "ombygningsaar": LATER},
        {"\u5efa\u7bc9\u5e74": YEARS, "\u8abf\u67fb\u5e74": 2016},
        {"year": YEARS, "last_edited_date": "2024-02-03", "Shape_Area": [1500.5, 1620, 1900, 1710]},
        {"bj": YEARS, "postnr": [1850, 2000, 1620, 1960]},
    ],
)
def test_a_field_beyond_doubt_is_chosen(fields):
    assert_clean(BARE.assign(**fields))


@pytest.mark.parametrize(
    "fields",
    [
        {"year": 2021, "finished": YEARS},
        {"year": LATER, "sale_date": "2020-05-04"},
        {"year": LATER, "year_built": None},
        {"EffectiveYearBuilt": LATER},
        {"tax_year": LATER},
        {"NPA": [1950, 1870, 1920, 1997]},
        {"hausnummer": LATER},
        {"ngf": [1961, 1958, 1970, 1966]},
        {"nivel": [1930.5, 1984.2, 1985.1, 2015.7]},
        {"gebaeudefunktion": [1000, 2000, 1610, 2010]},
        {"situs": ["1712 Mill Road", "1950 Oak Lane", "1988 Oak Lane", "2004 Elm Way"]},
    ],
)
def test_a_field_in_doubt_is_not(fields):
    with pytest.raises(InputError, match="--year-field"):
        labels_of(BARE.assign(**fields))


def test_placeholders_may_be_most_of_a_file():
    labels = labels_of(POINTS.assign(year=[1, 1, 1000, 2015]))
    assert (labels.pixels.tolist(), labels.dropped) == (PIXELS[3:], {"unknown year": 3})


@pytest.mark.parametrize(
    ("years", "mean"), [([1992, 1092, 1994], 1993), ([1592, 1992], 1992), ([1400, 1400, 2000], 1600)]
)
def test_a_slip_of_centuries_does_not_drag_its_pixel(years, mean):
    crowded = pd.concat([POINTS.tail(1)] * len(years)).assign(year=years)
    labels = labels_of(pd.concat([POINTS.head(3).assign(year=[1350, 1984, 1985]), crowded]))
    assert labels.year_low.tolist() == [1350, 1984, 1985, mean]


@pytest.mark.parametrize("field", ["DEMOL_YR", "Abbruchjahr", "sloopjaar", "date_demolition"])
def test_a_demolished_building_is_left_out(field):
    history = POINTS.rename(columns={"year": "year_built"}).assign(**{field: ["2001", "0", "9999", None]})
    assert labels_of(history).dropped == {"demolished": 1}
    assert read_mask(LabelFile(data=history, role=MASK), GRID).pixels.tolist() == PIXELS[1:]


def test_a_demolition_that_came_first_or_is_only_permitted_drops_nothing():
    built = POINTS.rename(columns={"year": "year_built"})
    assert_clean(built.assign(demolished=[1929, 1984, None, None], demolition_permit_date="2020-01-01"))


def test_errors_name_some_dropped_labels():
    with pytest.raises(InputError, match=r"4 unreadable year, such as feature 1 \('old'\), feature 2 \('older'\)"):
        labels_of(POINTS.assign(year=["old", "older", "new", "new"]))


def test_curves_in_a_table_whose_geometry_column_is_named(tmp_path):
    circles = [
        f"CURVEPOLYGON(CIRCULARSTRING({x - 9} {y},{x + 9} {y},{x - 9} {y}))" for x, y in PLANE[["x", "y"]].values
    ]
    pd.DataFrame({"year": [*YEARS, 1950], "outline": [*circles, "?"]}).to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(InputError, match="--geometry-field"):
        labels_of(tmp_path / "s.csv", crs=GRID.crs)
    assert assert_clean(tmp_path / "s.csv", crs=GRID.crs, geometry_field="Outline").dropped == {"no position": 1}


def test_the_named_one_of_several_geometry_columns():
    assert_clean(POINTS.set_geometry(POINTS.translate(1e5)).assign(door=POINTS.geometry), geometry_field="door")


def write_collections(path, wkb_type, members):
    shapes = np.array([struct.pack("<BII", 1, wkb_type, 1) + member.wkb for member in members], object)
    pyogrio.raw.write(path, shapes, [np.array(YEARS)], ["year"], geometry_type="Unknown", crs=GRID.crs)
    return path


def test_zones_typed_as_surfaces(tmp_path):
    squares = POINTS.buffer(10, cap_style="square")
    zones, _ = read_features(LabelFile(data=write_collections(tmp_path / "z.gpkg", 12, squares), role=ZONES))
    assert (zones.year.tolist(), zones.crs) == (YEARS, POINTS.crs)
    np.testing.assert_allclose(shapely.area(zones.geometry), 400)


def test_folders_of_a_kml_file(tmp_path):
    pins = [
        f"<Placemark><name>{year}</name><Point><coordinates>{point.x},{point.y}</coordinates></Point></Placemark>"
        for year, point in zip(YEARS, DEGREES.geometry, strict=True)
    ]
    folders = {"old": pins[:2], "empty": [], "new": pins[2:3]}
    body = "".join(f"<Folder><name>{name}</name>{''.join(inner)}</Folder>" for name, inner in folders.items())
    (tmp_path / "s.kml").write_text(f"<kml><Document>{body}{pins[3]}</Document></kml>")
    assert_clean(tmp_path / "s.kml")
    assert labels_of(tmp_path / "s.kml", layer="old").pixels.tolist() == PIXELS[:2]


CITY_GML = """<CityModel xmlns="http://www.opengis.net/citygml/2.0" xmlns:gml="http://www.opengis.net/gml"
xmlns:bldg="http://www.opengis.net/citygml/building/2.0"><cityObjectMember><bldg:Building gml:id="a">
<bldg:yearOfConstruction>1950</bldg:yearOfConstruction><bldg:lod1Solid><gml:Solid><gml:exterior><gml:CompositeSurface>
<gml:surfaceMember><gml:Polygon><gml:exterior><gml:LinearRing><gml:posList srsDimension="3">0 0 0 1 0 0 1 1 0 0 0 0
</gml:posList></gml:LinearRing></gml:exterior></gml:Polygon></gml:surfaceMember></gml:CompositeSurface></gml:exterior>
</gml:Solid></bldg:lod1Solid></bldg:Building></cityObjectMember></CityModel>"""
CITY_JSON = json.dumps({"type": "CityJSON", "version": "2.0", "CityObjects": {}, "vertices": []})


@pytest.mark.parametrize(("name", "text", "kind"), [("a.gml", CITY_GML, "CityGML"), ("a.json", CITY_JSON, "CityJSON")])
def test_a_city_model_is_called_one(tmp_path, name, text, kind):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"is a {kind} model.*footprints"):
        labels_of(tmp_path / name)


@pytest.mark.filterwarnings("ignore:Registering non-standard")
def test_solids_in_a_geopackage(tmp_path):
    with pytest.raises(InputError, match=r"solids.*footprints"):
        labels_of(write_collections(tmp_path / "s.gpkg", 15, POINTS.buffer(10)))


def test_an_archive_is_called_one(tmp_path):
    POINTS.to_file(tmp_path / "s.gpkg")
    with tarfile.open(tmp_path / "s.tgz", "w:gz") as archive:
        archive.add(tmp_path / "s.gpkg", "data/s.gpkg")
    with pytest.raises(InputError, match=r"archive\. Unpack"):
        labels_of(tmp_path / "s.tgz")


@pytest.mark.filterwarnings("ignore:Registering non-standard")
def test_a_solid_among_footprints_is_not_lost_in_silence(tmp_path):
    first, second, third, _ = POINTS.buffer(10)
    shapes = np.array([first.wkb, None, second.wkb, struct.pack("<BII", 1, 15, 1) + third.wkb], object)
    pyogrio.raw.write(tmp_path / "m.gpkg", shapes, [np.array(YEARS)], ["year"], geometry_type="Unknown", crs=GRID.crs)
    with pytest.raises(InputError, match=r"solids.*footprints"):
        read_features(LabelFile(data=tmp_path / "m.gpkg", role=MASK))


@pytest.mark.parametrize(
    ("field", "values", "demolished"),
    [
        ("demolished", [1, 0, None, 0], 1),
        ("demolished", ["ja", "nee", "nee", None], 1),
        ("year_removed", [2019, None, None, None], 1),
        ("DestroyedDate", ["2019-03-01", None, None, None], 1),
        ("demolition_year", [1, 0, 1, 1], 0),
        ("demolition_date", [None] * 4, 0),
        ("asbestos_removed", [2019] * 4, 0),
    ],
)
def test_other_ways_to_mark_a_demolition(field, values, demolished):
    labels = labels_of(BARE.assign(year_built=YEARS, **{field: values}))
    assert labels.pixels.tolist() == PIXELS[demolished:]


def test_a_field_of_decades_holds_ranges():
    labels = labels_of(BARE.assign(decade_built=[1800, 1940, 1987, 2000]))
    assert labels.year_low.tolist() == [1800, 1940, 1987, 2000]
    assert labels.year_high.tolist() == [1809, 1949, 1987, 2009]


@pytest.mark.parametrize("field", ["HAUSNR", "huisnr", "parcel", "lot", "rent"])
def test_numbers_of_houses_and_plots_are_no_years(field):
    with pytest.raises(InputError, match="no field of construction years"):
        labels_of(BARE.assign(**{field: YEARS}))
