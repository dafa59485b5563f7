import datetime
import json
import logging
import subprocess
import warnings

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from pyproj import Transformer

from bldage_map import BldageError, InputError, fetch, open_stack, run_batch
from bldage_map.errors import CancelledError
from bldage_map.fetching import access, catalogue, loading
from bldage_map.settings.breaks import Breaks
from tests.fetching.archive import ASSETS, make_archive, save_items, serve_stac
from tests.servers import serve_files
from tests.support import command, read, run, wait_until

SATELLITES = {1986: 5, 1995: 5, 2002: 7, 2012: 7, 2020: 8}
YEARS = ",".join(map(str, SATELLITES))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return make_archive(tmp_path_factory.mktemp("archive"), SATELLITES)


@pytest.fixture(scope="module")
def expected(archive, tmp_path_factory):
    """The stack from a saved file of items with local assets."""
    catalog = save_items(archive.folder / "items.json", archive.items)
    return fetch(
        tmp_path_factory.mktemp("local") / "city.tif", bbox=archive.bbox, catalog=catalog, years=YEARS, quiet=True
    )


@pytest.fixture
def server(archive, tmp_path, monkeypatch):
    """The scenes over HTTP, with `server.fetch` to read them."""
    monkeypatch.setattr(access, "BACKOFF_SECONDS", 0.01)
    monkeypatch.setitem(loading._GDAL_SETTINGS, "GDAL_HTTP_RETRY_DELAY", 0.01)
    with serve_files(archive.folder) as server:
        server.catalog = save_items(tmp_path / "remote.json", archive.served_from(server.url))
        defaults = {"bbox": archive.bbox, "catalog": server.catalog, "years": YEARS, "quiet": True}
        server.fetch = lambda **options: fetch(tmp_path / "city.tif", **defaults | options)
        yield server


def same(first, second):
    return np.array_equal(read(first, None), read(second, None))


def years_read(server):
    return {int(path.split("_")[3][:4]) for path in server.requests}


def test_composites_equal_values_computed_independently(archive, expected):
    with rasterio.open(expected.path) as raster:
        assert (raster.transform.c % 30, raster.transform.f % 30, raster.nodata, raster.profile["tiled"]) == (
            15,
            15,
            0,
            True,
        )
        assert (raster.descriptions[3], raster.scales[0], raster.offsets[0]) == ("1986_nir", 0.0000275, -0.2)
        found, crs = raster.read().reshape(5, 6, -1), raster.crs
        x, y = raster.xy(*np.indices(raster.shape).reshape(2, -1))
    inside = shapely.contains_xy(
        shapely.box(*archive.bbox), *Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    )
    for index, year in enumerate(expected.years):
        views, unsaturated = [], []
        for name in year.scenes:
            with rasterio.open(archive.folder / f"landsat-c2/{name}_blue.TIF") as scene:
                rows, cols = rasterio.transform.rowcol(
                    scene.transform, *Transformer.from_crs(crs, scene.crs, always_xy=True).transform(x, y)
                )
            *bands, qa, saturated = (
                read(archive.folder / f"landsat-c2/{name}_{asset}.TIF")[rows, cols] for asset in ASSETS
            )
            views.append(np.where(qa == 64, bands, np.nan))
            # The archive flags band 1, which is not one of OLI's six.
            unsaturated.append((qa == 64) & ((saturated == 0) | name.startswith("LC08")))
        views = np.where((unsaturated | ~np.any(unsaturated, axis=0))[:, None], views, np.nan)
        with warnings.catch_warnings(action="ignore"):
            summer = np.nanmedian(
                [view for view, name in zip(views, year.scenes, strict=True) if name[21:23] != "02"], axis=0
            )
            median = np.nan_to_num(np.ceil(np.where(np.isnan(summer), np.nanmedian(views, axis=0), summer)))
        assert np.array_equal(found[index][:, inside], median[:, inside])
        assert len(year.scenes) == 6
        assert year.clear_share == pytest.approx((median[0, inside] > 0).mean(), abs=0.02)
    assert open_stack(expected.path).sensors == ("tm", "tm", "etm", "etm", "oli")


def test_fetch_from_a_stac_api_then_map(archive, expected, server, tmp_path, monkeypatch):
    gpd.GeoDataFrame(geometry=[shapely.box(*archive.bbox)], crs=4326).to_file(tmp_path / "city.gpkg")
    years = archive.city.town.year.ravel()
    pixels = np.flatnonzero(years)[::40]
    gpd.GeoDataFrame(
        {"year": years[pixels]}, geometry=gpd.points_from_xy(*archive.grid.centres(pixels)), crs=32631
    ).to_file(tmp_path / "shots.gpkg")
    with serve_stac(server.catalog) as api:
        arguments = ("fetch", "--boundary", "city.gpkg", "--catalog", api, "--years", f"{YEARS},2021", "-o", "city.tif")
        planned = run(*arguments, "--dry-run", cwd=tmp_path)
        assert "Would read 30 scenes" in planned.stdout and not server.requests and not (tmp_path / "city.tif").exists()
        assert "usable scene: 2021" in run(*arguments, cwd=tmp_path).stderr
        monkeypatch.setattr(catalogue, "_FULL_PAGE_ITEMS", 4)
        assert (
            fetch(tmp_path / "paged.tif", bbox=archive.bbox, catalog=api, years="1986-2020", dry_run=True)
            .years[9]
            .scenes
            == expected.years[1].scenes
        )
    assert same(tmp_path / "city.tif", expected.path)
    assert json.loads((tmp_path / "city_scenes.json").read_text())["years"][0]["scenes"] == expected.years[0].scenes
    assert run("--city", "city.tif", "--shots", "shots.gpkg", cwd=tmp_path).returncode == 0
    with rasterio.open(tmp_path / "city_age.tif") as raster:
        mapped = np.array(
            [value for (value,) in raster.sample(zip(*archive.grid.centres(np.flatnonzero(years)), strict=True))]
        )
    assert (mapped == Breaks().classify(years[years > 0]) + 1)[mapped > 0].mean() > 0.55


def test_extending_the_years_reads_only_the_new_ones(expected, server):
    server.fetch(years="1995,2002,2012")
    server.requests.clear()
    assert same(server.fetch().path, expected.path)
    assert years_read(server) == {1986, 2020}
    assert (server.fetch(years="2002").fetched, len(server.fetch(years="2002").years)) == ([], 5)
    with pytest.raises(InputError, match="`overwrite`"):
        server.fetch(scenes_per_year=2)


def test_a_killed_fetch_resumes_without_reading_finished_tiles(archive, expected, server, tmp_path):
    server.delay = 0.05
    arguments = (
        "--bbox",
        ",".join(map(str, archive.bbox)),
        "--catalog",
        server.catalog,
        "--years",
        YEARS,
        "--cache-dir",
        tmp_path / "cache",
    )
    with subprocess.Popen(command("fetch", *arguments, "-o", tmp_path / "city.tif", "--quiet")) as child:

        def finished():
            return {
                int(tile.parent.name[:4])
                for tile in tmp_path.glob("cache/*/*/*/0_0")
                if not tile.with_name("flawed_0_0").exists()
            }

        wait_until(finished)
        child.kill()
    done, server.delay = finished(), 0
    wait_until(lambda: not server.connections)
    server.requests.clear()
    assert same(server.fetch(cache_dir=tmp_path / "cache").path, expected.path)
    assert years_read(server) == set(SATELLITES) - done != set()


def require_tokens(server, monkeypatch, refuse):
    """Makes the server ask for tokens."""
    issued = []

    def gatekeeper(path):
        if path.startswith("/token/"):
            issued.append(f"sig=SECRET{len(issued)}")
            expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=45)
            (server.folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (server.folder / path[1:]).write_text(
                json.dumps({"token": issued[-1], "msft:expiry": f"{expiry:%Y-%m-%dT%H:%M:%SZ}"})
            )
            return None
        return refuse(path) if "sig=" in path else 403

    server.refuse = gatekeeper
    monkeypatch.setattr(access, "SIGNED_HOSTS", "127.0.0.1")
    monkeypatch.setenv("PC_SDK_SAS_URL", f"{server.url}/token")


def tokens_issued(server):
    return sum(path.startswith("/token/") for path in server.requests)


@pytest.mark.parametrize("status", [403, 404])
def test_a_broken_asset_costs_no_new_token(archive, server, monkeypatch, status):
    broken = archive.items[-1]["id"]
    require_tokens(server, monkeypatch, lambda path: status if broken in path else None)
    assert list(server.fetch(years="2020").years[0].skipped) == [broken]
    assert tokens_issued(server) == 1


def test_an_expired_signature_is_renewed_and_never_leaks(expected, server, tmp_path, monkeypatch, caplog, capfd):
    require_tokens(
        server, monkeypatch, lambda path: 403 if len(server.requests) > 100 and path.endswith("SECRET0") else None
    )
    with caplog.at_level(logging.DEBUG):
        assert same(server.fetch().path, expected.path)
    assert tokens_issued(server) == 2
    written = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert "SECRET" not in caplog.text + "".join(capfd.readouterr()) and b"SECRET" not in written


@pytest.mark.parametrize("status", [404, 429, 503])
def test_a_passing_failure_is_retried(expected, server, status):
    server.refuse = lambda path: status if "19950603_02_T1_red" in path and server.requests.count(path) <= 2 else None
    result = server.fetch()
    assert (same(result.path, expected.path), result.warnings) == (True, [])


def test_one_unreadable_scene_in_ten_is_skipped_and_recorded(archive, expected, server):
    broken = [item["id"] for item in archive.items[2::10]]
    server.refuse = lambda path: 500 if any(f"{name}_nir08" in path for name in broken) else None
    result = server.fetch()
    assert [name for year in result.years for name in year.skipped] == broken
    assert all(name in result.warnings[-1] for name in broken)
    server.refuse = lambda _: None
    assert same(server.fetch(overwrite=True).path, expected.path)


def test_broken_scenes_are_replaced_by_the_next_best(archive, server, tmp_path):
    def is_broken(name):
        return "_198024_202006" in name or "_198024_202008" in name

    options = {"years": "2020", "scenes_per_year": 1}
    catalog = save_items(archive.folder / "readable.json", [i for i in archive.items if not is_broken(i["id"])])
    without = fetch(tmp_path / "without.tif", bbox=archive.bbox, catalog=catalog, **options)
    server.refuse = lambda path: 404 if is_broken(path) else None
    for overwrite in (False, True):
        result = server.fetch(overwrite=overwrite, **options)
        assert result.years[0].scenes == without.years[0].scenes
        assert len(result.years[0].skipped) == 2
        assert same(result.path, without.path)


def test_overwrite_survives_scenes_that_are_still_broken(server):
    server.refuse = lambda path: 404 if "024_2002" in path else None
    first = server.fetch()
    before = read(first.path, None)
    again = server.fetch(overwrite=True)
    assert (again.fetched, len(again.years[2].skipped)) == ([2002], 6)
    assert np.array_equal(read(again.path, None), before)


def test_no_nodata_is_imposed_on_a_warp(server, monkeypatch):
    """GDAL 3.11 and later would turn every 0 of QA_RADSAT into 1, in scenes from another UTM zone."""
    imposed = set()
    warp = rasterio.warp.reproject

    def spy(*arguments, **settings):
        imposed.add(settings["dst_nodata"] != settings["src_nodata"])
        return warp(*arguments, **settings)

    monkeypatch.setattr(rasterio.warp, "reproject", spy)
    server.fetch(years="1995")
    assert imposed == {False}


@pytest.mark.parametrize(("lost", "message"), [(("_1986", "_1995"), "no stack was written"), (("TIF",), "in a row")])
def test_much_missing_fails_rather_than_write_a_thin_stack(server, tmp_path, lost, message):
    server.refuse = lambda path: (
        404 if any(part in path for part in lost) and (lost == ("TIF",) or "green" in path) else None
    )
    with pytest.raises(BldageError, match=message):
        server.fetch()
    assert list(tmp_path.iterdir()) == [server.catalog]


def test_a_busy_catalogue_is_retried_and_then_named(server):
    server.refuse = lambda _: 429
    with pytest.raises(BldageError, match="did not answer") as caught:
        server.fetch(catalog=f"{server.url}/stac?key=SECRET")
    assert (len(server.requests), "SECRET" in str(caught.value)) == (6, False)


def test_searches_and_reads_go_through_a_proxy(archive, expected, server, tmp_path):
    with serve_files(archive.folder) as proxy:
        arguments = ("--bbox", ",".join(map(str, archive.bbox)), "--years", "2020", "-o", tmp_path / "city.tif")
        environment = {"http_proxy": proxy.url, "BLDAGE_MAP_CACHE": str(tmp_path)}
        assert run("fetch", *arguments, "--catalog", server.catalog, env=environment).returncode == 0
        run("fetch", *arguments, "--catalog", f"{server.url}/stac", "--dry-run", "--overwrite", env=environment)
        assert (len(proxy.requests) > 48, proxy.requests[-1], server.requests) == (True, f"{server.url}/stac", [])


def test_a_batch_city_may_give_a_boundary(archive, expected, server, tmp_path):
    gpd.GeoDataFrame(geometry=[shapely.box(*archive.bbox)], crs=4326).to_file(tmp_path / "venlo.gpkg")
    pixels = np.flatnonzero(archive.city.town.year)[::40]
    points = gpd.points_from_xy(*archive.grid.centres(pixels), crs=32631)
    gpd.GeoDataFrame({"year": archive.city.town.year.ravel()[pixels]}, geometry=points).to_file(tmp_path / "shots.gpkg")
    (tmp_path / "m.toml").write_text(
        f'[[city]]\nboundary = "venlo.gpkg"\nshots = "shots.gpkg"\ncatalog = "remote.json"\n'
        f'years = "{YEARS}"\nsettle = 0'
    )
    assert run_batch(tmp_path / "m.toml", dry_run=True).cities[0].reason == "it has imagery to fetch"
    assert run_batch(tmp_path / "m.toml").cities[0].state == "mapped"
    assert same(tmp_path / "venlo_age_stack.tif", expected.path)
    assert 'id="outlines"' in (tmp_path / "venlo_age.html").read_text("utf-8")
    server.requests.clear()
    assert (run_batch(tmp_path / "m.toml").cities[0].state, server.requests) == ("unchanged", [])
    (tmp_path / "m.toml").write_text((tmp_path / "m.toml").read_text().replace("1986,", ""))
    assert (run_batch(tmp_path / "m.toml").cities[0].state, server.requests) == ("mapped", [])
    assert list(open_stack(tmp_path / "venlo_age_stack.tif").years) == [1995, 2002, 2012, 2020]


def test_only_its_own_list_of_scenes_is_replaced(server, tmp_path):
    server.fetch(years="2020").path.unlink()
    server.fetch(years="2020").path.unlink()
    theirs = save_items(tmp_path / "city_scenes.json", [])
    with pytest.raises(InputError, match=r"city_scenes\.json exists"):
        server.fetch(years="2020")
    assert json.loads(theirs.read_text())["features"] == []


def test_a_progress_callback_cancels_and_the_same_call_resumes(server, expected, tmp_path):
    with pytest.raises(CancelledError):
        server.fetch(progress=lambda progress: progress.step != "Writing")
    assert not (tmp_path / "city.tif").exists()
    server.requests.clear()
    events = []
    result = server.fetch(years=np.array(list(SATELLITES)), scenes_per_year=np.int64(4), progress=events.append)
    assert same(result.path, expected.path)
    assert not server.requests
    assert {event.step for event in events if event.done == event.total} == {"Fetching", "Writing"}
