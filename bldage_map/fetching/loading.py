"""Load and composite one year of one tile."""

from __future__ import annotations

import datetime
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import odc.stac
import pystac
import rasterio
import shapely
from odc.geo.geobox import GeoBox
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from bldage_map.arrays import Array
from bldage_map.errors import BldageError
from bldage_map.fetching import access
from bldage_map.fetching.scenes import ASSETS, Scene
from bldage_map.grid import DEGREES, Grid
from bldage_map.imagery.composite import clear_views, seasonal_median
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.sources import REMOTE_SETTINGS
from bldage_map.urls import without_secrets

_ATTEMPTS = 3
_HOPELESS_FAILURES = 40
_GDAL_SETTINGS = REMOTE_SETTINGS | {
    "AWS_REQUEST_PAYER": "requester",
    # GDAL would otherwise remember a failure, and answer the retry without asking the server.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
}
# Outside a scene, QA_PIXEL is 1 (fill), since its 0 would mean clear.
_FILL = {"qa_pixel": 1}


class UnreadableError(Exception):
    """An asset failed every attempt."""


@dataclass
class Loader:
    """`readers` overlap the requests of all tiles, so that latency does not set the pace."""

    readers: Executor
    signer: access.Signer = field(default_factory=access.Signer)
    _failures_in_a_row: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def composite(self, scenes: Sequence[Scene], grid: Grid, season: frozenset[int]) -> tuple[Array, dict[str, str]]:
        """The (band, y, x) counts, and why each scene that had to be skipped was."""
        layers = np.zeros((len(scenes), len(ASSETS), *grid.window.shape), np.uint16)
        # Given a CRS and a resolution instead, odc-stac would snap 15 m off Landsat's grid.
        geobox = GeoBox(grid.window.shape, grid.transform, grid.crs)
        load = partial(_load, geobox=geobox, outline=shapely.geometry.mapping(shapely.box(*grid.bounds(DEGREES))))
        reads = [
            [
                self.readers.submit(self._read, scene.hrefs[band], band, load, out)
                for band, out in zip(ASSETS, view, strict=True)
            ]
            for scene, view in zip(scenes, layers, strict=True)
        ]
        skipped = {}
        for scene, view, futures in zip(scenes, layers, reads, strict=True):
            for error in filter(None, [future.exception() for future in futures]):
                if not isinstance(error, UnreadableError):
                    raise error
                skipped[scene.id], view[:] = str(error), 0
        clear = np.stack([clear_views(view[: len(BANDS)], *view[len(BANDS) :]) for view in layers])
        return seasonal_median(
            layers[:, : len(BANDS)], clear, np.array([scene.date.month in season for scene in scenes])
        ), skipped

    def _read(self, href: str, band: str, load: Callable[[str, int], Array], out: Array) -> None:
        signed, cause = None, ""
        for attempt in range(_ATTEMPTS):
            if self._failures_in_a_row >= _HOPELESS_FAILURES:
                raise BldageError(f"{_HOPELESS_FAILURES} assets in a row could not be read. {remedy_for(href)}")
            time.sleep(access.BACKOFF_SECONDS * (2**attempt - 1))
            signed = self.signer.sign(href, refused=signed)
            try:
                out[:] = load(signed, _FILL.get(band, 0))
            except (RasterioError, CPLE_BaseError, OSError, RuntimeError) as error:
                cause = without_secrets(str(error.__cause__ or error))
            else:
                self._failures_in_a_row = 0
                return
        with self._lock:
            self._failures_in_a_row += 1
        raise UnreadableError(f"{band}: {cause}")


def remedy_for(href: str) -> str:
    if href.startswith("s3://"):
        return (
            "This catalogue's files are in a requester-pays bucket: set AWS credentials, or use the default catalogue."
        )
    return f"Check that {without_secrets(href)} can be reached, and run again to resume."


def _load(href: str, fill: int, geobox: GeoBox, outline: dict[str, object]) -> Array:
    """One asset a call, because odc-stac signs addresses once, when a load is planned, and fails it as a whole."""
    item = pystac.Item("scene", outline, None, datetime.datetime(2000, 1, 1), {})
    item.add_asset("layer", pystac.Asset(href, media_type=pystac.MediaType.COG, roles=["data"]))
    with rasterio.Env(**_GDAL_SETTINGS):
        return np.asarray(
            odc.stac.load([item], ["layer"], geobox=geobox, dtype="uint16", nodata=fill, resampling="nearest")[
                "layer"
            ].values[0]
        )
