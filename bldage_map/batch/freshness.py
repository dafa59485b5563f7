"""Whether a city's inputs have settled, and whether its outputs are the batch's own and up to date."""

from __future__ import annotations

import glob
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bldage_map.batch.keys import OPERATIONAL, PATHS
from bldage_map.batch.manifest import Job
from bldage_map.errors import InputError
from bldage_map.fingerprints import Stamp, content_digest, digest, files_digest, stamps, with_sidecars
from bldage_map.imagery.discovery import expand, open_source, open_sources
from bldage_map.imagery.sources import open_raster
from bldage_map.products.legend import legend_run
from bldage_map.products.outputs import MapFiles, orphaned_sidecars
from bldage_map.products.ownership import is_foreign_page
from bldage_map.products.stored import read_json
from bldage_map.recipes import load_recipe
from bldage_map.urls import is_remote
from bldage_map.version import VERSION

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", "-journal")
_IMAGERY = ("city", "source")


def input_stamps(job: Job) -> dict[Path, Stamp]:
    local = [path for path in job.inputs if not is_remote(path)]
    found = [Path(match) for path in local for match in glob.glob(path, recursive=True)]  # noqa: PTH207
    found += map(Path, local)
    found += [source for path in found for source in _vrt_sources(path)]
    own = {*job.outputs, *job.disposable}
    return stamps(
        file for path in found for file in with_sidecars(path) if file not in own and not _is_hidden_in(file, path)
    )


def _vrt_sources(path: Path) -> list[Path]:
    """A VRT that cannot be opened is reported when it is read."""
    if path.suffix.lower() == ".vrt":
        with suppress(InputError), open_raster(str(path)) as raster:
            parts = [Path(file) for file in raster.files[1:] if not is_remote(file)]
            return [*parts, *(source for part in parts for source in _vrt_sources(part))]
    return []


def _is_hidden_in(file: Path, folder: Path) -> bool:
    return file.is_relative_to(folder) and any(part.startswith(".") for part in file.relative_to(folder).parts)


def still_being_written(job: Job) -> str | None:
    """The input to wait for, if any. Files that changed a moment ago are watched for the settling time."""
    before, settle = input_stamps(job), job.settings["settle"]
    markers = [Path(path + suffix) for path in job.inputs for suffix in _UNFINISHED if not is_remote(path)]
    if unfinished := [file for file in (*markers, *before) if file.name.endswith(_UNFINISHED) and file.exists()]:
        return str(unfinished[0])
    changes = [stamp.changed_ns / 1e9 for stamp in (before | stamps(map(Path, job.paths("folder")))).values()]
    time.sleep(min(settle, max(0, settle - (time.time() - max(changes, default=0)))))
    after = input_stamps(job)
    return next((str(file) for file in before | after if before.get(file) != after.get(file)), None)


def fingerprints(job: Job) -> dict[str, str]:
    """One digest for each thing that a map depends on. They hold no paths, so a project can be moved."""
    settings = {key: value for key, value in sorted(job.settings.items()) if key not in OPERATIONAL | PATHS}
    found = {
        "version": VERSION,
        "settings": digest(settings),
        "recipe": digest(load_recipe(job.settings.get("recipe"))),
    }
    for key in sorted(PATHS - OPERATIONAL - {"output", "recipe", "catalog"}):
        if paths := job.paths(key):
            found[key] = _imagery_digest(paths, job.files) if key in _IMAGERY else digest(*map(_label_digest, paths))
    return found


def _imagery_digest(paths: list[str], outputs: MapFiles) -> str:
    locations = [location for path in paths for location in expand(path) if Path(location) not in outputs.all]
    return digest(*(source.fingerprint() for source in open_sources(locations)))


def _label_digest(path: str) -> str:
    if not is_remote(path) and not Path(path).exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return open_source(path).fingerprint() if path.lower().endswith(".vrt") else files_digest([path])


def reason_to_run(job: Job, record: dict[str, Any] | None, current: dict[str, str]) -> str | None:
    """Why the city must be mapped, or None if it need not. Outputs that the batch did not write are an error."""
    files, made_from = job.files, (record or {}).get("batch")
    if not any(file.exists() for file in job.outputs):
        _require_no_orphans(job)
        return "it has no map yet"
    if record is None or made_from is None or _edited(job, record):
        if job.settings.get("overwrite"):
            return "its outputs are not the batch's own, and overwrite is set"
        existing = next(file for file in job.outputs if file.exists())
        raise InputError(
            f"{existing} or a file beside it was not written by a batch, or was edited since. Move them away, or set "
            "overwrite = true."
        )
    if changed := [key for key in current | made_from if current.get(key) != made_from.get(key)]:
        return f"{', '.join(changed)} changed"
    if missing := [name for name in record["files"] if not files.classes.with_name(name).exists()]:
        return f"{missing[0]} is missing"
    if job.paths("zones") and _assessed_since_summary(files, record["run"]):
        return "its zones lack the latest assessment"
    return None if legend_run(files.qgis_legend) in (None, record["run"]) else "its legend is another run's"


def _require_no_orphans(job: Job) -> None:
    orphans = orphaned_sidecars(job.disposable)
    if orphans and not job.settings.get("overwrite"):
        raise InputError(f"{orphans[0]} was not written by a batch. Move it away, or set overwrite = true.")


def _assessed_since_summary(files: MapFiles, run: str) -> bool:
    return bool(read_json(files.assessment, run)) and files.assessment.stat().st_mtime > files.zones.stat().st_mtime


def abandoned_zones(job: Job, record: dict[str, Any] | None) -> list[Path]:
    """The batch's own untouched summary, if `zones` is no longer set: it would misdescribe the next map."""
    zones = job.files.zones
    return [zones] if record and not job.paths("zones") and zones.exists() and _as_written(zones, record) else []


def _as_written(file: Path, record: dict[str, Any]) -> bool:
    """Edits that QGIS has saved to a GeoPackage stay in its -wal file for as long as it is open."""
    unmerged = any(part.name.endswith("-wal") for part in with_sidecars(file))
    return not unmerged and bool(content_digest(file) == record["files"].get(file.name))


def _edited(job: Job, record: dict[str, Any]) -> bool:
    """QGIS rewrites legends as a matter of course, so those do not count."""
    if is_foreign_page(job.files.report):
        return True
    data = [file for file in job.outputs if file.suffix.lower() in (".tif", ".tiff", ".gpkg")]
    return any(file.exists() and not _as_written(file, record) for file in data)
