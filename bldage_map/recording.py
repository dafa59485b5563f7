"""Say what a fit is working on, put what it found into its record, and let that record travel with its Dataset."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bldage_map.arrays import Probabilities
from bldage_map.decision.city_rule import CityRule, RuleSample, smoothed_shots
from bldage_map.decision.rule import reweighted, weights_for
from bldage_map.decision.validation import check_years, cross_validate, doubtful
from bldage_map.engine.decide import AgeMap
from bldage_map.engine.feature_space import FeatureSpace
from bldage_map.estimators.anchor import Anchor
from bldage_map.estimators.folds import evidence_weights
from bldage_map.estimators.shots import HeldOut
from bldage_map.features.trajectories import class_trajectories
from bldage_map.grid import DEGREES, Grid, reproject
from bldage_map.inputs.checks import gate_warnings, input_warnings, skill_warnings
from bldage_map.inputs.reading import Inputs
from bldage_map.products.outlines import boundary_outlines
from bldage_map.products.record import (
    COMPUTING_ENCODING,
    CRS_ATTRIBUTE,
    INPUTS_ENCODING,
    RECORD_ATTRIBUTE,
    SHAPE_ATTRIBUTE,
    TRANSFORM_ATTRIBUTE,
    DoubtfulShot,
    FitRecord,
    LabelSummary,
)
from bldage_map.progress import Reporter
from bldage_map.recipes import Recipe
from bldage_map.settings.computing import Computing
from bldage_map.variables import CLASS_DIMENSION
from bldage_map.version import VERSION

if TYPE_CHECKING:
    import xarray as xr

SIMULATED_SOURCE = "the built-in simulated reference city"


def source_name(inputs: Inputs, recipe: Recipe) -> str:
    if not recipe.source.use:
        return "none"
    return inputs.source.stack.name if inputs.source else SIMULATED_SOURCE


def announce(inputs: Inputs, recipe: Recipe, reporter: Reporter) -> None:
    stack = inputs.stack
    size = f"{stack.own_grid.width:,} x {stack.own_grid.height:,} pixels"
    if stack.grid != stack.own_grid:
        size += f" (averaged to {stack.grid.pixel_area() ** 0.5:.0f} m, as Landsat holds nothing finer)"
    years = f"{len(stack.years)} years from {stack.years[0]} to {stack.years[-1]}"
    reporter.note(f"Imagery: {size}, {years}, {stack.units_name}")
    if inputs.shots:
        reporter.note(f"Shots:   {inputs.shots.read_from}")
    reporter.note(f"Breaks:  {inputs.breaks}")
    source = inputs.source if recipe.source.use else None
    detail = f" ({source.labels.read_from}; breaks {source.breaks})" if source else ""
    reporter.note(f"Source:  {source_name(inputs, recipe)}{detail}")


def record_fit(
    age_map: AgeMap,
    sample: RuleSample,
    space: FeatureSpace,
    inputs: Inputs,
    recipe: Recipe,
    *,
    seconds: Mapping[str, float],
    run: str,
) -> FitRecord:
    city = space.featuriser.city
    groups = space.featuriser.layout.groups
    classifier = age_map.probabilities.classifier
    held_out = classifier.held_out
    validation = None
    year_check = None
    doubtful_shots = []
    if held_out:
        # A shot whose range spans classes cannot show that a class is right or wrong.
        classed = held_out.where(~held_out.spans_classes)
        probabilities = smoothed_shots(held_out, age_map.rule.smoothing)[:, ~held_out.spans_classes]
        validation = cross_validate(probabilities, classed.classes, classed.weights)
        doubtful_shots = _doubtful_shots(classed, probabilities, city.grid)
        as_in_city = evidence_weights(held_out.classes, held_out.weights, age_map.rule.local_shares.among_shots)
        year_check = check_years(age_map.rule.held_out_years(held_out), held_out.ranges, as_in_city)
    built_share = None if inputs.mask else round(city.mapped_pixels / city.seen_pixels, 4)
    unbuilt = inputs.shots.unbuilt.tolist() if inputs.shots else []
    return FitRecord(
        version=VERSION,
        inputs=_fingerprints(inputs),
        years=list(city.years),
        units=inputs.stack.units_name,
        breaks=list(inputs.breaks.years),
        recipe=recipe.to_table(),
        seed=space.training.seed,
        source=_source(inputs, recipe, classifier.anchor),
        feature_groups=list(groups),
        feature_groups_dropped=[group for group in recipe.features.groups if group not in groups],
        shots=LabelSummary.of(inputs.shots, inputs.breaks.class_count) if inputs.shots else None,
        training_shots=_training_shots(held_out) if held_out else [],
        not_buildings=[divmod(pixel, city.grid.width) for pixel in unbuilt],
        masked=inputs.mask is not None,
        built_share=built_share,
        found_share=None if city.found_share is None else round(city.found_share, 3),
        assumed_shares=age_map.rule.city_shares.round(4).tolist(),
        probability_weights=_probability_weights(age_map.rule, sample),
        cross_validation=validation,
        year_check=year_check,
        learnt_share=None if classifier.learnt_share is None else round(classifier.learnt_share, 3),
        doubtful_shots=doubtful_shots,
        clear_share_by_year=city.clear_shares.round(4).tolist(),
        trajectories=_trajectories(age_map, sample, space),
        seconds=dict(seconds),
        warnings=[
            *skill_warnings(inputs, validation),
            *input_warnings(inputs, recipe),
            *gate_warnings(built_share, city.found_share),
        ],
        run=run,
        outlines=boundary_outlines(inputs.boundary, city.grid, inputs.stack.own_grid) if inputs.boundary else None,
    )


def attach_record(result: xr.Dataset, record: FitRecord, inputs: Inputs, computing: Computing) -> xr.Dataset:
    """Give a Dataset what `write_map` needs. Its attributes are plain, so that it can be saved as NetCDF or Zarr."""
    grid = inputs.stack.own_grid
    result.attrs[CRS_ATTRIBUTE] = grid.crs
    result.attrs[TRANSFORM_ATTRIBUTE] = list(grid.transform[:6])
    result.attrs[SHAPE_ATTRIBUTE] = list(grid.window.shape)
    result.attrs[RECORD_ATTRIBUTE] = record.to_json()
    # A Dataset's own encoding does not survive `where`; a coordinate's does.
    result[CLASS_DIMENSION].encoding[COMPUTING_ENCODING] = computing
    result[CLASS_DIMENSION].encoding[INPUTS_ENCODING] = [path.absolute() for path in inputs.paths]
    return result


def _probability_weights(rule: CityRule, sample: RuleSample) -> list[float]:
    """A rule with class weights of its own leaves probabilities that favour rare classes. These weights undo that."""
    if rule.class_weights is None:
        return [1.0] * len(rule.city_shares)
    stored = reweighted(sample.probabilities, rule.class_weights)
    return [float(f"{weight:.4g}") for weight in weights_for(rule.city_shares, stored)]


def _training_shots(shots: HeldOut) -> list[tuple[int, int, int]]:
    return list(zip(shots.rows.tolist(), shots.cols.tolist(), (shots.classes + 1).tolist(), strict=True))


def _trajectories(age_map: AgeMap, sample: RuleSample, space: FeatureSpace) -> dict[str, list[list[float | None]]]:
    """The rule's sample and the city's are chosen by one hash, so they have most of the smaller one in common."""
    ruled_pixels = sample.rows * age_map.grid.width + sample.cols
    _, in_rule, in_city = np.intersect1d(ruled_pixels, space.sample_pixels, assume_unique=True, return_indices=True)
    classes = age_map.rule.classify(sample)[in_rule]
    calibration = space.featuriser.city.calibration
    return class_trajectories(space.sample_counts[..., in_city], calibration, classes, age_map.class_count)


def _source(inputs: Inputs, recipe: Recipe, anchor: Anchor) -> dict[str, Any]:
    source = inputs.source if recipe.source.use else None
    described = {
        "name": source_name(inputs, recipe),
        "simulated": recipe.source.use and not source,
        "trust": round(anchor.trust, 3) if anchor.models else None,
    }
    if source is None:
        return described
    labels = asdict(LabelSummary.of(source.labels, source.breaks.class_count))
    return described | {"years": list(source.stack.years), "breaks": list(source.breaks.years), "labels": labels}


def _fingerprints(inputs: Inputs) -> list[dict[str, str]]:
    files = inputs.files
    found = [("city", inputs.stack.name, inputs.stack.fingerprint)]
    if inputs.source:
        found.append(("source", inputs.source.stack.name, inputs.source.stack.fingerprint))
    if inputs.shots:
        pairs = zip(files.shots, inputs.shots.file_fingerprints, strict=False)
        found += [(file.role.name, file.name, fingerprint) for file, fingerprint in pairs]
    if inputs.mask and files.mask:
        found.append((files.mask.role.name, files.mask.name, inputs.mask.fingerprint))
    if inputs.boundary and files.boundary:
        found.append((files.boundary.role.name, files.boundary.name, inputs.boundary.fingerprint))
    if inputs.source and files.source:
        found.append((files.source.labels.role.name, files.source.labels.name, inputs.source.labels.fingerprint))
    return [{"role": role, "name": name, "fingerprint": fingerprint} for role, name, fingerprint in found]


def _doubtful_shots(shots: HeldOut, probabilities: Probabilities, grid: Grid) -> list[DoubtfulShot]:
    longitudes, latitudes = reproject(*grid.to_world(shots.rows + 0.5, shots.cols + 0.5), grid.crs, DEGREES)
    return [
        DoubtfulShot(
            longitude=round(float(longitudes[shot]), 6),
            latitude=round(float(latitudes[shot]), 6),
            row=int(shots.rows[shot]),
            col=int(shots.cols[shot]),
            labelled=int(shots.classes[shot]) + 1,
            suggested=int(np.argmax(probabilities[:, shot])) + 1,
            probability_of_label=round(float(probabilities[shots.classes[shot], shot]), 3),
        )
        for shot in doubtful(probabilities, shots.classes, shots.weights)
    ]
