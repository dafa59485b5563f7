"""What QGIS loads: the provider, and an offer to set it up."""

from __future__ import annotations

from typing import Any

from processing import execAlgorithmDialog
from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtWidgets import QPushButton

from . import environment
from .algorithm import CommandAlgorithm
from .descriptions import Kind, read_commands
from .set_up import SetUpAlgorithm

NAME = "Building age"


class Provider(QgsProcessingProvider):
    def __init__(self) -> None:
        super().__init__()
        self._commands = read_commands()

    def id(self) -> str:
        return "bldage"

    def name(self) -> str:
        return NAME

    def load(self) -> bool:
        ProcessingConfig.settingIcons[NAME] = self.icon()
        label = "An installed bldage-map command to use instead of the plugin's own"
        ProcessingConfig.addSetting(Setting(NAME, environment.COMMAND_SETTING, label, ""))
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(environment.COMMAND_SETTING)

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(SetUpAlgorithm())
        for command in self._commands:
            self.addAlgorithm(CommandAlgorithm(command))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        options = [option for command in self._commands for option in command.options]
        suffixes = [suffix for option in options if option.kind is Kind.VECTOR_OUTPUT for suffix in option.suffixes]
        return list(dict.fromkeys(suffixes))

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "gpkg"


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider = Provider()

    def initProcessing(self) -> None:
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        if environment.needs_set_up():
            self._offer_set_up()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def _offer_set_up(self) -> None:
        bar = self._iface.messageBar()
        message = bar.createMessage(NAME, "The plugin needs to download its libraries before it can run.")
        button = QPushButton("Set up…")
        button.clicked.connect(lambda: execAlgorithmDialog("bldage:setup"))
        message.layout().addWidget(button)
        bar.pushWidget(message)
