from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio

from bldage_map.products.outputs import MapFiles, style_of
from bldage_map.products.raster_styles import style_run
from tests.support import read


def renderer_of(raster):
    return ElementTree.parse(style_of(raster)).find("pipe/rasterrenderer")


def test_every_raster_has_a_style_of_its_run_that_covers_its_values(mapped):
    files = MapFiles(mapped.path)
    assert {style_run(style_of(raster)) for raster in (*files.rasters, files.faded)} == {mapped.run}
    for path in files.rasters[1:]:
        renderer = renderer_of(path)
        stops = [float(item.get("value")) for item in renderer.iter("item")]
        with rasterio.open(path) as raster:
            values = raster.read(int(renderer.get("band")), masked=True).compressed()
        assert stops == sorted(stops)
        assert stops[0] <= np.median(values) <= values.max() <= stops[-1], path.name
        assert not {"#ffffff", "#000000"} & {item.get("color") for item in renderer.iter("item")}


def test_the_probability_opens_on_the_newest_class(mapped):
    path = MapFiles(mapped.path).probability
    with rasterio.open(path) as raster:
        assert raster.descriptions[int(renderer_of(path).get("band")) - 1] == mapped.classes[-1].name


def test_the_faded_view_follows_the_confidence_after_the_folder_is_moved(age_map):
    files = MapFiles(age_map.parent.rename(age_map.parent.with_name("São Paulo & co")) / age_map.name)
    classes = read(files.classes)
    with rasterio.open(files.faded) as view, rasterio.open(files.classes) as raster:
        assert (view.crs, view.transform) == (raster.crs, raster.transform)
        assert np.array_equal(view.read(1), classes)
        opacity = view.read(int(renderer_of(files.faded).get("alphaBand")))
    assert not opacity[classes == 0].any()
    confidence = read(files.confidence)[classes > 0]
    assert opacity[classes > 0] == pytest.approx(np.interp(confidence, [30, 90], [40, 255]), abs=1)
