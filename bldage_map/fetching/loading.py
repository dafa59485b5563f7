"""Load and composite one year of one tile."""

from __future__ import annotations

import datetime
import re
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
from bldage_map.imagery.composite import best_views, screen_view, seasonal_median
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.sources import REMOTE_SETTINGS
from bldage_map.urls import without_secrets

_QA_PIXEL = list(ASSETS).index("qa_pixel")
_QA_RADSAT = list(ASSETS).index("qa_radsat")
_ATTEMPTS = 3
_READ_ERRORS = (RasterioError, CPLE_BaseError, OSError, RuntimeError)
_HOPELESS_FAILURES = 40
_GDAL_SETTINGS = REMOTE_SETTINGS | {
    "AWS_REQUEST_PAYER": "requester",
    # GDAL would otherwise remember a failure, and answer the retry without asking the server.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
}
_ACCESS_REFUSED = re.compile(r"\b40[13]\b")


class UnreadableError(Exception):
    """An asset failed every attempt."""


@dataclass
class Loader:
    """`readers` overlap the requests of all tiles, so that latency does not set the pace.

    `known_broken` are the scenes that an earlier fetch could not read, whose failure says nothing of the service.
    """

    readers: Executor
    known_broken: frozenset[str]
    signer: access.Signer = field(default_factory=access.Signer)
    _failures_in_a_row: int = 0
    _last_success: tuple[str, Callable[[str], Array]] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def composite(self, scenes: Sequence[Scene], grid: Grid, season: frozenset[int]) -> tuple[Array, dict[str, str]]:
        """The (band, y, x) counts, and why each scene that had to be skipped was."""
        layers = np.zeros((len(scenes), len(ASSETS), *grid.window.shape), np.uint16)
        # Given a CRS and a resolution instead, odc-stac would snap 15 m off Landsat's grid.
        geobox = GeoBox(grid.window.shape, grid.transform, grid.crs)
        load = partial(_load, geobox=geobox, outline=shapely.geometry.mapping(shapely.box(*grid.bounds(DEGREES))))
        reads = [
            [self.readers.submit(self._read, scene, band, load, out) for band, out in zip(ASSETS, view, strict=True)]
            for scene, view in zip(scenes, layers, strict=True)
        ]
        skipped = {}
        for scene, view, futures in zip(scenes, layers, reads, strict=True):
            for error in filter(None, [future.exception() for future in futures]):
                if not isinstance(error, UnreadableError):
                    raise error
                skipped[scene.id] = str(error)
                view[:] = 0
        grades = [
            screen_view(view[: len(BANDS)], view[_QA_PIXEL], view[_QA_RADSAT], scene.sensor)
            for scene, view in zip(scenes, layers, strict=True)
        ]
        in_season = np.array([scene.date.month in season for scene in scenes])
        return seasonal_median(layers[:, : len(BANDS)], best_views(np.stack(grades)), in_season), skipped

    def _read(self, scene: Scene, band: str, load: Callable[[str], Array], out: Array) -> None:
        href = scene.hrefs[band]
        refused = None
        cause = ""
        for attempt in range(_ATTEMPTS):
            self._require_service(href)
            time.sleep(access.BACKOFF_SECONDS * (2**attempt - 1))
            signed = self.signer.sign(href, refused=refused)
            try:
                out[:] = load(signed)
            except _READ_ERRORS as error:
                cause = without_secrets(str(error.__cause__ or error))
                token_is_suspect = signed != href and _ACCESS_REFUSED.search(cause)
                refused = signed if token_is_suspect and not self._others_are_readable() else None
            else:
                self._failures_in_a_row = 0
                self._last_success = href, load
                return
        if scene.id not in self.known_broken:
            with self._lock:
                self._failures_in_a_row += 1
        raise UnreadableError(f"{band}: {cause}")

    def _require_service(self, href: str) -> None:
        if self._failures_in_a_row < _HOPELESS_FAILURES:
            return
        if not self._others_are_readable():
            raise BldageError(f"{_HOPELESS_FAILURES} assets in a row could not be read. {remedy_for(href)}")
        self._failures_in_a_row = 0

    def _others_are_readable(self) -> bool:
        """Tells a broken asset from a spent token or a service that is down."""
        if self._last_success is None:
            return False
        href, load = self._last_success
        try:
            load(self.signer.sign(href))
        except _READ_ERRORS:
            return False
        return True


def remedy_for(href: str) -> str:
    if href.startswith("s3://"):
        return (
            "This catalogue's files are in a requester-pays bucket: set AWS credentials, or use the default catalogue."
        )
    return f"Check that {without_secrets(href)} can be reached, and run again to resume."


def _load(href: str, geobox: GeoBox, outline: dict[str, object]) -> Array:
    """One asset a call, because odc-stac signs addresses once, when a load is planned, and fails it as a whole."""
    item = pystac.Item("scene", outline, None, datetime.datetime(2000, 1, 1), {})
    item.add_asset("layer", pystac.Asset(href, media_type=pystac.MediaType.COG, roles=["data"]))
    with rasterio.Env(**_GDAL_SETTINGS):
        # No nodata is asked for: from GDAL 3.11 on, a warp alters real values that equal it, such as QA_RADSAT's 0.
        loaded = odc.stac.load([item], ["layer"], geobox=geobox, dtype="uint16", resampling="nearest")
    return np.asarray(loaded["layer"].values[0])
