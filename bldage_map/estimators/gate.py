"""The gate: the chance that a pixel is built, from physics, the shots and the unlabelled city."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bldage_map.arrays import Array, Features, Indexes
from bldage_map.estimators.pooling import fit_logit
from bldage_map.features.cues import is_land
from bldage_map.features.physics import SUREST_LOG_ODDS, Physics
from bldage_map.kernels import kernel

_FURTHEST_DEVIATIONS = 3.0
_LEAST_SPREAD = 0.02
_FREE_CONSTANT_SPREAD = 10
_PHYSICS_WEIGHT = 0.25
# Land that is plainly built counts this much less as a contrast to the shots.
_BUILT_DISCOUNT = 0.8
_PLAIN_LOG_ODDS = 2
# Even odds lie a margin below the likeness that all but this share of held-out shots reach.
_UNLIKE_SHARE = 0.1
_MARGIN = 1.0
_SHARPNESS = 2
# This many shots count as much as the physics.
_HALF_TRUST_SHOTS = 3
# Misplaced shots must not turn a forest into a town.
_MOST_GAIN = 5
# Against "not a building" answers, the gate's own verdict on the city counts as this many answers.
_VERDICT_ANSWERS = 200
_FEWEST_TO_CHECK = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class _Quadratic:
    """A constant, then a coefficient for each scaled cue and one for its square."""

    centre: Array
    spread: Array
    coefficients: Array

    @classmethod
    def flat(cls, land: Features) -> _Quadratic:
        land = land.astype(float)
        coefficients = np.zeros(1 + 2 * len(land))
        return cls(centre=land.mean(axis=1), spread=land.std(axis=1) + _LEAST_SPREAD, coefficients=coefficients)

    def terms(self, cues: Features) -> Array:
        deviations = (cues - self.centre[:, None]) / self.spread[:, None]
        scaled = np.clip(deviations, -_FURTHEST_DEVIATIONS, _FURTHEST_DEVIATIONS)
        return np.vstack([np.ones(cues.shape[1]), scaled, scaled**2 / 2])

    def at(self, cues: Features) -> Array:
        parts = (self.centre, 1 / self.spread, self.coefficients)
        return _quadratic(np.ascontiguousarray(cues), *(part.astype(np.float32) for part in parts))


@dataclass(frozen=True, kw_only=True, eq=False)
class Gate:
    """`likeness` to the shots is believed as far as `trust` says. `doubt` comes from "not a building" answers."""

    likeness: _Quadratic | None = None
    trust: float = 0
    doubt: _Quadratic | None = None

    @classmethod
    def learn(cls, *, land: Features, built: Features, unbuilt: Features) -> Gate:
        """From the cues of a sample of the city's land, of the shots, and of the answers."""
        built = built[:, is_land(built)]
        unbuilt = unbuilt[:, is_land(unbuilt)]
        gate = cls()
        if not land.size:
            return gate
        if built.size:
            count = built.shape[1]
            gate = cls(likeness=_learn_likeness(land, built), trust=count / (count + _HALF_TRUST_SHOTS))
        if unbuilt.size:
            gate = replace(gate, doubt=_learn_doubt(gate, land=land, built=built, unbuilt=unbuilt))
        return gate

    def log_odds(self, cues: Features) -> Array:
        """For (cue, pixel) values. A pixel is built where this is positive."""
        physics = Physics.of(cues)
        odds = physics.plausible
        if self.likeness:
            learnt = _SHARPNESS * (self.likeness.at(cues) + _PHYSICS_WEIGHT * odds)
            blended = self.trust * learnt + (1 - self.trust) * odds
            # Sealed ground stays, however unlike the shots: they may all come from one quarter.
            odds = np.minimum(np.clip(blended, physics.sealed, odds + _MOST_GAIN), physics.dry)
        odds = np.minimum(odds, SUREST_LOG_ODDS)
        if self.doubt:
            odds = odds + np.minimum(self.doubt.at(cues), 0)
        return np.where(is_land(cues), odds, -np.inf)

    def chance(self, cues: Features) -> Array:
        return _chance(self.log_odds(cues))


def found_share(*, land: Features, built: Features, unbuilt: Features, folds: Indexes) -> float | None:
    """The share of the shots that a gate finds when it has not seen their fold. None if they are too few to tell."""
    if len(folds) < _FEWEST_TO_CHECK:
        return None
    found = 0
    for fold in np.unique(folds):
        gate = Gate.learn(land=land, built=built[:, folds != fold], unbuilt=unbuilt)
        found += int(np.count_nonzero(gate.log_odds(built[:, folds == fold]) > 0))
    return found / len(folds)


def _learn_likeness(land: Features, built: Features) -> _Quadratic:
    """Tell the shots from the city's land, and put 0 where few shots would fall below it."""
    model = _Quadratic.flat(land)
    count = built.shape[1]
    cues = np.hstack([built, land])
    terms = model.terms(cues)
    plausible = np.minimum(Physics.of(cues).plausible, SUREST_LOG_ODDS)
    is_shot = np.arange(cues.shape[1]) < count
    land_weights = count / land.shape[1] * (1 - _BUILT_DISCOUNT * _chance(plausible - _PLAIN_LOG_ODDS))
    weights = np.where(is_shot, 1, land_weights)
    spreads = np.ones(len(terms))
    spreads[0] = _FREE_CONSTANT_SPREAD
    offsets = _PHYSICS_WEIGHT * plausible
    coefficients = _fit(terms, is_shot, weights=weights, offsets=offsets, spreads=spreads)

    # One Newton step gives each shot's score as if it had been left out.
    scores = coefficients @ terms + offsets
    chances = _chance(scores)
    variances = chances * (1 - chances)
    curvature = (terms * weights * variances) @ terms.T + np.diag(spreads**-2)
    leverage = (terms[:, is_shot] * np.linalg.solve(curvature, terms[:, is_shot])).sum(axis=0)
    left_out = scores[is_shot] - leverage * (1 - chances[is_shot]) / (1 - leverage * variances[is_shot])
    coefficients[0] -= np.quantile(left_out, _UNLIKE_SHARE) - _MARGIN
    return replace(model, coefficients=coefficients)


def _learn_doubt(gate: Gate, *, land: Features, built: Features, unbuilt: Features) -> _Quadratic:
    """The change to the gate's log odds that fits the answers, and moves the rest of the city least."""
    model = _Quadratic.flat(land)
    verdicts = gate.chance(land)
    land_weight = _VERDICT_ANSWERS / land.shape[1]
    # Each pixel of land enters twice, as built and as unbuilt, in the shares that the gate believes.
    cues = np.hstack([built, land, land, unbuilt])
    is_built = np.arange(cues.shape[1]) < built.shape[1] + land.shape[1]
    weights = np.concatenate(
        [np.ones(built.shape[1]), land_weight * verdicts, land_weight * (1 - verdicts), np.ones(unbuilt.shape[1])]
    )
    terms = model.terms(cues)
    spreads = np.ones(len(terms))
    coefficients = _fit(terms, is_built, weights=weights, offsets=gate.log_odds(cues), spreads=spreads)
    return replace(model, coefficients=coefficients)


def _fit(terms: Array, outcomes: Array, *, weights: Array, offsets: Array, spreads: Array) -> Array:
    """A logistic regression. The offsets enter as a last term, whose prior holds its coefficient at 1."""
    terms = np.vstack([terms, offsets])
    expected = np.append(np.zeros(len(spreads)), 1)
    no_then_yes = np.stack([0 * terms, terms], axis=1)
    return fit_logit(no_then_yes, outcomes.astype(int), weights, expected, np.append(spreads, 1e-4))[:-1]


def _chance(log_odds: Array) -> Array:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)


@kernel
def _quadratic(cues: Features, centre: Array, scale: Array, coefficients: Array) -> Array:
    furthest = np.float32(_FURTHEST_DEVIATIONS)
    total = np.full(cues.shape[1], coefficients[0], np.float32)
    for cue in range(len(cues)):
        linear = coefficients[1 + cue]
        square = coefficients[1 + len(cues) + cue] / np.float32(2)
        for pixel in range(len(total)):
            scaled = min(max((cues[cue, pixel] - centre[cue]) * scale[cue], -furthest), furthest)
            total[pixel] += scaled * (linear + square * scaled)
    return total
