"""The estimators by the names that recipes know them by."""

from __future__ import annotations

import re
from functools import cache
from importlib.metadata import entry_points

from bldage_map.errors import InputError
from bldage_map.estimators.adapted import Boost, Refit
from bldage_map.estimators.boosters import SourceLightgbm, SourceXgboost
from bldage_map.estimators.linear import Discriminant, NearestMean
from bldage_map.estimators.network import Dann
from bldage_map.estimators.process import GaussianProcess
from bldage_map.estimators.protocol import Estimator
from bldage_map.public import public

ENTRY_POINT_GROUP = "bldage_map.estimators"

BUILT_IN: dict[str, type[Estimator]] = {
    "xgboost": SourceXgboost,
    "dann": Dann,
    "lightgbm": SourceLightgbm,
    "linear": Discriminant,
    "refit": Refit,
    "boost": Boost,
    "process": GaussianProcess,
    "nearest_mean": NearestMean,
}
_registered: dict[str, type[Estimator]] = {}


@public()
def register_estimator(name: str, estimator: type[Estimator]) -> None:
    """Let recipes use an estimator of your own, in this process.

    To use it from the command line too, name it in your package's entry points, under ``bldage_map.estimators``.

    Parameters
    ----------
    name : str
        Its table in a recipe: ``[name]``, or ``[anchor.name]`` if it learns from the source alone.
    estimator : subclass of Estimator
        The class, whose fields are that table's settings.
    """
    if name in BUILT_IN or not re.fullmatch(r"[a-z]\w*", name):
        raise InputError(f"{name!r} is taken, or is no plain name. Give the estimator another, in lower case.")
    if not (isinstance(estimator, type) and issubclass(estimator, Estimator)):
        raise InputError(f"{estimator!r} is not a subclass of bldage_map.Estimator. Register the class itself.")
    _registered[name] = estimator


def estimators(*, installed: bool) -> dict[str, type[Estimator]]:
    """Finding those that other packages have `installed` takes a while, so ask only for a name that is not known."""
    others = _installed() if installed else {}
    outside = sorted((others | _registered).items())
    return BUILT_IN | {name: estimator for name, estimator in outside if name not in BUILT_IN}


@cache
def _installed() -> dict[str, type[Estimator]]:
    return {point.name: point.load() for point in entry_points(group=ENTRY_POINT_GROUP)}
