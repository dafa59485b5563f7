"""Each algorithm runs from the zip, on layers as an analyst has them open."""

import csv
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from driving import PROJECT_BIN, Log, opened, outside_qgis, run
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpressionContextUtils,
    QgsFeature,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtTest import QTest

pytestmark = pytest.mark.usefixtures("set_up")
BREAKS = "1950,1990,2005"
QUARTERS = ["NW", "NE", "SW", "SE"]


def pixels(path):
    return gdal.Open(str(path)).ReadAsArray()


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def groups(project):
    return {group.name(): group.findLayers() for group in project.layerTreeRoot().findGroups()}


def selection_of(layer):
    return QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)


@pytest.fixture(scope="module")
def age_map(set_up, inputs):
    results = run("map", CITY=inputs / "city.tif", SHOTS=inputs / "shots.gpkg", OUTPUT=inputs / "age.tif")
    QgsProject.instance().clear()
    return Path(results["OUTPUT"])


def test_map_gives_the_commands_map_styled_and_grouped(inputs, project, tmp_path):
    log = Log()
    city = opened(inputs / "city.tif")
    shots = opened(inputs / "shots.gpkg")
    results = run("map", log, load=True, CITY=city.id(), SHOTS=shots.id(), BREAKS=BREAKS, OUTPUT=tmp_path / "age.tif")
    options = ["--city", city.source(), "--shots", shots.source(), "--breaks", BREAKS, "--cache-dir", tmp_path]
    command = [PROJECT_BIN / "python", "-m", "bldage_map", *options, "-o", tmp_path / "typed.tif"]
    subprocess.run(command, env=outside_qgis(), check=True)
    assert (pixels(results["OUTPUT"]) == pixels(tmp_path / "typed.tif")).all()
    assert (pixels(results["YEAR_RASTER"]) == pixels(tmp_path / "typed_year.tif")).all()
    assert Path(results["REPORT"]).exists()

    classes, *others = groups(project)["Map building age: age"]
    assert "1951-1990" in [entry.label for entry in classes.layer().renderer().classes()]
    assert {"Faded", "Year", "Confidence", "Probability"} <= {node.name() for node in others}
    assert [node for node in (classes, *others) if node.isVisible()] == [classes]

    assert "Learning from the shots" in log.steps
    assert any(0 < percentage < 100 for percentage in log.percentages)
    assert any("“Mask”" in warning for warning in log.warnings)
    assert project.customVariables()["bldage_breaks"] == BREAKS


def test_inspect_sees_the_selection_unsaved_edits_and_the_projects_breaks(inputs, project, tmp_path):
    QgsExpressionContextUtils.setProjectVariable(project, "bldage_breaks", BREAKS)
    shots = opened(Path(shutil.copy(inputs / "shots.gpkg", tmp_path)))
    first, second, third, fourth, *_ = shots.getFeatures()
    shots.startEditing()
    shots.changeAttributeValue(first.id(), shots.fields().indexOf("year"), 1911)
    added = QgsFeature(shots.fields())
    added.setGeometry(third.geometry())
    added["year"] = 1999
    shots.addFeature(added)
    shots.selectByIds([first.id(), second.id(), *shots.editBuffer().addedFeatures()])
    more = opened(inputs / "shots.gpkg")
    more.setSubsetString("fid = 10")
    (tenth,) = more.getFeatures()

    table = QgsVectorLayer("None?field=lon:double&field=lat:double&field=year:string", "Typed in", "memory")
    project.addMapLayer(table)
    to_degrees = QgsCoordinateTransform(shots.crs(), QgsCoordinateReferenceSystem("EPSG:4326"), project)
    row = QgsFeature(table.fields())
    row.setAttributes([*to_degrees.transform(fourth.geometry().asPoint()), "1930s"])
    table.dataProvider().addFeature(row)

    log = Log()
    layers = {"SHOTS": selection_of(shots), "SHOTS_MORE": [more.id(), table.id()]}
    results = run("inspect", log, CITY_PATH=inputs / "cit*.tif", OUTPUT=tmp_path / "read.csv", **layers)
    years = {int(row["year_low"]) for row in rows_of(results["OUTPUT"])}
    assert years == {1911, 1930, 1999, second["year"], tenth["year"]}
    assert f"Breaks: {BREAKS}" in log.printed


def test_inspect_needs_only_the_imagery(inputs):
    log = Log()
    assert run("inspect", log, CITY=opened(inputs / "city.tif")) == {}
    assert "The imagery can be used" in log.printed


def test_suggest_opens_with_its_style(inputs, project):
    run("suggest", load=True, CITY=inputs / "city.tif", COUNT=7, OUTPUT="TEMPORARY_OUTPUT")
    node, *_ = groups(project)["Suggest places to label"]
    assert node.layer().featureCount() == 7
    assert node.layer().renderer().type() != "singleSymbol"


def test_a_sample_is_assessed_before_its_answers_are_saved(age_map, inputs, project, tmp_path):
    QgsExpressionContextUtils.setProjectVariable(project, "bldage_breaks", BREAKS)
    run("suggest", FOR_ASSESSMENT=True, MAP=age_map, COUNT=40, OUTPUT=tmp_path / "check.gpkg")
    sample = opened(tmp_path / "check.gpkg")
    truth = opened(inputs / "truth.tif").dataProvider()
    sample.startEditing()
    for point in sample.getFeatures():
        year, is_built = truth.sample(point.geometry().asPoint(), 1)
        answer = f"{year:.0f}" if is_built and year else "not a building"
        sample.changeAttributeValue(point.id(), sample.fields().indexOf("year"), answer)
    results = run("assess", MAP=opened(age_map), REFERENCE=sample)
    assert results == {"REPORT": str(inputs / "age.html")}
    assert json.loads((inputs / "age_assessment.json").read_text("utf-8"))["random_sample"]


def test_a_model_dates_buildings_and_summarises_them(inputs, tmp_path):
    import processing

    def add(name, **sources):
        step = QgsProcessingModelChildAlgorithm(f"bldage:{name}")
        step.setChildId(name)
        for key, source in sources.items():
            step.addParameterSources(key, [source])
        model.addChildAlgorithm(step)

    def file(name):
        return QgsProcessingModelChildParameterSource.fromStaticValue(str(inputs / name))

    model = QgsProcessingModelAlgorithm("Districts")
    add("datebuildings", CITY=file("city.tif"), BUILDINGS=file("buildings.gpkg"))
    dated = QgsProcessingModelChildParameterSource.fromChildOutput("datebuildings", "OUTPUT")
    add("summarise", MAP=dated, ZONES=file("districts.gpkg"))
    results = processing.run(model, {}, feedback=Log())["CHILD_RESULTS"]
    buildings = QgsVectorLayer(results["datebuildings"]["OUTPUT"])
    zones = QgsVectorLayer(results["summarise"]["OUTPUT"])
    assert {building["age_source"] for building in buildings.getFeatures()} == {"known", "estimated"}
    assert [zone["name"] for zone in zones.getFeatures() if zone["age_class"]] == QUARTERS


def test_fetch_takes_an_extent_in_any_crs(inputs, project, tmp_path):
    area = {"BBOX": "704700,705300,5764600,5765200 [EPSG:32631]", "CATALOG_PATH": inputs / "archive/items.json"}
    options = {**area, "YEARS": "1995,2020", "OUTPUT": tmp_path / "stack.tif"}
    log = Log()
    run("fetch", log, load=True, DRY_RUN=True, **options)
    assert "Would read" in log.printed
    assert not project.mapLayers()
    stack = pixels(run("fetch", **options)["OUTPUT"])
    assert len(stack) == 12
    assert stack.any()


def test_qgis_process_summarises_a_map(age_map, inputs, tmp_path):
    variables = os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(Path(QgsApplication.qgisSettingsDirPath()).parents[1])}
    subprocess.run(["qgis_process", "plugins", "enable", "bldage_qgis"], env=variables, check=True)
    values = [f"MAP={age_map}", f"ZONES={inputs / 'districts.gpkg'}", f"OUTPUT={tmp_path / 'table.csv'}"]
    subprocess.run(["qgis_process", "run", "bldage:summarise", "--", *values], env=variables, check=True)
    assert [row["name"] for row in rows_of(tmp_path / "table.csv")] == QUARTERS


def test_a_batch_opens_a_group_for_each_row(age_map, inputs, project, tmp_path):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(QgsApplication.processingRegistry().createAlgorithmById("bldage:summarise"))
    panel = dialog.mainWidget()
    files = {"MAP": str(age_map), "ZONES": str(inputs / "districts.gpkg")}
    rows = [{panel.PARAMETERS: files, panel.OUTPUTS: {"OUTPUT": str(tmp_path / f"{name}.gpkg")}} for name in "ab"]
    panel.load_batch_file_3_40_version({panel.ROWS: rows})
    panel.checkLoadLayersOnCompletion.setChecked(True)
    dialog.runAlgorithm()
    deadline = time.monotonic() + 120
    while len(groups(project)) < 2 and time.monotonic() < deadline:
        QTest.qWait(50)
    assert set(groups(project)) == {"Summarise by zone: a", "Summarise by zone: b"}


def test_a_cancel_leaves_the_earlier_map_whole(age_map, inputs):
    before = {path: path.read_bytes() for path in inputs.glob("*age*") if path.is_file()}
    log = Log()
    log.progressChanged.connect(log.cancel)
    files = {"CITY": inputs / "city.tif", "SHOTS": inputs / "shots.gpkg", "OUTPUT": age_map}
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run("map", log, BREAKS="1960,2000", OVERWRITE=True, **files)
    assert {path: path.read_bytes() for path in inputs.glob("*age*")} == before
    assert "bldage_breaks" not in QgsProject.instance().customVariables()


def test_an_error_is_plain_and_names_the_dialogs_options(age_map, inputs):
    with pytest.raises(QgsProcessingException) as raised:
        run("map", CITY=inputs / "city.tif", SHOTS=inputs / "shots.gpkg", OUTPUT=age_map)
    assert str(raised.value) == f"{age_map} exists already. Give another output, or replace it with “Overwrite”."


def test_a_layer_is_never_replaced_by_the_result_of_its_selection(age_map, inputs):
    zones = opened(inputs / "districts.gpkg")
    zones.selectByIds([1])
    with pytest.raises(QgsProcessingException, match="is one of the inputs"):
        run("summarise", MAP=age_map, ZONES=selection_of(zones), OUTPUT=inputs / "districts.gpkg", OVERWRITE=True)
