"""The algorithm that runs one command."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsExpressionContextUtils,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProperty,
)

from . import results
from .descriptions import LAYER_KINDS, OUTPUT_KINDS, Command, Kind, Option
from .layers import LayerFiles
from .parameters import parameter_for
from .running import run_command

BREAKS_VARIABLE = "bldage_breaks"
Parameters = dict[str, Any]


class CommandAlgorithm(QgsProcessingAlgorithm):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self._command = command
        self._texts: dict[str, list[str]] = {}

    def name(self) -> str:
        return self._command.name.replace("-", "")

    def displayName(self) -> str:
        return self._command.title

    def createInstance(self) -> CommandAlgorithm:
        return CommandAlgorithm(self._command)

    def shortDescription(self) -> str:
        return self._command.paragraphs[0]

    def shortHelpString(self) -> str:
        def as_html(text: str) -> str:
            return html.escape(self._command.in_dialog_words(" ".join(text.split())), quote=False)

        explained = [option for option in self._command.options if option.help and not option.advanced]
        entries = [f"<b>{as_html(option.label.split(' (')[0])}</b>: {as_html(option.help)}" for option in explained]
        return "\n".join([*map(as_html, self._command.paragraphs), *entries])

    def initAlgorithm(self, configuration: Any = None) -> None:
        for option in self._command.options:
            self.addParameter(parameter_for(option, self._command))
        for name in self._command.other_rasters:
            self.addOutput(QgsProcessingOutputRasterLayer(_raster_output(name), name.capitalize()))
        if self._command.report_beside:
            self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))

    def checkParameterValues(self, parameters: Parameters, context: QgsProcessingContext) -> tuple[bool, str]:
        """Unlike QGIS's own check, this lets through the folders and patterns that only the command can open."""
        for options in self._command.options_by_flag.values():
            given = [option for option in options if _is_given(parameters.get(option.name))]
            first = options[0]
            if not given and first.required:
                return False, f"{first.quoted_label} ({first.name}) is missing."
            if len(given) > 1 and not first.multiple:
                return False, f"Give only one of {' and '.join(option.quoted_label for option in given)}."
            for option in given:
                if not self.parameterDefinition(option.name).checkValueIsAcceptable(parameters[option.name]):
                    return False, f"{option.quoted_label} ({option.name}) cannot take that value."
        return True, ""

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        # A model runs its algorithms without this check.
        acceptable, problem = self.checkParameterValues(parameters, context)
        if not acceptable:
            raise QgsProcessingException(problem)
        layers = LayerFiles(context, feedback)
        given = [option for option in self._command.options if _is_given(parameters.get(option.name))]
        self._texts = {option.name: self._as_texts(option, parameters, context, layers) for option in given}
        self._recall_breaks(context, feedback)
        self._protect(layers.originals)
        run_command(self._command, self._arguments(), feedback)
        return self._written()

    def postProcessAlgorithm(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Parameters:
        """This runs on the main thread, which alone may change the project."""
        if self._text("BREAKS") and context.project():
            QgsExpressionContextUtils.setProjectVariable(context.project(), BREAKS_VARIABLE, self._text("BREAKS"))
        written = self._written()
        if "OUTPUT" in written:
            keys = {name.capitalize(): _raster_output(name) for name in self._command.other_rasters}
            others = {name: written[key] for name, key in keys.items() if key in written}
            results.arrange(written["OUTPUT"], others, self._command.title, context)
        else:  # A dry run writes nothing to open.
            to_load = context.layersToLoadOnCompletion()
            to_load.pop(self._text("OUTPUT"), None)
            context.setLayersToLoadOnCompletion(to_load)
        return {}

    def _as_texts(
        self, option: Option, parameters: Parameters, context: QgsProcessingContext, layers: LayerFiles
    ) -> list[str]:
        """One for each time that the option's flag is to be given."""
        asked = (parameters, option.name, context)
        if option.kind in LAYER_KINDS:
            value = parameters[option.name]
            if isinstance(value, QgsProperty):
                value = value.value(context.expressionContext())[0]
            return [layers.location(each) for each in (value if isinstance(value, list) else [value])]
        if option.kind in OUTPUT_KINDS:
            return [self.parameterAsOutputLayer(*asked)]
        if option.kind is Kind.SWITCH:
            return [""] if self.parameterAsBoolean(*asked) else []
        if option.kind is Kind.WHOLE_NUMBER:
            return [str(self.parameterAsInt(*asked))]
        if option.kind is Kind.CRS:
            return [_crs_as_text(self.parameterAsCrs(*asked), option)]
        if option.kind is Kind.EXTENT:
            box = self.parameterAsExtent(*asked, QgsCoordinateReferenceSystem("EPSG:4326"))
            return [f"{box.xMinimum()},{box.yMinimum()},{box.xMaximum()},{box.yMaximum()}"]
        text = self.parameterAsString(*asked).strip()
        return [text] if text else []

    def _text(self, name: str) -> str:
        return "".join(self._texts.get(name, []))

    def _recall_breaks(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> None:
        # A sample for assessment takes its breaks from the map.
        takes_breaks = self.parameterDefinition("BREAKS") and not self._texts.get("FOR_ASSESSMENT")
        if self._text("BREAKS") or not takes_breaks or not context.project():
            return
        breaks = context.project().customVariables().get(BREAKS_VARIABLE)
        if breaks:
            feedback.pushInfo(f"Using this project's breaks, {breaks}.")
            self._texts["BREAKS"] = [str(breaks)]

    def _protect(self, inputs: list[Path]) -> None:
        """The command guards its inputs, but of some layers it sees only a copy."""
        output = Path(self._text("OUTPUT"))
        if output.is_file() and any(map(output.samefile, inputs)):
            raise QgsProcessingException(
                f"{output} is one of the inputs, and is never overwritten. Give another output."
            )

    def _arguments(self) -> list[str]:
        flags = []
        positional = []
        for option in self._command.options:
            for text in self._texts.get(option.name, []):
                if option.kind is Kind.SWITCH:
                    flags.append(option.flag)
                elif option.flag:
                    flags.append(f"{option.flag}={text}")
                else:
                    positional.append(text)
        return [*flags, "--", *positional]

    def _written(self) -> dict[str, str]:
        output = Path(self._text("OUTPUT"))
        files = {"OUTPUT": self._text("OUTPUT")}
        for name, ending in self._command.other_rasters.items():
            files[_raster_output(name)] = str(output.with_name(output.stem + ending))
        if self._command.report_beside:
            files["REPORT"] = str(Path(self._text(self._command.report_beside)).with_suffix(".html"))
        return {name: path for name, path in files.items() if Path(path).is_file()}


def _is_given(value: Any) -> bool:
    if isinstance(value, QgsCoordinateReferenceSystem):
        return bool(value.isValid())
    if isinstance(value, (str, list)):
        return bool(value)
    return value is not None and not (isinstance(value, type(NULL)) and value == NULL)


def _crs_as_text(crs: QgsCoordinateReferenceSystem, option: Option) -> str:
    if not crs.isValid():
        raise QgsProcessingException(f"{option.quoted_label} is no CRS that QGIS knows. Give one like EPSG:28992.")
    return str(crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt())


def _raster_output(name: str) -> str:
    return f"{name.upper()}_RASTER"
