import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from bldage_map import map_city
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.climates import ARID
from bldage_map.simulate.example import Example, write_city
from tests.support import YEARS

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    # Not `importorskip`: torch must stay out of the process that runs LightGBM.
    if item.get_closest_marker("needs_torch") and not find_spec("torch"):
        pytest.skip('torch is not installed; add it with pip install ".[final2]"')


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["BLDAGE_MAP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("BLDAGE_MAP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"No real data in {folder}; set BLDAGE_MAP_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def simulated():
    """One block plus one pixel wide, and two blocks high."""
    return simulate_city(YEARS, Breaks(), shape=(150, 129), climate=ARID, built_share=0.6, seed=11)


@pytest.fixture(scope="session")
def city(simulated, tmp_path_factory):
    files = Example.inside(tmp_path_factory.mktemp("city"))
    write_city(simulated, Breaks(), files, 12)
    return files


@pytest.fixture(scope="session")
def mapped(city, tmp_path_factory):
    """The default map of the clean inputs."""
    return map_city(city.city, city.shots, tmp_path_factory.mktemp("mapped") / "age.tif", quiet=True)


@pytest.fixture
def age_map(mapped, tmp_path):
    """A copy of that map that a test may add to."""
    return shutil.copytree(mapped.path.parent, tmp_path / "map") / mapped.path.name
