"""The domain-adversarial network: trained by torch in a child process, applied with plain arrays."""

from __future__ import annotations

import io
import json
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from bldage_map import recipes
from bldage_map.arrays import Array
from bldage_map.errors import BldageError
from bldage_map.estimators.rows import Labelled

# One far outlier would otherwise saturate every unit.
_INPUT_LIMIT = 5


@dataclass(frozen=True, eq=False)
class Network:
    """`layers` alternate weights and biases."""

    used: Array
    layers: tuple[Array, ...]

    def scores(self, features: Array) -> Array:
        values = _limited(features[self.used])
        for index in range(0, len(self.layers), 2):
            values = self.layers[index] @ (np.maximum(values, 0) if index else values) + self.layers[index + 1][:, None]
        return values


def fit_network(source: Labelled, target: Array, count: int, settings: recipes.AnchorDann, seed: int) -> list[Array]:
    question = io.BytesIO()
    np.savez(
        question, source=_limited(source.features.T), classes=source.classes.astype(np.int64), target=_limited(target.T)
    )
    # -P keeps this package's modules from shadowing others in the child.
    command = [sys.executable, "-P", str(Path(__file__).with_name("dann_training.py"))]
    command.append(json.dumps(asdict(settings) | {"count": count, "seed": 42 + seed}))
    child = subprocess.run(command, input=question.getvalue(), capture_output=True, check=False)
    if child.returncode:
        cause = (child.stderr.decode(errors="replace").strip().splitlines() or [f"exit code {child.returncode}"])[-1]
        raise BldageError(f"Training the DANN failed: {cause}. Check that torch is installed and has enough memory.")
    return list(np.load(io.BytesIO(child.stdout)).values())


def _limited(features: Array) -> Array:
    limited: Array = np.clip(features, -_INPUT_LIMIT, _INPUT_LIMIT)
    return limited
