"""A batch's status file and its HTML index."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from urllib.parse import quote

from bldage_map.batch.state import BatchResult
from bldage_map.errors import InputError
from bldage_map.folders import write_whole
from bldage_map.products.ownership import is_foreign_json, is_foreign_page
from bldage_map.products.pages import render

STATUS_FORMAT = 1


def status_files(manifest: Path, folder: Path) -> tuple[Path, Path]:
    return folder / f"{manifest.stem}_status.json", folder / f"{manifest.stem}_status.html"


def require_own_status(manifest: Path, folder: Path) -> None:
    status, index = status_files(manifest, folder)
    foreign = {status: is_foreign_json(status, {"format", "manifest", "cities"}), index: is_foreign_page(index)}
    for path, is_foreign in foreign.items():
        if is_foreign:
            raise InputError(f"{path} exists, and is not a batch's status. Move it away, or give another --status-dir.")


def write_status(result: BatchResult, folder: Path) -> None:
    status, index = status_files(Path(result.manifest), folder)
    content = {"format": STATUS_FORMAT, "counts": result.counts} | asdict(result)
    _write_text(status, json.dumps(content, indent=1, ensure_ascii=False) + "\n")
    link = partial(_link, folder)
    _write_text(index, render("status.html", batch=result, counts=result.counts, link=link, file_name=os.path.basename))


def _link(folder: Path, output: str) -> str:
    if Path(output).drive != folder.absolute().drive:
        return Path(output).as_uri()
    return quote(Path(os.path.relpath(output, folder)).as_posix())


def _write_text(path: Path, text: str) -> None:
    with write_whole(path) as draft:
        # A city may be named after a folder whose name is not UTF-8.
        draft.write_text(text, "utf-8", "replace")
