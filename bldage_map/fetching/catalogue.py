"""Search a STAC API, or a saved file of items."""

from __future__ import annotations

import itertools
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pystac
import pystac_client
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from shapely.errors import ShapelyError

from bldage_map.errors import BldageError, InputError
from bldage_map.fetching.access import TIMEOUT_SECONDS, patient_retries
from bldage_map.fetching.antimeridian import split_box
from bldage_map.fetching.area import Area
from bldage_map.fetching.scenes import ITEM_FIELDS, Scene, parse_item
from bldage_map.progress import Progress, Reporter
from bldage_map.spelling import suggestion
from bldage_map.urls import is_remote, without_secrets

CATALOGUES = {
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "landsatlook": "https://landsatlook.usgs.gov/stac-server",
}
DEFAULT_CATALOGUE = "planetary-computer"
MAX_ITEMS = 100_000
MAX_FILE_BYTES = 2**30
_COLLECTIONS = ("landsat-c2-l2", "landsat-c2l2-sr")
_FULL_PAGE_ITEMS = 1000
_PLAIN_PAGE_ITEMS = 100


def locate(given: str | None) -> str:
    """A URL, or the absolute path of a file."""
    location = CATALOGUES.get((given or DEFAULT_CATALOGUE).lower(), str(given))
    if location.startswith(("http://", "https://")):
        return location
    if not Path(location).is_file():
        raise InputError(
            f"The catalogue {location} is no URL, file or known name. {suggestion(location, list(CATALOGUES))}"
        )
    return str(Path(location).absolute())


def search(location: str, area: Area, years: Sequence[int], reporter: Reporter) -> list[Scene]:
    """The Tier 1 scenes of these years that touch the area."""
    name = without_secrets(location)
    resolve: Callable[[str], str]
    if is_remote(location):
        items = _search_api(location, area, years, reporter)
        resolve = _remote_only
    else:
        items = _read_file(Path(location))
        resolve = partial(_beside, Path(location).parent)
    try:
        scenes = [parse_item(item, resolve) for item in itertools.islice(items, MAX_ITEMS + 1)]
    except (KeyError, TypeError, ValueError, AttributeError, ShapelyError) as error:
        raise InputError(
            f"{name} does not hold STAC items ({type(error).__name__}: {without_secrets(str(error))}). Check --catalog."
        ) from None
    if len(scenes) > MAX_ITEMS:
        raise InputError(f"{name} gives over {MAX_ITEMS:,} items. Fetch fewer --years at a time.")
    return [scene for scene in scenes if scene and scene.date.year in years and scene.footprint.intersects(area.shape)]


def _search_api(url: str, area: Area, years: Sequence[int], reporter: Reporter) -> Iterator[dict[str, Any]]:
    collections = _COLLECTIONS[::-1] if "landsatlook" in url else _COLLECTIONS
    reporter.note(f"Searching {without_secrets(url)}")
    reporter.tell(Progress(step="Searching", done=0, total=None))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            connection = StacApiIO(timeout=TIMEOUT_SECONDS, max_retries=patient_retries())
            client = pystac_client.Client.open(url, stac_io=connection, timeout=TIMEOUT_SECONDS)
        for collection in collections:
            found = 0
            for span, box in itertools.product(_spans(years), split_box(area.shape.bounds)):
                for page in _pages(client, collections=[collection], bbox=box, datetime=span):
                    found += len(page["features"])
                    reporter.note(f"Found {found:,} scenes")
                    reporter.tell(Progress(step="Searching", done=found, total=None))
                    yield from page["features"]
            if found:
                return
    except (APIError, OSError) as error:
        cause = " ".join(without_secrets(str(error)).split())[:200]
        raise BldageError(
            f"The catalogue {without_secrets(url)} did not answer: {cause}. Check the address and your network or "
            "proxy, or try later."
        ) from None
    except (pystac.STACError, pystac.STACTypeError, pystac_client.warnings.DoesNotConformTo, json.JSONDecodeError):
        raise InputError(
            f"{without_secrets(url)} is not a searchable STAC API. Give --catalog the API's root URL."
        ) from None


def _pages(client: pystac_client.Client, **where: Any) -> Iterator[dict[str, Any]]:
    """Full pages of only what is needed. A server that refuses or garbles that request gets a plain one."""
    narrowing: dict[str, Any] = {}
    if client.conforms_to("QUERY"):
        narrowing["query"] = {"landsat:collection_category": {"eq": "T1"}}
    if client.conforms_to("FIELDS"):
        narrowing["fields"] = list(ITEM_FIELDS)
    pages = client.search(**where, **narrowing, limit=_FULL_PAGE_ITEMS).pages_as_dicts()
    try:
        first = next(pages, None)
    except APIError:
        first = None
    if first and any(map(_is_whole, first["features"])):
        return itertools.chain([first], pages)
    return client.search(**where, limit=_PLAIN_PAGE_ITEMS).pages_as_dicts()


def _is_whole(item: dict[str, Any]) -> bool:
    return bool(item.get("geometry") and item.get("assets") and "platform" in item.get("properties", {}))


def _spans(years: Sequence[int]) -> list[str]:
    """
    >>> _spans([1990, 1991, 2000])
    ['1990/1991', '2000/2000']
    """
    runs: list[list[int]] = []
    for year in sorted(years):
        if runs and year == runs[-1][-1] + 1:
            runs[-1].append(year)
        else:
            runs.append([year])
    return [f"{run[0]}/{run[-1]}" for run in runs]


def _read_file(path: Path) -> Iterator[dict[str, Any]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 GiB, the limit for a saved catalogue. Save the items of one city.")
    content = json.loads(path.read_bytes())
    yield from content if isinstance(content, list) else content.get("features", [content])


def _beside(folder: Path, href: str) -> str:
    return href if is_remote(href) else str(folder / href)


def _remote_only(href: str) -> str:
    """A server has no business pointing at this machine's files."""
    if not href.startswith(("http://", "https://", "s3://", "gs://")):
        raise ValueError(f"the asset {href} is not a web or bucket address")
    return href
