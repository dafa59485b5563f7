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
from bldage_map.products.stored import StoredMap, adjusts_areas
from bldage_map.public import public
from bldage_map.settings.files import REFERENCE, LabelFile
from bldage_map.settings.keywords import LabelInput

ASSESSMENT_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class AssessedClass:
    """How well one class is mapped, and how large it truly is.

    Attributes
    ----------
    name : str
        The class's years, or "not a building".
    hectares_as_mapped : float
        Its area, counted on the map.
    hectares, share : Estimate
        Its area and its share of the mapped area, corrected for error. Only a random sample gives the city's.
    users_accuracy : Estimate
        How much of what is mapped as the class truly belongs to it.
    producers_accuracy : Estimate
        How much of the true class is mapped as it.
    """

    name: str
    hectares_as_mapped: float
    hectares: Estimate
    share: Estimate
    users_accuracy: Estimate
    producers_accuracy: Estimate

    def __repr__(self) -> str:
        return f"<AssessedClass {self.name}: user's accuracy {self.users_accuracy}>"


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """A map's accuracy and corrected class areas, as `assess` returns them.

    Attributes
    ----------
    run : str
        The run that made the map.
    reference : str
        The name of the reference file.
    random_sample : bool
        Whether the points came from `draw_sample`. If not, the figures may be biased.
    points : int
        The points used.
    non_response : int
        The points that are blank, unknown or deleted.
    left_out : dict of str to int
        The other unused points, by reason.
    overall_accuracy : Estimate
        The share of the mapped area that has the right class.
    classes : list of AssessedClass
        From oldest to newest, and then "not a building".
    confusion : list of list of int
        Points, with a row for each mapped class and a column for each true one.
    true_class_given_mapped : list of list of float
        For each mapped age class, the share of its area that truly has each age class.
    warnings : list of str
        What limits the figures, or kept them from being saved.
    spanning_classes : int
        The points whose answer spans a class break.
    boundary : str or None
        The name of the area that the sample was limited to. The figures are then that area's.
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
    boundary: str | None

    def __repr__(self) -> str:
        kind = "random" if self.random_sample else "non-random"
        return f"<Assessment from {self.points:,} {kind} points: overall accuracy {self.overall_accuracy}>"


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
    geometry_field: str | None = None,
    save: bool = True,
) -> Assessment:
    """Measure a map's accuracy, and correct its class areas for error.

    Parameters
    ----------
    age_map : path or MapResult
        The class raster of a run, with that run's other files beside it.
    reference : path, GeoDataFrame or DataArray
        A labelled sample from `draw_sample`. Other labels give an accuracy, but adjust no areas.
    year_field, layer : str, optional
        The field that holds the years, and the layer, if the file has several.
    reference_crs : str, optional
        The reference's CRS, if the file does not say.
    x_field, y_field, geometry_field : str, optional
        The coordinate fields of a table, or its field of geometries.
    save : bool, default True
        Save the result beside the map, where its report and `summarise` pick it up. If false, nothing is written.

    Returns
    -------
    Assessment
        The figures, with 95% intervals.
    """
    keywords = {
        "year_field": year_field,
        "layer": layer,
        "reference_crs": reference_crs,
        "x_field": x_field,
        "y_field": y_field,
        "geometry_field": geometry_field,
    }
    file = LabelFile.of(reference, REFERENCE, keywords)
    stored = StoredMap.open(age_map)
    result = _estimate(read_reference(file, stored), stored, file.name)
    if not save:
        return result
    problem = _save(result, stored, file)
    if problem:
        return replace(result, warnings=[*result.warnings, problem])
    return result


def _estimate(reference: Reference, stored: StoredMap, reference_name: str) -> Assessment:
    sample = reference.sample
    class_count = stored.breaks.class_count
    names = [*stored.names, NoYear.NOT_A_BUILDING.value]
    hectares = [*reference.hectares_as_mapped, 0]
    classes = [
        AssessedClass(
            name=name,
            hectares_as_mapped=float(hectares[index]),
            hectares=sample.area(index),
            share=sample.share(index),
            users_accuracy=sample.users_accuracy(index),
            # Without points on a class, or on unmapped ground, the sample cannot say how much of it the map finds.
            producers_accuracy=sample.producers_accuracy(index) if index in sample.mapped else Estimate(),
        )
        for index, name in enumerate(names)
    ]
    return Assessment(
        run=stored.run,
        reference=reference_name,
        random_sample=reference.is_random,
        points=len(sample.truth),
        non_response=reference.non_response,
        left_out=reference.left_out,
        overall_accuracy=sample.overall_accuracy(),
        classes=classes,
        confusion=sample.confusion().tolist(),
        true_class_given_mapped=[
            sample.true_given_mapped(index)[:class_count].tolist() for index in range(class_count)
        ],
        warnings=reference.warnings,
        spanning_classes=reference.spanning_classes,
        boundary=reference.boundary,
    )


def _save(result: Assessment, stored: StoredMap, file: LabelFile) -> str | None:
    """Returns why it was not saved, if so."""
    files = stored.files
    content = {"format": ASSESSMENT_FORMAT} | asdict(result)
    earlier = stored.assessment
    if earlier and earlier.get("random_sample") and not result.random_sample:
        return "The assessment from a random sample stays the one in the report and in `summarise`."
    if earlier and adjusts_areas(earlier) and result.boundary:
        return "The assessment of the whole map stays the one in the report and in `summarise`."
    inputs = [file.path] if file.path else []
    try:
        with claim([files.assessment, files.report], inputs, overwrite=True, lock_as=files.classes) as publication:
            record = stored.record
            if record is None:
                return "The map was replaced during the assessment, which was not saved."
            if is_foreign_assessment(files.assessment) or is_foreign_page(files.report):
                foreign = files.report if is_foreign_page(files.report) else files.assessment
                return f"The assessment was not saved: bldage-map did not write {foreign}. Move it away, and run again."
            publication.aside(files.assessment).write_text(json.dumps(content, indent=1) + "\n", "utf-8")
            write_report(publication.aside(files.report), stored, record, content)
            publication.publish()
    except BldageError as error:
        cause, _, _remedy = str(error).partition(". ")
        return f"The assessment was not saved beside the map. {cause}."
    return None
