"""Draw a stratified random sample of a map, to assess it with."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from bldage_map.arrays import Array, PixelNumbers
from bldage_map.assessment.map_imagery import imagery_of
from bldage_map.assessment.points import claim_points, write_points
from bldage_map.engine.blocks import pixel_numbers
from bldage_map.errors import InputError
from bldage_map.products.boundary import Boundary
from bldage_map.products.stored import StoredMap
from bldage_map.public import public
from bldage_map.settings.files import BOUNDARY, LabelFile
from bldage_map.settings.keywords import ImageryInput, ImageryOptions, LabelInput

# Every point carries the design, so that it survives a trip through a spreadsheet.
STRATUM = "stratum"
STRATUM_HECTARES = "stratum_ha"
STRATUM_POINTS = "stratum_n"
MAP_RUN = "map_run"
# Only in a sample of part of a map.
BOUNDARY_NAME = "sampled_in"
STRATUM_COUNT = "strata"
FEWEST_A_STRATUM = 2


@dataclass(frozen=True, kw_only=True)
class DrawnSample:
    """A file of points to label, as `draw_sample` returns it.

    Attributes
    ----------
    path : Path
        The GeoPackage.
    classes : list of str
        The names of the map's classes.
    points_per_class : list of int
        The points drawn in each.
    has_pictures : bool
        Whether there was imagery to show in QGIS's form.
    """

    path: Path
    classes: list[str]
    points_per_class: list[int]
    has_pictures: bool

    def __repr__(self) -> str:
        return f"<DrawnSample of {sum(self.points_per_class):,} points in {self.path}>"


@public(ImageryOptions)
def draw_sample(
    age_map: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    count: int,
    city: ImageryInput | None = None,
    boundary: LabelInput | None = None,
    boundary_layer: str | None = None,
    boundary_crs: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    **options: Unpack[ImageryOptions],
) -> DrawnSample:
    """Draw the random points by which `assess` can measure a map.

    Parameters
    ----------
    age_map : path or MapResult
        The class raster of a run.
    output : path
        The GeoPackage to write, with the points in random order and an empty `year`.
    count : int
        The points in all, shared equally among the mapped classes. About 100 a class is usual.
    city : path or xarray object, optional
        The imagery, for the pictures in QGIS's form. By default, it is looked for where the map's record says.
    boundary : path or GeoDataFrame, optional
        Polygons to sample within. `assess` then reports for that area.
    boundary_layer, boundary_crs : str, optional
        Its layer, if the file has several, and its CRS, if the file does not say.
    seed : int, default 0
        Another seed gives other points.
    overwrite : bool, default False
        Replace an existing output, unless years are filled in there.
    **options
        How to read the imagery, as for `open_stack`.

    Returns
    -------
    DrawnSample
        The file, and its points by class.
    """
    stored = StoredMap.open(age_map)
    rng = np.random.default_rng(abs(seed))
    inputs = stored.files.all
    area = None
    if boundary is not None:
        file = LabelFile.of(boundary, BOUNDARY, {"boundary_layer": boundary_layer, "boundary_crs": boundary_crs})
        area = Boundary.open(file, stored.grid)
        inputs = [*inputs, file.path] if file.path else inputs
    with claim_points(output, count, inputs, overwrite) as publication:
        sizes = stored.class_sizes(area)
        if area and not sizes.pixels.any():
            raise InputError(f"Nothing is mapped inside {area.name}. Give a wider --boundary.")
        fewest = FEWEST_A_STRATUM * np.count_nonzero(sizes.pixels)
        if count < fewest:
            raise InputError(
                f"--count is {count}, but the map's classes need {fewest} points at the least. About 100 a class is "
                "usual."
            )
        points = allocate(sizes.pixels, count)
        ranks = [
            np.sort(rng.choice(size, wanted, replace=False)) for size, wanted in zip(sizes.pixels, points, strict=True)
        ]
        order = rng.permutation(points.sum())
        pixels = _pixels_at(stored, area, ranks)[order]
        strata = np.repeat(np.arange(len(points)), points)[order]
        design = {
            STRATUM: strata + 1,
            STRATUM_HECTARES: sizes.hectares[strata].round(2),
            STRATUM_POINTS: points[strata],
            MAP_RUN: stored.run,
        }
        if area:
            design |= {BOUNDARY_NAME: Path(area.name).name, STRATUM_COUNT: np.count_nonzero(sizes.pixels)}
        stack = imagery_of(stored, city, options)
        write_points(publication, pixels, stored.grid, stack, design)
    return DrawnSample(
        path=Path(output), classes=stored.names, points_per_class=points.tolist(), has_pictures=stack is not None
    )


def allocate(sizes: Array, count: int) -> Array:
    """Equal numbers, with what a small stratum cannot take going to the others.

    >>> allocate(np.array([3, 0, 500, 900]), 100).tolist()
    [3, 0, 48, 49]
    """
    points = np.zeros(len(sizes), np.int64)
    for done, stratum in enumerate(np.argsort(sizes, kind="stable")):
        equal_part = (count - points.sum()) // (len(sizes) - done)
        points[stratum] = min(sizes[stratum], equal_part)
    return points


def _pixels_at(stored: StoredMap, area: Boundary | None, ranks: list[Array]) -> PixelNumbers:
    """Class by class, the pixels that come at these ascending ranks as the map is read."""
    passed = np.zeros(len(ranks), np.int64)
    found: list[list[int]] = [[] for _ in ranks]
    for window, classes in stored.mapped_windows(area):
        for index, wanted in enumerate(ranks):
            members = pixel_numbers(classes == index + 1, window, stored.grid)
            here = wanted[(wanted >= passed[index]) & (wanted < passed[index] + len(members))]
            found[index] += members[here - passed[index]].tolist()
            passed[index] += len(members)
    return np.array([pixel for pixels in found for pixel in pixels], np.int64)
