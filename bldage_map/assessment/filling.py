"""Answer places to label from a register or a raster of years."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import geopandas as gpd
import numpy as np
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from bldage_map.arrays import PixelNumbers
from bldage_map.assessment.form import YEAR
from bldage_map.assessment.points import LAYER, claim_points
from bldage_map.errors import InputError
from bldage_map.grid import Grid
from bldage_map.imagery.averaging import at_landsat_scale
from bldage_map.imagery.opening import read_stack
from bldage_map.labels.placing import place
from bldage_map.labels.reading import read_labels
from bldage_map.labels.years import NoYear
from bldage_map.products.layers import write_geopackage
from bldage_map.public import public
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import REGISTER, ImageryFile, LabelFile
from bldage_map.settings.keywords import FillingOptions, ImageryInput, LabelInput, PathInput


@dataclass(frozen=True, kw_only=True)
class FilledPlaces:
    """A file of places to label, as `fill_in` returns it.

    Attributes
    ----------
    path : Path
        The GeoPackage.
    filled : int
        How many places the register answered.
    not_buildings : int
        How many of those answers are "not a building".
    blank : int
        How many still have no answer.
    """

    path: Path
    filled: int
    not_buildings: int
    blank: int


@public(FillingOptions)
def fill_in(
    places: PathInput,
    register: LabelInput,
    output: PathInput,
    *,
    city: ImageryInput,
    complete: bool = False,
    overwrite: bool = False,
    **options: Unpack[FillingOptions],
) -> FilledPlaces:
    """Copy a file of places to label, with the years that a register knows.

    Parameters
    ----------
    places : path
        From `suggest` or `draw_sample`. Its answers are kept.
    register : path or GeoDataFrame
        Dated buildings, or a raster of years. A place takes the years that its pixel would get from them as shots.
    output : path
        The GeoPackage to write.
    city : path or xarray object
        The imagery, which says where the pixels lie.
    complete : bool, default False
        Whether the register holds every building, so that a pixel without one is "not a building".
    overwrite : bool, default False
        Replace an existing output, unless years are filled in there.
    **options
        How to read the imagery and the register, as for `map_city`, with `register_crs` for `shots_crs`.
        `breaks` matter only for a register of classes.

    Returns
    -------
    FilledPlaces
    """
    points, qml = _read_places(Path(places))
    file = LabelFile.of(register, REGISTER, options)
    stack = at_landsat_scale(read_stack(ImageryFile.of(city, options)))
    breaks = Breaks.parse(options.get("breaks"))
    inputs = [Path(places), *([file.path] if file.path else [])]
    with claim_points(output, len(points), inputs, overwrite) as publication:
        pixels = _pixels_of(points, stack.grid)
        if (pixels < 0).all():
            raise InputError(f"No point of {places} lies in {stack.name}. Give --city the imagery that they are for.")
        labels = read_labels([file], stack.grid, breaks, stack.years[-1])
        is_unbuilt = np.isin(pixels, labels.unbuilt)
        if complete:
            # A building without a usable year is still a building.
            touched = place(file, stack.grid, breaks, stack.years[-1]).cover.pixels
            is_unbuilt |= (pixels >= 0) & ~np.isin(pixels, touched)
        dated = labels.where(np.isin(labels.pixels, pixels))
        answers = dict.fromkeys(pixels[is_unbuilt].tolist(), NoYear.NOT_A_BUILDING.value)
        answers |= zip(dated.pixels.tolist(), map(spell_years, dated.year_low, dated.year_high), strict=True)

        was_blank = points[YEAR].fillna("").astype(str).str.strip().eq("").to_numpy()
        points[YEAR] = points[YEAR].astype("string")
        points.loc[was_blank, YEAR] = [answers.get(pixel) for pixel in pixels[was_blank].tolist()]
        write_geopackage(publication.aside(publication.targets[0]), LAYER, points, qml)
    blank = int(points[YEAR].isna().sum())
    return FilledPlaces(
        path=Path(output),
        filled=int(was_blank.sum()) - blank,
        not_buildings=int(points.loc[was_blank, YEAR].eq(NoYear.NOT_A_BUILDING.value).sum()),
        blank=blank,
    )


def spell_years(first: float, last: float) -> str:
    """A mean of years goes up to a whole one, as it does across a break.

    >>> spell_years(1984.2, 1984.2), spell_years(1960, 1969), spell_years(-math.inf, 1945)
    ('1985', '1960-1969', '1945 or earlier')
    """
    if math.isinf(first):
        return "unknown" if math.isinf(last) else f"{math.ceil(last)} or earlier"
    if math.isinf(last):
        return f"{math.ceil(first)} or later"
    return "-".join(dict.fromkeys(str(math.ceil(year)) for year in (first, last)))


def _read_places(path: Path) -> tuple[gpd.GeoDataFrame, str]:
    """The points, and their style."""
    problem = InputError(f"{path} is not a file of places to label. Give a GeoPackage that `suggest` wrote.")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path of the places.")
    try:
        points = pyogrio.read_dataframe(path, layer=LAYER)
        styles = pyogrio.read_dataframe(path, layer="layer_styles", where=f"f_table_name = '{LAYER}'")
    except (DataLayerError, DataSourceError):
        raise problem from None
    if YEAR not in points or not len(points) or not len(styles):
        raise problem
    return points, styles.sort_values("useAsDefault").styleQML.iloc[-1]


def _pixels_of(points: gpd.GeoDataFrame, grid: Grid) -> PixelNumbers:
    """-1 for a point that is not on the grid."""
    rows, cols = grid.to_pixels(points.geometry.x.to_numpy(), points.geometry.y.to_numpy(), points.crs.to_wkt())
    return np.where(grid.holds(rows, cols), np.floor(rows) * grid.width + np.floor(cols), -1).astype(np.int64)
