"""Every ordinary form of one stack reads as the same counts."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
from affine import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from bldage_map import InputError, open_stack
from bldage_map.grid import Grid, Window
from bldage_map.imagery.memory import stack_of
from tests.servers import serve_files
from tests.support import BANDS, GRID, names, random_counts, read_stack, reflectance, write_raster

YEARS = (1990, 2000, 2010)
COUNTS = random_counts()
COUNTS[:, :, :2] = 0
COUNTS[1, :, 5:8, 5:8] = 0
TM = (1, 2, 3, 4, 5, 7)


@pytest.fixture
def clean(tmp_path):
    return write_raster(tmp_path / "clean.tif", COUNTS, names(YEARS), nodata=0)


@pytest.fixture
def cube(clean):
    return open_stack(clean).to_xarray().compute()


def assert_same(imagery, **options):
    stack = open_stack(imagery, **options)
    assert stack.years == YEARS
    assert stack.grid.transform.almost_equals(GRID.transform)
    assert np.array_equal(stack.read(stack.grid.window), COUNTS)


@pytest.mark.parametrize(
    ("values", "settings"),
    [
        (COUNTS, {}),
        (COUNTS, {"scale": (0.0000275, -0.2), "interleave": "band", "tiled": True, "blockxsize": 16, "blockysize": 16}),
        (COUNTS, {"compress": "deflate", "blockysize": 1}),
        (COUNTS, {"compress": "deflate", "blockysize": 20}),
        (np.where(COUNTS, COUNTS.astype("int16"), -9999), {"nodata": -9999}),
        (np.where(COUNTS, COUNTS, 65535), {"nodata": 65535}),
        (np.where(COUNTS, COUNTS, np.nan), {}),
        (reflectance(COUNTS), {}),
        (reflectance(COUNTS), {"nodata": np.nan, "scale": (0.0000275, -0.2)}),
        (np.nan_to_num(reflectance(COUNTS)), {"nodata": -9999}),
        (np.nan_to_num(reflectance(COUNTS), nan=-9999), {}),
        (np.nan_to_num(reflectance(COUNTS), nan=-np.inf), {}),
        (reflectance(COUNTS) * 10000, {}),
        (reflectance(COUNTS) * 100, {"scale": (0.01, 0)}),
    ],
)
def test_units_nodata_and_storage(tmp_path, values, settings):
    assert_same(write_raster(tmp_path / "s.tif", values, names(YEARS), **settings))


def test_a_mask_band(tmp_path):
    filled = COUNTS.copy()
    filled[:, :, :2] = 12345
    assert_same(write_raster(tmp_path / "s.tif", filled, names(YEARS), mask=COUNTS[0, 0] > 0))


def test_any_band_order_with_extra_bands(tmp_path):
    layers = [*COUNTS.reshape(18, 20, 24), COUNTS[0, 0] // 2, COUNTS[0, 0] // 3]
    labels = [*names(YEARS, "{band}_{year}"), "NDVI_1990", "2000_ST_B6"]
    order = np.random.default_rng(0).permutation(20)
    assert_same(write_raster(tmp_path / "s.tif", np.array(layers)[order], [labels[i].upper() for i in order]))


def test_earth_engine_bands(tmp_path):
    labels = [f"1_2_LT05_198023_{year}0711_SR_B{number}" for year in YEARS for number in TM]
    assert_same(write_raster(tmp_path / "s.tif", COUNTS, labels))


def test_years_in_different_units(tmp_path):
    mixed = np.stack([COUNTS[0].astype("float32"), reflectance(COUNTS[1]), reflectance(COUNTS[2]) * 10000])
    assert_same(write_raster(tmp_path / "s.tif", mixed, names(YEARS)))


def test_declared_layouts(tmp_path):
    unnamed = write_raster(tmp_path / "s.tif", COUNTS)
    with pytest.raises(InputError, match=r"no names.*`years"):
        open_stack(unnamed)
    with pytest.raises(InputError, match="has 18 bands"):
        open_stack(unnamed, years="1990-1993", bands=BANDS)
    assert_same(unnamed, years="1990-2010:10", bands="Blue, Green, Red, NIR, SWIR1, SWIR2")
    assert_same(write_raster(tmp_path / "t.tif", COUNTS.swapaxes(0, 1)), years=YEARS, bands=BANDS, band_major=True)


def test_a_file_per_year(tmp_path):
    for year, counts in zip(YEARS, COUNTS, strict=True):
        write_raster(tmp_path / "named" / f"landsat_{year}.tif", counts, [f"SR_B{n}" for n in TM])
        write_raster(tmp_path / "bare" / f"{year}.TIF", np.concatenate([counts, counts[:1]]))
    write_raster(tmp_path / "named" / "mask.tif", COUNTS[0, 0])
    assert_same(tmp_path / "named")
    assert_same(f"{tmp_path}/named/landsat_*.tif")
    with pytest.raises(InputError, match="`bands"):
        open_stack(tmp_path / "bare")
    assert_same(tmp_path / "bare", bands=[*BANDS, "thermal"])


@pytest.mark.parametrize(
    "pattern", ["{year}/landsat-city-B{number}.TIF", "landsat_tm5_{year}_sr_b{number}.tif", "{band}/{year}.tif"]
)
def test_a_file_per_year_and_band(tmp_path, pattern):
    for year, counts in zip(YEARS, COUNTS, strict=True):
        for band, number, values in zip(BANDS, TM, counts, strict=True):
            write_raster(tmp_path / pattern.format(year=year, band=band, number=number), values)
    assert_same(tmp_path)


@pytest.mark.parametrize("place", ["red_deer", "green-bay", "blue ridge", "b2", "2024", "tm"])
def test_names_of_places_and_folders_are_not_bands_or_years(tmp_path, place):
    for year, counts in zip(YEARS, COUNTS, strict=True):
        for number, values in zip(TM, counts, strict=True):
            prefix = "" if place in ("b2", "2024") else f"{place}_"
            write_raster(tmp_path / place / f"{prefix}{year}_B{number}.tif", values)
    assert_same(tmp_path / place)


def test_the_pieces_of_a_split_export(tmp_path):
    for piece in GRID.window.split(12, 16):
        values = reflectance(COUNTS[(..., *piece.within(GRID.window))])
        write_raster(tmp_path / f"city-{piece.row:010}-{piece.col:010}.tif", values, names(YEARS), GRID.cropped(piece))
    assert_same(tmp_path)


def test_band_numbers_need_a_sensor_where_the_year_leaves_it_open(tmp_path):
    counts = np.concatenate([COUNTS[:, :1] + 1, COUNTS], axis=1)
    path = write_raster(
        tmp_path / "s.tif", counts, [f"B{n}_{year}" for year in (2014, 2015, 2025) for n in range(1, 8)]
    )
    with pytest.raises(InputError, match="`sensor"):
        open_stack(path)
    assert np.array_equal(read_stack(path, sensor="OLI")[:, :, 8:], COUNTS[:, :, 8:])


def test_a_vrt_and_a_remote_cog(clean, tmp_path):
    rasterio.shutil.copy(clean, tmp_path / "s.vrt", driver="VRT")
    rasterio.shutil.copy(clean, tmp_path / "cog.tif", driver="COG")
    assert_same(tmp_path / "s.vrt")
    with serve_files(tmp_path) as server:
        assert_same(f"{server.url}/cog.tif?token=secret")
        assert "secret" not in open_stack(f"{server.url}/cog.tif?token=secret").name


def test_xarray_objects(clean, cube):
    assert_same(cube)
    assert_same(cube.chunk({"x": 7}).transpose("y", "band", "x", "year"))
    assert_same(cube.isel(y=slice(None, None, -1)))
    assert_same(rioxarray.open_rasterio(clean, masked=True))


def test_stackstac_labels_pixels_by_their_corner(cube):
    dates = pd.to_datetime([f"{year}-07-01" for year in YEARS])
    coordinates = {"time": dates, "band": list(BANDS), "y": cube.y.values + 15, "x": cube.x.values - 15, "epsg": 32631}
    assert_same(
        xr.DataArray(
            reflectance(COUNTS),
            coordinates,
            ("time", "band", "y", "x"),
            "stackstac-1985ab",
            {"transform": GRID.transform},
        )
    )


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("by_variable", [False, True])
def test_saved_cubes(cube, tmp_path, suffix, by_variable):
    dataset = (
        cube.drop_attrs(deep=False)
        .assign_coords(band=np.array(BANDS, object))
        .to_dataset(dim="band" if by_variable else None)
    )
    if by_variable:
        dataset = dataset.rename(year="time", nir="nir08", swir1="swir16", swir2="swir22")
        dataset["time"] = pd.to_datetime([f"{year}-07-01" for year in YEARS])
    path = tmp_path / f"cube{suffix}"
    dataset.to_netcdf(path) if suffix == ".nc" else dataset.to_zarr(path, consolidated=False)
    assert_same(path)


def test_a_compressed_cube_keeps_its_crs(cube, tmp_path):
    dataset = cube.assign_coords(band=np.array(BANDS, object)).to_dataset()
    dataset.to_netcdf(tmp_path / "cube.nc", encoding={"counts": {"zlib": True}})
    assert_same(tmp_path / "cube.nc")


@pytest.mark.parametrize(("east", "south"), [(15, 15), (-15, -15), (15, -15), (10, 0)])
def test_half_a_pixel_does_not_become_a_whole_one(tmp_path, east, south):
    t = GRID.transform
    shifted = Grid(GRID.crs, Affine(30, 0, t.c + east, 0, -30, t.f - south), 20, 24)
    for index, year in enumerate(YEARS):
        write_raster(tmp_path / f"{year}.tif", COUNTS[index], BANDS, GRID if index else shifted)
    assert_same(tmp_path)


def test_degrees_are_mapped_on_a_30_m_grid(tmp_path):
    transform, width, height = calculate_default_transform(
        GRID.crs, "EPSG:4326", 24, 20, *GRID.bounds(GRID.crs), resolution=0.00006
    )
    warped = np.zeros((18, height, width), "uint16")
    settings = {
        "src_transform": GRID.transform,
        "src_crs": GRID.crs,
        "dst_transform": transform,
        "dst_crs": "EPSG:4326",
    }
    reproject(COUNTS.reshape(18, 20, 24), warped, resampling=Resampling.nearest, **settings)
    stack = open_stack(
        write_raster(tmp_path / "s.tif", warped, names(YEARS), Grid("EPSG:4326", transform, height, width))
    )
    assert (stack.grid.crs_name, stack.grid.transform.a) == ("WGS 84 / UTM zone 31N", 30)
    assert np.array_equal(stack.read(GRID.footprint_on(stack.grid)), COUNTS)


@pytest.mark.parametrize(
    ("values", "labels", "settings", "message"),
    [
        (COUNTS, names(YEARS), {"crs": None}, "no CRS"),
        (COUNTS * 0, names(YEARS), {}, "holds no data"),
        (reflectance(COUNTS) * 100, names(YEARS), {}, "`units"),
        (COUNTS, [*names(YEARS)[:-1], "2010_thermal"], {}, "2010 has no swir2"),
        (COUNTS, [*names(YEARS)[:-1], "2010_blue"], {}, "more than once|has no swir2"),
        (COUNTS, [f"{i // 6}_{BANDS[i % 6]}" for i in range(18)], {}, "Cannot tell the year"),
        (np.stack([COUNTS[0] // 100, *COUNTS[1:]]), names(YEARS), {}, "8-bit"),
    ],
)
def test_unusable_stacks_name_their_cause(tmp_path, values, labels, settings, message):
    with pytest.raises(InputError, match=message):
        open_stack(write_raster(tmp_path / "s.tif", values, labels, **settings))


def test_declared_units_must_be_possible(clean):
    with pytest.raises(InputError, match="cannot be reflectance"):
        open_stack(clean, units="reflectance")


def test_huge_strips_and_huge_extents_are_refused(tmp_path):
    profile = {
        "count": 18,
        "dtype": "uint16",
        "crs": GRID.crs,
        "transform": GRID.transform,
        "compress": "deflate",
        "sparse_ok": True,
    }
    for name, size, layout, message in (
        ("a", 5000, {"blockysize": 5000}, "TILED=YES"),
        ("b", 50000, {"tiled": True}, "limit"),
    ):
        with rasterio.open(
            tmp_path / f"{name}.tif", "w", width=size, height=size, interleave="band", **profile, **layout
        ) as raster:
            raster.descriptions = names(YEARS)
        with pytest.raises(InputError, match=message):
            open_stack(tmp_path / f"{name}.tif")


def test_row_strips_are_read_in_bounded_full_width_windows(tmp_path):
    stack = open_stack(write_raster(tmp_path / "s.tif", random_counts(3, (600, 700)), names(YEARS), blockysize=1))
    assert stack.read_shape == (256, 700)
    assert stack.read(Window(0, 0, 256, 700)).all()


def test_a_changed_sidecar_or_vrt_source_changes_the_fingerprint(clean, tmp_path):
    rasterio.shutil.copy(clean, tmp_path / "s.vrt", driver="VRT")
    seen = {open_stack(tmp_path / "s.vrt").fingerprint}
    write_raster(clean, COUNTS[::-1], names(YEARS), nodata=0)
    seen.add(open_stack(tmp_path / "s.vrt").fingerprint)
    (tmp_path / "clean.tif.aux.xml").write_text("<PAMDataset/>")
    assert len({*seen, open_stack(tmp_path / "s.vrt").fingerprint}) == 3


def test_names_that_only_count_the_bands_are_no_band_numbers(tmp_path):
    for year, counts in zip(YEARS, COUNTS, strict=True):
        write_raster(tmp_path / f"{year}.tif", np.concatenate([counts, counts[:1]]), [f"Band_{n}" for n in range(1, 8)])
    with pytest.raises(InputError, match="`bands"):
        open_stack(tmp_path)
    assert_same(tmp_path, bands="1,2,3,4,5,7,6")


def test_files_of_standard_deviations_are_no_views(tmp_path):
    for year, counts in zip(YEARS, COUNTS, strict=True):
        write_raster(tmp_path / f"{year}_median.tif", reflectance(counts), BANDS)
        write_raster(tmp_path / f"{year}_stdDev.tif", reflectance(counts) / 5, BANDS)
    assert_same(tmp_path)


def test_where_cubes_keep_their_years(cube, tmp_path):
    dataset = cube.drop_attrs(deep=False).to_dataset(dim="band")
    assert_same(dataset.assign_coords(year=np.add(YEARS, 0.6)))
    assert_same(dataset.rename(year="t").assign_coords(t=[0, 1, 2], year=("t", list(YEARS))))
    assert_same(dataset.drop_vars("year"), years=YEARS)
    assert_same(cube.rename(band="variable").rename("landsat_2020"))
    for name, year in zip("abc", YEARS, strict=True):
        dataset.sel(year=year).to_netcdf(tmp_path / f"{name}.nc")
    assert_same(sorted(tmp_path.glob("*.nc")))


@pytest.mark.parametrize(
    "values",
    [
        COUNTS * 0.7e-4 + (COUNTS > 0) * 0.2,
        COUNTS * 0.0000275,
        np.stack([COUNTS[0], COUNTS[1], reflectance(COUNTS[2]) * 100]),
    ],
    ids=["counts with Collection 1's scale", "counts scaled without the offset", "one year in percent"],
)
def test_wrongly_scaled_values_are_refused(tmp_path, values):
    with pytest.raises(InputError, match="Cannot tell the units"):
        open_stack(write_raster(tmp_path / "s.tif", values, names(YEARS)))


def test_a_stack_describes_itself_in_one_line():
    grid = Grid("EPSG:32631", Affine(30, 0, 600_015, 0, -30, 5_800_005), 2, 4)
    stack = stack_of("town", grid, (1990, 2000, 2010), np.ones((3, 6, 2, 4), np.uint16))
    assert repr(stack) == "<Stack 'town': 3 of the years 1990-2010, 4 x 2 pixels, WGS 84 / UTM zone 31N>"
