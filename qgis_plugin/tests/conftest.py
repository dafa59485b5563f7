"""A headless QGIS with a new profile, into which the built zip is unpacked and set up."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import pytest
from driving import PROJECT_BIN, ROOT, outside_qgis, run
from qgis.core import QgsApplication, QgsLayerTreeModel, QgsProject
from qgis.gui import QgisInterface, QgsLayerTreeView, QgsMapCanvas
from qgis.PyQt.QtWidgets import QMainWindow

os.environ["QT_QPA_PLATFORM"] = "offscreen"
_scratch = tempfile.TemporaryDirectory()
os.environ["QGIS_CUSTOM_CONFIG_PATH"] = _scratch.name
os.environ["XDG_CACHE_HOME"] = f"{_scratch.name}/cache"
os.environ["UV_CONSTRAINT"] = (ROOT / "constraints.txt").as_uri()
_application = QgsApplication([], True, f"{_scratch.name}/profiles/default")
_application.initQgis()


def _interface():
    """As much of QGIS's window as Processing's dialogs ask for."""
    window = QMainWindow()
    interface = Mock(spec=QgisInterface)
    interface.mainWindow.return_value = window
    interface.mapCanvas.return_value = QgsMapCanvas(window)
    interface.browserModel.return_value = None
    interface.activeLayer.return_value = None
    tree = QgsLayerTreeView(window)
    tree.setModel(QgsLayerTreeModel(QgsProject.instance().layerTreeRoot(), tree))
    interface.layerTreeView.return_value = tree
    return interface


@pytest.fixture(scope="session")
def installed():
    plugins = Path(QgsApplication.qgisSettingsDirPath(), "python/plugins")
    assert plugins.is_relative_to(_scratch.name)
    (archive,) = ROOT.glob("dist/bldage_qgis-*.zip")
    shutil.unpack_archive(archive, plugins)
    sys.path.insert(0, str(plugins))

    import qgis.utils

    qgis.utils.iface = _interface()
    from processing.core.Processing import Processing

    Processing.initialize()
    import bldage_qgis

    assert Path(bldage_qgis.__file__).is_relative_to(plugins)
    plugin = bldage_qgis.classFactory(qgis.utils.iface)
    plugin.initProcessing()
    return plugin


@pytest.fixture(scope="session")
def set_up(installed):
    """With BLDAGE_MAP_COMMAND set, the tests use that command, which is quicker."""
    if "BLDAGE_MAP_COMMAND" not in os.environ:
        run("setup", DOWNLOAD=True)


@pytest.fixture(scope="session")
def inputs(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("São Łódź")
    script = Path(__file__).with_name("write_inputs.py")
    subprocess.run([PROJECT_BIN / "python", script, folder], env=outside_qgis(), check=True)
    return folder


@pytest.fixture(autouse=True)
def project(installed):
    yield QgsProject.instance()
    QgsProject.instance().clear()
