"""A small Landsat archive on loopback: generated COG scenes, items shaped like the real ones, and a STAC API."""

import datetime
import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from pyproj import Transformer

from bldage_map.grid import Grid, landsat_grid
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from tests.support import wait_until, write_raster

ASSETS = ("blue", "green", "red", "nir08", "swir16", "swir22", "qa_pixel", "qa_radsat")
MISSIONS = {5: ("LT05", "tm"), 7: ("LE07", "etm+"), 8: ("LC08", "oli")}
# The western path is in UTM zone 31 and the eastern in zone 32; they overlap on the meridian between them.
PATHS = {198: ("EPSG:32631", (0, 0.75)), 197: ("EPSG:32632", (0.55, 1))}


@dataclass
class Archive:
    folder: Path
    city: object
    grid: Grid
    bbox: tuple
    items: list

    def served_from(self, url):
        return [
            item
            | {"assets": {name: asset | {"href": f"{url}/{asset['href']}"} for name, asset in item["assets"].items()}}
            for item in self.items
        ]


def save_items(path, items):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    return path


def make_item(satellite, date, path, footprint, cloud=10.0, tier="T1", row=24):
    prefix, instrument = MISSIONS[satellite]
    name = f"{prefix}_L2SP_{path}{row:03}_{date:%Y%m%d}_02_{tier}"
    properties = {
        "datetime": f"{date}T10:30:00Z",
        "platform": f"landsat-{satellite}",
        "instruments": [instrument],
        "eo:cloud_cover": cloud,
    }
    properties |= {
        "landsat:collection_category": tier,
        "landsat:correction": "L2SP",
        "proj:epsg": int(PATHS[path][0][5:]),
    }
    kind = "image/tiff; application=geotiff; profile=cloud-optimized"
    bands = {
        asset: [{"data_type": "uint16"} | ({} if asset == "qa_radsat" else {"nodata": int(asset == "qa_pixel")})]
        for asset in ASSETS
    }
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": name,
        "collection": "landsat-c2-l2",
        "links": [],
        "stac_extensions": ["https://stac-extensions.github.io/raster/v1.1.0/schema.json"],
        "bbox": list(footprint.bounds),
        "geometry": shapely.geometry.mapping(footprint),
        "properties": properties,
        "assets": {
            a: {"href": f"landsat-c2/{name}_{a}.TIF", "type": kind, "roles": ["data"], "raster:bands": bands[a]}
            for a in ASSETS
        },
    }


def make_archive(folder, satellites, side=96, months=(2, 6, 8)):
    """`satellites` maps each year to the one that flies in it."""
    city, rng = simulate_city(list(satellites), Breaks(), shape=(side, side), seed=4), np.random.default_rng(0)
    grid = Grid("EPSG:32631", Affine(30, 0, 705015 - 15 * side, 0, -30, 5765415), side, side)
    west, south, east, north = grid.bounds("EPSG:4326")
    ground, items = np.where(city.counts > 0, city.counts, city.counts.max(axis=0)), []
    for (year, satellite), counts in zip(satellites.items(), ground, strict=True):
        for month in months:
            for path, (crs, span) in PATHS.items():
                left, right = west + (east - west) * np.array(span)
                footprint = shapely.box(left, south, right, north)
                items.append(
                    make_item(satellite, datetime.date(year, month, 200 - path), path, footprint, cloud=float(month))
                )
                _write_scene(folder, items[-1], counts, grid, landsat_grid(grid.bounds(crs), crs), footprint, rng)
    margin = 0.1 * (north - south)
    return Archive(folder, city, grid, (west + margin, south + margin, east - margin, north - margin), items)


def _write_scene(folder, item, counts, ground, grid, footprint, rng):
    x, y = grid.centres(np.arange(grid.height * grid.width).reshape(grid.window.shape))
    rows, cols = (np.clip(at.astype(int), 0, ground.height - 1) for at in ground.to_pixels(x, y, grid.crs))
    inside = shapely.contains_xy(footprint, *Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(x, y))
    cloud = np.hypot(rows - rng.integers(ground.height), cols - rng.integers(ground.width)) < ground.height / 4
    bands = (counts[:, rows, cols] + rng.integers(0, 120) + 9000 * cloud) * inside
    layers = (*bands, np.where(inside, np.where(cloud, 8, 64), 1), (rng.random(inside.shape) < 0.01) * inside)
    for name, values in zip(ASSETS, layers, strict=True):
        nodata = item["assets"][name]["raster:bands"][0].get("nodata")
        write_raster(
            folder / item["assets"][name]["href"],
            values.astype("uint16"),
            grid=grid,
            driver="COG",
            compress="deflate",
            nodata=nodata,
        )


@contextmanager
def serve_stac(path):
    """rustac's STAC API over a saved ItemCollection."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [
        Path(sys.executable).with_name("rustac"),
        "serve",
        path,
        "--addr",
        f"127.0.0.1:{port}",
        "--create-collections",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(listening, 30)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
