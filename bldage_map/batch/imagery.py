"""The stack of a city that has only a boundary: the batch fetches it, and keeps it up to date."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from bldage_map.batch.manifest import Job
from bldage_map.errors import InputError
from bldage_map.fetching.planning import Wish
from bldage_map.fetching.record import EarlierFetch, is_foreign_record, record_path
from bldage_map.settings.keywords import FetchOptions


def needs_fetching(job: Job) -> bool:
    """Answered without the network."""
    wish, earlier = Wish.of(_options(job)), EarlierFetch.at(Path(job.settings["city"]))
    return set(wish.years) != {year.year for year in wish.kept_from(earlier, overwrite=False)}


def fetch_stack(job: Job) -> list[str]:
    """Returns the fetch's warnings. A stack fetched for other settings or years is replaced; anyone else's is not."""
    from bldage_map.fetching.fetch import fetch

    options, earlier = _options(job), EarlierFetch.at(Path(job.settings["city"]))
    scene_list = record_path(Path(job.settings["city"]))
    if is_foreign_record(scene_list) and not job.settings.get("overwrite"):
        raise InputError(f"{scene_list} is not a fetch's list of scenes. Move it away, or set overwrite = true.")
    overwrite = _is_outgrown(earlier, Wish.of(options)) if earlier else job.settings.get("overwrite", False)
    return fetch(job.settings["city"], overwrite=overwrite, **options).warnings


def _is_outgrown(earlier: EarlierFetch, wish: Wish) -> bool:
    return earlier.record.request != wish.request or any(year.year not in wish.years for year in earlier.record.years)


def _options(job: Job) -> FetchOptions:
    return cast(FetchOptions, job.options(FetchOptions.__annotations__))
