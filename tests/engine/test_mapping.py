import json
import sys
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

from bldage_map import InputError, map_city, open_stack
from bldage_map.grid import Window
from bldage_map.products.outputs import MapFiles
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.example import Example, write_city
from tests.support import YEARS, names, read, reflectance, write_raster

QUICK_FINAL2 = 'extends = "final2"\nrefit.rounds = 12\nanchor.xgboost.rounds = 10\nanchor.dann.steps = 60\n'


@pytest.fixture
def make(city, tmp_path):
    def make(imagery=city.city, shots=city.shots, **options):
        return map_city(imagery, shots, tmp_path / "age.tif", quiet=True, overwrite=True, **options)

    return make


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Other years, breaks and climate than the city's."""
    files, breaks = Example.inside(tmp_path_factory.mktemp("source")), Breaks((1960, 1984, 2004))
    write_city(simulate_city(range(1984, 2024, 3), breaks, shape=(70, 70), seed=3), breaks, files, 1)
    return {"source": files.city, "source_labels": files.truth}


def rasters(result):
    files = MapFiles(result.path)
    return np.concatenate([read(path, None) for path in (files.classes, files.probability, files.confidence)])


def agreement(result, city):
    truth = read(city.truth)
    return (read(result.path) == Breaks().classify(truth) + 1)[truth > 0].mean()


def test_the_files_follow_the_contract(mapped, simulated):
    files = MapFiles(mapped.path)
    assert sorted(mapped.path.parent.iterdir()) == sorted(files.all)
    with rasterio.open(files.classes) as classes, rasterio.open(files.probability) as probability:
        assert (classes.count, classes.dtypes[0], classes.nodata, probability.nodata) == (1, "uint8", 0, 255)
        assert (classes.transform, classes.crs.to_epsg()) == (simulated.grid.transform, 32631)
        assert classes.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (classes.colormap(1)[0][3], classes.colormap(1)[4]) == (0, (253, 231, 37, 255))
        assert probability.descriptions == ("1945 or earlier", "1946-1984", "1985-2004", "2005-2020")
        labels = [entry.get("label") for entry in ElementTree.parse(files.qgis_legend).iter("paletteEntry")]
        assert labels == list(probability.descriptions)
    values = rasters(mapped).astype(int)
    assert (values[1:, values[0] == 0] == 255).all()
    assert np.abs(values[1:5, values[0] > 0].sum(axis=0) - 100).max() <= 2
    assert 0 < values[5, values[0] > 0].min() <= values[5, values[0] > 0].max() <= 100
    record = json.loads(files.record.read_text())
    assert [entry["pixels"] for entry in record["classes"]] == np.bincount(values[0].ravel())[1:].tolist()
    assert (record["source"]["simulated"], record["feature_groups_dropped"], record["shots"]["used_per_class"]) == (
        True,
        [],
        [12] * 4,
    )


def test_the_map_recovers_the_simulated_classes(mapped, city):
    assert agreement(mapped, city) > 0.55
    assert mapped.cross_validation.beats_chance


@pytest.mark.parametrize(("tile_size", "workers"), [(1, 1), (128, 3), (1000, 2)])
def test_tiles_workers_order_and_cache_change_nothing(mapped, make, city, tmp_path, tile_size, workers):
    shuffled = gpd.read_file(city.shots).sample(frac=1, random_state=tile_size).to_crs(4326)
    result = make(shots=shuffled, tile_size=tile_size, workers=workers, cache_dir=tmp_path / "cache")
    assert np.array_equal(rasters(result), rasters(mapped))


@pytest.mark.needs_torch
def test_final2_is_repeatable_and_keeps_torch_out(make, city, source, tmp_path):
    (tmp_path / "quick.toml").write_text(QUICK_FINAL2)
    options = {"recipe": tmp_path / "quick.toml", **source}
    first = rasters(make(workers=1, tile_size=128, cache_dir=tmp_path / "a", **options))
    result = make(workers=2, cache_dir=tmp_path / "b", **options)
    assert np.array_equal(rasters(result), first)
    assert agreement(result, city) > 0.45
    assert (result.source["breaks"], result.feature_groups_dropped) == ([1960, 1984, 2004], ["sensors"])
    assert "torch" not in sys.modules


def test_other_forms_give_the_same_map(mapped, make, simulated, city, tmp_path):
    strips = write_raster(
        tmp_path / "\u00e9.tif", reflectance(simulated.counts), names(YEARS), simulated.grid, blockysize=1
    )
    shots = gpd.read_file(city.shots)
    assert np.array_equal(rasters(make(strips, shots.astype({"year": str}))), rasters(mapped))
    assert np.array_equal(rasters(make(open_stack(city.city).to_xarray(), [shots[:20], shots[20:]])), rasters(mapped))


def test_a_mask_is_followed_exactly(make, simulated, tmp_path):
    counts, mask = simulated.counts.copy(), np.zeros((150, 129), "uint8")
    counts[:, :, 60:70], counts[3], mask[40:140, 20:] = 0, 0, 7
    stack = write_raster(tmp_path / "s.tif", counts, names(YEARS), simulated.grid)
    result = make(stack, mask=write_raster(tmp_path / "mask.tif", mask, grid=simulated.grid))
    assert np.array_equal(read(result.path) > 0, (mask > 0) & counts.any(axis=(0, 1)))
    assert result.shots.dropped["no imagery at the pixel"] > 0
    assert result.clear_share_by_year[3] == 0


def test_shots_are_mapped_with_their_own_label_and_correct_the_gate(mapped, make, simulated, city):
    before, shots = read(mapped.path).ravel(), gpd.read_file(city.shots).astype({"year": str})
    pixels = np.array([np.flatnonzero(before == 0)[0], np.flatnonzero(before)[500]])
    extra = gpd.GeoDataFrame(
        {"year": ["1950", "not a building"]},
        geometry=gpd.points_from_xy(*simulated.grid.centres(pixels)),
        crs=shots.crs,
    )
    result = make(shots=pd.concat([shots, extra]))
    assert read(result.path).ravel()[pixels].tolist() == [2, 0]
    with rasterio.open(result.path) as raster:
        assert [value for (value,) in raster.sample(shots.get_coordinates().to_numpy())] == [1] * 12 + [2] * 12 + [
            3
        ] * 12 + [4] * 12


@pytest.mark.parametrize("keep", [[0], [0, 12], [*range(12), 12, *range(36, 48)], list(range(0, 48, 6))])
def test_few_uneven_or_missing_shots_give_a_map_and_a_note(make, city, keep):
    result = make(shots=gpd.read_file(city.shots).iloc[keep])
    assert agreement(result, city) > 0.4
    assert any("No shot is from" in warning or "Only" in warning for warning in result.warnings)


def test_a_whole_register_trains_on_a_bounded_number_and_keeps_every_label(make, city):
    result = make(shots=city.truth)
    assert (len(result.training_shots), agreement(result, city)) == (2400, 1)


def test_random_labels_are_reported_first(make, city):
    shots = gpd.read_file(city.shots)
    years = np.random.default_rng(1).permutation(shots.year)
    assert "not shown to beat chance" in make(shots=shots.assign(year=years)).warnings[0]


def test_random_labels_in_tight_groups_do_not_pass_for_skill(make, city):
    shots = gpd.read_file(city.shots)[::3].assign(year=np.tile([1900, 1960, 1990, 2010], 4))
    streets = pd.concat([shots.set_geometry(shots.translate(0, 30 * step)) for step in range(5)])
    result = make(shots=streets)
    assert "not shown to beat chance" in result.warnings[0]
    assert result.mean_confidence < 0.55


def test_a_city_without_old_buildings_gets_hardly_any(make, simulated, city, tmp_path):
    mask = write_raster(tmp_path / "mask.tif", (simulated.town.year > 1945).astype("uint8"), grid=simulated.grid)
    result = make(shots=gpd.read_file(city.shots)[12:], mask=mask)
    assert result.classes[0].share_as_mapped < 0.08
    assert any("drop the class from --breaks" in warning for warning in result.warnings)


def test_one_class_of_shots_needs_a_source(make, city):
    with pytest.raises(InputError, match="All shots fall in one class"):
        make(shots=gpd.read_file(city.shots)[:12], recipe="nearest-mean")


def test_a_source_that_lacks_a_class_or_has_other_breaks_is_reported(make, source):
    warnings = " ".join(make(shots=None, source_breaks="1100,1984,2004", **source).warnings)
    assert "1945 or earlier, so that class is not mapped" in warnings
    assert "classed at 1100,1984,2004 and the city at 1945,1984,2004" in warnings


def test_a_raster_narrower_than_the_halo(make, simulated, tmp_path):
    window = Window(0, 60, 150, 3)
    inside, grid = window.within(simulated.grid.window), simulated.grid.cropped(window)
    years = simulated.town.year[inside].astype("uint16")
    mask = write_raster(tmp_path / "mask.tif", years, grid=grid)
    shots = write_raster(tmp_path / "shots.tif", years * (np.arange(150) % 9 == 0)[:, None], grid=grid)
    stack = write_raster(tmp_path / "s.tif", simulated.counts[(..., *inside)], names(YEARS), grid)
    whole, tiled = (rasters(make(stack, shots, mask=mask, tile_size=size)) for size in (512, 128))
    assert np.array_equal(whole, tiled)
    assert np.array_equal(whole[0] > 0, years > 0)


@pytest.mark.parametrize("breaks", ["2000", "1900,1920,1940,1960,1980,1995,2010"])
def test_two_to_eight_classes(make, breaks):
    assert read(make(breaks=breaks).path).max() == breaks.count(",") + 2


def test_zero_shot_needs_a_real_source(make, city, source):
    assert agreement(make(shots=None, **source), city) > 0.4
    with pytest.raises(InputError, match="simulated"):
        make(shots=None)


@pytest.mark.parametrize(
    "recipe", ["retrained", "zero-shot", "nearest-mean", "nearest-mean-mahalanobis", "final2-plus", "final2"]
)
def test_every_recipe_runs_with_a_class_that_has_no_shot(make, city, source, tmp_path, recipe):
    changes = {
        "retrained": "refit.rounds = 12",
        "zero-shot": "anchor.lightgbm.rounds = 12",
        "final2-plus": "source.use = false",
        "final2": "source.use = false",
    }
    (tmp_path / "r.toml").write_text(f'extends = "{recipe}"\n{changes.get(recipe, "")}')
    assert agreement(make(shots=gpd.read_file(city.shots)[12:], recipe=tmp_path / "r.toml", **source), city) > 0.3


def test_known_shares_steer_the_map(mapped, make):
    assert make(class_shares="70,10,10,10").classes[0].share_as_mapped > mapped.classes[0].share_as_mapped + 0.05


def test_a_misspelt_option_is_refused(make):
    with pytest.raises(InputError, match="Did you mean 'breaks'"):
        make(brakes="1990")
