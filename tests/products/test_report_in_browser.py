"""The report and the batch's page, on a laptop and on a phone."""

import base64
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from rasterio.io import MemoryFile
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from bldage_map import assess, draw_sample, map_city, run_batch
from bldage_map.grid import DEGREES, reproject
from bldage_map.products.legend import class_colours
from bldage_map.products.report import write_report
from bldage_map.products.stored import StoredMap
from tests.support import answered, pixel_box, read

# A 1366 x 768 screen less the browser's own bars, and a small phone.
LAPTOP = {"width": 1366, "height": 650, "mobile": False}
PHONE = {"width": 360, "height": 640, "mobile": True}
both_sizes = pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
NAME = "</title></script><img src=x> São"
CTRL = 2


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    for flag in (
        "headless",
        "no-first-run",
        *(f"disable-{part}" for part in quiet),
        *["no-sandbox"] * (os.geteuid() == 0),
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def report(city, simulated, tmp_path_factory):
    """Assessed, with a boundary and sixteen classes."""
    folder = tmp_path_factory.mktemp("report")
    stack = shutil.copy(city.city, folder / "<script>alert(1)<img src=x>.tif")
    options = {"breaks": range(1930, 2005, 5), "boundary": pixel_box(simulated.grid, 5, 10, 120, 140)}
    result = map_city(stack, city.shots, folder / "age.tif", name=NAME, quiet=True, **options)
    draw_sample(result, folder / "check.gpkg", count=160)
    assess(result, answered(folder / "check.gpkg", city.truth))
    return result


class Page:
    def __init__(self, browser, path, screen=LAPTOP):
        self.browser = browser
        self.run = browser.execute_script
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen | {"deviceScaleFactor": 1})
        browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": screen["mobile"]})
        browser.get("about:blank")
        browser.get(Path(path).with_suffix(".html").as_uri())

    def __getitem__(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def shown(self, selector):
        return [each for each in self.browser.find_elements(By.CSS_SELECTOR, selector) if each.is_displayed()]

    def box(self, selector):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", self[selector])

    def until(self, condition):
        return WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition())

    @property
    def view(self):
        return [float(part) for part in self["#drawing"].get_dom_attribute("viewBox").split()]

    def on_screen(self, col, row):
        script = "return new DOMPoint(...arguments).matrixTransform(drawing.getScreenCTM()).toJSON()"
        point = self.run(script, float(col), float(row))
        return {"x": point["x"], "y": point["y"]}

    def mouse(self, kind, point, **details):
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, **point, **details})

    def touch(self, *moments):
        kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
        for kind, points in zip(kinds, [*moments, []], strict=True):
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def rewritten(age_map, **changes):
    stored = StoredMap.open(age_map)
    write_report(stored.files.report, stored, stored.record | changes, None)
    return age_map


def test_the_report_is_offline_and_silent_and_text_stays_text(browser, report):
    browser.get_log("performance")
    page = Page(browser, report)
    assert page["h1"].text == browser.title == f"Building age: {NAME}"
    text = page["body"].text
    assert all(part in text for part in (*report.warnings, "Share adjusted", "<script>alert(1)<img src=x>.tif"))
    assert str(report.path.parents[1]) not in browser.page_source
    assert page.run("return edges.getBBox().width") == 115
    for layer, key in (("year", "Estimated year"), ("confidence", "Chance that the period")):
        page[f"#show-{layer}"].click()
        (image,) = page.shown("#drawing image")
        assert page.until(lambda image=image: image.get_dom_attribute("href")).startswith("data:image/png")
        assert page["#key"].text.startswith(key)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in urls if not url.startswith(("data:", "chrome", "about"))} == {browser.current_url}
    assert browser.get_log("browser") == []


@both_sizes
def test_the_key_and_the_trust_come_first_and_nothing_is_cut_off(browser, report, mapped, screen):
    for result, verdict in ((mapped, "Its accuracy has not been checked"), (report, "The period is right on")):
        page = Page(browser, result, screen)
        assert verdict in page["#trust"].text
        assert all(each.name in page["#key"].text for each in result.classes)
        assert max(page.box("#trust")["bottom"], page.box("#key")["bottom"]) < screen["height"]
        assert page.box("#viewer")["top"] < screen["height"] - 150
        assert page.run("return document.documentElement.scrollWidth") <= screen["width"]
        assert page.run("return [...document.querySelectorAll('.key span')].every(s => s.scrollWidth <= s.clientWidth)")
        assert 13 * page.run("return document.querySelector('.charts text').getScreenCTM().a") >= 12


@both_sizes
@pytest.mark.parametrize("step", [1, 3])
def test_the_pointer_reads_what_the_rasters_hold(browser, age_map, simulated, screen, step, monkeypatch):
    monkeypatch.setattr("bldage_map.products.report_map.MOST_PICTURE_PIXELS", 20_000 / step**2)
    monkeypatch.setattr("bldage_map.products.report_map._READ_SIDE", 64)
    page = Page(browser, rewritten(age_map, doubtful_shots=[]), screen)
    page.run("viewer.scrollIntoView()")
    stored = StoredMap.open(age_map)
    classes = read(age_map)
    confidence = read(stored.files.confidence)
    years = read(stored.files.raster("year"), [1, 2, 3])
    estimated = np.argwhere(((classes > 0) & (confidence < 100))[::step, ::step]) * step
    for row, col in estimated[:: len(estimated) // 4]:
        page.run("lookAt(...arguments, 20)", int(col), int(row))
        point = page.on_screen(col + 0.5, row + 0.5)
        if screen["mobile"]:
            page.touch([point])
        else:
            page.mouse("mouseMoved", point)
        expected = f"Mapped as {stored.names[classes[row, col] - 1]} ({confidence[row, col]}% sure)\n"
        expected += "Year about {}, likely {} to {}".format(*years[:, row, col])
        page.until(lambda expected=expected: page["#readout"].text.startswith(expected))
        latitude, longitude = map(float, re.findall(r"-?\d+\.\d+", page["#readout"].text))
        centre = simulated.grid.to_world(np.array([row + 0.5]), np.array([col + 0.5]))
        assert [longitude, latitude] == pytest.approx(
            np.ravel(reproject(*centre, simulated.grid.crs, DEGREES)), abs=1e-5
        )


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_year_layer_paints_each_year_as_its_key_says(browser, mapped):
    page = Page(browser, mapped)
    page["#show-year"].click()
    url = page.until(lambda: page["image.of-year"].get_dom_attribute("href"))
    with MemoryFile(base64.b64decode(url.partition(",")[2])) as file, file.open() as picture:
        _, green, _, opacity = picture.read()
    years = read(StoredMap.open(mapped).files.raster("year"))
    stops = [int(year) for year in re.findall(r"\d{4}", page[".ticks"].text)]
    expected = np.interp(years, stops, np.array(class_colours(len(stops)))[:, 1])
    np.testing.assert_array_equal(opacity > 0, years > 0)
    np.testing.assert_allclose(green[years > 0], expected[years > 0], atol=1)


def test_a_map_by_0_1_0_is_read_without_years(browser, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0", tmp_path / "old")
    shutil.copy(old / "truth.tif", old / "age_year.tif")
    assess(old / "age.tif", old / "sample.gpkg")
    page = Page(browser, old / "age.tif")
    row, col = np.argwhere(read(old / "age.tif"))[300]
    page.mouse("mouseMoved", page.on_screen(col + 0.5, row + 0.5))
    page.until(lambda: re.match(r"Mapped as .*\nLat ", page["#readout"].text))
    assert not page.shown("#show-year")


def test_a_wheel_scrolls_the_page_and_zooms_with_ctrl_by_how_far_it_turns(browser, mapped):
    page = Page(browser, mapped)
    start = page.view
    point = page.on_screen(40, 50)
    for _ in range(10):
        page.mouse("mouseWheel", point, deltaX=0, deltaY=-2, modifiers=CTRL)
    page.until(lambda: start[2] / page.view[2] == pytest.approx(1.22, abs=0.005))
    assert page.on_screen(40, 50) == pytest.approx(point, abs=1)
    zoomed = page.view
    page.mouse("mouseWheel", point, deltaX=0, deltaY=100)
    page.until(lambda: page.run("return scrollY"))
    assert page.view == zoomed


def test_the_map_has_a_true_scale_and_cannot_be_dragged_away(browser, mapped):
    page = Page(browser, mapped)
    for _ in range(3):
        page["#zoom-in"].click()
    number, unit = page["#scale"].text.split()
    pixels = page.view[2] * page["#scale"].size["width"] / page["#drawing"].size["width"]
    assert float(number) * {"m": 1, "km": 1000}[unit] == pytest.approx(30 * pixels, rel=0.1)
    for _ in range(6):
        ActionChains(browser, duration=0).drag_and_drop_by_offset(page["#drawing"], 400, 250).perform()
    left, top, width, height = page.view
    assert (left + width / 2, top + height / 2) == pytest.approx((0, 0), abs=2)


def test_one_finger_scrolls_the_page_and_two_zoom_about_their_middle(browser, mapped):
    page = Page(browser, mapped, PHONE)
    page.run("viewer.scrollIntoView()")
    start = page.view
    middle = page.on_screen(45, 90)
    page.touch(
        *([middle | {"x": middle["x"] + side * gap, "id": side + 1} for side in (-1, 1)] for gap in (30, 60, 90))
    )
    page.until(lambda: start[2] / page.view[2] == pytest.approx(3, rel=0.02))
    assert page.on_screen(45, 90) == pytest.approx(middle, abs=2)
    zoomed = page.view
    scrolled = page.run("return scrollY")
    page.touch(*([middle | {"y": middle["y"] - up}] for up in (0, 40, 80, 120)))
    page.until(lambda: page.run("return scrollY") > scrolled)
    assert page.view == zoomed


@both_sizes
def test_every_doubtful_shot_is_listed_and_matches_its_mark(browser, age_map, screen):
    place = {"latitude": -23.55974, "longitude": -146.62918, "labelled": 1, "suggested": 4}
    shots = [place | {"row": 3 * index, "col": 120 - 3 * index} for index in range(40)]
    page = Page(browser, rewritten(age_map, doubtful_shots=shots), screen)
    page["#list-all"].click()
    assert page.run("return [...doubtful.tBodies[0].rows].filter(row => row.offsetHeight).length") == 40
    assert page.run("return document.documentElement.scrollWidth") <= screen["width"]
    page["#doubtful-31 button"].click()
    page.until(lambda: page["#readout"].text.startswith("No. 31: dated 1945 or earlier, but looks like 2005-2020"))
    left, top, width, height = page.view
    assert (left + width / 2, top + height / 2) == pytest.approx((30.5, 90.5))
    assert 0 < page.box("#mark-31")["top"] < screen["height"]
    page["#show-marks"].click()
    page["#mark-30 text"].click()
    page.until(lambda: page["#readout"].text.startswith("No. 30"))
    page["#readout a"].click()
    assert page["#doubtful .chosen button"].text == "30"
    assert -1 <= page.box("#doubtful-30")["top"] < screen["height"]


def test_the_batchs_page_fits_and_leads_to_the_report(browser, city, tmp_path):
    cities = [f"[[city]]\nname = '{name}'\nshots = '{shots}'" for name, shots in (("A", city.shots), ("B", "x" * 90))]
    (tmp_path / "m.toml").write_text("\n".join([f"[defaults]\nsettle = 0\ncity = '{city.city}'", *cities]))
    run_batch(tmp_path / "m.toml", log_format="none")
    for screen in (LAPTOP, PHONE):
        page = Page(browser, tmp_path / "m_status.html", screen)
        assert page["#counts"].text == "1 failed, 1 mapped."
        assert page.run("return document.documentElement.scrollWidth") <= screen["width"]
        (link,) = page.shown("a")
        link.click()
        assert browser.title == "Building age: A"
