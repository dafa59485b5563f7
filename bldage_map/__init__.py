"""Map building age over whole cities from a Landsat stack and a few dated buildings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bldage_map.errors import BldageError, CancelledError, InputError
from bldage_map.version import VERSION as __version__

if TYPE_CHECKING:
    from bldage_map.assessment.assessing import assess
    from bldage_map.assessment.evaluation import evaluate
    from bldage_map.assessment.filling import fill_in
    from bldage_map.assessment.sampling import draw_sample
    from bldage_map.assessment.suggesting import suggest
    from bldage_map.assessment.summarising import summarise
    from bldage_map.batch.running import run_batch
    from bldage_map.buildings.dating import date_buildings
    from bldage_map.estimators.protocol import Estimator, Pixels, Training
    from bldage_map.estimators.table import register_estimator
    from bldage_map.fetching.fetch import fetch
    from bldage_map.imagery.opening import open_stack
    from bldage_map.importing import import_table
    from bldage_map.inspecting import inspect_city
    from bldage_map.mapping import map_city
    from bldage_map.model import AgeModel
    from bldage_map.plotting import plot_map
    from bldage_map.products.record import MapResult
    from bldage_map.progress import Progress
    from bldage_map.recipes import Recipe, load_recipe
    from bldage_map.simulate.example import write_example
    from bldage_map.writing import write_map

# Imported on first use, so that `--help` need not load NumPy.
_HOMES = {
    "AgeModel": "model",
    "Estimator": "estimators.protocol",
    "MapResult": "products.record",
    "Pixels": "estimators.protocol",
    "Progress": "progress",
    "Recipe": "recipes",
    "Training": "estimators.protocol",
    "assess": "assessment.assessing",
    "date_buildings": "buildings.dating",
    "draw_sample": "assessment.sampling",
    "evaluate": "assessment.evaluation",
    "fetch": "fetching.fetch",
    "fill_in": "assessment.filling",
    "import_table": "importing",
    "inspect_city": "inspecting",
    "load_recipe": "recipes",
    "map_city": "mapping",
    "open_stack": "imagery.opening",
    "plot_map": "plotting",
    "register_estimator": "estimators.table",
    "run_batch": "batch.running",
    "suggest": "assessment.suggesting",
    "summarise": "assessment.summarising",
    "write_example": "simulate.example",
    "write_map": "writing",
}
__all__ = [
    "AgeModel",
    "BldageError",
    "CancelledError",
    "Estimator",
    "InputError",
    "MapResult",
    "Pixels",
    "Progress",
    "Recipe",
    "Training",
    "__version__",
    "assess",
    "date_buildings",
    "draw_sample",
    "evaluate",
    "fetch",
    "fill_in",
    "import_table",
    "inspect_city",
    "load_recipe",
    "map_city",
    "open_stack",
    "plot_map",
    "register_estimator",
    "run_batch",
    "suggest",
    "summarise",
    "write_example",
    "write_map",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
