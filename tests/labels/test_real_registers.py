"""Each publisher's file, against years worked out here without the product's parsers."""

import csv
import re
import sqlite3

import geopandas as gpd
import numpy as np
import pytest

from bldage_map import InputError
from bldage_map.grid import landsat_grid, parse_crs
from bldage_map.labels.placing import place_features
from bldage_map.labels.reading import read_labels
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import SHOTS, LabelFile

BREAKS = Breaks()


def grid_over(crs, *bounds):
    return landsat_grid(bounds, parse_crs(crs).to_wkt())


def years_of(path, grid, **how):
    """Each record's year or range, or None where it is dropped."""
    dates = place_features(LabelFile(data=path, role=SHOTS, **how), grid, BREAKS, 2025).dates
    ends = zip(dates.year_low, dates.year_high, strict=True)
    years = [low if low == high else (low, high) for low, high in ends]
    return [None if reason else year for year, reason in zip(years, dates.reasons, strict=True)]


def query(path, text):
    with sqlite3.connect(f"file:{path}?immutable=1", uri=True) as database:
        return [value for (value,) in database.execute(text)]


def test_bag_with_history(real_data):
    path, grid = (
        real_data / "labels/bag_lv_doesburg_with_history.gpkg",
        grid_over("EPSG:28992", 205000, 445000, 210000, 451000),
    )
    standing = (
        "status IN ('Pand in gebruik', 'Pand in gebruik (niet ingemeten)', 'Sloopvergunning verleend', 'Bouw "
        "gestart', 'Verbouwing pand')"
    )
    known = f"eindGeldigheid IS NULL AND {standing} AND oorspronkelijkBouwjaar BETWEEN 1006 AND 2025"
    assert years_of(path, grid) == query(
        path, f"SELECT CASE WHEN {known} THEN oorspronkelijkBouwjaar END FROM Pand ORDER BY rowid"
    )
    dropped = read_labels([LabelFile(data=path, role=SHOTS)], grid, BREAKS, 2025).dropped
    assert dropped["superseded"] == 13098 - 7797
    assert {"demolished", "not built yet"} < set(dropped)


def test_bag_with_float_years(real_data):
    path = real_data / "labels/bag_delft_wippolder.gpkg"
    expected = query(path, "SELECT bouwjaar FROM bag_pand_kerk ORDER BY rowid")
    assert years_of(path, grid_over("EPSG:32631", 590000, 5750000, 600000, 5770000)) == expected


def test_text_years_with_ranges(real_data):
    path, expected = real_data / "labels/ordekaart_aup.shp", []
    for text in gpd.read_file(path).BOUWJAAR.fillna(""):
        ends = [int(year) for year in re.findall(r"\d{4}", text)]
        expected.append((min(ends), max(ends)) if len(set(ends)) > 1 else next(iter(ends), None))
    assert years_of(path, grid_over("EPSG:28992", 113000, 481000, 127000, 493000)) == expected


@pytest.mark.parametrize(
    ("name", "grid", "expected"),
    [
        ("catastro_38023", grid_over("EPSG:32628", 365000, 3150000, 372000, 3157000), [1970, 2007]),
        ("catastro_sevilla", grid_over("EPSG:32630", 236000, 4134000, 241000, 4145000), [2000, 1960, 1965]),
    ],
)
def test_catastro(real_data, name, grid, expected):
    before = set((real_data / "labels").iterdir())
    assert years_of(real_data / f"labels/{name}.building.gml", grid) == expected
    assert set((real_data / "labels").iterdir()) == before


def test_openstreetmap(real_data):
    path = real_data / "labels/osm_helsinki_start_date.geojson"
    texts = gpd.read_file(path).start_date.fillna("")
    found = dict(zip(texts, years_of(path, grid_over("EPSG:32635", 380000, 6665000, 392000, 6678000)), strict=True))
    assert all(found[text] == int(text) for text in texts if text.isdigit())
    expected = {
        "~1909": (1907, 1911),
        "1890s": (1890, 1899),
        "1880..1899": (1880, 1899),
        "1865;1890": (1865, 1890),
        "2012?": (2010, 2014),
        "1938-10": 1938,
        "1943..1961": (1943, 1961),
        "after 1865": (1866, np.inf),
        "before 1939": (-np.inf, 1938),
        "": None,
    }
    assert {text: found[text] for text in expected} == expected


def test_pluto(real_data):
    path, grid = real_data / "labels/pluto_16v2_epsg2263.csv", grid_over("EPSG:32618", 560000, 4480000, 615000, 4535000)
    rows = csv.DictReader(path.read_text().splitlines())
    assert years_of(path, grid, crs="EPSG:2263") == [
        (int(row["YearBuilt"]) or None) if row["XCoord"] else None for row in rows
    ]
    with pytest.raises(InputError, match="--shots-crs"):
        years_of(path, grid)


def test_eubucco(real_data):
    path = real_data / "labels/eubucco_vaugneray.parquet"
    expected = [year if year >= 1000 else None for year in gpd.read_parquet(path).age]
    assert years_of(path, grid_over("EPSG:3035", 3900000, 2525000, 3909000, 2531000)) == expected
