"""Runs algorithms as the dialog does, and keeps their log."""

import os
from pathlib import Path

from qgis.core import QgsProcessingFeedback, QgsProject, QgsRasterLayer, QgsVectorLayer

ROOT = Path(__file__).parents[2]
PROJECT_BIN = Path(os.environ.get("PROJECT_BIN", ROOT / ".venv/bin"))


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.steps = []
        self.warnings = []
        self.printed = ""
        self.percentages = []
        self.progressChanged.connect(self.percentages.append)

    def setProgressText(self, text):
        self.steps.append(text)

    def pushConsoleInfo(self, text):
        self.printed += f"{text}\n"

    def pushWarning(self, text):
        self.warnings.append(text)


def run(name, log=None, load=False, **parameters):
    import processing

    parameters = {key: str(value) if isinstance(value, Path) else value for key, value in parameters.items()}
    runner = processing.runAndLoadResults if load else processing.run
    return runner(f"bldage:{name}", parameters, feedback=log or Log())


def outside_qgis():
    from bldage_qgis.running import variables_outside_qgis

    return variables_outside_qgis() | {"PYTHONPATH": str(ROOT)}


def opened(path):
    kind = QgsRasterLayer if path.suffix == ".tif" else QgsVectorLayer
    layer = kind(str(path), path.stem)
    assert layer.isValid()
    return QgsProject.instance().addMapLayer(layer)
