import geopandas as gpd
import numpy as np
import pytest

from bldage_map import AgeModel, open_stack
from bldage_map.assessment.suggesting import choose_places
from bldage_map.engine.survey import survey
from bldage_map.imagery.memory import stack_of
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID, TEMPERATE
from bldage_map.simulate.townscape import Cover
from tests.support import names, read, read_inputs, write_raster

BUILT, OPEN, FOREST, WATER = 1, 2, 3, 4


@pytest.fixture
def workspace():
    with AgeModel(quiet=True) as model, model.workspace() as workspace:
        yield workspace


def drawn(flags, count, seed=100):
    return np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(flags))[:count])


def found(stack, workspace, **answers):
    return survey(stack, None, workspace, **answers).mapped.read(stack.grid.window)


def place(real_data, name):
    folder = real_data / "places" / name
    return open_stack(folder / "city.tif"), read(folder / "reference.tif")


@pytest.mark.parametrize("climate", [ARID, TEMPERATE], ids=["arid", "temperate"])
@pytest.mark.parametrize("step", [1, 5])
def test_simulated_buildings_are_found_and_soil_and_crops_are_left(workspace, climate, step):
    city = simulate_city(
        range(1985, 2026, step), Breaks(), shape=(200, 200), climate=climate, built_share=0.35, seed=21
    )
    town = city.town
    mapped = found(stack_of("city", city.grid, city.years, city.counts), workspace, built=drawn(town.built, 100))
    assert mapped[town.built].mean() > 0.95
    for cover in (Cover.OPEN_LAND, Cover.CROPLAND):
        assert mapped[~town.built & (town.cover == cover)].mean() < 0.10


@pytest.mark.parametrize(("name", "limit"), [("wageningen", 0.05), ("dubai", 0.05), ("raleigh", 0.22)])
@pytest.mark.parametrize("count", [20, 100])
def test_real_places_are_found(real_data, workspace, name, limit, count):
    stack, cover = place(real_data, name)
    mapped = found(stack, workspace, built=drawn(cover == BUILT, count))
    others = [mapped[cover == kind].mean() for kind in (OPEN, FOREST, WATER) if (cover == kind).any()]
    assert (1 - mapped[cover == BUILT].mean() + np.mean(others)) / 2 < limit
    assert mapped[cover == WATER].sum() <= 0.05 * (cover == WATER).sum()


def test_physics_alone_takes_in_leafy_estates(real_data, workspace):
    stack, cover = place(real_data, "wageningen")
    mapped = found(stack, workspace)
    assert mapped[cover == BUILT].mean() > 0.85
    assert mapped[cover > BUILT].mean() < 0.1


def test_shots_from_six_districts_keep_all_of_sao_paulo(real_data, workspace):
    folder = real_data / "sao_paulo"
    inputs = read_inputs(folder / "city.tif", folder / "shots.gpkg", {"breaks": "1965,1984,1997"})
    mapped = found(inputs.stack, workspace, built=inputs.shots.pixels)
    assert mapped[read(folder / "blocks_year.tif") > 0].mean() > 0.95
    assert mapped[1310:1340, 335:360].mean() < 0.05
    assert mapped[2100:2250, 450:650].mean() < 0.05


def test_the_gains_of_eight_bit_counts_hardly_matter(real_data, workspace, tmp_path):
    stack, _ = place(real_data, "raleigh")
    gains = np.array([0.9, 0.6, 0.8, 0.5, 0.7, 0.9])[:, None, None]
    counts = np.ceil(stack.read(stack.grid.window) * gains).astype("uint8")
    dimmed = open_stack(write_raster(tmp_path / "dim.tif", counts, names(stack.years), stack.grid))
    assert (found(dimmed, workspace) == found(stack, workspace)).mean() > 0.93


def test_answers_take_grassland_off_the_map(real_data, workspace):
    stack, cover = place(real_data, "raleigh")
    shots = drawn(cover == BUILT, 100)
    before = found(stack, workspace, built=shots)
    after = found(stack, workspace, built=shots, unbuilt=drawn(before & (cover == OPEN), 40))
    assert after[cover == OPEN].mean() < before[cover == OPEN].mean() - 0.25
    assert after[cover == BUILT].mean() > 0.85


@pytest.mark.parametrize(("shots", "yards"), [(0, 3), (10, 5), (100, 25)])
def test_answers_that_look_like_buildings_leave_the_town(real_data, workspace, shots, yards):
    stack, cover = place(real_data, "dubai")
    town = cover == BUILT
    mapped = found(stack, workspace, built=drawn(town, shots), unbuilt=drawn(town, yards, seed=101))
    assert mapped[town].mean() > 0.9


def test_shots_in_a_lake_are_reported_and_do_not_map_it(city, simulated):
    lake = simulated.town.cover == Cover.WATER
    points = gpd.points_from_xy(*simulated.grid.centres(drawn(lake, 40)))
    shots = gpd.GeoDataFrame({"year": np.tile([1900, 2010], 20)}, geometry=points, crs=simulated.grid.crs)
    with AgeModel(quiet=True) as model:
        mapped = model.fit(city.city, shots).predict().age_class.to_numpy() > 0
        assert model.record.found_share < 0.3
        assert any("held-out shots were found to be built" in warning for warning in model.record.warnings)
    assert mapped[lake].mean() < 0.2


def test_the_chance_of_being_built_covers_all_seen_ground_and_bounds_confidence(mapped, simulated):
    built = read(mapped.path.with_stem("age_built"))
    is_mapped = read(mapped.path) > 0
    assert np.array_equal(built <= 100, simulated.counts.any(axis=(0, 1)))
    assert np.array_equal(is_mapped, (built >= 50) & (built <= 100))
    assert (read(mapped.path.with_stem("age_confidence")) <= built)[is_mapped].all()
    assert (built == 100).sum() == len(mapped.training_shots)
    assert mapped.found_share > 0.9


def test_a_refit_keeps_the_ground_and_equals_a_fresh_survey(city, simulated, workspace):
    stack = open_stack(city.city)
    first = survey(stack, None, workspace, built=drawn(simulated.town.built, 5))
    shots = drawn(simulated.town.built, 50)
    again = survey(stack, None, workspace, built=shots, earlier=first)
    chances = again.chance_built(stack.grid.window)
    assert again.ground is first.ground
    assert again.key != first.key
    assert not np.array_equal(chances, first.chance_built(stack.grid.window))
    assert np.array_equal(chances, survey(stack, None, workspace, built=shots).chance_built(stack.grid.window))


def test_suggest_asks_about_ground_that_the_gate_is_unsure_of(city, workspace):
    inputs = read_inputs(city.city, None, {})
    with AgeModel(quiet=True) as model:
        places, _ = choose_places(model, inputs, 40)
    chances = survey(inputs.stack, None, workspace).chance_built(inputs.stack.grid.window).ravel()[places]
    assert len(set(places)) == 40
    assert (np.abs(chances[7::8] - 0.5) <= 0.25).all()
    assert (np.delete(chances, np.s_[7::8]) >= 0.5).all()
