"""The plugin installs nothing unasked, and says what is missing."""

import importlib.util
import os
from pathlib import Path

import pytest
from driving import run
from qgis.core import QgsProcessingException
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtWidgets import QPushButton


@pytest.fixture
def empty_home(monkeypatch, tmp_path):
    monkeypatch.delenv("BLDAGE_MAP_COMMAND", raising=False)
    monkeypatch.setattr("bldage_qgis.environment.home", lambda: tmp_path / "home")
    return tmp_path / "home"


def test_nothing_is_installed_without_consent(empty_home):
    with pytest.raises(QgsProcessingException, match="Nothing was installed"):
        run("setup")
    assert not empty_home.exists()


def test_an_algorithm_asks_for_the_set_up(empty_home):
    with pytest.raises(QgsProcessingException, match="bldage:setup"):
        run("assess", MAP="age.tif", REFERENCE="check.gpkg")


def test_qgis_offers_the_set_up_when_it_starts(empty_home, installed):
    from qgis.utils import iface

    bar = QgsMessageBar()
    iface.messageBar.return_value = bar
    installed.unload()
    installed.__init__(iface)
    installed.initGui()
    assert "Set up…" in [button.text() for button in bar.currentItem().findChildren(QPushButton)]


def test_a_command_that_does_not_exist_is_named(monkeypatch):
    monkeypatch.setenv("BLDAGE_MAP_COMMAND", "/no/such/bldage-map")
    with pytest.raises(QgsProcessingException, match="no command /no/such/bldage-map"):
        run("assess", MAP="age.tif", REFERENCE="check.gpkg")


@pytest.mark.skipif("BLDAGE_MAP_COMMAND" in os.environ, reason="BLDAGE_MAP_COMMAND takes the place of the set-up")
def test_the_environment_is_apart_from_qgis_and_belongs_to_one_wheel(set_up, monkeypatch):
    from bldage_qgis import environment

    assert Path(environment.command()[0]).is_relative_to(environment.home())
    assert not any(map(importlib.util.find_spec, ("lightgbm", "uv")))
    monkeypatch.setattr(environment, "wheel", lambda: Path(__file__))
    assert environment.needs_set_up()
