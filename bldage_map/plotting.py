"""Draw a map with its legend."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from bldage_map.errors import InputError
from bldage_map.products.legend import class_colours, hex_colour
from bldage_map.public import public
from bldage_map.variables import CLASS_DIMENSION

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

_MOST_PIXELS_A_SIDE = 2000


@public()
def plot_map(result: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw a map's classes in the colours that QGIS shows, with their legend.

    Parameters
    ----------
    result : xarray.Dataset
        From `AgeModel.predict`. A large one is drawn from every few pixels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure, with room for the legend.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from matplotlib import pyplot
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    if "age_class" not in getattr(result, "data_vars", ()):
        raise InputError("plot_map draws the whole Dataset that AgeModel.predict returns. Give it that.")
    names = result[CLASS_DIMENSION].to_numpy().tolist()
    colours = [hex_colour(colour) for colour in class_colours(len(names))]
    step = math.ceil(max(result["age_class"].shape) / _MOST_PIXELS_A_SIDE)
    classes = result["age_class"].transpose("y", "x")[::step, ::step].compute()
    if ax is None:
        _, ax = pyplot.subplots(figsize=(8, 5), layout="compressed")
    classes.where(classes > 0).plot.imshow(
        ax=ax,
        cmap=ListedColormap(colours),
        vmin=0.5,
        vmax=len(names) + 0.5,
        add_colorbar=False,
        interpolation="nearest",
    )
    ax.set(aspect="equal", title="")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=4)
    swatches = [Patch(color=colour, label=name) for colour, name in zip(colours, names, strict=True)]
    ax.legend(handles=swatches, title="Built", loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0)
    return ax
