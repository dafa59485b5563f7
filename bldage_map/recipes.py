"""Recipes: every setting of the method, read from TOML. docs/recipes.md describes each."""

from __future__ import annotations

import math
import os
import tomllib
import types
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from bldage_map.errors import InputError, require_utf8_name
from bldage_map.spelling import reject_unknown, suggestion

DEFAULT_RECIPE = "final2-plus"
Group = Literal["official", "reflectance", "events", "disturbance", "neighbourhood", "coverage", "sensors", "position"]
_TINY = 1e-9


def _within(default: Any, lowest: float, highest: float) -> Any:
    return field(default=default, metadata={"range": (lowest, highest)})


@dataclass(frozen=True)
class Features:
    groups: tuple[Group, ...] = get_args(Group)
    radii: tuple[int, ...] = _within((2,), 1, 32)
    level_years: bool = False
    scaling: Literal["city", "source", "none"] = "city"
    clip: float = _within(1e6, 0.1, 1e6)


@dataclass(frozen=True)
class Source:
    use: bool = True
    rows: int = _within(100_000, 100, 1_000_000)


@dataclass(frozen=True)
class Trees:
    """LightGBM's settings. The defaults are FINAL-2's."""

    rounds: int = _within(400, 1, 10_000)
    learning_rate: float = _within(0.06, _TINY, 1)
    leaves: int = _within(31, 2, 1024)
    min_leaf_rows: int = _within(80, 1, 100_000)
    row_share: float = _within(0.8, _TINY, 1)
    column_share: float = _within(0.6, _TINY, 1)
    l1: float = _within(0.5, 0, 1e6)
    l2: float = _within(5.0, 0, 1e6)
    bins: int = _within(255, 3, 1023)
    random_splits: bool = False


AnyTrees = TypeVar("AnyTrees", bound=Trees)


@dataclass(frozen=True)
class Member:
    """One model of the anchor. No `groups` means all features."""

    weight: float = _within(1.0, _TINY, 100)
    groups: tuple[Group, ...] = ()


@dataclass(frozen=True)
class AnchorXgboost(Member):
    rounds: int = _within(300, 1, 10_000)
    depth: int = _within(6, 1, 12)
    learning_rate: float = _within(0.05, _TINY, 1)
    row_share: float = _within(0.8, _TINY, 1)
    column_share: float = _within(0.8, _TINY, 1)


@dataclass(frozen=True)
class AnchorDann(Member):
    units: tuple[int, ...] = _within((128, 64), 1, 2048)
    discriminator_units: int = _within(64, 1, 2048)
    dropout: float = _within(0.2, 0, 0.9)
    learning_rate: float = _within(0.001, _TINY, 1)
    steps: int = _within(1500, 1, 100_000)
    batch: int = _within(256, 1, 8192)
    reversal: float = _within(0.3, 0, 10)


@dataclass(frozen=True)
class AnchorLightgbm(Member, Trees):
    pass


@dataclass(frozen=True)
class AnchorLinear(Member):
    shrinkage: float = _within(0.3, _TINY, 1000)
    simulated_shrinkage: float = _within(4.0, _TINY, 1000)
    alignment_rounds: int = _within(0, 0, 10)


@dataclass(frozen=True)
class Anchor:
    pooling: Literal["mean", "product"] = "mean"
    xgboost: AnchorXgboost | None = None
    dann: AnchorDann | None = None
    lightgbm: AnchorLightgbm | None = None
    linear: AnchorLinear | None = None

    @property
    def members(self) -> list[Member]:
        return [member for member in (self.xgboost, self.dann, self.lightgbm, self.linear) if member]


@dataclass(frozen=True)
class Refit(Trees):
    shot_weight: float = _within(30.0, _TINY, 1e6)
    domain_copies: int = _within(120, 0, 10_000)


@dataclass(frozen=True)
class Boost(Trees):
    weight: float = _within(0.2, _TINY, 10)


@dataclass(frozen=True)
class Process:
    weight: float = _within(2.8, _TINY, 100)
    components: int = _within(48, 1, 512)
    inducing_points: int = _within(400, 1, 4000)
    feature_variance: float = _within(1.5, 0, 1000)
    reaches: tuple[float, ...] = _within((6.0, 25.0, 120.0), 1, 1000)
    reach_variances: tuple[float, ...] = _within((0.45, 0.3, 0.2), 0, 1000)
    noise: float = _within(0.8, 1e-3, 1000)


@dataclass(frozen=True)
class NearestMean:
    metric: Literal["euclidean", "mahalanobis"] = "euclidean"


@dataclass(frozen=True)
class Pooling:
    anchor_shots: float = _within(10.0, 0, 1e6)
    fitted: bool = False


@dataclass(frozen=True)
class Smoothing:
    radius: float = _within(6.0, 1, 32)
    strength: float = _within(0.5, 0, 1)


@dataclass(frozen=True)
class Decision:
    rule: Literal["macro-f1", "most-probable"] = "macro-f1"
    tau: float = _within(0.0, 0, 2)
    estimate_shares: bool = False
    keep_labels: bool = False


@dataclass(frozen=True)
class Recipe:
    name: str = ""
    fast_forests: bool = True
    features: Features = Features()
    source: Source = Source()
    anchor: Anchor | None = None
    refit: Refit | None = None
    boost: Boost | None = None
    process: Process | None = None
    nearest_mean: NearestMean | None = None
    pooling: Pooling = Pooling()
    smoothing: Smoothing | None = None
    decision: Decision = Decision()

    @property
    def learns_from_shots(self) -> bool:
        return bool(self.refit or self.boost or self.process or self.nearest_mean)

    @property
    def learns_from_source(self) -> bool:
        return self.source.use and bool(self.anchor or self.refit)


def built_in_recipes() -> dict[str, Path]:
    """A wheel holds `models/` inside the package, and a clone beside it.

    They are found by path, since an import could reach those of another installed copy.
    """
    package = Path(__file__).parent
    files = sorted(package.glob("models/*.toml")) or sorted(package.parent.glob("models/*.toml"))
    return {file.stem: file for file in files}


def recipe_file(given: str | os.PathLike[str] | None) -> Path | None:
    """The user's own file, if that is what was given."""
    return Path(given) if given and str(given).lower() not in built_in_recipes() else None


def load_recipe(given: str | os.PathLike[str] | None) -> Recipe:
    """A built-in recipe by name, or a TOML file."""
    name = str(given or DEFAULT_RECIPE)
    if own := recipe_file(given):
        require_utf8_name(own)
    try:
        recipe: Recipe = _build(Recipe, {"name": own.stem if own else name.lower(), **_settings(name)}, "")
        _check_parts(recipe)
    except InputError as error:
        raise InputError(f"Recipe {name}: {error}") from None
    return recipe


def _settings(name: str) -> dict[str, Any]:
    known = built_in_recipes()
    file = known.get(name.lower()) or Path(name)
    if not file.is_file():
        raise InputError(f"there is no such built-in recipe or file. {suggestion(name, list(known))}")
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"this is not TOML in UTF-8: {error}. Correct it, and save it as UTF-8.") from None
    if (parent := settings.pop("extends", None)) is None:
        return settings
    reject_unknown({str(parent): None}, list(known), "built-in recipe")
    return _merged(_settings(parent), settings)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: _merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | nested


def _build(section: Any, settings: dict[str, Any], prefix: str) -> Any:
    hints = get_type_hints(section)
    reject_unknown({prefix + key: None for key in settings}, [prefix + key for key in hints], "setting")
    ranges = {item.name: item.metadata.get("range", (-math.inf, math.inf)) for item in fields(section)}
    return section(**{key: _value(hints[key], value, prefix + key, ranges[key]) for key, value in settings.items()})


def _value(kind: Any, value: Any, key: str, limits: tuple[float, float]) -> Any:
    origin, choices = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        return None if value is False else _value(choices[0], {} if value is True else value, key, limits)
    if origin is tuple and isinstance(value, list):
        return tuple(_value(choices[0], item, key, limits) for item in value)
    if is_dataclass(kind) and isinstance(value, dict):
        return _build(kind, value, f"{key}.")
    if (origin is Literal and value in choices) or (kind in (bool, str) and isinstance(value, kind)):
        return value
    if kind in (int, float) and type(value) in (int, kind) and limits[0] <= value <= limits[1]:
        return kind(value)
    span = f"above 0, up to {limits[1]:g}" if limits[0] == _TINY else f"from {limits[0]:g} to {limits[1]:g}"
    wanted = {int: f"a whole number {span}", float: f"a number {span}", bool: "true or false", str: "text"}
    wanted[Source] = "a table; `source.use = false` turns the source off"
    expected = "a list" if origin else wanted.get(kind, "a table")
    raise InputError(
        f"{key} is {value!r}. It must be {'one of ' + ', '.join(choices) if origin is Literal else expected}."
    )


def _check_parts(recipe: Recipe) -> None:
    anchor, process = recipe.anchor, recipe.process
    members = anchor.members if anchor else []
    groups = set(recipe.features.groups)
    rules = (
        (
            all(set(named) - {"sensors"} for named in (groups, *(member.groups or groups for member in members))),
            "each `groups` must name a group besides sensors.",
        ),
        (recipe.features.radii, "features.radii must hold a radius."),
        (members or not anchor, "[anchor] has no model. Add one, or write anchor = false."),
        (all(set(m.groups) <= groups for m in members), "an anchor model uses a group that features.groups lacks."),
        (
            recipe.learns_from_shots or (anchor and recipe.source.use),
            'it has no model. Begin with extends = "final2-plus".',
        ),
        (
            not (recipe.decision.tau and recipe.decision.estimate_shares),
            "decision.tau needs decision.estimate_shares = false.",
        ),
        (recipe.source.use or recipe.features.scaling != "source", "features.scaling needs the source, which is off."),
        (not (anchor and anchor.dann) or len(anchor.dann.units) == 2, "anchor.dann.units must be two numbers."),
        (
            not process or len(process.reaches) == len(process.reach_variances),
            "process.reach_variances must have one value a reach.",
        ),
    )
    for holds, message in rules:
        if not holds:
            raise InputError(message)
