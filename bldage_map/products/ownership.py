"""Tell the product's own files from a user's that have the same name. A file is foreign only if it exists."""

from __future__ import annotations

import json
import os
from pathlib import Path

_HEAD_BYTES = 1024
_PAGE_TITLES = (b"<title>Building age: ", b"<title>Building age batch: ")
# Every page of ours declines the browser's request for an icon in these words.
_PAGE_ICON = b'<link rel="icon" href="data:,">'


def is_foreign_json(path: Path, own_keys: set[str]) -> bool:
    try:
        return not own_keys <= json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return os.path.lexists(path)


def is_foreign_assessment(path: Path) -> bool:
    return is_foreign_json(path, {"format", "run", "random_sample", "confusion"})


def is_foreign_page(path: Path) -> bool:
    """Of a map's report or a batch's index."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return os.path.lexists(path)
    return not (_PAGE_ICON in head and any(title in head for title in _PAGE_TITLES))
