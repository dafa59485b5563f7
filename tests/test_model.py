"""AgeModel and its result, as they are used in a notebook."""

import gc
import json
import os
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

import bldage_map
from bldage_map import AgeModel, BldageError, CancelledError, InputError, load_recipe, map_city, register_estimator
from bldage_map.engine import blocks, decide
from bldage_map.estimators import network, table
from bldage_map.imagery.stack import Stack
from bldage_map.products.outputs import MapFiles
from tests import outside
from tests.support import read, run

QUICK = "nearest-mean"
NAMES = ["1945 or earlier", "1946-1984", "1985-2004", "2005-2020"]


@pytest.fixture(scope="module")
def model(city):
    with AgeModel(quiet=True) as model:
        yield model.fit(city.city, city.shots)


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(table, "_registered", {})


@pytest.fixture
def windows_read(monkeypatch):
    windows = []
    original = Stack.read

    def counted(stack, window):
        windows.append(window)
        return original(stack, window)

    monkeypatch.setattr(Stack, "read", counted)
    return windows


def scratch_files(cache):
    return list((cache / "bldage-scratch").rglob("*"))


def test_fit_predict_and_write_map_give_the_commands_map(city, tmp_path):
    files = ("--city", city.city, "--shots", city.shots, "--mask", city.truth)
    done = run(*files, "--source", city.city, "--source-labels", city.truth, "-o", tmp_path / "command.tif")
    assert done.returncode == 0, done.stderr

    model = AgeModel(recipe="final2-plus", breaks=(1945, 1984, 2004))
    stack = bldage_map.open_stack(city.city).to_xarray()
    result = model.fit(stack, gpd.read_file(city.shots), mask=city.truth, source=(city.city, city.truth)).predict()
    written = bldage_map.write_map(result, tmp_path / "age.tif")

    assert not written.source["simulated"]
    for ours, commands in zip(MapFiles(written.path).rasters, MapFiles(tmp_path / "command.tif").rasters, strict=True):
        assert np.array_equal(read(ours, None), read(commands, None))
    assert np.array_equal(result.age_class, read(written.path))


def test_the_result_is_georeferenced_even_when_cropped(model, simulated):
    import odc.geo.xr  # noqa: F401

    result = model.predict()
    transform = simulated.grid.transform
    for each in (result, *result.data_vars.values()):
        assert (each.rio.crs.to_epsg(), each.rio.transform()) == (32631, transform)
        assert (each.odc.geobox.crs.epsg, each.odc.geobox.transform) == (32631, transform)
    cropped = result.isel(y=slice(10, 20), x=slice(5, 30))
    assert cropped.rio.bounds() == (transform.c + 150, transform.f - 600, transform.c + 900, transform.f - 300)


def test_the_result_can_be_reprojected(model):
    result = model.predict()
    for moved in (result.rio.reproject(4326), result.odc.reproject("EPSG:4326")):
        assert np.unique(moved.age_class).tolist() == [0, 1, 2, 3, 4]
        assert moved.rio.bounds() == pytest.approx(result.rio.transform_bounds(4326), abs=0.001)


def test_the_variables_agree_on_what_is_mapped(model):
    result = model.predict().compute()
    mapped = result.age_class.values > 0
    assert result.period.values.tolist() == NAMES
    assert np.array_equal(result.confidence.notnull(), mapped)
    assert np.isnan(result.probability.values[:, ~mapped]).all()
    np.testing.assert_allclose(result.probability.values[:, mapped].sum(axis=0), 1, atol=1e-5)


def test_a_crop_classifies_only_the_tiles_near_it(city, registry, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 16)
    monkeypatch.setattr(decide, "_RULE_SAMPLE_BLOCKS", 2)
    register_estimator("witness", outside.Witness)
    model = AgeModel({"witness": True, "source": {"use": False}}, tile_size=16, quiet=True)
    model.fit(city.city, city.shots, mask=city.truth)
    witness = outside.Witness.models[()]
    assert len(witness.seen("rows")) < model.mapped_pixels / 3

    witness.batches.clear()
    result = model.predict()
    repr(result)
    assert not witness.batches
    assert result.age_class[64:80, 64:80].values.any()
    for positions in (witness.seen("rows"), witness.seen("cols")):
        assert 48 <= positions.min() <= positions.max() < 96


def test_the_result_outlives_its_model_and_takes_the_scratch_files_with_it(city, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    model = AgeModel(QUICK, cache_dir=tmp_path, quiet=True).fit(city.city, city.shots)
    expected = model.predict().age_class.values
    classes = model.predict().age_class
    del model
    gc.collect()
    assert np.array_equal(classes, expected)
    assert scratch_files(tmp_path)
    del classes
    gc.collect()
    assert not scratch_files(tmp_path)
    assert not list(Path.cwd().iterdir())


def test_a_closed_model_leaves_no_files_and_says_so(city, tmp_path):
    with AgeModel(QUICK, cache_dir=tmp_path, quiet=True) as model:
        result = model.fit(city.city, city.shots).predict()
    assert not scratch_files(tmp_path)
    with pytest.raises(BldageError, match="close the model"):
        result.compute()
    with pytest.raises(BldageError, match="Call `fit` first"):
        model.predict()


def test_refitting_reads_no_imagery_again_and_leaves_the_earlier_result(city, windows_read):
    shots = gpd.read_file(city.shots)
    model = AgeModel(QUICK, quiet=True)
    first = model.fit(city.city, shots).predict()
    before = first.age_class.values
    assert windows_read
    windows_read.clear()
    steps = []
    model.computing = model.computing.but(progress=lambda progress: steps.append(progress.step))
    second = model.fit(city.city, shots[::2]).predict()
    assert not windows_read
    assert steps
    assert "Reading the ground" not in steps

    fresh = AgeModel(QUICK, quiet=True).fit(city.city, shots[::2]).predict()
    xr.testing.assert_equal(second, fresh)
    assert np.array_equal(first.age_class, before)
    assert not np.array_equal(second.age_class, before)


def test_refitting_with_a_mask_follows_it(city):
    model = AgeModel(QUICK, quiet=True).fit(city.city, city.shots)
    result = model.fit(city.city, city.shots, mask=city.truth).predict()
    assert np.array_equal(result.age_class > 0, read(city.truth) > 0)


def test_numpy_numbers_are_pythons(city, tmp_path):
    def written(name, whole, real, sequence):
        model = AgeModel(
            {"extends": QUICK, "smoothing": {"radius": whole(2), "strength": real(0.25)}},
            sequence([1950, 1990]),
            class_shares=sequence([0.5, 0.25, 0.25]),
            seed=whole(3),
            workers=whole(1),
            tile_size=whole(128),
            quiet=True,
        )
        return bldage_map.write_map(model.fit(city.city, city.shots).predict(), tmp_path / name)

    plain = written("plain.tif", int, float, tuple)
    assert written("numpy.tif", np.int64, np.float32, np.array).run == plain.run
    assert (plain.seed, plain.breaks, plain.recipe["smoothing"]["strength"]) == (3, [1950, 1990], 0.25)


def test_a_recipe_may_be_a_path_a_dict_or_a_recipe(tmp_path):
    path = tmp_path / "wide.toml"
    path.write_text('extends = "final2-plus"\nsmoothing.radius = 9\n')
    as_dict = {"extends": "final2-plus", "name": "wide", "smoothing": {"radius": 9}}
    recipe = load_recipe(as_dict)
    assert recipe.smoothing.radius == 9
    for given in (path, str(path), as_dict, recipe, recipe.to_table()):
        assert AgeModel(given).recipe == recipe


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"tile_size": 0}, "`tile_size`"),
        ({"workers": "many"}, "`workers`"),
        ({"workers": True}, "`workers`"),
        ({"seed": -1}, "`seed`"),
        ({"breaks": (2004, 1945)}, "breaks"),
        ({"class_shares": (0.5, 0.5)}, "class.shares"),
        ({"progress": True}, "`progress`"),
        ({"tilesize": 128}, "'tile_size'"),
        ({"recipe": {"extends": "final2-plus", "smoothing": {"radius": 99}}}, "smoothing.radius"),
    ],
)
def test_a_bad_setting_is_named_by_its_keyword(keywords, named):
    with pytest.raises(InputError, match=named) as caught:
        AgeModel(**keywords)
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("keywords", "named"), [({"source": "other.tif"}, "`source_labels`"), ({"year_field": "built"}, "built")]
)
def test_a_bad_input_is_named_without_flags(city, keywords, named):
    with pytest.raises(InputError, match=named) as caught:
        AgeModel(quiet=True).fit(city.city, city.shots, **keywords)
    assert "--" not in str(caught.value)


def test_without_torch_final2_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[final2\]"'):
        AgeModel("final2")
    assert AgeModel().recipe.name == "final2-plus"


def test_progress_counts_each_step_to_its_end(city, tmp_path):
    events = []
    model = AgeModel(QUICK, quiet=True, tile_size=128, progress=events.append)
    bldage_map.write_map(model.fit(city.city, city.shots).predict(), tmp_path / "age.tif")
    assert events[0].step == "Reading imagery"
    assert [(each.done, each.total) for each in events if each.step == "Mapping"] == [(done, 4) for done in range(5)]
    assert all(each.done == each.total for each in {each.step: each for each in events}.values() if each.total)


@pytest.mark.parametrize("step", ["Classifying", "Mapping", "Writing"])
def test_a_cancelled_map_writes_nothing_and_resumes(city, tmp_path, windows_read, step):
    output = tmp_path / "out" / "age.tif"
    output.parent.mkdir()
    options = {"recipe": QUICK, "cache_dir": tmp_path, "quiet": True}
    with pytest.raises(CancelledError, match=step):
        map_city(city.city, city.shots, output, progress=lambda progress: progress.step != step, **options)
    gc.collect()
    assert not list(output.parent.iterdir())
    windows_read.clear()
    resumed = map_city(city.city, city.shots, output, **options)
    assert not windows_read
    assert not scratch_files(tmp_path)
    assert resumed.run == map_city(city.city, city.shots, tmp_path / "unbroken.tif", **options).run


def test_reprs_are_short(model, mapped):
    for thing in (AgeModel(), model, model.recipe, model.record, mapped):
        assert len(repr(thing)) < 160
    assert "48 shots" in repr(model)
    assert len(repr(model.predict())) < 2000


def test_xarray_plots_the_classes_with_their_key(model):
    mesh = model.predict().age_class.plot(ax=Figure().subplots())
    label = " ".join(mesh.colorbar.ax.get_ylabel().split())
    assert all(f"{value}={name}" in label for value, name in enumerate(NAMES, 1))


def test_plot_map_colours_each_class_as_its_legend_does(model):
    result = model.predict()
    # Without the oldest class, colours that were stretched to the data would shift.
    result = result.where(result.age_class > 1).compute()
    axes = bldage_map.plot_map(result, Figure().subplots())
    legend = axes.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == NAMES
    (image,) = axes.images
    drawn = image.to_rgba(image.get_array())
    assert not drawn[result.age_class.isnull(), 3].any()
    for value, swatch in enumerate(legend.get_patches()[1:], 2):
        assert set(map(tuple, drawn[result.age_class == value])) == {to_rgba(swatch.get_facecolor())}
    assert (*axes.get_xlim(), *axes.get_ylim()) == tuple(np.array(result.rio.bounds())[[0, 2, 1, 3]])


def test_plot_maps_own_figure_holds_the_whole_legend(model):
    pyplot.switch_backend("agg")
    axes = bldage_map.plot_map(model.predict())
    axes.figure.canvas.draw()
    assert axes.get_legend().get_window_extent().x1 <= axes.figure.bbox.x1
    pyplot.close(axes.figure)


def test_plot_map_says_what_it_takes(model, mapped):
    for wrong in (mapped, model.predict().age_class):
        with pytest.raises(InputError, match=r"AgeModel\.predict"):
            bldage_map.plot_map(wrong)


def assert_striped(classes, width):
    _, cols = np.nonzero(classes)
    assert len(cols) > 1000
    assert np.array_equal(classes[classes > 0], cols // width % 4 + 1)


def test_a_registered_estimator_makes_the_map(city, registry):
    with pytest.raises(InputError, match="stripes"):
        AgeModel({"stripes": True})
    register_estimator("stripes", outside.Stripes)
    model = AgeModel({"stripes": {"width": 7}, "source": {"use": False}}, quiet=True)
    assert_striped(model.fit(city.city, city.shots).predict().age_class.values, 7)
    with pytest.raises(InputError, match=r"stripes\.width"):
        AgeModel({"stripes": {"width": "wide"}})


def test_the_command_finds_an_installed_estimator(city, tmp_path):
    shutil.copyfile(outside.__file__, tmp_path / "striping.py")
    metadata = tmp_path / "striping-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: striping\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[bldage_map.estimators]\nstripes = striping:Stripes\n")
    recipe = tmp_path / "striped.toml"
    recipe.write_text("stripes.width = 5\nsource.use = false\n")
    search_path = os.pathsep.join([str(tmp_path), str(Path(bldage_map.__file__).parents[1])])

    arguments = ("--city", city.city, "--shots", city.shots, "--recipe", recipe, "-o", tmp_path / "age.tif")
    done = run(*arguments, env=os.environ | {"PYTHONPATH": search_path})
    assert done.returncode == 0, done.stderr
    assert_striped(read(tmp_path / "age.tif"), 5)
    assert json.loads((tmp_path / "age.json").read_text())["recipe"]["stripes"]["width"] == 5


def test_a_written_result_stands_in_for_its_path(model, city, tmp_path):
    result = model.predict()
    written = bldage_map.write_map(result, tmp_path / "age.tif")
    zones = gpd.GeoDataFrame(geometry=[shapely.box(*result.rio.bounds())], crs=result.rio.crs)
    summary = bldage_map.summarise(written, zones)
    assert summary.zones_with_a_class == 1
    assert summary.table.equals(bldage_map.summarise(written.path, zones).table)
    assessment = bldage_map.assess(written, city.truth, save=False)
    assert repr(assessment) == repr(bldage_map.assess(written.path, city.truth, save=False))
    assert sorted(tmp_path.iterdir()) == sorted(MapFiles(written.path).all)
