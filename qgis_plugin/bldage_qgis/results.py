"""Loads what a command wrote into the project, styled and grouped."""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
)


class _Styler(QgsProcessingLayerPostProcessorInterface):
    """Processing opens a result without the style that lies beside or in it."""

    def __init__(self, visible: bool) -> None:
        super().__init__()
        self._visible = visible

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
        node = context.project().layerTreeRoot().findLayer(layer)
        if node:
            node.setItemVisibilityChecked(self._visible)
            node.setExpanded(self._visible)


# QGIS holds only their C++ halves, and would lose the method above with the Python ones.
_stylers: list[_Styler] = []


def arrange(output: str, others: dict[str, str], title: str, context: QgsProcessingContext) -> None:
    """If the output is to be opened, style it, and open the `others`, named by their keys, hidden beneath it."""
    if not context.willLoadLayerOnCompletion(output):
        return
    main = context.layerToLoadOnCompletionDetails(output)
    main.groupName = _group_name(output, title, context)
    main.layerSortKey = len(others)
    _style(main, visible=True)
    for position, (name, path) in enumerate(reversed(others.items())):
        details = QgsProcessingContext.LayerDetails(name, main.project, "", QgsProcessingUtils.LayerHint.Raster)
        details.forceName = True
        details.groupName = main.groupName
        details.layerSortKey = position
        context.addLayerToLoadOnCompletion(path, details)
        _style(context.layerToLoadOnCompletionDetails(path), visible=False)


def _group_name(output: str, title: str, context: QgsProcessingContext) -> str:
    """Each run has a group of its own, though temporary outputs share one name."""
    path = Path(output)
    name = title if path.stem == "OUTPUT" else f"{title}: {path.stem}"
    taken = {group.name() for group in context.project().layerTreeRoot().findGroups(recursive=True)}
    candidates = [name, *(f"{name} ({number})" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in candidates if candidate not in taken)


def _style(details: QgsProcessingContext.LayerDetails, visible: bool) -> None:
    _stylers.append(_Styler(visible))
    details.setPostProcessor(_stylers[-1])
