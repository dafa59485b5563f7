"""Turns a layer, as the user sees it, into something that the command can open."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

_DEFINITIONS = (QgsProcessingFeatureSourceDefinition, QgsProcessingOutputLayerDefinition)


class LayerFiles:
    """`originals` gathers the files of the layers that were asked for."""

    def __init__(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> None:
        self.originals: list[Path] = []
        self._context = context
        self._feedback = feedback

    def location(self, value: Any) -> str:
        """Text that names no layer is left for the command to read: a file, folder, pattern or URL."""
        chosen = self._unwrapped(value)
        layer = chosen if isinstance(chosen, QgsMapLayer) else self._layer_named(str(chosen))
        if layer is None:
            return str(chosen)
        file = _file_of(layer)
        if file:
            self.originals.append(file)
        if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal":
            return str(file or layer.source())
        if not isinstance(layer, QgsVectorLayer):
            raise QgsProcessingException(
                f"The layer {layer.name()} has no file to read. Export it as a GeoTIFF or GeoPackage, and choose that."
            )
        if file and not _is_narrowed(value) and _shows_just_its_file(layer, file):
            return str(file)
        return self._copy(layer, value)

    def _unwrapped(self, value: Any) -> Any:
        if not isinstance(value, _DEFINITIONS):
            return value
        holder = value.source if isinstance(value, QgsProcessingFeatureSourceDefinition) else value.sink
        return holder.value(self._context.expressionContext())[0]

    def _layer_named(self, text: str) -> QgsMapLayer | None:
        only_qgis_reads_it = "|" in text or QgsProcessingUtils.decodeProviderKeyAndUri(text)[0]
        return QgsProcessingUtils.mapLayerFromString(text, self._context, allowLoadingNewLayers=only_qgis_reads_it)

    def _copy(self, layer: QgsVectorLayer, value: Any) -> str:
        self._feedback.setProgressText(f"Copying {layer.name()}")
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.fileEncoding = "UTF-8"
        options.driverName = "GPKG" if layer.isSpatial() else "CSV"
        if layer.isSpatial():
            # A field called fid would otherwise have to be unique.
            options.layerOptions = ["FID=row_in_qgis", "SPATIAL_INDEX=NO"]
        fields = _own_fields(layer)
        path = QgsProcessingUtils.generateTempFilename(f"{_plain_name(layer)}.{options.driverName.lower()}")
        transforms = self._context.transformContext()
        writer = QgsVectorFileWriter.create(path, fields, layer.wkbType(), layer.crs(), transforms, options)
        for feature in self._features(layer, value):
            if self._feedback.isCanceled():
                raise QgsProcessingException("Cancelled.")
            attributes = [feature[name] for name in fields.names()]
            feature.setFields(fields)
            feature.setAttributes(attributes)
            if writer.hasError() or not writer.addFeature(feature):
                raise QgsProcessingException(f"The layer {layer.name()} could not be copied: {writer.errorMessage()}")
        del writer  # Closes the file.
        return str(path)

    def _features(self, layer: QgsVectorLayer, value: Any) -> Any:
        source = QgsProcessingUtils.variantToSource(value if _is_narrowed(value) else layer, self._context)
        # The command repairs invalid polygons.
        unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        yield from source.getFeatures(QgsFeatureRequest(), unchecked)


def _file_of(layer: QgsMapLayer) -> Path | None:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "")
    return path if path.is_file() and not parts.get("vsiPrefix") else None


def _is_narrowed(value: Any) -> bool:
    return isinstance(value, QgsProcessingFeatureSourceDefinition) and bool(
        value.selectedFeaturesOnly or value.featureLimit >= 0 or value.filterExpression
    )


def _shows_just_its_file(layer: QgsVectorLayer, file: Path) -> bool:
    provider = layer.dataProvider()
    return bool(
        layer.providerType() == "ogr"
        and not layer.isModified()
        and not layer.subsetString()
        and layer.crs() == provider.crs()
        and layer.fields().names() == provider.fields().names()
        and "geometrytype=" not in layer.source()
        and len(QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(str(file))) == 1
    )


def _own_fields(layer: QgsVectorLayer) -> QgsFields:
    """Without a GeoPackage's row number, which QGIS shows as a field, and which unsaved features lack."""
    row_numbers = layer.primaryKeyAttributes() if layer.providerType() == "ogr" else []
    fields = QgsFields()
    for index, field in enumerate(layer.fields()):
        if index not in row_numbers:
            fields.append(field)
    return fields


def _plain_name(layer: QgsMapLayer) -> str:
    """The command's messages name the copy."""
    return "".join(letter if letter.isalnum() else "_" for letter in layer.name())[:40] + "_layer"
