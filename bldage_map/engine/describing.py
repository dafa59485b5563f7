"""Put a finished run into its record."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bldage_map.decision.decider import Decider, smoothed_shots
from bldage_map.decision.validation import cross_validate, doubtful
from bldage_map.engine.cautions import gate_warnings, input_warnings, skill_warnings
from bldage_map.engine.decide import Layers, Tally
from bldage_map.engine.featurise import values_at
from bldage_map.engine.groundwork import Preparation
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.record import DoubtfulShot, LabelSummary, MappedClass, MapResult, now
from bldage_map.engine.trajectories import class_trajectories
from bldage_map.estimators.model import Classifier, HeldOut
from bldage_map.grid import DEGREES, reproject
from bldage_map.recipes import Recipe
from bldage_map.settings.files import SHOTS
from bldage_map.version import VERSION

SIMULATED_SOURCE = "the built-in simulated reference city"


@dataclass(frozen=True)
class Run:
    preparation: Preparation
    classifier: Classifier
    held_out: HeldOut | None
    decider: Decider
    tally: Tally
    layers: Layers
    key: str


def source_name(inputs: Inputs, recipe: Recipe) -> str:
    if not recipe.source.use:
        return "none"
    return inputs.source.stack.name if inputs.source else SIMULATED_SOURCE


def describe(run: Run, path: Path) -> MapResult:
    preparation, tally, held_out = run.preparation, run.tally, run.held_out
    inputs, recipe, city = preparation.inputs, preparation.recipe, preparation.city
    mapped, groups = int(tally.pixels.sum()), preparation.layout.groups
    validation = None
    if held_out:
        validation = cross_validate(smoothed_shots(held_out, recipe.smoothing), held_out.classes, held_out.weights)
    built_share = None if inputs.mask else round(city.mapped_pixels / city.seen_pixels, 4)
    return MapResult(
        path=path,
        version=VERSION,
        created=now(),
        inputs=_fingerprints(inputs),
        years=list(city.years),
        units=inputs.stack.units_name,
        breaks=list(inputs.breaks.years),
        recipe=asdict(recipe),
        seed=preparation.workspace.seed,
        source=_source(inputs, recipe, run.classifier),
        feature_groups=list(groups),
        feature_groups_dropped=[group for group in recipe.features.groups if group not in groups],
        shots=LabelSummary.of(inputs.shots, inputs.breaks.class_count) if inputs.shots else None,
        training_shots=_training_shots(held_out),
        not_buildings=[
            divmod(pixel, city.grid.width) for pixel in (inputs.shots.unbuilt.tolist() if inputs.shots else ())
        ],
        masked=inputs.mask is not None,
        built_share=built_share,
        classes=[
            MappedClass(index + 1, name, int(pixels), round(float(pixels / mapped), 4), round(float(area / 1e6), 4))
            for index, (name, pixels, area) in enumerate(
                zip(inputs.class_names, tally.pixels, tally.square_metres, strict=True)
            )
        ],
        assumed_shares=run.decider.city_shares.round(4).tolist(),
        far_share=round(tally.far_pixels / mapped, 4),
        mean_confidence=round(tally.confidence_sum / mapped, 4),
        cross_validation=validation,
        doubtful_shots=_doubtful_shots(run),
        clear_share_by_year=city.clear_shares.round(4).tolist(),
        trajectories=_trajectories(run),
        seconds={},
        warnings=[*skill_warnings(inputs, validation), *input_warnings(inputs, recipe), *gate_warnings(built_share)],
        run=run.key,
        files={},
        batch=None,
    )


def _training_shots(shots: HeldOut | None) -> list[tuple[int, int, int]]:
    return (
        list(zip(shots.rows.tolist(), shots.cols.tolist(), (shots.classes + 1).tolist(), strict=True)) if shots else []
    )


def _trajectories(run: Run) -> dict[str, list[list[float | None]]]:
    city, (pixels, counts) = run.preparation.city, run.preparation.sampled_counts
    return class_trajectories(
        counts, city.calibration, values_at(run.layers.classes, pixels, city.grid)[0], run.preparation.count
    )


def _source(inputs: Inputs, recipe: Recipe, classifier: Classifier) -> dict[str, Any]:
    source = inputs.source if recipe.source.use else None
    described = {
        "name": source_name(inputs, recipe),
        "simulated": recipe.source.use and not source,
        "trust": round(classifier.trust, 3) if classifier.anchor.models else None,
    }
    if source is None:
        return described
    labels = asdict(LabelSummary.of(source.labels, source.breaks.class_count))
    return described | {"years": list(source.stack.years), "breaks": list(source.breaks.years), "labels": labels}


def _fingerprints(inputs: Inputs) -> list[dict[str, str]]:
    stacks = {"city": inputs.stack, "source": inputs.source and inputs.source.stack}
    found = [(role, stack.name, stack.fingerprint) for role, stack in stacks.items() if stack]
    if inputs.shots:
        shot_files = [file for file in inputs.label_files if file.role == SHOTS]
        found += [
            (SHOTS.name, file.name, fingerprint)
            for file, fingerprint in zip(shot_files, inputs.shots.file_fingerprints, strict=True)
        ]
    read = {"mask": inputs.mask, "source labels": inputs.source and inputs.source.labels}
    found += [
        (file.role.name, file.name, content.fingerprint)
        for file in inputs.label_files
        if (content := read.get(file.role.name))
    ]
    return [{"role": role, "name": name, "fingerprint": fingerprint} for role, name, fingerprint in found]


def _doubtful_shots(run: Run) -> list[DoubtfulShot]:
    if (shots := run.held_out) is None:
        return []
    grid, probabilities = run.preparation.city.grid, smoothed_shots(shots, run.preparation.recipe.smoothing)
    east, north = reproject(*grid.to_world(shots.rows + 0.5, shots.cols + 0.5), grid.crs, DEGREES)
    return [
        DoubtfulShot(
            round(float(east[i]), 6),
            round(float(north[i]), 6),
            int(shots.rows[i]),
            int(shots.cols[i]),
            int(shots.classes[i]) + 1,
            int(np.argmax(probabilities[:, i])) + 1,
            round(float(probabilities[shots.classes[i], i]), 3),
        )
        for i in doubtful(probabilities, shots.classes, shots.weights)
    ]
