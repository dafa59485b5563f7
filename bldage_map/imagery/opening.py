"""Open any form of imagery as a stack, or say why it cannot be one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from bldage_map.errors import InputError
from bldage_map.imagery.alignment import common_grid
from bldage_map.imagery.composite import growing_season
from bldage_map.imagery.discovery import open_sources
from bldage_map.imagery.landsat import BANDS
from bldage_map.imagery.observations import Observation, find_observations
from bldage_map.imagery.physics import require_land
from bldage_map.imagery.stack import Stack
from bldage_map.imagery.unit_evidence import decide_units
from bldage_map.public import public
from bldage_map.settings.files import ImageryFile
from bldage_map.settings.keywords import ImageryInput, ImageryOptions
from bldage_map.spelling import flag

MIN_YEARS = 2
MAX_PIXELS = 2_000_000_000
MAX_BLOCK_BYTES = 2**29


@public(ImageryOptions)
def open_stack(imagery: ImageryInput, **options: Unpack[ImageryOptions]) -> Stack:
    """Open Landsat imagery in any form as one lazy stack of annual images.

    Only headers and a few blocks are read. The keywords are for what names and tags leave unsaid.

    Parameters
    ----------
    imagery : str, path, xarray object, or a list of them
        A file, folder, pattern, URL or cube.
    years : str or sequence of int, optional
        The years of unnamed bands, like ``"1985-2010:5"``.
    bands : str or sequence of str, optional
        Each year's bands in the file's order. A word that is no band skips one.
    band_major : bool, default False
        Whether the file runs through all years of one band before the next band.
    sensor : {"tm", "etm", "oli"}, optional
        Whose band numbers the names use.
    units : str, optional
        What the values are: ``"counts"``, ``"reflectance"``, ``"reflectance-x10000"``, ``"reflectance-x40000"``,
        ``"reflectance-no-offset"`` or ``"8bit"``. By default, tags, product names and the values decide.
    quality : str or sequence of int, optional
        The cloud mask's coding: ``"collection2"``, ``"collection1"``, ``"cfmask"``, ``"dea"``, ``"hls"``,
        ``"force"``, the values that mean clear, or ``"none"`` to use no mask. By default, its name decides.
    season : str, optional
        The months to prefer in a year with several views, like ``"5-9"`` or ``"all"``. By default, by latitude.

    Returns
    -------
    Stack
        The images on one grid. Its ``to_xarray()`` gives a lazy ``(year, band, y, x)`` array.

    Raises
    ------
    InputError
        If the imagery cannot be read, its years, bands, units or cloud mask cannot be told, or its
        spectra cannot be land.
    """
    return read_stack(ImageryFile.of(imagery, options))


def read_stack(file: ImageryFile) -> Stack:
    """Open the imagery. Errors name its own options, such as --source-years for a source city."""
    try:
        return _read_stack(file)
    except InputError as error:
        message = str(error)
        for key in file.reading_keys():
            message = message.replace(flag(key), flag(file.prefix + key))
        error.args = (message,)
        raise


def _read_stack(file: ImageryFile) -> Stack:
    observations = find_observations(open_sources(file.data), file)
    layers = [observation.layers[band] for observation in observations for band in BANDS]
    grid = common_grid([layer.raster.header.grid for layer in layers])
    if grid.height * grid.width > MAX_PIXELS:
        raise InputError(
            f"{file.name} spans {grid.width:,} x {grid.height:,} pixels; the limit is {MAX_PIXELS:,}. "
            "Check that all its files show one area, or map the area in parts."
        )
    _, latitude = grid.centre_degrees
    _check_blocks(observations)
    units, basis = decide_units(observations, file.units)
    stack = Stack(
        name=file.name,
        grid=grid,
        observations=tuple(observations),
        units=units,
        units_basis=basis,
        season=file.season or growing_season(latitude),
    )
    require_land(stack, file)
    return stack


def require_enough_years(years: Sequence[int], name: str) -> None:
    if len(years) < MIN_YEARS:
        raise InputError(
            f"{name} has images for {', '.join(map(str, years)) or 'no year'} only. Age shows as change over "
            f"time, so give at least {MIN_YEARS} years, as far apart as you can."
        )


def _check_blocks(observations: Sequence[Observation]) -> None:
    for raster in {layer.raster for observation in observations for layer in observation.layers.values()}:
        header = raster.header
        height, width = header.block
        block_bytes = height * width * len(header.layer_names) * np.dtype(header.dtype).itemsize
        if block_bytes > MAX_BLOCK_BYTES:
            raise InputError(
                f"{header.name} is stored in strips or chunks of {width:,} x {height:,} pixels, too large to "
                "read in pieces. Rewrite it tiled: `gdal_translate -co TILED=YES -co COMPRESS=DEFLATE "
                "-co INTERLEAVE=BAND IN OUT`, or for a cube, with chunks of 256 x 256."
            )
