"""Write a simulated city to try the product on."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np

from bldage_map.errors import InputError
from bldage_map.imagery.writing import create_raster, create_stack
from bldage_map.products.outputs import foreign_sidecars, journals
from bldage_map.products.publishing import claim
from bldage_map.public import public
from bldage_map.settings.breaks import BREAKS_TAG, Breaks
from bldage_map.simulate.city import SimulatedCity, simulate_city
from bldage_map.simulate.climates import ARID

_SHOTS_PER_CLASS = 25


@dataclass(frozen=True)
class Example:
    city: Path
    shots: Path
    truth: Path

    @classmethod
    def inside(cls, folder: Path) -> Example:
        return cls(folder / "city.tif", folder / "shots.gpkg", folder / "truth.tif")


@public()
def write_example(folder: str | os.PathLike[str], *, overwrite: bool = False) -> Example:
    """A small arid city, 1984-2025, with 25 shots a class and the true year of every built pixel."""
    files = Example.inside(Path(folder))
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {folder}: {error.strerror}. Name another.") from error
    sidecars = [*foreign_sidecars(files.city, files.truth), *journals(files.shots)]
    with claim([files.city, files.shots, files.truth], [], overwrite, sidecars) as publication:
        shares = (0.25, 0.35, 0.25, 0.15)
        city = simulate_city(
            range(1984, 2026), Breaks(), shape=(220, 280), climate=ARID, class_shares=shares, built_share=0.4, seed=2026
        )
        write_city(city, Breaks(), Example.inside(publication.aside(files.city).parent), _SHOTS_PER_CLASS)
        publication.publish()
    return files


def write_city(city: SimulatedCity, breaks: Breaks, files: Example, shots_per_class: int) -> None:
    with create_stack(files.city, city.grid, city.years, {"TIFFTAG_IMAGEDESCRIPTION": "Simulated city"}) as stack:
        stack.write(city.counts.reshape(-1, *city.counts.shape[2:]))
    with create_raster(files.truth, city.grid, 1, "uint16") as truth:
        truth.update_tags(**{BREAKS_TAG: str(breaks)})
        truth.write(city.town.year.astype(np.uint16), 1)
    years, rng = city.town.year.ravel(), np.random.default_rng(0)
    members = [np.flatnonzero((years > 0) & (breaks.classify(years) == index)) for index in range(breaks.class_count)]
    pixels = np.concatenate([rng.permutation(some)[:shots_per_class] for some in members])
    points = gpd.points_from_xy(*city.grid.centres(pixels), crs=city.grid.crs)
    gpd.GeoDataFrame({"year": years[pixels]}, geometry=points).to_file(files.shots, layer="shots")
