"""The buildings with their ages, as a styled layer, GeoParquet or a table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from bldage_map.arrays import Array
from bldage_map.buildings.estimating import Estimate
from bldage_map.buildings.register import Register
from bldage_map.products import layers
from bldage_map.products.building_places import BuildingPlaces
from bldage_map.products.legend import class_colours
from bldage_map.products.spreadsheets import Sheet, write_xlsx
from bldage_map.settings.breaks import Breaks

SUFFIXES = (".gpkg", ".parquet", ".geoparquet", ".csv", ".xlsx")
KNOWN = "known"
ESTIMATED = "estimated"
_ALIASES = {
    "age_year": "Year built",
    "age_year_low": "Earliest likely year (80% range)",
    "age_year_high": "Latest likely year (80% range)",
    "age_source": "Known or estimated",
    "age_class": "Class",
    "age_class_name": "Class's years",
    "age_confidence": "Chance that the class is right (%)",
    "age_looks_like": "If the known year looks wrong, the year that it looks like",
    "age_breaks": "Last year of each class but the newest",
}
_NO_AGE_COLOUR = (205, 205, 205)
# Only what is known reaches 100.
_NEARLY_CERTAIN = 0.99


@dataclass(frozen=True, kw_only=True, eq=False)
class DatedLayer:
    features: gpd.GeoDataFrame
    class_names: list[str]

    @classmethod
    def of(cls, register: Register, estimate: Estimate, breaks: Breaks) -> DatedLayer:
        names = breaks.names(estimate.last_year)
        added = _age_fields(register, estimate, breaks, names)
        features = register.features
        # Programs rely on the added names, so it is the user's field that gives way.
        taken = [*added, *features]
        renamed = {name: layers.free_name(name, taken) for name in features if name.lower() in added}
        return cls(features=features.rename(columns=renamed).assign(**added), class_names=names)

    @property
    def aliases(self) -> dict[str, str]:
        by_class = {
            _probability_field(index): f"{name}: probability (%)" for index, name in enumerate(self.class_names)
        }
        return _ALIASES | by_class

    def write(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix == ".gpkg":
            layers.write_geopackage(path, "dated_buildings", self.features, self._style())
        elif suffix == ".csv":
            layers.write_csv(path, self._table())
        elif suffix == ".xlsx":
            notes = pd.DataFrame(self.aliases.items(), columns=["Field", "Meaning"])
            write_xlsx(path, [Sheet(name="Buildings", table=self._table()), Sheet(name="Notes", table=notes)])
        else:
            self.features.to_parquet(path, index=False)

    def _table(self) -> pd.DataFrame:
        fields = pd.DataFrame(self.features.select_dtypes(exclude="geometry"))
        return fields.assign(**BuildingPlaces.of(self.features).as_fields())

    def _style(self) -> str:
        colours = class_colours(len(self.class_names))
        categories = [
            layers.Category(condition=f'"age_class" = {index + 1}', label=name, colour=colours[index])
            for index, name in enumerate(self.class_names)
        ]
        categories.append(layers.Category(condition='"age_class" IS NULL', label="no age", colour=_NO_AGE_COLOUR))
        is_point = self.features.geom_type.isin(["Point", "MultiPoint"])
        return layers.style("marker" if is_point.mean() > 0.5 else "fill", categories, self.aliases)


def _probability_field(index: int) -> str:
    return f"class{index + 1}_probability"


def _age_fields(register: Register, estimate: Estimate, breaks: Breaks, names: list[str]) -> dict[str, pd.Series]:
    count = len(register.features)
    sites = register.sites
    low, year, high = estimate.ages.years[:, :count]
    has_age = ~np.isnan(year)
    probabilities = estimate.ages.probabilities[:, :count].astype(float)
    classes = np.nan_to_num(probabilities).argmax(axis=0)
    is_certain = sites.is_dated & (breaks.classify(sites.year_low) == breaks.classify(sites.year_high))
    # The excess over near certainty goes to the other classes that are possible.
    excess = np.where(is_certain[:count], 0, np.maximum(probabilities.max(axis=0) - _NEARLY_CERTAIN, 0))
    is_chosen = np.arange(len(names))[:, None] == classes
    rivals = np.where(is_chosen, 0, probabilities)
    probabilities += excess * (rivals / np.maximum(rivals.sum(axis=0), 1e-30) - is_chosen)
    percent = (100 * probabilities).round(1)

    def whole(values: Array) -> pd.Series:
        return pd.Series(values).where(has_age).astype("Int16")

    def text(choices: list[str], indexes: Array) -> pd.Series:
        return pd.Series(pd.array(choices, "string").take(indexes)).where(has_age)

    return {
        "age_year": whole(year),
        "age_year_low": whole(low),
        "age_year_high": whole(high),
        "age_source": text([ESTIMATED, KNOWN], sites.is_exact[:count].astype(int)),
        "age_class": whole(classes + 1),
        "age_class_name": text(names, classes),
        "age_confidence": pd.Series(percent.max(axis=0)),
        **{_probability_field(index): pd.Series(values) for index, values in enumerate(percent)},
        "age_looks_like": whole(estimate.ages.looks_like[:count]),
        "age_breaks": pd.Series(str(breaks), index=range(count), dtype="string"),
    }
