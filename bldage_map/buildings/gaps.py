"""The two kinds of gap in a register, and how to hide known years in the same ways.

A building is in a scattered gap if dated buildings stand about as near to it as to each other, and otherwise in a blank
area. A model that learnt from close neighbours would trust distant ones too much, so each kind has its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from bldage_map.arrays import Array, Flags, Indexes, position_hash, position_keys

FOLDS = 4
# Among evenly scattered years, about one building in 2 ** 8 is then taken for one in a blank area.
_SPACING_NEIGHBOUR = 8
# The ground within a square lies about a sixth of its side from the edge.
_SIDE_PER_GAP = 6
_USUAL_SIDE_METRES = 1000.0
_LEAST_SQUARES = 3 * FOLDS
_LEAST_BLANK_BUILDINGS = 20
# Chance alone makes the known buildings' gaps differ a little from the others'.
_GAP_TOLERANCE = 0.7


@dataclass(frozen=True, kw_only=True, eq=False)
class Hiding:
    """For each known building, its fold, and the radius in metres within which it may see no other year.

    With `whole_folds`, it sees no year of its own fold either.
    """

    folds: Indexes
    radii: Array
    whole_folds: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Gaps:
    """`in_blank_area` flags the undated buildings."""

    in_blank_area: Flags
    scattered: Hiding
    areas: Hiding

    @classmethod
    def of(cls, known: Array, undated: Array, seed: int) -> Gaps:
        """From the centres of both kinds of building. No year is looked at."""
        tree = KDTree(known)
        spacings, _ = tree.query(known, [2, min(_SPACING_NEIGHBOUR + 1, len(known))])
        distances, nearest = tree.query(undated)
        in_blank_area = distances > spacings[nearest, 1]

        scattered = Hiding(
            folds=_deal(centre_keys(known), np.ones(len(known)), seed),
            radii=_matching_radii(spacings[:, 0], distances[~in_blank_area]),
            whole_folds=False,
        )
        side = _USUAL_SIDE_METRES
        if np.count_nonzero(in_blank_area) >= _LEAST_BLANK_BUILDINGS:
            side = _SIDE_PER_GAP * float(np.median(distances[in_blank_area]))
        areas = Hiding(folds=_square_folds(known, side, seed), radii=np.zeros(len(known)), whole_folds=True)
        return cls(in_blank_area=in_blank_area, scattered=scattered, areas=areas)


def centre_keys(centres: Array) -> Array:
    """A number to hash for each centre, so that no choice depends on the order of the file."""
    decimetres = np.rint(centres * 10).astype(np.int64)
    return position_keys(decimetres[:, 1], decimetres[:, 0])


def _matching_radii(own_gaps: Array, wanted_gaps: Array) -> Array:
    """Radii that put the known buildings as far from their nearest year as the undated ones are, rank for rank."""
    if not len(wanted_gaps):
        return np.zeros(len(own_gaps))
    return np.asarray(_GAP_TOLERANCE * np.quantile(wanted_gaps, (rankdata(own_gaps) - 0.5) / len(own_gaps)))


def _square_folds(centres: Array, side: float, seed: int) -> Indexes:
    """Squares are made smaller until there are several to a fold, and none holds more than a fold's worth."""
    while True:
        cols, rows = ((centres - centres.min(axis=0)) // side).astype(np.int64).T
        squares, members, sizes = np.unique(position_keys(rows, cols), return_inverse=True, return_counts=True)
        is_fine = len(squares) >= min(_LEAST_SQUARES, len(centres)) and sizes.max() <= len(centres) / FOLDS
        if is_fine or side < 0.01:
            return np.asarray(_deal(squares, sizes, seed)[members])
        side *= 0.7


def _deal(keys: Array, sizes: Array, seed: int) -> Indexes:
    """Folds of about equal size, in the order of the keys' hashes."""
    order = np.argsort(position_hash(keys, seed), kind="stable")
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    folds = np.empty(len(keys), np.int64)
    folds[order] = middles * FOLDS // sizes.sum()
    return folds
