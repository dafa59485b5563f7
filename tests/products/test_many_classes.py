import base64
import re

import numpy as np
import pytest
from rasterio.io import MemoryFile

from bldage_map import map_city
from tests.support import read


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_report_shows_all_of_sixteen_classes(city, tmp_path):
    result = map_city(city.city, city.shots, tmp_path / "age.tif", breaks=range(1930, 2005, 5), quiet=True)
    classes = read(result.path)
    assert classes.max() == 16
    picture = re.search(r"data:image/png;base64,([\w+/=]+)", (tmp_path / "age.html").read_text("utf-8"))[1]
    with MemoryFile(base64.b64decode(picture)) as file, file.open() as shown:
        np.testing.assert_array_equal(shown.read(1), classes.squeeze())
