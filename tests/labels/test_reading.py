import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import InputError
from bldage_map.grid import Window, parse_crs
from bldage_map.labels.coverage import cover
from bldage_map.labels.masks import read_mask
from bldage_map.labels.reading import read_labels
from bldage_map.labels.vectors import read_features
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import MASK, SHOTS, SOURCE, ZONES, LabelFile
from tests.support import GRID, write_raster

PIXELS, YEARS = [30, 100, 205, 410], [1930, 1984, 1985, 2015]
POINTS = gpd.GeoDataFrame({"year": YEARS}, geometry=gpd.points_from_xy(*GRID.centres(np.array(PIXELS))), crs=GRID.crs)
DEGREES = POINTS.to_crs(4326)
TABLE = pd.DataFrame({"year": YEARS, "lon": DEGREES.geometry.x, "lat": DEGREES.geometry.y})
PLANE = pd.DataFrame({"year": YEARS, "x": POINTS.geometry.x, "y": POINTS.geometry.y})


def labels_of(data, role=SHOTS, **how):
    return read_labels([LabelFile(data=data, role=role, **how)], GRID, Breaks(), 2020)


def assert_clean(data, **how):
    labels = labels_of(data, **how)
    assert labels.year_low.tolist() == labels.year_high.tolist()
    assert (labels.pixels.tolist(), labels.year_low.tolist(), labels.classes.tolist()) == (PIXELS, YEARS, [0, 1, 2, 3])
    return labels


def on_ground(shape):
    """From (col, row) pixel units to the grid's CRS."""
    return shapely.transform(shape, lambda xy: np.column_stack(GRID.to_world(xy[:, 1], xy[:, 0])))


def footprints(*boxes_and_years):
    shapes = [on_ground(shapely.box(*box)) for box, _ in boxes_and_years]
    return gpd.GeoDataFrame({"year": [year for _, year in boxes_and_years]}, geometry=shapes, crs=GRID.crs)


@pytest.mark.parametrize(
    "name", ["s.gpkg", "s.shp", "s.geojson", "s.fgb", "s.gml", "s.parquet", "bouwjaren \u00e9\u0628.gpkg", "s.shp.zip"]
)
@pytest.mark.parametrize("crs", [4326, 28992])
def test_formats_and_crs(tmp_path, name, crs):
    shots = POINTS.to_crs(crs)
    shots.to_parquet(tmp_path / name) if name.endswith("parquet") else shots.to_file(tmp_path / name)
    (tmp_path / "s.xsd").unlink(missing_ok=True)
    before = set(tmp_path.iterdir())
    assert_clean(tmp_path / name)
    assert set(tmp_path.iterdir()) == before


def test_the_rasters_crs_under_another_name():
    assert_clean(
        POINTS.set_crs(
            parse_crs(GRID.crs).to_wkt("WKT1_ESRI").replace("WGS_1984_UTM_Zone_31N", "mine"), allow_override=True
        )
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE.to_csv(index=False), "utf-8"),
        (TABLE.to_csv(), "utf-8-sig"),
        (TABLE.to_csv(index=False, sep="\t"), "utf-16"),
        (TABLE.assign(naam="caf\u00e9 Andr\u00e9").to_csv(index=False, sep=";", decimal=","), "cp1252"),
        (TABLE.to_csv(index=False, decimal=",", lineterminator="\r\n"), "utf-8"),
        ("sep=;\nSurvey of 2024, by hand\n\n" + TABLE.to_csv(index=False, sep=";").replace("\n", "\n;;\n"), "utf-8"),
        (TABLE.set_axis([" Year Built", "LONGITUDE (deg)", "Latitude (deg)"], axis=1).to_csv(index=False), "utf-8"),
        (DEGREES.to_wkt(rounding_precision=9).rename(columns={"geometry": "WKT"}).to_csv(index=False), "utf-8"),
        (TABLE.assign(lat=[f"52\u00b0{(y - 52) * 60:.5f}'N" for y in TABLE.lat]).to_csv(index=False), "utf-8"),
    ],
)
def test_csv_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "s.csv").write_bytes(text.encode(encoding))
    assert assert_clean(tmp_path / "s.csv").dropped == {}


@pytest.mark.parametrize("marks", [{}, {",": "."}, {",": " "}, {",": "'"}])
def test_projected_coordinates_with_grouped_digits(tmp_path, marks):
    table = PLANE.assign(**{axis: [f"{v:,.0f}".translate(str.maketrans(marks)) for v in PLANE[axis]] for axis in "xy"})
    table.rename(columns={"x": "E", "y": "N"}).to_csv(tmp_path / "s.csv", index=False)
    assert_clean(tmp_path / "s.csv", crs="EPSG:32631", x_field="e", y_field="n")


def test_a_workbook_with_a_title_dates_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "s.xlsx") as book:
        pd.DataFrame({"note": ["from the archive"]}).to_excel(book, sheet_name="notes")
        TABLE.assign(year=pd.to_datetime(TABLE.year.astype(str), format="%Y")).to_excel(
            book, sheet_name="data", startrow=3, startcol=1, index=False
        )
    assert "layer 'data'" in assert_clean(tmp_path / "s.xlsx").read_from


def test_layers(tmp_path):
    path = tmp_path / "s.gpkg"
    footprints(((0, 0, 24, 20), 0)).drop(columns="year").assign(name="aoi").to_file(path, layer="aoi")
    POINTS.to_file(path, layer="shots")
    pyogrio.write_dataframe(
        pd.DataFrame({"styleName": ["a"], "update_time": ["2020-01-01"]}), path, layer="layer_styles"
    )
    assert_clean(path)
    POINTS.assign(year=1900).to_file(path, layer="older")
    with pytest.raises(InputError, match=r"shots, older.*--layer"):
        labels_of(path)
    assert_clean(path, layer="SHOTS")


def test_choosing_the_field():
    assert_clean(POINTS.rename(columns={"year": "Bouwjaar"}).assign(year=2020))
    assert_clean(POINTS.rename(columns={"year": "erected"}).assign(floors=3))
    ambiguous = POINTS.rename(columns={"year": "erected"}).assign(opened=1999)
    with pytest.raises(InputError, match=r"erected \('1930', '1984', '1985'\), opened \('1999'\).*--year-field"):
        labels_of(ambiguous)
    assert_clean(ambiguous, year_field="Erected")
    assert labels_of(POINTS.drop(columns="year").assign(Class=["1", "2", "3", "4"])).classes.tolist() == [0, 1, 2, 3]


def test_every_dropped_label_is_counted_by_reason():
    extra = pd.concat([POINTS.head(1)] * 8).assign(
        year=[None, "9999", "not a building", "2022", "85", "old", "1950", "1950"]
    )
    extra.geometry = [*extra.geometry[:6], shapely.Point(0, 0), None]
    labels = assert_clean(pd.concat([POINTS.astype({"year": str}), extra]))
    reasons = [
        "no year",
        "unknown year",
        "not a building",
        "built after the last image",
        "two-digit year",
    ]
    assert labels.dropped == dict.fromkeys([*reasons, "unreadable year", "outside the imagery", "no position"], 1)
    assert (labels.total, labels.dropped_by_class["outside the imagery", 1]) == (12, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (POINTS.assign(year=[1390, 1402, 1425, 1985]), "Hijri"),
        (POINTS.assign(year=[30, 84, 85, 15]), "two-digit"),
        (POINTS.assign(year=["01/02/85"] * 4), "two-digit"),
        (POINTS.assign(year=[10959, 30682, 31048, 42005]), "serials"),
        (POINTS.assign(year=[0, 1, 2, 3]), "Number them 1 to 4"),
        (POINTS.assign(year=[1, 2, 3, 5]), "class 5"),
        (POINTS.assign(year=np.nan), "4 no year"),
        (POINTS.drop(columns="year").assign(name="a"), "fields are: name"),
        (POINTS.head(0), "no features"),
        (POINTS.set_crs(None, allow_override=True), "--shots-crs"),
        (PLANE, "--shots-crs"),
        (TABLE.rename(columns={"lon": "lat", "lat": "lon"}), r"spans x 52\..*imagery spans x 4\..*swapped"),
        (TABLE.assign(lon=-46.6), r"spans x -46.6.*imagery spans x 4\."),
    ],
)
def test_doubtful_files_name_their_cause(data, message):
    with pytest.raises(InputError, match=message):
        labels_of(data)


def test_unquoted_decimal_commas_name_the_line(tmp_path):
    (tmp_path / "s.csv").write_text("year,lon,lat\n1950,4,91,52,37\n")
    with pytest.raises(InputError, match="Line 2"):
        labels_of(tmp_path / "s.csv")


@given(
    st.lists(st.tuples(st.integers(-30, 90), st.integers(-30, 90)), min_size=3, max_size=8, unique=True), st.booleans()
)
def test_cover_equals_shapely_for_any_shape_valid_or_not(corners, with_hole):
    shape = shapely.Polygon(np.array(corners) / 10)
    shape = shapely.box(-4, -4, 10, 10) - shapely.make_valid(shape) if with_hole else shape
    if (valid := shapely.make_valid(shape)).area > 1e-6:
        found, (rows, cols) = (
            cover(np.array([shapely.force_3d(on_ground(shape), 5)]), GRID.crs, GRID),
            np.divmod(np.arange(480), 24),
        )
        expected = shapely.area(shapely.intersection(valid, shapely.box(cols, rows, cols + 1, rows + 1)))
        np.testing.assert_allclose(np.bincount(found.pixels, found.shares, 480), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_shapes_that_cannot_be_placed_cover_nothing_and_spare_the_rest():
    house, bow_tie = shapely.box(1, 1, 2, 2), shapely.Polygon([(4, 1), (5, 2), (5, 1), (4, 2)])
    house, bow_tie = gpd.GeoSeries([on_ground(house), on_ground(bow_tie)], crs=GRID.crs).to_crs(4326)
    x, y = house.centroid.coords[0]
    strays = [shapely.Polygon([(x, y), (x + 0.001, y), (x, lost)]) for lost in (np.nan, np.inf, 95)]
    strays += [shapely.box(x - 90, -1, x - 89, 0), shapely.Point(x, 95), shapely.Point(np.inf, y), None]
    found = cover(np.array([*strays, house, bow_tie]), "EPSG:4326", GRID)
    found = found.where(found.shares > 1e-4)
    assert set(zip(found.features, found.pixels, strict=True)) == {(7, 25), (8, 28)}
    np.testing.assert_allclose(np.bincount(found.features, found.shares)[7:], [1, 0.5], atol=1e-4)


@pytest.mark.parametrize(("far", "pixels"), [(1e30, list(range(25, 48))), (-1e30, [24])])
def test_a_vertex_beyond_any_integer_stays_within_the_grid(far, pixels):
    spike = on_ground(shapely.Polygon([(1, 1), (far, 1), (1, 2)]))
    found = cover(np.array([spike]), GRID.crs, GRID)
    assert found.pixels.tolist() == pixels
    np.testing.assert_allclose(found.shares, 1)


def test_footprints_give_an_area_weighted_year_where_they_cover_15_percent():
    buildings = footprints(((0, 0, 0.3, 1), 1900), ((0.3, 0, 0.4, 1), 2000), ((2, 0, 2.1, 1), 1950), ((4, 0, 5, 1), 0))
    source = labels_of(buildings, SOURCE)
    assert (source.pixels.tolist(), source.year_low.tolist()) == ([0], [1925])
    assert source.dropped == {"covers under 15% of a pixel": 1, "unknown year": 1}
    assert labels_of(buildings).pixels.tolist() == [0, 2]
    assert np.flatnonzero(read_mask(LabelFile(data=buildings, role=MASK), GRID).read(GRID.window)).tolist() == [0, 2, 4]


def test_a_huge_footprint_trains_no_more_than_a_house():
    labels = labels_of(footprints(((2, 2, 12, 12), 2010), ((15.1, 15.1, 15.3, 15.3), 1900)))
    assert (len(labels.pixels), labels.per_class(4)) == (101, [1, 0, 0, 1])


def test_years_on_a_break_stay_in_their_class_when_averaged():
    slivers = [((i / 7, 0, (i + 0.93) / 7, 0.77), 1984) for i in range(7)]
    assert labels_of(footprints(*slivers)).classes.tolist() == [1]


def test_several_labels_in_a_pixel():
    same = pd.concat([POINTS.head(1)] * 3)
    assert labels_of(same.assign(year=[1940, 1950, 1990])).year_low.tolist() == [1960]
    assert labels_of(same.assign(year=[4, 1, 4])).classes.tolist() == [3]


def test_ranges_are_kept_whether_or_not_they_span_classes():
    labels = labels_of(POINTS.assign(year=["before 1900", "1940s", "1985", "after 1975"]))
    assert labels.year_low.tolist() == [-np.inf, 1940, 1985, 1976]
    assert labels.year_high.tolist() == [1899, 1949, 1985, np.inf]
    assert (labels.per_class(4), labels.dropped) == ([1, 0, 1, 0], {})
    assert labels.classed().pixels.tolist() == PIXELS[::2]
    assert labels.spanning_classes == labels.classed().spanning_classes == 2


def test_a_bare_class_gives_its_bounds():
    labels = labels_of(POINTS.assign(year=[1, 2, 3, 4]))
    assert labels.year_low.tolist() == [-np.inf, 1946, 1985, 2005]
    assert labels.year_high.tolist() == [1945, 1984, 2004, 2020]


def test_each_end_is_averaged_by_area_and_is_part_of_the_fingerprint():
    labels = labels_of(footprints(((0, 0, 0.75, 1), "1900-1920"), ((0.75, 0, 1, 1), "1940")))
    assert (labels.year_low.tolist(), labels.year_high.tolist()) == ([1910], [1925])
    assert labels_of(POINTS).fingerprint != labels_of(POINTS.assign(year=[1931, *YEARS[1:]])).fingerprint


def test_rasters_on_the_same_and_on_a_finer_grid(tmp_path):
    years = np.zeros(480, "int16")
    years[PIXELS] = YEARS
    assert_clean(write_raster(tmp_path / "same.tif", np.where(years, years, -9999).reshape(20, 24), nodata=-9999))
    fine = np.zeros((10, 20), "uint16")
    fine[:3, :10], fine[3, :10], fine[0, 10:] = 1900, 2000, 1950
    path = write_raster(tmp_path / "fine.tif", fine, grid=GRID.cropped(Window(1, 1, 1, 2)).refined(10))
    labels = labels_of(path, SOURCE)
    assert (labels.pixels.tolist(), labels.year_low.tolist()) == ([25], [1925])
    assert np.flatnonzero(read_mask(LabelFile(data=path, role=MASK), GRID).read(GRID.window)).tolist() == [25]


def test_a_date_of_record_is_not_taken_for_the_year():
    dated = POINTS.rename(columns={"year": "construction_date"})
    assert_clean(dated.assign(built=1, documentdatum="2010-01-01"))
    assert_clean(dated.assign(year=2019))
    with pytest.raises(InputError, match=r"If date \('2019-05-01'\) does"):
        labels_of(POINTS.drop(columns="year").assign(date="2019-05-01", elevation=1620))


@pytest.mark.parametrize(
    ("years", "message"),
    [
        (pd.to_datetime(YEARS, unit="D", origin="1899-12-30"), "took for dates"),
        (pd.to_datetime(YEARS), "took for dates"),
        (pd.to_datetime(YEARS, unit="s"), "took for dates"),
        ([4.4e11, 4.7e11, 4.8e11, 1.4e12], "timestamps"),
        (1, "--mask"),
    ],
)
def test_values_that_only_look_like_years_or_classes(years, message):
    with pytest.raises(InputError, match=message):
        labels_of(POINTS.assign(year=years))


def test_dates_that_are_really_from_1905_or_1970():
    for year in (1905, 1970):
        assert labels_of(POINTS.assign(year=pd.Timestamp(year, 1, 1))).year_low.tolist() == [year] * 4


OLD_DATUM = shapely.set_srid(POINTS.to_crs(4230).geometry.to_numpy(), 4230)


@pytest.mark.parametrize(
    "columns",
    [
        {"geom": [f"SRID=4230;{point.wkt}" for point in OLD_DATUM]},
        {"geom": shapely.to_wkb(OLD_DATUM, hex=True, include_srid=True)},
        {".geo": shapely.to_geojson(DEGREES.geometry.to_numpy())},
        {"geometry": "Point", "lon": TABLE.lon, "lat": TABLE.lat},
        {"lon": [f"\uff14{str(lon)[1:]}" for lon in TABLE.lon], "lat": TABLE.lat},
        {"note": "two\nlines", "lon": TABLE.lon, "lat": TABLE.lat},
    ],
)
def test_positions_as_programs_export_them(tmp_path, columns):
    pd.DataFrame({"year": YEARS, **columns}).to_csv(tmp_path / "s.csv", index=False, encoding="utf-8-sig")
    assert_clean(tmp_path / "s.csv")


def test_frames_without_an_active_geometry(tmp_path):
    assert_clean(gpd.GeoDataFrame(TABLE))
    pd.DataFrame(DEGREES.to_wkb()).to_parquet(tmp_path / "s.parquet")
    assert_clean(tmp_path / "s.parquet")
    assert read_mask(LabelFile(data=POINTS.geometry, role=MASK), GRID).pixels.tolist() == PIXELS
    with pytest.raises(InputError, match="Several fields"):
        labels_of(pd.concat([TABLE, TABLE.year], axis=1))


def test_named_coordinate_columns():
    assert_clean(TABLE.set_axis(["year", "pos (x)", "pos (y)"], axis=1), x_field="pos (x)", y_field="pos (y)")
    assert "positions in 'lon' and 'lat'" in assert_clean(TABLE, x_field="E", y_field="N").read_from


def test_a_typed_name_that_begins_with_a_quote(tmp_path):
    text = TABLE.assign(name=list("aQcd")).to_csv(index=False)
    (tmp_path / "s.csv").write_text(text.replace("Q", '"De Zwaan" mill'))
    assert_clean(tmp_path / "s.csv")


@pytest.mark.parametrize("names", ["aQcd", "aQcQ"])
def test_an_unclosed_quote_names_its_line(tmp_path, names):
    (tmp_path / "s.csv").write_text(TABLE.assign(name=list(names)).to_csv(index=False).replace("Q", '"big'))
    with pytest.raises(InputError, match=r"Line 3 .* quote"):
        labels_of(tmp_path / "s.csv")


def test_incomplete_shapefiles(tmp_path):
    POINTS.to_file(path := tmp_path / "s.shp")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cut short"):
        labels_of(path)
    path.with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match=r"no \.dbf"):
        labels_of(path)


@pytest.mark.parametrize("role", [SHOTS, ZONES])
def test_a_dbf_that_is_cut_short(tmp_path, role):
    POINTS.to_file(tmp_path / "s.shp")
    table = tmp_path / "s.dbf"
    table.write_bytes(table.read_bytes()[:-30])
    with pytest.raises(InputError, match="incomplete"):
        read_features(LabelFile(data=tmp_path / "s.shp", role=role))


@pytest.mark.parametrize("lost_bytes", [3, 30])
def test_a_geojson_sequence_that_is_cut_short(tmp_path, lost_bytes):
    DEGREES.to_file(path := tmp_path / "s.geojsonl")
    assert len(labels_of(path).pixels) == len(DEGREES)
    path.write_bytes(path.read_bytes()[:-lost_bytes])
    with pytest.raises(InputError, match="cut short"):
        labels_of(path)


def test_a_misspelt_geojson_feature_is_not_lost_in_silence(tmp_path):
    (tmp_path / "s.geojson").write_text(DEGREES.to_json().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="lists 4 features, but only 3"):
        labels_of(tmp_path / "s.geojson")


@pytest.mark.parametrize("name", ["s.geojson", "s.gml", "s.csv", "s.xlsx"])
def test_oversized_text_is_refused_unread(tmp_path, name, monkeypatch):
    monkeypatch.setattr("bldage_map.labels.formats.MAX_TEXT_BYTES", 3)
    (tmp_path / name).write_text("never parsed")
    with pytest.raises(InputError, match="the limit"):
        labels_of(tmp_path / name)


def test_a_layer_of_shots_is_not_taken_for_the_mask(tmp_path):
    POINTS.to_file(tmp_path / "s.gpkg", layer="shots")
    footprints(((0, 0, 1, 1), 0)).drop(columns="year").to_file(tmp_path / "s.gpkg", layer="buildings")
    with pytest.raises(InputError, match=r"shots, buildings.*--mask-layer"):
        read_mask(LabelFile(data=tmp_path / "s.gpkg", role=MASK), GRID)


@pytest.mark.parametrize(("fill", "dtype"), [(-9999, "int16"), (255, "uint8")])
def test_untagged_fill_in_a_raster(tmp_path, fill, dtype):
    classes = np.full(480, fill, dtype)
    classes[PIXELS] = [1, 2, 3, 4]
    path = write_raster(tmp_path / "s.tif", classes.reshape(20, 24))
    assert labels_of(path).classes.tolist() == [0, 1, 2, 3]
    if fill < 0:
        assert np.flatnonzero(read_mask(LabelFile(data=path, role=MASK), GRID).read(GRID.window)).tolist() == PIXELS
