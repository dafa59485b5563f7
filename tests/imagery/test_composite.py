import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import open_stack
from bldage_map.grid import Window
from bldage_map.imagery.composite import seasonal_median
from tests.support import GRID, read_stack, write_raster

CLEAR, CLOUD, FILL = 64, 8, 1


@given(st.integers(1, 7), st.integers(0, 1000))
def test_the_median_kernel_equals_numpy(views, seed):
    rng = np.random.default_rng(seed)
    counts, clear = rng.integers(8000, 14000, (views, 6, 30)).astype("uint16"), rng.random((views, 30)) < 0.7
    in_season = rng.random(views) < 0.5
    for pixel, found in enumerate(seasonal_median(counts, clear, in_season).T):
        keep, blue = clear[:, pixel].copy(), counts[:, 0, pixel]
        if keep.any():
            keep &= blue <= 1.35 * np.quantile(blue[keep], 0.5, method="lower")
        keep = keep & in_season if (keep & in_season).any() else keep
        assert (found == (np.ceil(np.median(counts[keep, :, pixel], axis=0)) if keep.any() else 0)).all()


def write_scene(folder, product, level, qa=CLEAR, saturated=0, window=GRID.window):
    numbers = range(2, 8) if product.startswith("LC") else (1, 2, 3, 4, 5, 7)
    layers = {f"SR_B{number}": np.where(qa == FILL, 0, level + index) for index, number in enumerate(numbers)}
    for name, value in (layers | {"QA_PIXEL": qa, "QA_RADSAT": saturated, "ST_B10": 44000}).items():
        values = np.broadcast_to(value, window.shape).astype("uint16")
        write_raster(folder / product / f"{product}_{name}.TIF", values, grid=GRID.cropped(window))


def test_scenes_are_masked_screened_and_taken_from_the_season(tmp_path):
    columns = np.arange(24)
    write_scene(tmp_path, "LC08_L2SP_198023_20200601_20210101_02_T1", 9000, np.where(columns < 2, CLOUD, CLEAR))
    write_scene(tmp_path, "LE07_L2SP_198023_20200701_20210101_02_T1", 9400, saturated=(columns < 1) | (columns == 2))
    write_scene(tmp_path, "LC08_L2SP_198023_20200801_20210101_02_T1", 15000, np.where(columns < 1, CLOUD, CLEAR))
    write_scene(tmp_path, "LC08_L2SP_198023_20200115_20210101_02_T1", 8500)
    counts = read_stack(tmp_path)
    assert counts[0, 0, 0, :4].tolist() == [8500, 9400, 9000, 9200]
    assert counts[0, :, 0, 3].tolist() == list(range(9200, 9206))
    assert read_stack(tmp_path, season="jan-feb")[0, 0, 0, 3] == 8500
    assert open_stack(tmp_path).sensors == ("oli",)


@pytest.mark.parametrize(
    ("mission", "own_bits"), [("LT05", (0, 1, 2, 3, 4, 6)), ("LE07", (0, 1, 2, 3, 4, 6)), ("LC08", (1, 2, 3, 4, 5, 6))]
)
def test_only_the_six_bands_saturation_counts(tmp_path, mission, own_bits):
    bits = np.arange(24) % 12
    write_scene(tmp_path, f"{mission}_L2SP_198023_20130601_20210101_02_T1", 9000, saturated=1 << bits)
    write_scene(tmp_path, f"{mission}_L2SP_198023_20130701_20210101_02_T1", 9400)
    assert read_stack(tmp_path)[0, 0, 0].tolist() == [9400 if bit in own_bits else 9200 for bit in bits]


def test_collection_1_numbers_its_saturation_bits_from_1(tmp_path):
    bits = np.arange(24) % 7 + 1
    write_scene(tmp_path, "LT05_L2SP_198023_19900601_20210101_02_T1", 9000, saturated=1 << bits)
    write_scene(tmp_path, "LT05_L2SP_198023_19900701_20210101_02_T1", 9400)
    for path in list(tmp_path.glob("*/*QA_RADSAT.TIF")):
        path.rename(path.with_name(path.name.replace("QA_RADSAT", "radsat_qa")))
    assert read_stack(tmp_path)[0, 0, 0].tolist() == [9200 if bit == 6 else 9400 for bit in bits]


@pytest.mark.parametrize("days", [["0601"], ["0601", "0701"]])
def test_a_saturated_view_is_kept_where_the_year_has_no_other(tmp_path, days):
    columns = np.arange(24)
    for day in days:
        product = f"LT05_L2SP_198023_1990{day}_20210101_02_T1"
        write_scene(tmp_path, product, 20000, np.where(columns == 3, CLOUD, CLEAR), saturated=columns != 2)
        blue = np.broadcast_to(np.where(columns == 0, 20000, 65535), GRID.window.shape)
        write_raster(tmp_path / product / f"{product}_SR_B1.TIF", blue.astype("uint16"))
    counts = read_stack(tmp_path)[0, :, 0]
    # As measured; green's value for the saturation code; out of range with no flag; cloud.
    assert counts[0, :4].tolist() == [20000, 20001, 0, 0]
    assert counts[1:, 1].tolist() == list(range(20001, 20006))


def test_same_day_scenes_fill_each_others_edges(tmp_path):
    rows = np.arange(14)[:, None]
    write_scene(
        tmp_path,
        "LT05_L2SP_198023_19900601_20210101_02_T1",
        9000,
        np.where(rows > 9, FILL, CLEAR),
        window=Window(0, 0, 14, 24),
    )
    write_scene(
        tmp_path,
        "LT05_L2SP_198024_19900601_20210101_02_T1",
        9100,
        np.where(rows < 3, FILL, CLEAR),
        window=Window(6, 0, 14, 24),
    )
    assert read_stack(tmp_path)[0, 0, :, 0].tolist() == [9000] * 9 + [9050] + [9100] * 10
