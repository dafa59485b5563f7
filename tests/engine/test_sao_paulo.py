import os
import subprocess

import numpy as np

from bldage_map import evaluate, map_city
from tests.support import command, read

BREAKS = "1965,1984,1997"


def test_the_whole_city_is_mapped_in_bounded_memory(real_data, tmp_path):
    folder = real_data / "sao_paulo"
    child = subprocess.Popen(
        command("--city", folder / "city.tif", "--shots", folder / "shots.gpkg", "--breaks", BREAKS), cwd=tmp_path
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    assert usage.ru_maxrss < 2 * 2**20
    assert (tmp_path / "city_age.html").stat().st_size < 5e6
    mapped = read(tmp_path / "city_age.tif") > 0
    for years in (read(folder / "target_year.tif"), read(folder / "source_year.tif")):
        classes = np.digitize(years, [1965, 1984, 1997], right=True)
        assert min(mapped[(years > 0) & (classes == index)].mean() for index in range(4)) >= 0.9
    assert mapped[1310:1340, 335:360].mean() < 0.05
    assert mapped[2100:2250, 450:650].mean() < 0.05


def test_the_publishers_folder_maps_with_lots_as_shots(real_data, tmp_path):
    folder = real_data / "sao_paulo"
    result = map_city(folder / "by_year", folder / "target_lots.gpkg", tmp_path / "age.tif", breaks=BREAKS, quiet=True)
    assert result.shots.dropped["unknown year"] == 4972
    assert result.cross_validation.macro_f1 > 0.45


def test_the_default_recipe_keeps_its_accuracy(real_data):
    folder = real_data / "sao_paulo"
    source = {"source": folder / "city.tif", "source_labels": folder / "source_year.tif"}
    result = evaluate(
        folder / "city.tif",
        folder / "target_year.tif",
        breaks=BREAKS,
        shots_per_class=[50],
        draws=3,
        first_draw=100,
        spatial_draws=0,
        quiet=True,
        **source,
    )
    assert result.recipes[0].mean_macro_f1 > 0.50
