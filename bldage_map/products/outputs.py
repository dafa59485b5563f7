"""The names of a map's files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bldage_map.errors import InputError
from bldage_map.products.ownership import is_foreign_assessment
from bldage_map.variables import MAIN_RASTER, VARIABLES

FADED_VIEW = "faded"
_OWN_RASTERS = tuple(dict.fromkeys(variable.raster for variable in VARIABLES))
_RASTER_SIDECARS = (".aux.xml", ".ovr")
_JOURNALS = ("-wal", "-shm")


def output_path(given: str | os.PathLike[str], suffixes: tuple[str, ...] = (".tif", ".tiff")) -> Path:
    path = Path(given).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The output {given} must be a file that ends in {' or '.join(suffixes)}.")
    return path


def style_of(raster: Path) -> Path:
    """The style that QGIS applies on opening a raster."""
    return raster.with_suffix(".qml")


def foreign_sidecars(*rasters: Path) -> list[Path]:
    """Statistics and overviews that QGIS leaves beside a raster, which would misdescribe a new one."""
    return [raster.with_name(raster.name + suffix) for raster in rasters for suffix in _RASTER_SIDECARS]


def journals(path: Path) -> list[Path]:
    """SQLite would replay an old file's journal into a new one."""
    return [path.with_name(path.name + suffix) for suffix in _JOURNALS]


def orphaned_sidecars(paths: Iterable[Path]) -> list[Path]:
    """Those that exist without the file that they describe. They may be all that is left of someone's work."""
    return [
        path
        for path in filter(os.path.lexists, paths)
        for suffix in (*_RASTER_SIDECARS, *_JOURNALS)
        if path.name.endswith(suffix) and not path.with_name(path.name.removesuffix(suffix)).exists()
    ]


@dataclass(frozen=True)
class MapFiles:
    """`classes` is the main raster. The `raster_names` end the names of all the rasters."""

    classes: Path
    raster_names: tuple[str, ...] = _OWN_RASTERS

    def raster(self, name: str) -> Path:
        return self.classes if name == MAIN_RASTER else self.classes.with_stem(f"{self.classes.stem}_{name}")

    @property
    def rasters(self) -> list[Path]:
        return [self.raster(name) for name in self.raster_names]

    @property
    def faded(self) -> Path:
        """A view of the classes in which doubtful pixels fade."""
        return self.raster(FADED_VIEW).with_suffix(".vrt")

    @property
    def qgis_legend(self) -> Path:
        return style_of(self.classes)

    @property
    def styles(self) -> list[Path]:
        """A raster that a user added has none."""
        return [style_of(raster) for raster in (*map(self.raster, _OWN_RASTERS), self.faded)]

    @property
    def attribute_table(self) -> Path:
        return self.classes.with_name(f"{self.classes.name}.aux.xml")

    @property
    def probability(self) -> Path:
        return self.raster("probability")

    @property
    def confidence(self) -> Path:
        return self.raster("confidence")

    @property
    def record(self) -> Path:
        return self.classes.with_suffix(".json")

    @property
    def report(self) -> Path:
        return self.classes.with_suffix(".html")

    @property
    def assessment(self) -> Path:
        return self.classes.with_name(f"{self.classes.stem}_assessment.json")

    @property
    def zones(self) -> Path:
        """Written by a batch only."""
        return self.classes.with_name(f"{self.classes.stem}_zones.gpkg")

    @property
    def buildings(self) -> Path:
        """Written by a batch only."""
        return self.classes.with_name(f"{self.classes.stem}_buildings.gpkg")

    @property
    def layers(self) -> list[Path]:
        return [self.zones, self.buildings]

    @property
    def all(self) -> list[Path]:
        """In the order of publishing: the record comes last, and vouches for the rest."""
        return [*self.rasters, self.faded, *self.styles, self.attribute_table, self.report, self.record]

    @property
    def disposable(self) -> list[Path]:
        """What describes an earlier map, and goes when it does."""
        sidecars = foreign_sidecars(*self.rasters, self.faded)
        disposable = [path for path in sidecars if path not in self.all]
        if os.path.lexists(self.assessment) and not is_foreign_assessment(self.assessment):
            disposable.append(self.assessment)
        return disposable
