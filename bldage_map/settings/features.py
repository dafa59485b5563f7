"""A recipe's choice of features."""

from __future__ import annotations

from typing import Annotated, Literal, get_args

from pydantic import Field, StrictBool

from bldage_map.settings.base import Settings, within

Final2Group = Literal[
    "official", "reflectance", "events", "disturbance", "neighbourhood", "coverage", "sensors", "position"
]
Group = Literal[Final2Group, "contrasts"]
GROUPS: tuple[Group, ...] = get_args(Group)


class FeatureSettings(Settings):
    groups: tuple[Group, ...] = get_args(Final2Group)
    radii: tuple[Annotated[int, Field(ge=1, le=32, strict=True)], ...] = (2,)
    level_years: StrictBool = False
    scaling: Literal["city", "source", "none"] = "city"
    clip: float = within(1e6, 0.1, 1e6)
