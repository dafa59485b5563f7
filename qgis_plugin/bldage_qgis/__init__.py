"""Processing algorithms that run bldage-map. This code runs in QGIS's Python, which may be 3.9."""

from typing import Any


def classFactory(iface: Any) -> Any:
    # Imported late, since the build reads `descriptions` where there is no QGIS.
    from .plugin import Plugin

    return Plugin(iface)
