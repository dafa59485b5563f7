"""The variables of a map: how each is held in a Dataset, and which raster it is written to."""

from __future__ import annotations

from dataclasses import dataclass

CLASS_DIMENSION = "period"
CLASS_BAND = "Built"
MAIN_RASTER = ""


@dataclass(frozen=True, kw_only=True)
class Variable:
    """`raster` ends its file's name; variables that share one are its bands.

    A fraction is written and styled in percent. Any other variable but the class is styled as a year.
    """

    name: str
    description: str
    dtype: str
    nodata: float | None
    raster: str
    band_name: str = ""
    by_class: bool = False
    is_fraction: bool = False


VARIABLES = (
    Variable(name="age_class", description="Built", dtype="uint8", nodata=0, raster=MAIN_RASTER, band_name=CLASS_BAND),
    Variable(
        name="probability",
        description="Probability of the period",
        dtype="float32",
        nodata=float("nan"),
        raster="probability",
        by_class=True,
        is_fraction=True,
    ),
    Variable(
        name="confidence",
        description="Chance that the class is right",
        dtype="float32",
        nodata=float("nan"),
        raster="confidence",
        band_name="Confidence (%)",
        is_fraction=True,
    ),
    Variable(
        name="built",
        description="Chance of being built",
        dtype="float32",
        nodata=float("nan"),
        raster="built",
        band_name="Chance of being built (%)",
        is_fraction=True,
    ),
    *(
        Variable(name=name, description=description, dtype="uint16", nodata=0, raster="year", band_name=description)
        for name, description in (
            ("year", "Median year"),
            ("year_low", "Earliest year of the 80% range"),
            ("year_high", "Latest year of the 80% range"),
        )
    ),
)
