"""What every command that fits a model does first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from bldage_map.engine.cache import Cache
from bldage_map.engine.cluster import ClusterLostError
from bldage_map.engine.featurise import has_imagery
from bldage_map.engine.groundwork import Workspace
from bldage_map.engine.inputs import Inputs
from bldage_map.engine.runner import open_runner
from bldage_map.engine.survey import City, survey
from bldage_map.errors import InputError, WriteError
from bldage_map.labels.reading import NO_IMAGERY, Labels
from bldage_map.progress import Reporter
from bldage_map.settings.keywords import RunOptions


@contextmanager
def open_workspace(options: RunOptions, reporter: Reporter, output: Path | None = None) -> Iterator[Workspace]:
    seed = options.get("seed") or 0
    if not (isinstance(seed, int) and 0 <= seed < 2**20):
        raise InputError(f"--seed is {seed!r}. Give a whole number from 0 to {2**20 - 1}.")
    cache = Cache.open(options.get("cache_dir"))
    # Tiles outlive a full output disk, unless they are what fills it.
    apart = output is not None and output.parent.stat().st_dev != cache.scratch_root.stat().st_dev
    keep_after = (ClusterLostError, WriteError) if apart else (ClusterLostError,)
    with cache.scratch(output, keep_after) as scratch, open_runner(options, reporter) as runner:
        yield Workspace(runner, cache, scratch, seed)


def survey_city(inputs: Inputs, workspace: Workspace, most_blocks: int | None = None) -> tuple[City, Inputs]:
    """The surveyed city, and the inputs without the shots that turn out to have no imagery."""
    shots = inputs.shots
    city = survey(
        inputs.stack,
        inputs.mask,
        np.union1d(shots.pixels, shots.unbuilt) if shots else np.empty(0, np.int64),
        workspace.runner,
        workspace.scratch,
        most_blocks,
    )
    return city, replace(inputs, shots=shots and _with_imagery(shots, city, inputs, workspace))


def _with_imagery(shots: Labels, city: City, inputs: Inputs, workspace: Workspace) -> Labels:
    kept = shots.where(has_imagery(city, shots.pixels, workspace.runner), NO_IMAGERY)
    if not kept.trains.any():
        raise InputError(f"Every shot lies where {inputs.stack.name} has no data. Check that the imagery covers them.")
    return kept
