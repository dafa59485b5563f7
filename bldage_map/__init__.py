"""Map building age over whole cities from a Landsat stack and a few dated buildings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bldage_map.errors import BldageError, InputError
from bldage_map.version import VERSION as __version__

if TYPE_CHECKING:
    from bldage_map.assessment.assessing import assess
    from bldage_map.assessment.evaluation import evaluate
    from bldage_map.assessment.sampling import draw_sample
    from bldage_map.assessment.suggesting import suggest
    from bldage_map.assessment.summarising import summarise
    from bldage_map.batch.running import run_batch
    from bldage_map.engine.importing import import_table
    from bldage_map.engine.inspecting import inspect_city
    from bldage_map.engine.mapping import map_city
    from bldage_map.engine.record import MapResult
    from bldage_map.fetching.fetch import fetch
    from bldage_map.imagery.opening import open_stack
    from bldage_map.simulate.example import write_example

# Imported on first use, so that `--help` need not load NumPy.
_HOMES = {
    "MapResult": "engine.record",
    "assess": "assessment.assessing",
    "draw_sample": "assessment.sampling",
    "evaluate": "assessment.evaluation",
    "fetch": "fetching.fetch",
    "import_table": "engine.importing",
    "inspect_city": "engine.inspecting",
    "map_city": "engine.mapping",
    "open_stack": "imagery.opening",
    "run_batch": "batch.running",
    "suggest": "assessment.suggesting",
    "summarise": "assessment.summarising",
    "write_example": "simulate.example",
}
__all__ = [
    "BldageError",
    "InputError",
    "MapResult",
    "__version__",
    "assess",
    "draw_sample",
    "evaluate",
    "fetch",
    "import_table",
    "inspect_city",
    "map_city",
    "open_stack",
    "run_batch",
    "suggest",
    "summarise",
    "write_example",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
