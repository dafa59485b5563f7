"""The stack of a city that has only a boundary: the batch fetches it, and keeps it up to date."""

from __future__ import annotations

from bldage_map.batch.job import Job
from bldage_map.errors import InputError
from bldage_map.fetching.planning import years_to_keep
from bldage_map.fetching.record import EarlierFetch, is_foreign_record, record_path
from bldage_map.fetching.settings import FetchSettings


def needs_fetching(job: Job) -> bool:
    """Answered without the network."""
    if job.fetch is None:
        return False
    kept = years_to_keep(job.fetch, EarlierFetch.at(job.fetched_stack), overwrite=False)
    return set(job.fetch.wanted_years) != {year.year for year in kept}


def update_stack(job: Job) -> list[str]:
    """Returns the fetch's warnings. A stack fetched for other settings or years is replaced; anyone else's is not."""
    from bldage_map.fetching.fetch import fetch_stack

    assert job.fetch
    scene_list = record_path(job.fetched_stack)
    if is_foreign_record(scene_list) and not job.settings.overwrite:
        raise InputError(f"{scene_list} is not a fetch's list of scenes. Move it away, or set overwrite = true.")
    earlier = EarlierFetch.at(job.fetched_stack)
    overwrite = _is_outgrown(earlier, job.fetch) if earlier else job.settings.overwrite
    return fetch_stack(job.fetched_stack, job.fetch, job.computing, overwrite=overwrite).warnings


def _is_outgrown(earlier: EarlierFetch, settings: FetchSettings) -> bool:
    has_unwanted_years = any(year.year not in settings.wanted_years for year in earlier.record.years)
    return earlier.record.request != settings.request or has_unwanted_years
