"""Compare a map with reference points: its accuracy, and its class areas corrected for error."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, replace

from bldage_map.assessment.estimates import Estimate
from bldage_map.assessment.reference import Reference, read_reference
from bldage_map.errors import BldageError
from bldage_map.labels.years import NoYear
from bldage_map.products.ownership import is_foreign_assessment, is_foreign_page
from bldage_map.products.publishing import claim
from bldage_map.products.report import write_report
from bldage_map.products.stored import StoredMap
from bldage_map.public import public
from bldage_map.settings.files import REFERENCE, LabelFile
from bldage_map.settings.keywords import LabelInput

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
    """The last of `classes` is "not a building". `confusion` counts points, with a row for each mapped class.

    The classes' `hectares` and `share` estimate the city's only if `random_sample` is true.
    """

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
    spanning_classes: int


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
        LabelFile(
            data=reference,
            role=REFERENCE,
            year_field=year_field,
            layer=layer,
            crs=reference_crs,
            x_field=x_field,
            y_field=y_field,
        ),
    )
    result = _assessment(read_reference(file, stored), stored, file.name)
    problem = _save(result, stored, file)
    return replace(result, warnings=[*result.warnings, problem]) if problem else result


def _assessment(reference: Reference, stored: StoredMap, name: str) -> Assessment:
    sample = reference.sample
    count = stored.breaks.class_count
    names = [*stored.names, NoYear.NOT_A_BUILDING.value]
    hectares = [*stored.class_sizes().hectares, 0]
    classes = [
        AssessedClass(
            name=names[index],
            hectares_as_mapped=float(hectares[index]),
            hectares=sample.area(index),
            share=sample.share(index),
            users_accuracy=sample.users_accuracy(index),
            # Without points on a class, or on unmapped ground, the sample cannot say how much of it the map finds.
            producers_accuracy=sample.producers_accuracy(index) if index in sample.mapped else Estimate(),
        )
        for index in range(count + 1)
    ]
    return Assessment(
        run=stored.run,
        reference=name,
        random_sample=reference.is_random,
        points=len(sample.truth),
        non_response=reference.non_response,
        left_out=reference.left_out,
        overall_accuracy=sample.overall_accuracy(),
        classes=classes,
        confusion=sample.confusion().tolist(),
        true_class_given_mapped=[sample.true_given_mapped(index)[:count].tolist() for index in range(count)],
        warnings=reference.warnings,
        spanning_classes=reference.spanning_classes,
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
