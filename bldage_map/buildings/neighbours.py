"""Describe buildings by their shape, their surroundings, and the years of their dated neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from bldage_map.arrays import Array, Indexes
from bldage_map.buildings.outlines import Form
from bldage_map.buildings.register import Sites

# The years of this many neighbours are summed up, and some of them are the candidates for sharing a year.
_NEIGHBOURS = 40
_CANDIDATES = 12
_MOST_HIDDEN = 24
_SURROUNDING = 8
NEAREST_RULE = 5
_TOUCHING_METRES = 1.0
_SOFTENING_METRES = 5.0
# Two buildings look alike if their forms differ by about this much.
_FORM_STEPS = np.array([0.5, 0.35, 0.4, 0.2, 0.2, 1.0], np.float32)
# Where years are too sparse to show it, the same shape next door is still taken to have the same year.
_STRANGER_ODDS = 0.004
_NEXT_DOOR_ODDS = 0.04
_TWIN_ODDS = 2.0
_TWIN_UNLIKENESS = 0.3
_NEXT_DOOR_METRES = 20.0
_SAME_YEARS = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Neighbourhood:
    """What is known of some buildings, apart from the imagery.

    Attributes
    ----------
    table
        (building, column), with the user's predictors first.
    usual_year
        The weighted median of the neighbours' years.
    nearest_year
        The median of the five nearest years: the rule to beat.
    candidates
        (building, candidate) indexes of the dated sites whose year it may share.
    prior_odds
        (building, candidate) odds that the two were built together, before anything is learnt.
    pairs
        (building, candidate, column): how it stands to each of them.
    """

    table: Array
    usual_year: Array
    nearest_year: Array
    candidates: Indexes
    prior_odds: Array
    pairs: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Town:
    """All sites that stand. `years` has one year for each dated site: the middle of its range."""

    sites: Sites
    years: Array
    standing: Indexes
    tree: KDTree

    @classmethod
    def of(cls, sites: Sites, years: Array, standing: Indexes) -> Town:
        return cls(sites=sites, years=years, standing=standing, tree=KDTree(sites.outlines.centres[standing]))

    def surroundings(self, buildings: Indexes) -> list[Array]:
        """Columns that say how each building stands among the nearest others, dated or not."""
        outlines = self.sites.outlines
        _, found = self.tree.query(outlines.centres[buildings], min(_SURROUNDING + 1, len(self.standing)))
        around = self.standing[found[:, 1:]]
        placing = outlines.placing(buildings, around)
        forms = outlines.forms[around]
        own = outlines.forms[buildings]
        unlikeness = _unlikeness(own, forms)
        return [
            outlines.centres[buildings],
            own,
            own[:, Form.LOG_LENGTH] - own[:, Form.LOG_WIDTH],
            own[:, :3] - np.median(forms[..., :3], axis=1),
            forms[..., :3].mean(axis=1),
            forms[..., Form.LOG_AREA].std(axis=1),
            placing["distance"][:, [0, -1]],
            placing["gap"].min(axis=1),
            (placing["gap"] < _TOUCHING_METRES).sum(axis=1),
            placing["turn"].mean(axis=1),
            np.sort(unlikeness, axis=1)[:, [0, 2]],
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Neighbours:
    """The dated sites whose years may be seen. There are always `count` or more besides any one of them."""

    town: Town
    known: Indexes
    tree: KDTree
    count: int

    @classmethod
    def of(cls, town: Town, known: Indexes, fewest_known: int) -> Neighbours:
        tree = KDTree(town.sites.outlines.centres[known])
        return cls(town=town, known=known, tree=tree, count=min(_NEIGHBOURS, fewest_known - 1))

    def describe(self, buildings: Indexes, radii: Array) -> Neighbourhood:
        """No building sees its own year, nor those within its radius."""
        sites = self.town.sites
        near = self._nearest(buildings, radii)
        years = self.town.years[near].astype(np.float32)
        placing = sites.outlines.placing(buildings, near)
        forms = sites.outlines.forms
        unlikeness = _unlikeness(forms[buildings], forms[near])
        differences = self._predictor_differences(buildings, near)

        closeness = 1 / (placing["distance"] + _SOFTENING_METRES)
        kinship = closeness / (0.3 + unlikeness) ** 2
        adjacency = 1 / (np.maximum(placing["gap"], 0) + _SOFTENING_METRES) ** 2
        likeness = 1 / (0.5 + unlikeness) ** 2
        by_year = np.argsort(years, axis=1, kind="stable")
        weightings = (kinship, closeness, adjacency, likeness, kinship * adjacency)
        summaries = [_summary(years, by_year, weights) for weights in weightings]
        ranked = np.argsort(-kinship * np.sqrt(adjacency), axis=1, kind="stable")[:, :_CANDIDATES]

        def of_candidates(values: Array) -> Array:
            return np.take_along_axis(values, ranked, axis=1)

        nearest_year = np.median(years[:, :NEAREST_RULE], axis=1)
        columns = [
            sites.predictors.values[buildings],
            *self.town.surroundings(buildings),
            *summaries,
            nearest_year,
            placing["distance"][:, [0, -1]],
            *(of_candidates(values)[:, :2] for values in (years, unlikeness, placing["gap"])),
        ]
        agrees = np.abs(of_candidates(years)[..., None] - years[:, None]) <= _SAME_YEARS
        pair_columns = [
            *map(of_candidates, (*placing.values(), unlikeness, _shares(kinship * adjacency), *differences)),
            *(of_candidates(np.abs(forms[near, form] - forms[buildings, None, form])) for form in Form),
            *(np.einsum("bcn,bn->bc", agrees, _shares(weights)) for weights in (kinship, adjacency)),
            np.broadcast_to(forms[buildings, None, Form.LOG_AREA], ranked.shape),
        ]
        return Neighbourhood(
            table=np.column_stack(columns).astype(np.float32),
            usual_year=summaries[0][:, 1],
            nearest_year=nearest_year,
            candidates=of_candidates(near),
            prior_odds=of_candidates(_prior_odds(unlikeness, placing["gap"])),
            pairs=np.stack(pair_columns, axis=-1, dtype=np.float32),
        )

    def _nearest(self, buildings: Indexes, radii: Array) -> Indexes:
        """(building, neighbour) sites, the nearest first."""
        reach = min(self.count + 1 + (_MOST_HIDDEN if radii.any() else 0), len(self.known))
        distances, found = self.tree.query(self.town.sites.outlines.centres[buildings], reach)
        found = self.known[found]
        # If too few lie beyond the radius, the farthest within it make up the number. A building itself comes last.
        rank = np.where(distances < radii[:, None], 2 * reach - np.arange(reach), np.arange(reach))
        rank[found == buildings[:, None]] = 3 * reach
        chosen = np.sort(np.argsort(rank, axis=1)[:, : self.count], axis=1)
        return np.take_along_axis(found, chosen, axis=1)

    def _predictor_differences(self, buildings: Indexes, near: Indexes) -> list[Array]:
        predictors = self.town.sites.predictors
        differences = []
        for values, is_category in zip(predictors.values.T, predictors.is_category, strict=True):
            own = values[buildings, None]
            apart = np.abs(values[near] - own)
            differences.append(np.sign(apart) if is_category else apart / (np.abs(values[near]) + np.abs(own) + 1e-9))
        return differences


def _unlikeness(own: Array, others: Array) -> Array:
    return np.asarray(np.linalg.norm((others - own[:, None]) / _FORM_STEPS, axis=2))


def _prior_odds(unlikeness: Array, gaps: Array) -> Array:
    closeness = np.exp(-np.maximum(gaps, 0) / _NEXT_DOOR_METRES)
    twinness = np.exp(-((unlikeness / _TWIN_UNLIKENESS) ** 2))
    return np.asarray(_STRANGER_ODDS + closeness * (_NEXT_DOOR_ODDS + _TWIN_ODDS * twinness))


def _shares(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _summary(years: Array, by_year: Indexes, weights: Array) -> Array:
    """(building, 5): the weighted quartiles of the years, their mean, and the log of the weights' sum."""
    shares = _shares(weights)
    reached = np.cumsum(np.take_along_axis(shares, by_year, axis=1), axis=1)
    places = np.column_stack([(reached < level).sum(axis=1) for level in (0.25, 0.5, 0.75)])
    quartiles = np.take_along_axis(years, np.take_along_axis(by_year, places, axis=1), axis=1)
    return np.column_stack([quartiles, (shares * years).sum(axis=1), np.log(weights.sum(axis=1))])
