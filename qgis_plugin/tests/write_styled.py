"""Run by the project's Python: maps a small city, and writes a sample of that map, into a folder."""

import sys
from pathlib import Path

from bldage_map import draw_sample, map_city
from bldage_map.settings.breaks import Breaks
from bldage_map.simulate.city import simulate_city
from bldage_map.simulate.example import Example, write_city

folder = Path(sys.argv[1])
example = Example.inside(folder)
write_city(simulate_city(range(1985, 2025, 5), Breaks(), shape=(60, 60), seed=1), Breaks(), example, 10)
result = map_city(example.city, example.shots, folder / "age.tif", mask=example.truth, quiet=True)
draw_sample(result, folder / "check.gpkg", count=12)
