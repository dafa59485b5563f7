"""A temporary copy of a label file on the web, so that it is read and checked exactly like a local one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import requests

from bldage_map.errors import InputError

MAX_DOWNLOAD_BYTES = 2**30
_TIMEOUT_SECONDS = 60
_CHUNK_BYTES = 2**20
_SIDECARS = {".shp": (".shx", ".dbf", ".prj", ".cpg"), ".gml": (".xsd",)}
# Object stores refuse a file that is not there, unless the token may list files.
_ABSENT = (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN)


@contextmanager
def downloaded(url: str, name: str) -> Iterator[Path]:
    """The copy, with its sidecars. Errors about it call it `name`."""
    with TemporaryDirectory(prefix="bldage-map-") as folder:
        copy = Path(folder, Path(name).name)
        try:
            _download_with_sidecars(url, copy)
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None


def _download_with_sidecars(url: str, copy: Path) -> None:
    try:
        _download(url, copy, optional=False)
        for suffix in _SIDECARS.get(copy.suffix.lower(), ()):
            remote_suffix = suffix.upper() if copy.suffix.isupper() else suffix
            _download(_with_suffix(url, remote_suffix), copy.with_suffix(suffix), optional=True)
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise InputError(
            f"Cannot download {copy} ({cause}). Check the address, your network, and that its signature is still valid."
        ) from None


def _with_suffix(url: str, suffix: str) -> str:
    """The address of a file beside this one, with the same query."""
    address = urlsplit(url)
    stem, _, _ = address.path.rpartition(".")
    return address._replace(path=stem + suffix).geturl()


def _download(url: str, copy: Path, *, optional: bool) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as answer:
        if optional and answer.status_code in _ABSENT:
            return
        answer.raise_for_status()
        stated_bytes = int(answer.headers.get("Content-Length", 0))
        with copy.open("wb") as file:
            for chunk in answer.iter_content(_CHUNK_BYTES):
                file.write(chunk)
                if max(stated_bytes, file.tell()) > MAX_DOWNLOAD_BYTES:
                    raise InputError(f"{copy} is over 1 GiB, the limit for a download. Clip it, or give a local copy.")
