"""The domain-adversarial network: trained by torch in a child process, applied with plain arrays."""

from __future__ import annotations

import io
import json
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from bldage_map.arrays import Array, Scores
from bldage_map.errors import BldageError, InputError
from bldage_map.estimators.protocol import Estimator, Model, Pixels, Training
from bldage_map.settings.base import positive, within

# One far outlier would otherwise saturate every unit.
_INPUT_LIMIT = 5
_LAYERS = ("first", "second", "head")


class Dann(Estimator):
    units: tuple[Annotated[int, Field(ge=1, le=2048, strict=True)], ...] = Field((128, 64), min_length=2, max_length=2)
    discriminator_units: int = within(64, 1, 2048)
    dropout: float = within(0.2, 0, 0.9)
    learning_rate: float = positive(0.001, 1)
    steps: int = within(1500, 1, 100_000)
    batch: int = within(256, 1, 8192)
    reversal: float = within(0.3, 0, 10)

    learns_from = "source"

    @property
    def prepares_on_city(self) -> bool:
        return True

    def require_installed(self) -> None:
        if not find_spec("torch"):
            raise InputError(
                "Its neural network needs PyTorch, which is not installed. In a clone of bldage-map, run "
                '`pip install ".[final2]"`; elsewhere, `pip install torch`.'
            )

    def prepare(self, training: Training) -> dict[str, Array]:
        question = io.BytesIO()
        np.savez(
            question,
            source=_limited(training.source.features.T),
            classes=training.source.classes.astype(np.int64),
            target=_limited(training.city_sample.T),
        )
        settings = self.model_dump() | {"class_count": training.class_count, "seed": 42 + training.seed}
        # -P keeps this package's modules from shadowing others in the child.
        command = [sys.executable, "-P", str(Path(__file__).with_name("dann_training.py")), json.dumps(settings)]
        child = subprocess.run(command, input=question.getvalue(), capture_output=True, check=False)
        if child.returncode:
            printed = child.stderr.decode(errors="replace").strip().splitlines()
            cause = printed[-1] if printed else f"exit code {child.returncode}"
            raise BldageError(f"Training the DANN failed: {cause}. Check that torch works and has enough memory.")
        return dict(np.load(io.BytesIO(child.stdout)))

    def fit(self, training: Training) -> Model:
        return Network(
            weights=tuple(training.prepared[f"{layer}.weight"] for layer in _LAYERS),
            biases=tuple(training.prepared[f"{layer}.bias"] for layer in _LAYERS),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def scores(self, pixels: Pixels) -> Scores:
        values = _limited(pixels.features)
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = np.maximum(weights @ values + bias[:, None], 0)
        scores: Scores = self.weights[-1] @ values + self.biases[-1][:, None]
        return scores


def _limited(features: Array) -> Array:
    limited: Array = np.clip(features, -_INPUT_LIMIT, _INPUT_LIMIT)
    return limited
