import pytest

from bldage_map import date_buildings
from tests.buildings.terraces import blanked, terraces


@pytest.fixture(scope="session")
def town(simulated):
    return terraces(simulated)


@pytest.fixture(scope="session")
def register(town):
    return blanked(town)


@pytest.fixture(scope="session")
def dated(city, register, tmp_path_factory):
    output = tmp_path_factory.mktemp("dated") / "dated.gpkg"
    return date_buildings(city.city, register, output=output, quiet=True)
