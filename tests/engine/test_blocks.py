import numpy as np
import pytest

from bldage_map import AgeModel
from bldage_map.engine import blocks

# Every group of features, and the widest smoothing of the built-in recipes.
QUICK_FINAL2 = {
    "extends": "final2",
    "source": {"rows": 1000},
    "refit": {"rounds": 5, "bins": 31},
    "anchor": {"xgboost": {"rounds": 5}, "dann": False},
}


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("recipe", [None, QUICK_FINAL2], ids=["default", "final2"])
def test_a_city_in_blocks_is_the_city_as_one_block(city, tmp_path, monkeypatch, recipe, masked):
    def mapped_in(side):
        monkeypatch.setattr(blocks, "BLOCK", side)
        # The cache's keys know nothing of the block's side.
        with AgeModel(recipe, quiet=True, tile_size=side, cache_dir=tmp_path / str(side)) as model:
            result = model.fit(city.city, city.shots, mask=city.truth if masked else None).predict()
            return result.age_class.data.npartitions, result.compute()

    one, whole = mapped_in(256)
    many, pieced = mapped_in(32)
    assert (one, many) == (1, 25)
    for name in whole.data_vars:
        np.testing.assert_allclose(pieced[name], whole[name], atol=1e-5, err_msg=name)
