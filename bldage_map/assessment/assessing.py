"""Compare a map with reference points: its accuracy, and its class areas corrected for error."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, replace

from bldage_map.assessment.estimates import Estimate
from bldage_map.assessment.reference import Reference, read_reference
from bldage_map.decision.validation import confusion
from bldage_map.errors import BldageError
from bldage_map.labels.inputs import REFERENCE, LabelFile, LabelInput
from bldage_map.labels.years import NoYear
from bldage_map.products.ownership import is_foreign_assessment, is_foreign_page
from bldage_map.products.publishing import claim
from bldage_map.products.report import write_report
from bldage_map.products.stored import StoredMap
from bldage_map.public import public

ASSESSMENT_FORMAT = 1


@dataclass(frozen=True)
class AssessedClass:
    name: str
    hectares_as_mapped: float
    hectares: Estimate
    share: Estimate
    users_accuracy: Estimate
    producers_accuracy: Estimate


@dataclass(frozen=True)
class Assessment:
    """The last of `classes` is "not a building". `confusion` counts points, with a row for each mapped class."""

    run: str
    reference: str
    random_sample: bool
    points: int
    non_response: int
    left_out: dict[str, int]
    overall_accuracy: Estimate
    classes: list[AssessedClass]
    confusion: list[list[int]]
    true_class_given_mapped: list[list[float]]
    warnings: list[str]


@public()
def assess(
    age_map: str | os.PathLike[str],
    reference: LabelInput,
    *,
    year_field: str | None = None,
    layer: str | None = None,
    reference_crs: str | None = None,
    x_field: str | None = None,
    y_field: str | None = None,
) -> Assessment:
    """The result is also saved beside the map, where its report and `summarise` pick it up."""
    stored, file = (
        StoredMap.open(age_map),
        LabelFile(reference, REFERENCE, year_field, layer, reference_crs, x_field, y_field),
    )
    result = _assessment(read_reference(file, stored), stored, file.name)
    problem = _save(result, stored, file)
    return replace(result, warnings=[*result.warnings, problem]) if problem else result


def _assessment(reference: Reference, stored: StoredMap, name: str) -> Assessment:
    sample, count = reference.sample, stored.breaks.count
    classes = [
        AssessedClass(
            label,
            float(hectares),
            sample.area(i),
            sample.share(i),
            sample.users_accuracy(i),
            sample.producers_accuracy(i),
        )
        for i, (label, hectares) in enumerate(
            zip([*stored.names, NoYear.NOT_A_BUILDING.value], [*stored.class_sizes()[1], 0], strict=True)
        )
    ]
    # A class that the sample never met is left as mapped.
    truly = [
        [float(i == j) if (p := sample.true_given_mapped(j, i).value) is None else p for j in range(count)]
        for i in range(count)
    ]
    return Assessment(
        stored.run,
        name,
        reference.is_random,
        len(sample.truth),
        reference.non_response,
        reference.left_out,
        sample.overall_accuracy(),
        classes,
        confusion(sample.mapped, sample.truth, count + 1).tolist(),
        truly,
        reference.warnings,
    )


def _save(result: Assessment, stored: StoredMap, file: LabelFile) -> str | None:
    """Returns why it was not saved, if so."""
    files, content = stored.files, {"format": ASSESSMENT_FORMAT} | asdict(result)
    if not result.random_sample and (stored.assessment or {}).get("random_sample"):
        return "The assessment from a random sample stays the one in the report and in `summarise`."
    try:
        with claim(
            [files.assessment, files.report], filter(None, [file.path]), True, lock_as=files.classes
        ) as publication:
            if (record := stored.record) is None:
                return "The map was replaced during the assessment, which was not saved."
            if is_foreign_assessment(files.assessment) or is_foreign_page(files.report):
                foreign = files.report if is_foreign_page(files.report) else files.assessment
                return f"The assessment was not saved: bldage-map did not write {foreign}. Move it away, and run again."
            publication.aside(files.assessment).write_text(json.dumps(content, indent=1) + "\n", "utf-8")
            write_report(publication.aside(files.report), stored, record, content)
            publication.publish()
    except BldageError as error:
        return f"The assessment was not saved beside the map. {str(error).partition('. ')[0]}."
    return None
