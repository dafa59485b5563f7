"""The QGIS plugin, in `bldage_qgis`, and what builds its zip."""
