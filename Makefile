PYTHON ?= python3
BIN := .venv/bin
NEWEST := $(CURDIR)/.venv-newest
# A conda environment with QGIS and pytest.
QGIS := $(CURDIR)/.venv-qgis
# What leans most on GDAL, pandas and the other libraries that change under us.
QUICK_TESTS := bldage_map tests/assessment tests/cli tests/decision tests/estimators tests/features tests/fetching \
	tests/imagery tests/labels tests/products tests/stored tests/test_antimeridian.py tests/test_signed_urls.py

.PHONY: demo test test-newest plugin test-plugin check format clean

demo: .venv/installed
	$(BIN)/bldage-map example tiles --overwrite
	$(BIN)/bldage-map --city tiles/city.tif --shots tiles/shots.gpkg -o tiles/age.tif --overwrite

test: check
	$(BIN)/pytest -n 2 --dist loadfile

test-newest:
ifneq ($(shell command -v micromamba),)
	bash .ci/newest-python "$(NEWEST)"
	"$(NEWEST)/bin/python" -m pytest -n 2 --dist loadfile $(QUICK_TESTS)
else
	@echo "The tests on the newest Python did not run: they need micromamba on the PATH."
	@test -z "$(CI)"
endif

plugin: .venv/installed
	rm -f dist/bldage_qgis-*.zip
	$(BIN)/python -m qgis_plugin.build

test-plugin: plugin
	PROJECT_BIN="$(abspath $(BIN))" bash .ci/test-plugin "$(QGIS)"

check: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,final2]"
	touch $@

clean:
	rm -rf .venv .venv-newest .venv-qgis build dist *.egg-info
