"""The keyword options of the public functions. Their names are the command line's."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

from bldage_map.errors import InputError

if TYPE_CHECKING:
    from bldage_map.imagery.discovery import ImageryInput
    from bldage_map.labels.inputs import LabelInput


class ImageryOptions(TypedDict, total=False):
    """How to read imagery whose names and tags do not say enough."""

    years: str | Sequence[int] | None
    bands: str | Sequence[str] | None
    band_major: bool
    sensor: str | None
    units: str | None
    season: str | None


class InputOptions(ImageryOptions, total=False):
    """Everything that says what the inputs are."""

    breaks: str | Sequence[int] | None
    year_field: str | None
    layer: str | None
    shots_crs: str | None
    x_field: str | None
    y_field: str | None
    mask: LabelInput | None
    mask_layer: str | None
    mask_crs: str | None
    source: ImageryInput | None
    source_years: str | Sequence[int] | None
    source_bands: str | Sequence[str] | None
    source_band_major: bool
    source_sensor: str | None
    source_units: str | None
    source_season: str | None
    source_labels: LabelInput | None
    source_breaks: str | Sequence[int] | None
    source_year_field: str | None
    source_layer: str | None
    source_crs: str | None


class RunOptions(InputOptions, total=False):
    """The inputs, and how to work on them."""

    seed: int
    tile_size: int | None
    workers: int | None
    scheduler: str | None
    cache_dir: str | os.PathLike[str] | None
    quiet: bool


class MapOptions(RunOptions, total=False):
    recipe: str | os.PathLike[str] | None
    class_shares: str | Sequence[float] | None
    overwrite: bool


class FetchOptions(TypedDict, total=False):
    bbox: str | Sequence[float] | None
    boundary: LabelInput | None
    boundary_layer: str | None
    boundary_crs: str | None
    years: str | Sequence[int] | None
    catalog: str | os.PathLike[str] | None
    scenes_per_year: int
    season: str | None
    cache_dir: str | os.PathLike[str] | None
    quiet: bool


def reject_unknown(given: Mapping[str, object], known: Sequence[str], what: str = "option") -> None:
    """Stop a misspelt name from being ignored."""
    for name in given:
        if name not in known:
            raise InputError(f"Unknown {what} {name!r}. {suggestion(name, known)}")


def suggestion(name: str, known: Sequence[str]) -> str:
    """
    >>> suggestion("brakes", ["breaks", "mask"])
    "Did you mean 'breaks'?"
    """
    import difflib

    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
