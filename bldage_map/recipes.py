"""Recipes: every setting of the method. docs/recipes.md describes each."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import Field, InstanceOf, StrictBool

from bldage_map.decision.rule import Decision
from bldage_map.decision.smoothing import Smoothing
from bldage_map.errors import InputError, require_utf8_name
from bldage_map.estimators.pooling import Pooling
from bldage_map.estimators.protocol import Estimator
from bldage_map.estimators.table import BUILT_IN, estimators
from bldage_map.estimators.years.process import YearProcess
from bldage_map.public import public
from bldage_map.settings.base import Settings, plain, within
from bldage_map.settings.features import FeatureSettings
from bldage_map.settings.keywords import PathInput
from bldage_map.spelling import reject_unknown, suggestion

DEFAULT_RECIPE = "final2-plus"

RecipeInput: TypeAlias = "PathInput | Mapping[str, Any] | Recipe | None"
_Section = TypeVar("_Section", bound=Settings)


class SourceSettings(Settings):
    use: StrictBool = True
    rows: int = within(100_000, 100, 1_000_000)


class AnchorSettings(Settings):
    pooling: Literal["mean", "product"] = "mean"
    estimators: dict[str, InstanceOf[Estimator]] = Field(default_factory=dict)


class Recipe(Settings):
    """A method: its features, its estimators and its decision rule. `load_recipe` makes one.

    Attributes
    ----------
    name : str
        What the run record calls it.
    anchor : AnchorSettings or None
        The estimators that learn from the source alone, and how they are pooled.
    estimators : dict of Estimator
        Those that learn from the shots, by name.
    features, source, years, pooling, smoothing, decision, fast_forests
        The recipe's other tables and settings; see docs/recipes.md.
    """

    name: str = "custom"
    fast_forests: StrictBool = True
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    source: SourceSettings = Field(default_factory=SourceSettings)
    anchor: AnchorSettings | None = None
    estimators: dict[str, InstanceOf[Estimator]] = Field(default_factory=dict)
    years: YearProcess | None = None
    pooling: Pooling = Field(default_factory=Pooling)
    smoothing: Smoothing | None = None
    decision: Decision = Field(default_factory=Decision)

    @property
    def anchor_estimators(self) -> list[Estimator]:
        return list(self.anchor.estimators.values()) if self.anchor and self.source.use else []

    @property
    def learns_from_shots(self) -> bool:
        return bool(self.estimators or self.years)

    @property
    def learns_from_source(self) -> bool:
        refits = any(estimator.learns_from == "both" for estimator in self.estimators.values())
        return bool(self.anchor_estimators) or (refits and self.source.use)

    def to_table(self) -> dict[str, Any]:
        """Every setting, laid out as in a recipe's file. What is turned off is None."""
        table = self.model_dump(exclude={"anchor", "estimators"})
        table["anchor"] = self.anchor and {"pooling": self.anchor.pooling} | _tables(self.anchor.estimators, True)
        return table | _tables(self.estimators, False)

    def __str__(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        anchor = list(self.anchor.estimators) if self.anchor else []
        return f"Recipe({self.name!r}, anchor={anchor}, estimators={list(self.estimators)})"


def _tables(chosen: Mapping[str, Estimator], in_anchor: bool) -> dict[str, Any]:
    off = dict.fromkeys(_of_kind(BUILT_IN, in_anchor))
    return off | {name: estimator.model_dump() for name, estimator in chosen.items()}


def built_in_recipes() -> dict[str, Path]:
    """A wheel holds `models/` inside the package, and a clone beside it.

    They are found by path, since an import could reach those of another installed copy.
    """
    package = Path(__file__).parent
    files = sorted(package.glob("models/*.toml")) or sorted(package.parent.glob("models/*.toml"))
    return {file.stem: file for file in files}


def recipe_file(given: PathInput | None) -> Path | None:
    """The user's own file, if that is what was given."""
    return Path(given) if given and str(given).lower() not in built_in_recipes() else None


@public()
def load_recipe(recipe: RecipeInput = None) -> Recipe:
    """Read and check a recipe.

    Parameters
    ----------
    recipe : str, path, dict or Recipe, optional
        A built-in recipe's name, a TOML file, or a dict laid out like one. The default is ``final2-plus``.

    Returns
    -------
    Recipe

    Examples
    --------
    >>> load_recipe({"extends": "final2-plus", "name": "sharp", "smoothing": False}).smoothing is None
    True
    """
    name = _name_of(recipe)
    try:
        loaded = recipe if isinstance(recipe, Recipe) else _build(_table_of(recipe))
        _check_together(loaded)
    except InputError as error:
        raise InputError(f"Recipe {name}: {error}") from None
    return loaded


def _name_of(recipe: RecipeInput) -> str:
    if isinstance(recipe, Recipe):
        return recipe.name
    if isinstance(recipe, Mapping):
        return str(recipe.get("name", "custom"))
    return str(recipe or DEFAULT_RECIPE)


def _table_of(recipe: PathInput | Mapping[str, Any] | None) -> dict[str, Any]:
    if isinstance(recipe, Mapping):
        return _extended(dict(recipe))
    name = str(recipe or DEFAULT_RECIPE)
    if own := recipe_file(name):
        require_utf8_name(own)
    return {"name": own.stem if own else name.lower(), **_read(name)}


def _read(name: str) -> dict[str, Any]:
    known = built_in_recipes()
    file = known.get(name.lower()) or Path(name)
    if not file.is_file():
        raise InputError(f"there is no such built-in recipe or file. {suggestion(name, list(known))}")
    try:
        return _extended(tomllib.loads(file.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"this is not TOML in UTF-8: {error}. Correct it, and save it as UTF-8.") from None


def _extended(table: dict[str, Any]) -> dict[str, Any]:
    parent = table.pop("extends", None)
    if parent is None:
        return table
    reject_unknown([str(parent)], list(built_in_recipes()), "built-in recipe")
    return _merged(_read(parent), table)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
    return merged


def _build(table: dict[str, Any]) -> Recipe:
    values = _with_estimators(table, Recipe, prefix="")
    sections: dict[str, type[Settings]] = {
        "features": FeatureSettings,
        "source": SourceSettings,
        "pooling": Pooling,
        "decision": Decision,
    }
    for key, section in sections.items():
        if not isinstance(given := table.get(key, {}), Mapping):
            remedy = "; `source.use = false` turns the source off" if key == "source" else ""
            raise InputError(f"{key} is {given!r}. It must be a table{remedy}.")
        values[key] = _section(section, given, key)
    switchable: dict[str, type[Settings]] = {"years": YearProcess, "smoothing": Smoothing}
    for key, section in switchable.items():
        chosen = _switchable(table, key)
        values[key] = None if chosen is None else _section(section, chosen, key)
    anchor = _switchable(table, "anchor")
    if anchor is not None:
        anchor = _with_estimators(anchor, AnchorSettings, prefix="anchor.")
    values["anchor"] = None if anchor is None else _section(AnchorSettings, anchor, "anchor")
    recipe = Recipe.parse(values, spell=str)
    # A group that a model names is computed, whichever groups the recipe inherits.
    named = [group for each in (*recipe.anchor_estimators, *recipe.estimators.values()) for group in each.groups]
    named += recipe.years.groups if recipe.years else ()
    groups = tuple(dict.fromkeys([*recipe.features.groups, *named]))
    return recipe.but(features=recipe.features.but(groups=groups))


def _with_estimators(table: Mapping[str, Any], section: type[Settings], prefix: str) -> dict[str, Any]:
    """The table, with those of its keys that name estimators gathered under `estimators`."""
    own = [key for key in section.model_fields if key != "estimators"]
    has_strangers = any(key not in own and key not in estimators(installed=False) for key in table)
    known = _of_kind(estimators(installed=has_strangers), in_anchor=section is AnchorSettings)
    reject_unknown([prefix + str(key) for key in table], [prefix + key for key in (*own, *known)], "setting")
    chosen = {}
    for name, estimator in known.items():
        if (settings := _switchable(table, name, prefix)) is not None:
            chosen[name] = _section(estimator, settings, prefix + name)
    return {key: table[key] for key in own if key in table} | {"estimators": chosen}


def _of_kind(table: Mapping[str, type[Estimator]], in_anchor: bool) -> dict[str, type[Estimator]]:
    return {name: kind for name, kind in table.items() if (kind.learns_from == "source") == in_anchor}


def _switchable(table: Mapping[str, Any], key: str, prefix: str = "") -> Mapping[str, Any] | None:
    """A table that `true` turns on with its defaults, and that `false` turns off."""
    given = plain(table.get(key))
    if given is None or given is False:
        return None
    if given is True:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{prefix}{key} is {given!r}. It must be a table, true or false.")
    return given


def _section(section: type[_Section], values: Mapping[str, Any], name: str) -> _Section:
    return section.parse(values, spell=lambda key: f"{name}.{key}")


def _check_together(recipe: Recipe) -> None:
    groups = set(recipe.features.groups)
    used = [*recipe.anchor_estimators, *recipe.estimators.values()]
    if any(not set(named) - {"sensors"} for named in (groups, *(each.groups or groups for each in used))):
        raise InputError("each `groups` must name a group besides sensors.")
    if not recipe.features.radii:
        raise InputError("features.radii must hold a radius.")
    if recipe.anchor and not recipe.anchor.estimators:
        raise InputError("[anchor] has no model. Add one, or write anchor = false.")
    if any(not set(each.groups) <= groups for each in used):
        raise InputError("a model uses a group that features.groups lacks.")
    if not (used or recipe.years):
        raise InputError('it has no model. Begin with extends = "final2-plus".')
    if recipe.decision.tau and recipe.decision.estimate_shares:
        raise InputError("decision.tau needs decision.estimate_shares = false.")
    if recipe.features.scaling == "source" and not recipe.source.use:
        raise InputError("features.scaling needs the source, which is off.")
    for estimator in used:
        estimator.require_installed()
