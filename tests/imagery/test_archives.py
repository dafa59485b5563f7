"""Other archives' names, dates and cloud masks give the same reflectance, or an error whose advice works."""

import tarfile

import numpy as np
import pandas as pd
import pytest
import rioxarray  # noqa: F401
import xarray as xr

from bldage_map import InputError, open_stack
from bldage_map.imagery.names import parse_name
from tests.support import BANDS, GRID, names, read_stack, reflectance, run, write_raster

YEARS = (2014, 2017, 2020)
NOISE = np.random.default_rng(1).integers(-150, 150, (3, 6, 20, 24))
GROUND = (np.array([500, 800, 900, 2700, 2100, 1300])[:, None, None] + NOISE).astype("int16")
TM = (1, 2, 3, 4, 5, 7)
OLI = (2, 3, 4, 5, 6, 7)


def assert_ground(imagery, missing_columns=0, **options):
    expected = GROUND / 10000
    expected[..., :missing_columns] = np.nan
    np.testing.assert_allclose(reflectance(read_stack(imagery, **options)), expected, atol=2e-5)


def mask_of(unclear, clear):
    """The unclear values in the first columns, and the clear ones in turn in the rest."""
    row = [*unclear, *np.resize(clear, 24 - len(unclear))]
    return np.broadcast_to(row, (20, 24)).astype("int16")


def cube(values=GROUND, times=None):
    times = pd.to_datetime(times or [f"{year}-07-01" for year in YEARS])
    variables = {band: (("time", "y", "x"), values[:, index]) for index, band in enumerate(BANDS)}
    return xr.Dataset(variables, {"time": times, **GRID.coordinates()})


@pytest.mark.parametrize(
    ("stem", "bands", "mask", "unclear", "clear"),
    [
        ("HLS.L30.T31UFT.{}190T103021.v2.0.", [f"B0{n}" for n in OLI], "Fmask", [66, 4, 8, 16], [64, 96, 0]),
        ("HLS.S30.T31UFT.{}190T103021.v2.0.", ["B02", "B03", "B04", "B8A", "B11", "B12"], "Fmask", [2], [128]),
        ("LC8198023{}190LGN00_", [f"sr_band{n}" for n in OLI], "cfmask", [2, 3, 4, 255], [0, 1]),
        ("LE07_L1TP_198023_{}0709_20210101_01_T1_", [f"sr_band{n}" for n in TM], "pixel_qa", [72, 80, 224], [66, 68]),
        ("L08.002_doy{}190_aid0001_", [f"SR_B{n}" for n in OLI], "QA_PIXEL", [22280], [21824, 21952]),
    ],
)
def test_scenes_with_a_file_a_band(tmp_path, stem, bands, mask, unclear, clear):
    for year, image in zip(YEARS, GROUND, strict=True):
        layers = dict(zip(bands, image, strict=True)) | {mask: mask_of(unclear, clear), "bqa": image[0] * 0}
        for name, values in layers.items():
            write_raster(tmp_path / f"{stem.format(year)}{name}.tif", values)
    assert_ground(tmp_path, len(unclear))
    assert_ground(tmp_path, quality="none")
    assert {view.month for view in open_stack(tmp_path).observations} == {7}


def test_digital_earth_australias_files_of_two_rows(tmp_path):
    for year, image in zip(YEARS, GROUND, strict=True):
        for place in ("090084", "090085"):
            scene = f"3-2-1_{place}_{year}-01-09_final"
            write_raster(tmp_path / f"ga_ls8c_oa_{scene}_fmask.tif", mask_of([0, 2, 3, 4], [1, 5]))
            for number, values in zip(OLI, image, strict=True):
                write_raster(tmp_path / f"ga_ls8c_nbart_{scene}_band0{number}.tif", values)
    assert_ground(tmp_path, 4)


def test_forces_scenes_and_composites(tmp_path):
    for year, image in zip(YEARS, GROUND, strict=True):
        flags = mask_of([1, 2, 4, 8, 16], [0, 32, 64])
        write_raster(tmp_path / f"2/{year}0709_LEVEL2_LND08_BOA.tif", image, BANDS)
        write_raster(tmp_path / f"2/{year}0709_LEVEL2_LND08_QAI.tif", flags, ["Quality assurance information"])
        write_raster(tmp_path / f"3/{year}0709_LEVEL3_LNDLG_BAP.tif", image, BANDS)
        write_raster(tmp_path / f"3/{year}0709_LEVEL3_LNDLG_SCR.tif", image)
    assert_ground(tmp_path / "2", 5)
    assert_ground(tmp_path / "3")


@pytest.mark.parametrize("name", ["Fmask", "pixel_quality", "QA", "qf", "SCL", "cloud_mask"])
def test_a_mask_of_unknown_coding_must_be_declared(name):
    data = cube().assign({name: (("time", "y", "x"), np.stack([mask_of([2, 3], [1, 5])] * 3))})
    with pytest.raises(InputError, match=f"{name} seems to be a cloud mask.*`quality`"):
        open_stack(data)
    assert_ground(data, 2, quality="DEA")
    assert_ground(data, 2, quality=[1, 5])
    assert_ground(data, quality="none")
    assert open_stack(data, quality="dea").fingerprint != open_stack(data, quality="1").fingerprint
    with pytest.raises(InputError, match="Unknown cloud mask coding"):
        open_stack(data, quality="fmask")


def test_the_source_declares_its_own_mask(city, tmp_path):
    layers = np.concatenate([GROUND, np.ones_like(GROUND[:, :1])], axis=1)
    source = write_raster(tmp_path / "s.tif", layers, [f"{year}_{band}" for year in YEARS for band in (*BANDS, "qa")])
    arguments = ["inspect", "--city", city.city, "--source", source, "--source-labels", city.truth]
    done = run(*arguments, "--quality", "none")
    assert "Give --source-quality" in done.stdout + done.stderr
    done = run(*arguments, "--source-quality", "1")
    assert "quality" not in done.stdout + done.stderr


@pytest.mark.parametrize("stem", ["fmask_{}", "{}_cloud_masked", "{}_quality_mosaic"])
def test_an_image_named_for_its_masking_is_no_mask(tmp_path, stem):
    for year, image in zip(YEARS, GROUND, strict=True):
        write_raster(tmp_path / f"years/{stem.format(year)}.tif", image, BANDS)
        for band, values in zip(BANDS, image, strict=True):
            write_raster(tmp_path / f"bands/{stem.format(year)}_{band}.tif", values)
    assert_ground(tmp_path / "years")
    assert_ground(tmp_path / "bands")


@pytest.mark.parametrize("key", ["nodata", "missing_value"])
def test_every_declared_nodata_counts(key):
    values = GROUND.astype("float32")
    values[..., :3] = -999
    data = cube(values)
    for band in BANDS:
        data[band].attrs = {"_FillValue": np.nan, key: -999}
    assert_ground(data, 3)


@pytest.mark.parametrize(
    ("name", "year", "month"),
    [
        ("LE71980232000366EDC00", 2000, 12),
        ("LT52001231990032XXX01_B1", 1990, 2),
        ("SR_B1_doy1990190_aid0001", 1990, 7),
        ("MOSAIC.A1990060", 1990, 3),
        ("city_1990-03", 1990, 3),
        ("1990_11_blue", 1990, 11),
        ("city_1990_10m", 1990, None),
        ("tile2001123_1990", 1990, None),
        ("1990366", None, None),
    ],
)
def test_days_of_the_year_and_months(name, year, month):
    facts = parse_name(name)
    assert (facts.year, facts.month) == (year, month)


def test_monthly_images_follow_the_season(tmp_path):
    for year, image in zip(YEARS, GROUND, strict=True):
        for month in ("02", "6", "11"):
            write_raster(tmp_path / f"{year}_{month}.tif", image if month == "6" else image - 200, BANDS)
    assert_ground(tmp_path)


def test_a_cubes_views_of_one_day_stay_apart():
    days = [f"{year}-07-01" for year in YEARS]
    assert_ground(cube(np.concatenate([GROUND - 100, GROUND, GROUND + 100]), days * 3))


def test_a_saved_stackstac_array_keeps_its_grid(tmp_path):
    array = cube().to_array("band").drop_vars("spatial_ref")
    array = array.assign_coords(x=array.x - 15, y=array.y + 15, epsg=32631)
    array.assign_attrs(transform=GRID.transform[:6]).to_netcdf(tmp_path / "cube.nc")
    assert open_stack(tmp_path / "cube.nc").grid.transform == GRID.transform


def test_the_declared_sensor_reads_renumbered_bands(tmp_path):
    as_oli = write_raster(tmp_path / "a.tif", GROUND, [f"LT05_{y}_B{n}" for y in (1990, 1995, 2000) for n in OLI])
    with pytest.raises(InputError, match="`sensor"):
        open_stack(as_oli)
    assert_ground(as_oli, sensor="oli")
    assert_ground(write_raster(tmp_path / "b.tif", GROUND, [f"LC08_{y}_B{n}" for y in YEARS for n in TM]), sensor="tm")
    mixed = [f"{year}_B{n}" for year, numbers in ((1990, TM), (2000, TM), (2020, OLI)) for n in numbers]
    assert_ground(write_raster(tmp_path / "c.tif", GROUND, mixed), sensor="oli")


def test_declared_bands_outrank_names_that_give_the_years(tmp_path):
    assert_ground(write_raster(tmp_path / "s.tif", GROUND[:, ::-1], names(YEARS)), bands=BANDS[::-1])
    sentinel = cube().rename(dict(zip(BANDS, ("B02", "B03", "B04", "B08", "B11", "B12"), strict=True)))
    with pytest.raises(InputError, match=r"Sentinel-2.*`bands"):
        open_stack(sentinel, sensor="oli")
    assert_ground(sentinel, bands=BANDS)


def test_envi_files_and_spelt_out_suffixes(tmp_path):
    for year, image in zip(YEARS, GROUND, strict=True):
        write_raster(tmp_path / f"envi/{year}.bsq", image, BANDS, driver="ENVI")
        write_raster(tmp_path / f"odd/{year}.gtiff", image, BANDS)
    (tmp_path / "envi/2014_notes.dat").write_text("no raster")
    assert_ground(tmp_path / "envi")
    assert_ground(f"{tmp_path}/odd/*.gtiff")


def test_sound_files_of_other_kinds_are_not_called_damaged(tmp_path):
    write_raster(tmp_path / "s.dat", GROUND, driver="ENVI")
    (tmp_path / "MTL.txt").write_text("GROUP = LANDSAT_METADATA_FILE")
    with tarfile.open(tmp_path / "scene.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "s.dat", "s.dat")
    for name, cause in (("scene.tar.gz", "Unpack"), ("s.hdr", "ENVI header"), ("MTL.txt", "another format")):
        with pytest.raises(InputError, match=cause):
            open_stack(tmp_path / name)


def test_the_declared_sensor_wins_where_all_seven_numbers_are_there(tmp_path):
    with_coastal = np.insert(GROUND, 0, GROUND[:, 0] - 50, axis=1)
    early = [f"{year}_B{n}" for year in (1990, 1995, 2000) for n in range(1, 8)]
    assert_ground(write_raster(tmp_path / "a.tif", with_coastal, early), sensor="oli")
    with_thermal = np.insert(GROUND, 5, 2950, axis=1)
    late = [f"LC08_{year}_B{n}" for year in YEARS for n in range(1, 8)]
    assert_ground(write_raster(tmp_path / "b.tif", with_thermal, late), sensor="etm")
    mixed = np.concatenate([with_thermal[:2], with_coastal[2:]])
    assert_ground(write_raster(tmp_path / "c.tif", mixed, early[:14] + late[14:]), sensor="oli")


@pytest.mark.parametrize("scene", ["LC8198023{}190LGN00", "LC08_L1TP_198023_{}0709_20210101_02_T1"])
def test_level_1_counts_are_not_taken_for_level_2(tmp_path, scene):
    bands = [f"{scene.format(year)}_B{n}" for year in YEARS for n in OLI]
    level_1 = write_raster(tmp_path / "a.tif", (GROUND * 5 + 5000).astype("uint16"), bands)
    with pytest.raises(InputError, match=r"Level-1.*`units"):
        open_stack(level_1)
    assert_ground(write_raster(tmp_path / "b.tif", GROUND, bands))
    level_2 = ((GROUND / 10000 + 0.2) / 0.0000275).round().astype("uint16")
    assert_ground(write_raster(tmp_path / "c.tif", level_2, bands), units="counts")


@pytest.mark.parametrize("numbers", [(1, 2, 3, 4, 5, 6), (2, 3, 4, 8, 11, 12)])
def test_declared_bands_name_numbered_files(tmp_path, numbers):
    for year, image in zip(YEARS, GROUND, strict=True):
        for number, values in zip(numbers, image, strict=True):
            write_raster(tmp_path / f"{year}_B{number}.tif", values)
    assert_ground(tmp_path, bands=BANDS)


@pytest.mark.parametrize("mask", ["mask", "valid", "clear", "cloud_shadow"])
def test_a_plainly_named_mask_is_not_ignored(tmp_path, mask):
    layers = np.insert(GROUND, 6, mask_of([0, 0], [1]), axis=1)
    path = write_raster(tmp_path / "s.tif", layers, [f"{year}_{band}" for year in YEARS for band in (*BANDS, mask)])
    with pytest.raises(InputError, match="`quality`"):
        open_stack(path)
    assert_ground(path, 2, quality=[1])
