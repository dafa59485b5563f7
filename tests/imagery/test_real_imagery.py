import numpy as np
import pytest
import rasterio

from bldage_map import InputError, open_stack
from tests.support import read, read_stack


@pytest.mark.parametrize(("prefix", "numbers"), [("LT05", "123457"), ("LE07", "123457"), ("LC08", "234567")])
def test_usgs_scenes_give_the_right_reflectance_and_mask(real_data, prefix, numbers):
    (folder,) = (real_data / "usgs_scenes").glob(f"{prefix}*")

    def layer(name):
        return read(folder / f"{folder.name}_{name}.TIF")

    bands = np.stack([layer(f"SR_B{number}") for number in numbers])
    valid = (bands > 0) & (bands <= 43636)
    saturated = np.stack([layer("QA_RADSAT") >> int(number) - 1 & 1 for number in numbers]) > 0
    clear = (layer("QA_PIXEL") % 64 == 0) & (valid | saturated).all(axis=0)
    stack = open_stack(folder).to_xarray()
    assert 0 < clear.mean() < 1
    assert np.array_equal(stack[0] * valid, bands * clear * valid)
    assert np.array_equal(stack[0].min("band") > 0, clear)
    assert (stack.scale_factor, stack.add_offset) == (0.0000275, -0.2)


def test_scenes_on_different_grids_are_aligned(real_data):
    stack = open_stack(f"{real_data}/usgs_scenes/*_090084_*")
    counts = stack.read(stack.grid.window)
    for index, folder in enumerate(sorted((real_data / "usgs_scenes").glob("*_090084_*"), reverse=True)):
        pixels = np.flatnonzero(counts[index, 3])
        with rasterio.open(folder / f"{folder.name}_SR_B4.TIF") as raster:
            expected = [value for (value,) in raster.sample(zip(*stack.grid.centres(pixels), strict=True))]
        assert len(pixels) > 1000
        assert counts[index, 3].ravel()[pixels].tolist() == expected


def test_the_publishers_files_match_the_clean_stack(real_data):
    loose, whole = open_stack(real_data / "sao_paulo/by_year"), open_stack(real_data / "sao_paulo/city.tif")
    assert loose.grid.window.shape == (472, 509)
    assert np.array_equal(read_stack(real_data / "sao_paulo/by_year"), whole.read(loose.grid.footprint_on(whole.grid)))


def test_other_rasters_are_refused(real_data):
    with pytest.raises(InputError, match="no Landsat reflectance bands"):
        open_stack(real_data / "not_landsat/landtrendr_output.tif")
