"""Write a simulated city to try the product on."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from bldage_map.arrays import Array, Indexes
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.imagery.writing import create_raster, create_stack
from bldage_map.products.outputs import foreign_sidecars, journals
from bldage_map.products.publishing import claim
from bldage_map.public import public
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.simulate.city import SimulatedCity, simulate_city
from bldage_map.simulate.climates import ARID
from bldage_map.simulate.register import simulate_register
from bldage_map.simulate.townscape import UNBUILT

_SHOTS_PER_CLASS = 25
_HOUSES = 2000
_DATED_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Example:
    """The files of a simulated city.

    Attributes
    ----------
    city : pathlib.Path
        Its Landsat stack.
    shots : pathlib.Path
        Some dated buildings, as points with a `year`.
    truth : pathlib.Path
        A raster of every built pixel's true year, and 0 elsewhere.
    districts : pathlib.Path
        Its four quarters, as polygons with a `name`.
    buildings : pathlib.Path
        Some of its houses, with `floors`, `floor_area` and, for a quarter of them, `year_built`.
    """

    city: Path
    shots: Path
    truth: Path
    districts: Path
    buildings: Path

    @classmethod
    def inside(cls, folder: Path) -> Example:
        return cls(
            city=folder / "city.tif",
            shots=folder / "shots.gpkg",
            truth=folder / "truth.tif",
            districts=folder / "districts.gpkg",
            buildings=folder / "buildings.gpkg",
        )


@public()
def write_example(folder: str | os.PathLike[str], *, overwrite: bool = False) -> Example:
    """Write a small simulated city to try the product on.

    The city is arid, is seen from 1984 to 2025, and has 25 shots a class. A score on it is never accuracy.

    Parameters
    ----------
    folder : str or path
        Where to write city.tif, shots.gpkg, truth.tif, districts.gpkg and buildings.gpkg. It is created if need be.
    overwrite : bool, default False
        Replace those files if they exist.

    Returns
    -------
    Example
        The files' paths, as `city`, `shots`, `truth`, `districts` and `buildings`.
    """
    files = Example.inside(Path(folder))
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. Name another.") from error
    layers = [files.shots, files.districts, files.buildings]
    sidecars = [*foreign_sidecars(files.city, files.truth), *(file for layer in layers for file in journals(layer))]
    with claim([files.city, files.truth, *layers], [], overwrite, sidecars) as publication:
        city = simulate_city(
            range(1984, 2026),
            Breaks(),
            shape=(220, 280),
            climate=ARID,
            class_shares=(0.25, 0.35, 0.25, 0.15),
            built_share=0.4,
            seed=2026,
        )
        unpublished = Example.inside(publication.aside(files.city).parent)
        write_city(city, Breaks(), unpublished, _SHOTS_PER_CLASS)
        _quarters(city.grid).to_file(unpublished.districts, layer="districts")
        simulate_register(city, _HOUSES, _DATED_SHARE).to_file(unpublished.buildings, layer="buildings")
        publication.publish()
    return files


def write_city(city: SimulatedCity, breaks: Breaks, files: Example, shots_per_class: int) -> None:
    with create_stack(files.city, city.grid, city.years, {"TIFFTAG_IMAGEDESCRIPTION": "Simulated city"}) as stack:
        stack.write(city.counts.reshape(-1, *city.counts.shape[2:]))
    with create_raster(files.truth, city.grid, 1, "uint16") as truth:
        truth.update_tags(**{BREAKS_TAG: str(breaks)})
        truth.write(city.town.year.astype(np.uint16), 1)
    years = city.town.year.ravel()
    pixels = _draw_shots(years, breaks, shots_per_class)
    points = gpd.points_from_xy(*city.grid.centres(pixels), crs=city.grid.crs)
    shots = gpd.GeoDataFrame({"year": years[pixels]}, geometry=points)
    shots.to_file(files.shots, layer="shots")


def _quarters(grid: Grid) -> gpd.GeoDataFrame:
    west, south, east, north = grid.bounds(grid.crs)
    x = (west + east) / 2
    y = (south + north) / 2
    quarters = {
        "NW": shapely.box(west, y, x, north),
        "NE": shapely.box(x, y, east, north),
        "SW": shapely.box(west, south, x, y),
        "SE": shapely.box(x, south, east, y),
    }
    return gpd.GeoDataFrame({"name": list(quarters)}, geometry=list(quarters.values()), crs=grid.crs)


def _draw_shots(years: Array, breaks: Breaks, shots_per_class: int) -> Indexes:
    rng = np.random.default_rng(0)
    classes = breaks.classify(years)
    drawn = []
    for index in range(breaks.class_count):
        members = np.flatnonzero((years != UNBUILT) & (classes == index))
        drawn.append(rng.permutation(members)[:shots_per_class])
    return np.concatenate(drawn)
