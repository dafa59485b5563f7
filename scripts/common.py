"""What the benchmark scripts share."""

import os
from pathlib import Path

from bldage_map.assessment.truth import KnownCity
from bldage_map.settings.inputs import InputFiles

DATA = Path(os.environ.get("BLDAGE_MAP_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SAO_PAULO = DATA / "sao_paulo"
BREAKS = "1965,1984,1997"
CLASS_COUNT = 4


def districts(target="target", source="source"):
    """Arguments for scoring one set of São Paulo's districts; no `source` means the simulated one."""
    options = {"breaks": BREAKS}
    if source:
        options |= {"source": SAO_PAULO / "city.tif", "source_labels": SAO_PAULO / f"{source}_year.tif"}
    return SAO_PAULO / "city.tif", SAO_PAULO / f"{target}_year.tif", options


def print_row(*cells):
    texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def known_city(model, city, truth, options):
    """A city to map from many sets of shots, given what `districts` returns."""
    return KnownCity.read(InputFiles.of(city, truth, options), model)
