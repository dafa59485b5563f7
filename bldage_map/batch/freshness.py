"""Whether a city's inputs have settled, and whether its outputs are the batch's own and up to date."""

from __future__ import annotations

import glob
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bldage_map.batch.job import Job, paths_of
from bldage_map.errors import InputError
from bldage_map.fingerprints import Stamp, content_digest, digest, files_digest, stamps, with_sidecars
from bldage_map.imagery.discovery import expand, open_source, open_sources
from bldage_map.imagery.sources import open_raster
from bldage_map.products.outputs import MapFiles, orphaned_sidecars
from bldage_map.products.ownership import is_foreign_page
from bldage_map.products.raster_styles import style_run
from bldage_map.products.stored import read_json
from bldage_map.settings.files import ImageryFile, LabelFile
from bldage_map.urls import is_remote
from bldage_map.version import VERSION

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", "-journal")
_IMAGERY_KEYS = ("city", "source")


def input_stamps(job: Job) -> dict[Path, Stamp]:
    local = [path for path in job.input_paths if not is_remote(path)]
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
    before = input_stamps(job)
    local = [path for path in job.input_paths if not is_remote(path)]
    markers = [Path(path + suffix) for path in local for suffix in _UNFINISHED]
    for file in (*markers, *before):
        if file.name.endswith(_UNFINISHED) and file.exists():
            return str(file)
    folder_stamps = stamps([job.settings.folder]) if job.settings.folder else {}
    last_change_ns = max((stamp.changed_ns for stamp in (before | folder_stamps).values()), default=0)
    quiet_seconds = max(0, time.time() - last_change_ns / 1e9)
    time.sleep(max(0, job.settings.settle - quiet_seconds))
    after = input_stamps(job)
    changed = (str(file) for file in before | after if before.get(file) != after.get(file))
    return next(changed, None)


def fingerprints(job: Job) -> dict[str, str]:
    """One digest for each thing that a map depends on. They hold no paths, so a project can be moved."""
    found = {"version": VERSION, "settings": _settings_digest(job), "recipe": digest(job.recipe.to_table())}
    for key, files in job.files_by_key.items():
        paths = [path for file in files for path in paths_of(file)]
        if key in _IMAGERY_KEYS:
            found[key] = _imagery_digest(paths, job.files)
        else:
            found[key] = digest(*map(_label_digest, paths))
    return found


def _settings_digest(job: Job) -> str:
    """Of the settings that change a map. What was fetched shows in the stack's own digest."""
    described = [(key, _how_it_is_read(file)) for key, files in job.files_by_key.items() for file in files]
    reading = [(key, settings) for key, settings in described if settings]
    if job.buildings:
        reading.append(("buildings", {"predictors": job.buildings.predictors}))
    source_breaks = job.inputs.source.breaks if job.inputs.source else None
    return digest(job.breaks, source_breaks, job.class_shares, job.settings.seed, reading)


def _how_it_is_read(file: ImageryFile | LabelFile) -> dict[str, Any]:
    return file.model_dump(exclude={"data", "role", "prefix"}, exclude_defaults=True)


def _imagery_digest(paths: list[str], outputs: MapFiles) -> str:
    locations = [location for path in paths for location in expand(path) if Path(location) not in outputs.all]
    return digest(*(source.fingerprint() for source in open_sources(locations)))


def _label_digest(path: str) -> str:
    if not is_remote(path) and not Path(path).exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return open_source(path).fingerprint() if path.lower().endswith(".vrt") else files_digest([path])


def reason_to_run(job: Job, record: dict[str, Any] | None, current: dict[str, str]) -> str | None:
    """Why the city must be mapped, or None if it need not. Outputs that the batch did not write are an error."""
    files = job.files
    made_from = record.get("batch") if record else None
    if not any(file.exists() for file in job.outputs):
        _require_no_orphans(job)
        return "it has no map yet"
    if record is None or made_from is None or _edited(job, record):
        if job.settings.overwrite:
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
    if job.zones and _assessed_since_summary(files, record["run"]):
        return "its zones lack the latest assessment"
    if any(style_run(style) not in (None, record["run"]) for style in files.styles if style.exists()):
        return "its legend is another run's"
    return None


def _require_no_orphans(job: Job) -> None:
    orphans = orphaned_sidecars(job.disposable)
    if orphans and not job.settings.overwrite:
        raise InputError(f"{orphans[0]} was not written by a batch. Move it away, or set overwrite = true.")


def _assessed_since_summary(files: MapFiles, run: str) -> bool:
    return bool(read_json(files.assessment, run)) and files.assessment.stat().st_mtime > files.zones.stat().st_mtime


def abandoned_layers(job: Job, record: dict[str, Any] | None) -> list[Path]:
    """The batch's own untouched GeoPackages whose keys are no longer set: they would misdescribe the next map."""
    unasked = [layer for layer in job.files.layers if layer not in job.layers and layer.exists()]
    return [layer for layer in unasked if record and _as_written(layer, record)]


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
