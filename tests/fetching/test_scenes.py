import datetime
import json

import pytest
import shapely

from bldage_map import InputError, fetch
from bldage_map.fetching.area import Area
from bldage_map.fetching.catalogue import search
from bldage_map.fetching.planning import make_plan
from bldage_map.fetching.scenes import choose_scenes, parse_item
from bldage_map.fetching.settings import FetchSettings, last_complete_year
from bldage_map.imagery.composite import growing_season
from bldage_map.progress import Reporter
from bldage_map.settings.lists import WHOLE_YEAR
from tests.fetching.archive import make_item, save_items

AREA = Area.of_bbox("5.5,52,6.5,52.5")
WHOLE, WEST, EAST = shapely.box(5, 51, 7, 53), shapely.box(5, 51, 6.1, 53), shapely.box(5.9, 51, 7, 53)


def scene(satellite, year, month, cloud, footprint=WHOLE, **more):
    return parse_item(
        make_item(satellite, datetime.date(year, month, 1), more.pop("path", 198), footprint, cloud, **more), str
    )


def chosen(scenes, per_year=2):
    return sorted(scenes.index(found) for found in choose_scenes(scenes, AREA.probes(), growing_season(52), per_year))


def test_the_clearest_scenes_of_the_season_win():
    assert chosen([scene(5, 1990, 1, 0), scene(5, 1990, 6, 20), scene(5, 1990, 7, 70), scene(5, 1990, 8, 5)]) == [1, 3]


def test_every_part_gets_its_scenes_however_clear_another_path_is():
    west = [scene(5, 1990, month, month, WEST) for month in (5, 6, 7, 8)]
    assert chosen([*west, *(scene(5, 1990, month, 50 + month, EAST, path=197) for month in (5, 6, 7))]) == [0, 1, 4, 5]


def test_landsat_7s_stripes_and_drift_rank_like_cloud():
    assert chosen([scene(7, 2002, 6, 0), scene(5, 2002, 7, 10)], per_year=1) == [0]
    assert chosen([scene(7, 2008, 6, 0), scene(5, 2008, 7, 10)], per_year=1) == [1]
    assert chosen([scene(7, 2015, 6, 0), scene(8, 2015, 7, 40)], per_year=1) == [0]
    assert chosen([scene(7, 2019, 6, 0), scene(8, 2019, 7, 40)], per_year=1) == [1]


def test_a_cloudy_winter_scene_does_not_shut_out_a_striped_summer():
    summer = [scene(7, 2008, month, month) for month in range(5, 10)]
    assert chosen([scene(5, 2008, 12, 58), *summer], per_year=4) == [1, 2, 3, 4]


def test_tier_2_and_landsat_8s_first_weeks_are_left_out():
    assert scene(5, 1990, 6, 0, tier="T2") is scene(8, 2013, 4, 0) is None


def test_real_items_of_three_makers(real_data):
    def parsed(name):
        return parse_item(json.loads((real_data / "stac" / f"{name}.json").read_text()), str)

    look = parsed("LE07_L2SP_044033_20210329_20210424_02_T1_SR")
    assert (look.sensor, look.crs, look.is_striped) == ("etm", "EPSG:32610", True)
    assert look.hrefs["nir"].startswith("s3://usgs-landsat/") and look.hrefs["nir"].endswith("SR_B4.TIF")
    assert parsed("LC08_L2SP_047027_20201204_02_T1").hrefs["nir"].endswith("SR_B5.TIF")
    assert parsed("LT05_L2SP_010067_19860424_02_T2") is None
    found = search(
        str(real_data / "stac/planetary_computer_items.json"),
        Area.of_bbox("148.5,-42.8,149.3,-40.5"),
        [2024],
        Reporter(),
    )
    assert [scene.id[10:16] for scene in found] == ["089090", "089089"]


def test_tasks_follow_tiles_and_years_however_many_scenes_there_are(tmp_path):
    def tasks(count):
        dates = [datetime.date(2000 + i % 3, 1, 1) + datetime.timedelta(i // 6) for i in range(count)]
        items = [make_item(5, date, 197 + i % 2, WHOLE) for i, date in enumerate(dates)]
        settings = FetchSettings.of(
            {"bbox": "5.5,52,6.5,52.5", "catalog": save_items(tmp_path / "items.json", items), "years": "2000-2002"}
        )
        plan = make_plan(settings, [], None, Reporter())
        assert max(len(plan.scenes_on(*task)) for task in plan.tasks) <= 4
        return len(plan.tasks), len(plan.tiles)

    assert tasks(1500) == tasks(6) == (3 * tasks(6)[1], tasks(6)[1])


@pytest.mark.parametrize(
    ("season", "today", "year"),
    [(growing_season(52), "2026-11-01", 2026), (WHOLE_YEAR, "2027-01-31", 2025), (WHOLE_YEAR, "2027-02-01", 2026)],
)
def test_the_last_complete_season(season, today, year):
    assert last_complete_year(season, datetime.date.fromisoformat(today)) == year


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bbox": "-10,35,30,60"}, "limit is 300 km"),
        ({"bbox": "6,52,5,53"}, "west,south,east,north in that order"),
        ({"bbox": "120000,480000,130000,490000"}, "not in degrees"),
        ({"bbox": "4,52"}, "Cannot read the box"),
        ({"bbox": None}, "either `bbox` or `boundary`"),
        ({"bbox": "52,5.5,52.5,6"}, "no usable Tier 1.*longitude comes first"),
        ({"years": "1975-1990"}, "years from 1982"),
        ({"scenes_per_year": 0}, "`scenes_per_year` is 0"),
        ({"catalog": "earthsearch"}, "Did you mean 'earth-search'"),
        ({"catalog": __file__}, "does not hold STAC items"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(tmp_path, options, message):
    catalog = save_items(tmp_path / "items.json", [make_item(5, datetime.date(1990, 6, 1), 198, WHOLE)])
    with pytest.raises(InputError, match=message):
        fetch(tmp_path / "city.tif", **{"bbox": "5.5,52,6,52.5", "catalog": catalog} | options)
    assert list(tmp_path.iterdir()) == [catalog]
