"""A Processing parameter for each kind of option."""

from __future__ import annotations

import html

from qgis import core
from qgis.core import QgsProcessing, QgsProcessingParameterDefinition

from .descriptions import OUTPUT_KINDS, Command, Kind, Option

_CLASSES = {
    Kind.TEXT: core.QgsProcessingParameterString,
    Kind.SWITCH: core.QgsProcessingParameterBoolean,
    Kind.WHOLE_NUMBER: core.QgsProcessingParameterNumber,
    Kind.CRS: core.QgsProcessingParameterCrs,
    Kind.EXTENT: core.QgsProcessingParameterExtent,
    Kind.FILE: core.QgsProcessingParameterFile,
    Kind.FOLDER: core.QgsProcessingParameterFile,
    Kind.RASTER: core.QgsProcessingParameterRasterLayer,
    Kind.FEATURES: core.QgsProcessingParameterFeatureSource,
    Kind.LAYER: core.QgsProcessingParameterMapLayer,
    Kind.LAYERS: core.QgsProcessingParameterMultipleLayers,
    Kind.RASTER_OUTPUT: core.QgsProcessingParameterRasterDestination,
    Kind.VECTOR_OUTPUT: core.QgsProcessingParameterVectorDestination,
}
_SETTINGS = {
    Kind.SWITCH: {"defaultValue": False, "optional": False},
    Kind.FOLDER: {"behavior": core.QgsProcessingParameterFile.Behavior.Folder},
    # Tables too, whose columns may hold coordinates.
    Kind.FEATURES: {"types": [QgsProcessing.SourceType.TypeVector]},
    Kind.LAYERS: {"layerType": QgsProcessing.SourceType.TypeMapLayer},
}


def parameter_for(option: Option, command: Command) -> QgsProcessingParameterDefinition:
    has_alternative = len(command.options_by_flag[option.flag]) > 1
    settings = {"optional": has_alternative or not option.required, **_SETTINGS.get(option.kind, {})}
    parameter = _CLASSES[option.kind](option.name, option.label, **settings)
    parameter.setHelp(html.escape(command.in_dialog_words(option.help), quote=False))
    if option.kind in OUTPUT_KINDS:
        parameter.setCreateByDefault(option.required)
    if option.choices:
        # Text and not an enum, so that a saved model names its choice, and survives a longer list.
        parameter.setMetadata({"widget_wrapper": {"value_hints": option.choices}})
    if option.advanced:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter
