"""The model: the method's five steps, in the order that they run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from bldage_map.arrays import NO_PIXELS, Array, PixelNumbers
from bldage_map.decision.city_rule import CityRule, RuleSample
from bldage_map.engine.blocks import tile_side
from bldage_map.engine.cache import Cache
from bldage_map.engine.dataset import as_dataset
from bldage_map.engine.decide import AgeMap, sample_for_rule
from bldage_map.engine.feature_space import FeatureSpace, featurise_cities
from bldage_map.engine.fitting import adapt_to_shots, fit_anchor
from bldage_map.engine.predict import ProbabilityMap
from bldage_map.engine.runner import open_runner
from bldage_map.engine.scratch import Scratch
from bldage_map.engine.survey import City, survey
from bldage_map.engine.workspace import Workspace
from bldage_map.errors import BldageError
from bldage_map.estimators.years.scale import YearRanges
from bldage_map.fingerprints import code_digest, digest
from bldage_map.inputs.checks import require_something_to_learn_from
from bldage_map.inputs.reading import Inputs, read_inputs
from bldage_map.labels.masks import PixelSet
from bldage_map.products.enlarging import map_on_own_grid, record_on_own_grid
from bldage_map.products.record import FitRecord
from bldage_map.public import public
from bldage_map.recipes import RecipeInput, load_recipe
from bldage_map.recording import announce, attach_record, record_fit
from bldage_map.settings.breaks import Breaks
from bldage_map.settings.computing import Computing, parse_seed
from bldage_map.settings.inputs import InputFiles
from bldage_map.settings.keywords import ComputingOptions, FileOptions, ImageryInput, ShotsInput
from bldage_map.settings.shares import parse_shares

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, kw_only=True, eq=False)
class _Fit:
    inputs: Inputs
    city: City
    age_map: AgeMap
    record: FitRecord


class AgeModel:
    """Learn building age from a city's imagery and a few dated buildings, and map it.

    The model keeps the city's decoded imagery in scratch files, so fitting it again with other shots is quick. The
    files go when neither the model nor a map of it is left, or at the end of a ``with`` block.

    Parameters
    ----------
    recipe : str, path, dict or Recipe, optional
        The method; see `load_recipe`. The default is ``final2-plus``.
    breaks : str or sequence of int, optional
        The last year of each class but the newest. The default is 1945, 1984 and 2004.
    class_shares : str or sequence of float, optional
        Each class's share of the city, oldest first, if you know it.
    seed : int
        Seeds the samples and the models.
    **computing
        ``workers``, ``tile_size``, ``scheduler``, ``cache_dir`` and ``quiet``, as on the command line; and
        ``progress``, a function that is called with a `Progress`, and cancels by returning False.

    Examples
    --------
    >>> AgeModel(recipe="final2-plus", breaks=(1945, 1984, 2004))
    AgeModel('final2-plus', breaks 1945,1984,2004, not fitted)
    """

    @public(ComputingOptions)
    def __init__(
        self,
        recipe: RecipeInput = None,
        breaks: str | Sequence[int] | None = None,
        *,
        class_shares: str | Sequence[float] | None = None,
        seed: int | None = 0,
        **computing: Unpack[ComputingOptions],
    ) -> None:
        self.recipe = load_recipe(recipe)
        self.breaks = Breaks.parse(breaks)
        self.class_shares = None if class_shares is None else parse_shares(class_shares, self.breaks.class_count)
        self.seed = parse_seed(seed)
        self.computing = Computing.from_keywords(computing)
        self._scratch: Scratch | None = None
        self._fit: _Fit | None = None

    @public(FileOptions)
    def fit(self, stack: ImageryInput | Inputs, shots: ShotsInput = None, **options: Unpack[FileOptions]) -> Self:
        """Learn from a city's imagery and its shots.

        Parameters
        ----------
        stack : path, URL or xarray object
            Landsat imagery in any form of docs/inputs.md.
        shots : path, GeoDataFrame, DataArray or a list of them, optional
            Dated buildings. A dict such as ``{"file": "a.csv", "crs": 28992}`` gives one file settings of its own.
        **options
            ``mask``: footprints, or a raster that is positive on buildings. ``boundary``: polygons that limit the map.
            ``source``: a labelled city to learn from, as a pair ``(imagery, labels)`` or with ``source_labels``. The
            others say how to read the files, and are the command line's with underscores.

        Returns
        -------
        AgeModel
            The model itself.

        Raises
        ------
        InputError
            If an input cannot be used.
        """
        inputs = stack if isinstance(stack, Inputs) else self.read(InputFiles.of(stack, shots, options))
        recipe = self.recipe
        require_something_to_learn_from(inputs, recipe)
        with self.workspace() as workspace:
            runner = workspace.runner
            runner.seconds["inputs"] = inputs.seconds
            announce(inputs, recipe, runner.reporter)

            with runner.timed("survey"):
                # 1. Decode the imagery, and find the pixels to map.
                city, inputs = self.survey(inputs, workspace)
                require_something_to_learn_from(inputs, recipe)

            with runner.timed("fit"):
                # 2. Describe the pixels of the city and of its source by the same features.
                space = featurise_cities(city, inputs.source, self.breaks, recipe, workspace)
                # 3. Learn an anchor from the source.
                anchor = fit_anchor(space, recipe, workspace)
                # 4. Adapt to the shots, and pool the models.
                classifier = adapt_to_shots(anchor, inputs.shots, self.breaks, space, recipe, workspace)

            # 5. Smooth the probabilities of a sample, and solve one decision rule for the whole city.
            key = digest(space.city_key, space.source_key, recipe.to_table(), self.seed, _fingerprint(inputs))
            probabilities = ProbabilityMap.of(classifier, space.featuriser, workspace.scratch / f"probabilities-{key}")
            sample = sample_for_rule(probabilities, recipe.smoothing, workspace)
            with runner.timed("decide"):
                age_map = self._solve_rule(probabilities, sample, space, inputs)

        run = digest(key, self.class_shares, code_digest())
        record = record_fit(age_map, sample, space, inputs, recipe, seconds=runner.seconds, run=run)
        self._fit = _Fit(inputs=inputs, city=city, age_map=age_map, record=record_on_own_grid(record, inputs.stack))
        return self

    def predict(self) -> xr.Dataset:
        """Map the fitted city, lazily: a tile is worked out when its values are asked for.

        Returns
        -------
        xarray.Dataset
            Georeferenced, and chunked by tile. ``age_class`` counts from 1, oldest first, and is 0 where nothing is
            mapped. ``probability`` (by ``period``) and ``confidence`` run from 0 to 1, and are NaN there.
            ``year`` is the median year, and ``year_low`` and ``year_high`` are the ends of its 80% range; they are 0
            there. ``built``, the chance of being built, covers unmapped ground too.
        """
        fit = self._fitted()
        side = tile_side(self.computing.tile_size)
        result = map_on_own_grid(as_dataset(fit.age_map, fit.inputs.class_names, side), fit.inputs.stack, side)
        return attach_record(result, fit.record, fit.inputs, self.computing)

    @property
    def record(self) -> FitRecord:
        """What the fit found: its cross-validated scores, doubtful shots and warnings, among others."""
        return self._fitted().record

    @property
    def mapped_pixels(self) -> int:
        """How many pixels were found to hold buildings."""
        return self._fitted().city.mapped_pixels

    def close(self) -> None:
        """Remove the scratch files now. Lazy maps of this model can no longer be computed."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._scratch:
            self._scratch.close(keep=self._cache().is_worth_resuming(self.computing.resume_as, error))
        self._scratch = None
        self._fit = None

    def __repr__(self) -> str:
        state = "not fitted"
        if self._fit:
            shots = len(self._fit.record.training_shots)
            state = f"fitted on {shots:,} shots, {self.mapped_pixels:,} pixels to map"
        return f"AgeModel({self.recipe.name!r}, breaks {self.breaks}, {state})"

    # The rest serves the product's own commands, some of which need only the first steps.

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """A model from those of a command's keywords that describe one."""
        own = ("recipe", "breaks", "class_shares", "seed", *ComputingOptions.__annotations__)
        return cls(**{key: keywords[key] for key in own if key in keywords})

    def read(self, files: InputFiles, problems: list[str] | None = None) -> Inputs:
        return read_inputs(files, self.breaks, self._cache(), problems, keeps_ranges=self.recipe.years is not None)

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        cache = self._cache()
        self._scratch = self._scratch or cache.open_scratch(self.computing.resume_as)
        with open_runner(self.computing) as runner:
            yield Workspace(runner=runner, cache=cache, scratch=self._scratch, seed=self.seed)

    def survey(self, inputs: Inputs, workspace: Workspace, most_blocks: int | None = None) -> tuple[City, Inputs]:
        """The surveyed city, and the inputs without the shots that turn out to have no imagery."""
        earlier = self._fit.city if self._fit else None
        shots = inputs.shots
        city = survey(
            inputs.stack,
            inputs.mask,
            workspace,
            boundary=inputs.boundary,
            built=shots.pixels if shots else NO_PIXELS,
            unbuilt=shots.unbuilt if shots else NO_PIXELS,
            earlier=earlier,
            most_blocks=most_blocks,
        )
        return city, inputs.seen_in(city, workspace.runner)

    def values_at(self, pixels: PixelNumbers) -> dict[str, Array]:
        """The values of the map's variables at some pixels."""
        with self.workspace() as workspace:
            return self._fitted().age_map.values_at(pixels, workspace.runner)

    def _solve_rule(
        self,
        probabilities: ProbabilityMap,
        sample: RuleSample,
        space: FeatureSpace,
        inputs: Inputs,
    ) -> AgeMap:
        shots = inputs.shots
        all_have_classes = shots is not None and not shots.spanning_classes
        rule = CityRule.solve(
            sample,
            probabilities.classifier.held_out,
            smoothing=self.recipe.smoothing,
            decision=self.recipe.decision,
            scale=probabilities.classifier.scale,
            label_counts=np.array(shots.per_class(self.breaks.class_count)) if shots and all_have_classes else None,
            source_shares=space.source_shares,
            source_is_real=not space.training.source_is_simulated,
            known_shares=self.class_shares,
        )
        kept = inputs.shots if self.recipe.decision.keep_labels else None
        return AgeMap(
            probabilities=probabilities,
            rule=rule,
            kept=PixelSet(pixels=kept.pixels if kept else NO_PIXELS, width=inputs.stack.grid.width),
            kept_classes=kept.classes if kept else NO_PIXELS,
            kept_years=YearRanges(low=kept.year_low if kept else NO_PIXELS, high=kept.year_high if kept else NO_PIXELS),
        )

    def _cache(self) -> Cache:
        return Cache.open(self.computing.cache_dir)

    def _fitted(self) -> _Fit:
        if not self._fit:
            raise BldageError("The model has not been fitted, or has been closed. Call `fit` first.")
        return self._fit


def _fingerprint(inputs: Inputs) -> str | None:
    return inputs.shots.fingerprint if inputs.shots else None
