"""Landsat scenes as STAC items describe them, and the choice of the best."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from bldage_map.arrays import Array
from bldage_map.fetching.antimeridian import unwrapped, with_twin
from bldage_map.imagery.landsat import BANDS, QA_BANDS, SENSOR_OF_SATELLITE

ASSETS = dict(zip((*BANDS, *QA_BANDS), ("blue", "green", "red", "nir08", "swir16", "swir22", *QA_BANDS), strict=True))
# What `parse_item` reads of an item.
ITEM_FIELDS = (
    "id",
    "geometry",
    "properties.datetime",
    "properties.platform",
    "properties.landsat:collection_category",
    "properties.landsat:correction",
    "properties.landsat:cloud_cover_land",
    "properties.eo:cloud_cover",
    "properties.proj:epsg",
    "properties.proj:code",
    *(f"assets.{asset}.{key}" for asset in ASSETS.values() for key in ("href", "alternate")),
)
_STRIPES_BEGIN = datetime.date(2003, 5, 31)
_DRIFT_BEGINS = datetime.date(2017, 1, 1)
_LANDSAT_8_IN_ORBIT = datetime.date(2013, 5, 1)
_UNKNOWN_CLOUD = 50.0
_HOPELESS_CLOUD = 95
# A scene with such a flaw ranks like one with this much more cloud, in percent.
_OFF_SEASON_PENALTY = 40
# Landsat 7's stripes take 22% of a scene, and later its orbit drifts to an earlier hour.
_STRIPES_PENALTY = 25
_DRIFT_PENALTY = 25


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    id: str
    date: datetime.date
    satellite: int
    cloud_cover: float
    footprint: shapely.Geometry
    crs: str | None
    hrefs: dict[str, str]

    @property
    def sensor(self) -> str:
        return SENSOR_OF_SATELLITE[self.satellite]

    @property
    def is_striped(self) -> bool:
        return self.satellite == 7 and self.date >= _STRIPES_BEGIN

    def penalty(self, season: frozenset[int]) -> float:
        """Cloud cover in percent, with other flaws counted as cloud."""
        return (
            self.cloud_cover
            + _OFF_SEASON_PENALTY * (self.date.month not in season)
            + _STRIPES_PENALTY * self.is_striped
            + _DRIFT_PENALTY * (self.is_striped and self.date >= _DRIFT_BEGINS)
        )


def parse_item(item: dict[str, Any], resolve: Callable[[str], str]) -> Scene | None:
    """None unless it is a Tier 1 scene with surface reflectance and quality bands."""
    properties = item["properties"]
    assets = item.get("assets", {})
    platform = re.fullmatch(r"landsat[-_ ]?([45789])", str(properties.get("platform")).lower())
    is_tier_1 = properties.get("landsat:collection_category") == "T1"
    is_level_2 = str(properties.get("landsat:correction", "L2")).startswith("L2")
    if not (platform and is_tier_1 and is_level_2):
        return None
    if not (item.get("geometry") and set(ASSETS.values()) <= assets.keys()):
        return None
    satellite = int(platform[1])
    date = datetime.date.fromisoformat(properties["datetime"][:10])
    if satellite == 8 and date < _LANDSAT_8_IN_ORBIT:
        return None
    epsg = properties.get("proj:epsg")
    return Scene(
        id=str(item["id"]),
        date=date,
        satellite=satellite,
        cloud_cover=_cloud_cover(properties),
        footprint=_footprint(item["geometry"]),
        crs=f"EPSG:{epsg}" if epsg else properties.get("proj:code"),
        hrefs={band: resolve(_href(assets[name])) for band, name in ASSETS.items()},
    )


def _cloud_cover(properties: dict[str, Any]) -> float:
    """Over land, if that is known. Catalogues give an unknown cover as a negative one."""
    for key in ("landsat:cloud_cover_land", "eo:cloud_cover"):
        cover = properties.get(key)
        if cover is not None and cover >= 0:
            return float(cover)
    return _UNKNOWN_CLOUD


def _footprint(geometry: dict[str, Any]) -> shapely.Geometry:
    (shape,) = unwrapped(np.array([shapely.geometry.shape(geometry)]))
    return with_twin(shapely.make_valid(shape))


def _href(asset: dict[str, Any]) -> str:
    """LandsatLook's own links lead to a login page; its S3 copies do not."""
    behind_login = asset["href"].startswith("https://landsatlook.usgs.gov/")
    return str(asset.get("alternate", {}).get("s3", asset)["href"] if behind_login else asset["href"])


def choose_scenes(scenes: Iterable[Scene], probes: Array, season: frozenset[int], per_year: int) -> list[Scene]:
    """One year's best scenes, until every probe has `per_year` overpasses or there are no more."""
    usable = [scene for scene in _distinct(scenes) if scene.cloud_cover <= _HOPELESS_CLOUD]
    views = np.zeros(len(probes), int)
    overpasses: dict[tuple[int, datetime.date], Array] = {}
    chosen = []
    for scene in sorted(usable, key=lambda scene: (scene.penalty(season), scene.id)):
        # Neighbouring rows of one overpass show the same moment where they overlap.
        seen = overpasses.get((scene.satellite, scene.date), np.zeros(len(probes), bool))
        fresh = shapely.intersects(scene.footprint, probes) & ~seen
        if (fresh & (views < per_year)).any():
            chosen.append(scene)
            views += fresh
            overpasses[scene.satellite, scene.date] = seen | fresh
    return sorted(chosen, key=lambda scene: (scene.date, scene.id))


def _distinct(scenes: Iterable[Scene]) -> Iterable[Scene]:
    return {scene.id: scene for scene in scenes}.values()
