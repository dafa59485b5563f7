"""`python -m qgis_plugin.build` writes the plugin's zip into dist/, and prints its path."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bldage_map.version import VERSION
from qgis_plugin.bldage_qgis.descriptions import DESCRIPTIONS_FILE
from qgis_plugin.describe import describe_commands

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "qgis_plugin/bldage_qgis"
_CACHES = shutil.ignore_patterns("__pycache__")


def build_zip(folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        plugin = Path(scratch, PLUGIN.name)
        shutil.copytree(PLUGIN, plugin, ignore=_CACHES)
        with (plugin / "metadata.txt").open("a", encoding="utf-8") as metadata:
            metadata.write(f"version={VERSION}\n")
        descriptions = [asdict(command) for command in describe_commands()]
        (plugin / DESCRIPTIONS_FILE).write_text(json.dumps(descriptions, indent=1), "utf-8")
        _build_wheel(plugin)
        return Path(shutil.make_archive(str(folder / f"{PLUGIN.name}-{VERSION}"), "zip", scratch, PLUGIN.name))


def _build_wheel(folder: Path) -> None:
    # From a copy, since setuptools would pack whatever an earlier build left in build/.
    with tempfile.TemporaryDirectory() as source:
        for name in ("bldage_map", "models"):
            shutil.copytree(ROOT / name, Path(source, name), ignore=_CACHES)
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, source)
        pip = [sys.executable, "-m", "pip"]
        subprocess.run([*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, source], check=True)


if __name__ == "__main__":
    print(build_zip(ROOT / "dist"))
