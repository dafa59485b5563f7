import shutil
from pathlib import Path

import rasterio

from bldage_map.products.stored import LAST_YEAR_TAG, StoredMap

RELEASED_MAP = Path(__file__).parents[1] / "stored/0.1.0/age.tif"


def test_a_map_by_0_1_0_gives_the_last_year_of_its_record():
    stored = StoredMap.open(RELEASED_MAP)
    assert LAST_YEAR_TAG not in stored.raster.header.tags
    assert stored.last_year == stored.record["years"][-1]


def test_the_tag_gives_the_last_year_whatever_the_legend_says(tmp_path):
    path = shutil.copy(RELEASED_MAP, tmp_path)
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.update_tags(**{LAST_YEAR_TAG: "2031"})
    assert StoredMap.open(path).last_year == 2031
