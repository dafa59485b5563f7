"""Draw a map with its legend."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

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
        Where to draw. The default is the current axes.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    names = result[CLASS_DIMENSION].to_numpy().tolist()
    colours = [hex_colour(colour) for colour in class_colours(len(names))]
    step = math.ceil(max(result["age_class"].shape) / _MOST_PIXELS_A_SIDE)
    classes = result["age_class"][::step, ::step].compute()
    image = classes.where(classes > 0).plot.imshow(
        ax=ax,
        cmap=ListedColormap(colours),
        vmin=0.5,
        vmax=len(names) + 0.5,
        add_colorbar=False,
        interpolation="nearest",
    )
    axes: Axes = image.axes
    axes.set(aspect="equal", title="")
    axes.ticklabel_format(style="plain", useOffset=False)
    swatches = [Patch(color=colour, label=name) for colour, name in zip(colours, names, strict=True)]
    axes.legend(handles=swatches, title="Built", loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0)
    return axes
