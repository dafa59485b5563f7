from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bldage_map import AgeModel
from bldage_map.buildings.calibration import Calibration
from bldage_map.buildings.estimating import prepare_lessons, teachers
from bldage_map.buildings.gaps import Gaps
from bldage_map.buildings.imagery import Imagery
from bldage_map.buildings.outlines import Form, Outlines
from bldage_map.buildings.register import read_register
from bldage_map.buildings.timeline import Timeline
from bldage_map.estimators.years.scale import YearRanges
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.files import BUILDINGS, LabelFile
from bldage_map.settings.inputs import InputFiles

UTM = "EPSG:32631"


@pytest.mark.parametrize("kind", ["scattered", "areas"])
def test_a_buildings_own_year_cannot_reach_its_features(city, register, kind):
    with AgeModel(quiet=True) as model, model.workspace() as workspace:
        inputs = model.read(InputFiles.of(city.city, None, {}))
        sites = read_register(LabelFile.of(register, BUILDINGS), [], [], inputs.stack.grid, model.breaks, 2020).sites
        known = teachers(sites, seed=0)
        centres = sites.outlines.centres
        gaps = Gaps.of(centres[known], centres[~sites.is_dated], seed=0)
        hiding = getattr(gaps, kind)
        imagery = Imagery.survey(sites, inputs, model, workspace)
        # The pixel model's shots are the first dated building of each pixel.
        _, shots = np.unique(sites.pixels[known], return_index=True)
        place = shots[0]
        building = known[[place]]

        def features(changed, year):
            years = sites.year_low.copy()
            years[changed] = year
            given = replace(imagery, sites=replace(sites, year_low=years, year_high=years))
            viewpoint = prepare_lessons(given, known, gaps).viewpoint(hiding, hiding.folds[place])
            evidence = viewpoint.evidence(building, hiding.radii[[place]])
            assert building not in evidence.candidates
            return np.concatenate([evidence.table.ravel(), evidence.pairs.ravel()])

        as_old = features(building, 1931)
        assert np.array_equal(as_old, features(building, 2011), equal_nan=True)
        # The other years of its fold reach it as its neighbours', unless whole areas are hidden.
        own_fold = known[hiding.folds == hiding.folds[place]]
        assert np.array_equal(as_old, features(own_fold, 2011), equal_nan=True) == (kind == "areas")


@given(st.floats(3, 9), st.floats(10, 40), st.floats(0, 20), st.floats(0, 360))
def test_boxes_keep_their_sizes_and_their_gap_however_they_are_turned(width, length, gap, degrees):
    pair = [shapely.box(west, 0, west + width, length) for west in (0, width + gap)]
    turned = [shapely.affinity.rotate(box, degrees, origin=(0, 0)) for box in pair]
    outlines = Outlines.measure(np.array([shapely.affinity.translate(box, 5e5, 6e6) for box in turned]), UTM, UTM)
    sizes = np.exp(outlines.forms[0, [Form.LOG_WIDTH, Form.LOG_LENGTH]])
    assert sizes == pytest.approx([width, length], abs=0.11)
    assert outlines.placing(np.array([0]), np.array([[1]]))["gap"].item() == pytest.approx(gap, abs=0.11)


def test_where_whole_streets_are_blank_known_years_are_hidden_from_their_own_street():
    streets = np.random.default_rng(0).uniform(0, 3000, (400, 1, 2))
    houses = streets + np.array([[0, 0], [5, 0], [10, 0]])
    by_street = Gaps.of(houses[:200].reshape(-1, 2), houses[200:].reshape(-1, 2), seed=0)
    by_house = Gaps.of(houses[:, :2].reshape(-1, 2), houses[:, 2], seed=0)
    assert np.median(by_street.scattered.radii) > 10
    assert by_house.scattered.radii.max() < 5
    assert not by_house.in_blank_area.any()


@pytest.mark.parametrize("claimed_spread", [0.5, 2])
def test_calibration_widens_and_narrows_ranges_until_four_in_five_hold(claimed_spread):
    years = np.random.default_rng(0).normal(1960, 15, 4000).round()
    sites = np.arange(len(years))
    timeline = Timeline.of(YearRanges(low=years, high=years), sites, Breaks(), 2020)
    claimed = timeline.bells(np.full(len(years), 1960), np.full(len(years), claimed_spread))
    calibration = Calibration.fit(claimed[::2], sites[::2], timeline)
    calibrated = calibration.apply(claimed[1::2])
    low, _, high = timeline.quantiles(calibrated, calibration.levels)
    assert np.mean((low <= years[1::2]) & (years[1::2] <= high)) == pytest.approx(0.8, abs=0.04)
    assert timeline.by_class(calibrated)[0, 0] == pytest.approx(np.mean(years <= 1945), abs=0.04)
