"""write_map, given results that a user has worked on."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine

from bldage_map import AgeModel, InputError, write_map
from bldage_map.grid import parse_crs
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.example import Example, write_city
from tests.support import read


@pytest.fixture(scope="module")
def result(city):
    with AgeModel(quiet=True, tile_size=128) as model:
        yield model.fit(city.city, city.shots).predict()


@pytest.fixture
def output(tmp_path):
    return tmp_path / "age.tif"


def assert_part_of(whole, part, window=np.s_[:, :], kept=True):
    """Each raster of the part is the whole map's in a window, and nodata where it is not `kept`."""
    for wholes, parts in zip(MapFiles(whole.path).rasters, MapFiles(part.path).rasters, strict=True):
        with rasterio.open(parts) as raster:
            assert np.array_equal(raster.read(), np.where(kept, read(wholes, None), raster.nodata)[:, *window]), parts
    assert [each.pixels for each in part.classes] == np.bincount(read(part.path).ravel(), minlength=5)[1:].tolist()


@pytest.mark.parametrize(("rows", "cols"), [((20, 140), (30, 129)), ((60, 61), (3, 129))])
def test_a_crop_is_written_in_its_place(result, mapped, output, rows, cols):
    window = (slice(*rows), slice(*cols))
    written = write_map(result.isel(y=window[0], x=window[1]), output)
    assert_part_of(mapped, written, window)
    with rasterio.open(output) as raster:
        assert raster.xy(0, 0) == (result.x[cols[0]], result.y[rows[0]])
    classes = read(output)
    assert all(classes[row, col] == label for row, col, label in written.training_shots)
    assert written.run != mapped.run


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32631", Affine(30, 0, 499995, 0, -30, 6100005) * Affine.rotation(20)),
        ("EPSG:4326", Affine(0.00027, 0, 3.1, 0, -0.00027, 5.2)),
    ],
    ids=["rotated", "degrees"],
)
def test_a_crop_of_a_warped_stack_is_written_in_its_place(simulated, tmp_path, output, crs, transform):
    grid = replace(simulated.grid, crs=parse_crs(crs).to_wkt(), transform=transform)
    files = Example.inside(tmp_path)
    write_city(replace(simulated, grid=grid), Breaks(), files, 5)
    result = AgeModel("nearest-mean", quiet=True).fit(files.city, files.shots, mask=files.truth).predict()
    write_map(result.isel(y=slice(20, 90), x=slice(30, 100)), output)
    with rasterio.open(output) as raster:
        assert raster.xy(0, 0) == pytest.approx((result.x.item(30), result.y.item(20)), abs=1e-6)
        assert raster.crs == result.rio.crs
        assert np.array_equal(raster.read(1), result.age_class[20:90, 30:100])


def test_masked_pixels_become_nodata(result, mapped, output):
    sure = result.confidence > result.confidence.compute().median()
    assert_part_of(mapped, write_map(result.where(sure), output), kept=sure.values)


def test_a_result_clipped_to_a_district_is_written(result, mapped, output):
    district = shapely.Point(result.x[60], result.y[70]).buffer(910)
    inside = shapely.contains_xy(district, *np.meshgrid(result.x, result.y))
    assert_part_of(mapped, write_map(result.rio.clip([district]), output), np.s_[40:101, 30:91], inside)


def test_the_order_of_dimensions_does_not_matter(result, mapped, output):
    assert_part_of(mapped, write_map(result.compute().transpose("x", "period", "y"), output))


@pytest.mark.filterwarnings("ignore:.*Zarr")
@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize(("name", "save"), [("saved.nc", "to_netcdf"), ("saved.zarr", "to_zarr")])
def test_a_saved_result_gives_the_same_map(result, mapped, output, name, save, chunks):
    getattr(result, save)(output.with_name(name))
    with xr.open_dataset(output.with_name(name), chunks=chunks) as opened:
        assert opened.rio.crs == opened.age_class.rio.crs == result.rio.crs
        written = write_map(opened, output, quiet=True)
    assert_part_of(mapped, written)
    assert written.run == mapped.run


def test_a_result_that_rioxarray_has_touched_is_saved_and_written(result, mapped, output):
    result.rio.write_crs(result.rio.crs).to_netcdf(output.with_suffix(".nc"))
    with xr.open_dataset(output.with_suffix(".nc")) as opened:
        assert_part_of(mapped, write_map(opened, output, quiet=True))


def test_added_variables_get_a_raster_each(result, output):
    classes = result.age_class
    added = {
        "is_old": classes == 1,
        "small": -classes.astype("int8"),
        "large": classes.astype("int64") * 2**40,
        "half": result.confidence.astype("float16"),
        "precise": result.confidence.astype("float64") / 3,
        "by_period": result.probability.cumsum("period").transpose("y", "x", "period"),
        "zeros": xr.zeros_like(classes),
        "storeys": xr.where(classes > 0, 0, -1).astype("int16").rio.write_nodata(-1),
    }
    written = write_map(result.assign(added), output)
    for name, values in added.items():
        with rasterio.open(output.with_stem(f"age_{name}")) as raster:
            assert np.array_equal(raster.read().squeeze(), values.transpose(..., "y", "x"), equal_nan=True), name
            assert raster.transform == result.rio.transform()
            assert raster.descriptions == (tuple(result.period.values) if name == "by_period" else (name,))
            if values.dtype.kind != "f":
                assert raster.nodata == (-1 if name == "storeys" else None)
        assert f"age_{name}.tif" in written.files


def test_overviews_of_whole_numbers_invent_no_value(result, output, monkeypatch):
    monkeypatch.setattr("bldage_map.products.cogs.FILE_BLOCK", 128)
    write_map(result.assign(code=(result.age_class > 0).astype("uint8") * 100), output)
    with rasterio.open(output.with_stem("age_code"), overview_level=0) as overview:
        assert np.unique(overview.read()).tolist() == [0, 100]


REFUSED = {
    "one variable": (lambda result: result.age_class, r"AgeModel\.predict"),
    "no attrs": (lambda result: result.drop_attrs(), "attrs"),
    "no confidence": (lambda result: result.drop_vars("confidence"), "lacks its confidence"),
    "thinned": (lambda result: result.isel(x=slice(None, None, 2)), "grid"),
    "shifted": (lambda result: result.assign_coords(x=result.x + 10), "grid"),
    "reprojected": (lambda result: result.rio.reproject(4326), "grid"),
    "one row": (lambda result: result.isel(y=60), "grid"),
    "flipped": (lambda result: result.sortby("y"), "grid"),
    "empty": (lambda result: result.isel(x=slice(0)), "grid"),
    "one period": (lambda result: result.isel(period=0), "periods"),
    "all masked": (lambda result: result.where(result.age_class > 9), "No pixel"),
    "text": (lambda result: result.assign(words=result.age_class.astype(str)), "'words'"),
    "not a raster": (lambda result: result.assign(total=result.age_class.sum()), "'total'"),
    "a path for a name": (lambda result: result.assign({"a/b": result.age_class}), "'a/b'"),
    "twin names": (lambda result: result.assign(old=result.age_class, OLD=result.age_class), "'old'"),
    "a fifth class": (lambda result: result.assign(age_class=result.age_class + 1), "age_class"),
    "a fractional class": (lambda result: result.assign(age_class=result.age_class / 2), "age_class"),
    "percent": (lambda result: result.assign(confidence=100 * result.confidence), "confidence"),
    "filled": (lambda result: result.fillna(-9999), "between 0 and 1"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_a_map_is_refused_and_leaves_nothing(result, output, case):
    change, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        write_map(change(result), output)
    assert not list(output.parent.iterdir())


def test_files_are_replaced_only_when_asked(result, output):
    theirs = output.with_stem("age_old")
    theirs.write_text("mine")
    result = result.assign(old=result.age_class == 1)
    with pytest.raises(InputError, match="`overwrite"):
        write_map(result, output)
    assert theirs.read_text() == "mine"


CHANGES = {
    "none": lambda result: result,
    "masked": lambda result: result.where(result.age_class > 1),
    "computed and cropped": lambda result: result.compute().isel(y=slice(90)),
    "masked and cropped": lambda result: result.where(result.y > result.y[90], drop=True),
    "clipped": lambda result: result.rio.clip([shapely.box(*result.rio.bounds()).buffer(-300)]),
    "added to": lambda result: result.assign(old=result.age_class == 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_input_is_never_replaced(city, tmp_path, monkeypatch, change):
    stack = shutil.copyfile(city.city, tmp_path / "stack.tif")
    monkeypatch.chdir(tmp_path)
    result = AgeModel("nearest-mean", quiet=True).fit("stack.tif", city.shots).predict()
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(InputError, match="one of the inputs"):
        write_map(CHANGES[change](result), stack, overwrite=True)
    assert stack.read_bytes() == city.city.read_bytes()


def test_a_masked_result_keeps_its_models_computing(city, output):
    events = []
    result = AgeModel("nearest-mean", quiet=True, progress=events.append).fit(city.city, city.shots).predict()
    write_map(CHANGES["masked"](result), output)
    assert "Writing" in [event.step for event in events]
