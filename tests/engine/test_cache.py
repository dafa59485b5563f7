import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bldage_map import map_city
from bldage_map.engine.cache import Cache
from bldage_map.estimators.boosters import SourceLightgbm
from bldage_map.inputs import cached
from tests.support import YEARS, names, read, read_inputs, write_raster


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b"", lambda b: b[:500] + b"x" + b[501:]])
def test_a_damaged_entry_is_rebuilt(tmp_path, damage):
    cache = Cache.open(tmp_path)
    cache.remember(("a",), lambda: {"a": np.zeros(1000)})
    assert not cache.remember(("a",), lambda: {"a": np.ones(1000)})["a"].any()
    (entry,) = cache.results.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.remember(("a",), lambda: {"a": np.ones(1000)})["a"].all()


def test_the_oldest_entries_go_first_and_other_files_stay(tmp_path):
    (tmp_path / "mine.npz").write_text("precious")
    cache = Cache(Cache.open(tmp_path).root, max_bytes=20_000)
    for key in range(5):
        cache.remember((key,), lambda: {"a": np.zeros(1000)})
        for entry in cache.results.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert [cache._path((key,)).exists() for key in range(5)] == [False, False, False, True, True]
    assert (tmp_path / "mine.npz").exists()


def test_concurrent_users_always_get_their_own_value(tmp_path):
    cache = Cache(Cache.open(tmp_path).root, max_bytes=30_000)
    with ThreadPoolExecutor(8) as pool:
        found = list(
            pool.map(lambda i: cache.remember((i % 7,), lambda: {"a": np.full(1000, i % 7)})["a"].mean(), range(300))
        )
    assert found == [i % 7 for i in range(300)]


def test_a_changed_input_is_never_reused_and_an_unchanged_source_always(mapped, city, simulated, tmp_path, monkeypatch):
    def make(name, **options):
        return read(map_city(tmp_path / "city.tif", city.shots, tmp_path / name, quiet=True, **options).path)

    shutil.copy(city.city, tmp_path / "city.tif")
    assert np.array_equal(make("a.tif"), read(mapped.path))
    write_raster(tmp_path / "city.tif", simulated.counts[::-1], names(YEARS), simulated.grid)
    fresh = make("b.tif", cache_dir=tmp_path / "fresh")
    monkeypatch.setattr(SourceLightgbm, "prepare", None)
    assert np.array_equal(make("c.tif"), fresh)
    assert not list(Cache.open(tmp_path / "fresh").scratch_root.iterdir())


def test_large_registers_are_placed_once(real_data, monkeypatch):
    folder = real_data / "sao_paulo"
    options = {
        "breaks": "1984",
        "mask": folder / "target_lots.gpkg",
        "source": folder / "city.tif",
        "source_labels": folder / "target_lots.gpkg",
    }
    first = read_inputs(folder / "city.tif", None, options)
    monkeypatch.setattr(cached, "read_mask", None)
    monkeypatch.setattr(cached, "read_labels", None)
    again = read_inputs(folder / "city.tif", None, options)
    assert (again.mask.fingerprint, again.source.labels.fingerprint) == (
        first.mask.fingerprint,
        first.source.labels.fingerprint,
    )
    assert again.source.labels.dropped["unknown year"] == 4972
