"""What QGIS makes of the styles beside a map, and of the form in a file of places."""

import shutil
import subprocess
from pathlib import Path

import pytest
from driving import PROJECT_BIN, opened, outside_qgis
from qgis.core import (
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsVectorLayerUtils,
)
from qgis.gui import QgsAttributeDialog, QgsAttributeForm, QgsGui
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QApplication, QCheckBox, QLabel, QLineEdit, QWidget

ACCEPTED = [
    "",
    "1995",
    " 1960s ",
    "c. 1909",
    "Before 1985",
    "1954 \u2013 1960",
    "2011 und später",
    "Not a building",
    "?",
]
REFUSED = ["19755", "197", "85", "2975", "2150", "1985q", "road", "1712 Mill Road", "1985-19900"]


@pytest.fixture(scope="module")
def styled(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("styled")
    script = Path(__file__).with_name("write_styled.py")
    subprocess.run([PROJECT_BIN / "python", script, folder], env=outside_qgis(), check=True)
    if not QgsGui.editorWidgetRegistry().factories():
        QgsGui.editorWidgetRegistry().initEditors()
    return folder


@pytest.fixture
def places(styled, tmp_path):
    layer = opened(Path(shutil.copy(styled / "check.gpkg", tmp_path)))
    layer.startEditing()
    return layer


def drawn(layer, extent):
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setExtent(extent)
    settings.setOutputSize(QSize(60, 60))
    settings.setBackgroundColor(QColor("transparent"))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()


def colours_in(image):
    return [image.pixelColor(x, y) for x in range(image.width()) for y in range(image.height())]


def test_every_raster_opens_in_colour_and_only_the_view_fades(styled):
    paths = sorted(styled.glob("age*.tif"))
    assert len(paths) >= 4
    for path in [*paths, styled / "age_faded.vrt"]:
        layer = QgsRasterLayer(str(path))
        assert layer.renderer().type() in ("paletted", "singlebandpseudocolor"), path.name
        shown = [colour for colour in colours_in(drawn(layer, layer.extent())) if colour.alpha()]
        assert len(shown) > 500
        assert all(colour.saturation() for colour in shown), path.name
        assert any(colour.alpha() < 255 for colour in shown) == (path.suffix == ".vrt")


def test_a_point_is_drawn_with_its_pixel(places):
    image = drawn(places, places.getFeature(1).geometry().boundingBox().buffered(30))
    # A screen pixel is a metre.
    across = [x for x in range(60) if image.pixelColor(x, 20).alpha() > 100]
    assert across == [14, 15, 44, 45]


def test_the_form_opens_on_the_year_and_hides_the_maps_answer(places):
    dialog = QgsAttributeDialog(places, places.getFeature(1), False)
    dialog.show()
    dialog.activateWindow()
    QApplication.processEvents()
    assert dialog.focusWidget().objectName() == "year"
    in_form = {widget.objectName() for widget in dialog.findChildren(QWidget)} & set(places.fields().names())
    assert in_form == {"year", "not_a_building"}
    in_table = {column.name for column in places.attributeTableConfig().columns() if not column.hidden}
    assert in_table - {""} == {"point", "year", "not_a_building", "latitude", "longitude"}
    assert not places.editFormConfig().initCode()
    dialog.close()


@pytest.mark.parametrize("text", ACCEPTED + REFUSED)
def test_only_a_readable_year_is_accepted(places, text):
    feature = places.getFeature(1)
    feature["year"] = text
    is_valid, _ = QgsVectorLayerUtils.validateAttribute(places, feature, places.fields().indexOf("year"))
    assert is_valid == (text in ACCEPTED)


def test_one_form_goes_from_point_to_point(places):
    form = QgsAttributeForm(places, places.getFeature(1))
    form.show()
    year = form.findChild(QLineEdit, "year")
    tick = form.findChild(QCheckBox, "not_a_building")
    pictures = []

    def go_to(point):
        assert form.save()
        form.setFeature(places.getFeature(point))
        QApplication.processEvents()
        (label,) = (label for label in form.findChildren(QLabel) if "<img" in label.text())
        pictures.append(label.grab().toImage())

    year.setText("1998")
    go_to(2)
    tick.click()
    assert year.text() == "not a building"
    go_to(3)
    go_to(4)
    tick.click()
    tick.click()
    year.setText("1960s")
    go_to(1)
    assert places.commitChanges()
    assert [places.getFeature(point)["year"] or None for point in (1, 2, 3, 4)] == [
        "1998",
        "not a building",
        None,
        "1960s",
    ]
    assert pictures[0] != pictures[1]
    assert len({colour.rgb() for colour in colours_in(pictures[0].copy(0, 0, 300, 150))}) > 500
    form.close()
