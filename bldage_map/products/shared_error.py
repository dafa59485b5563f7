"""How much of their error neighbours share, which is what keeps a district's errors from cancelling out.

Ages cluster at several reaches, from a street to a quarter, and the dated places show how strongly. A model can only
learn a cluster's age from the dated places in it. What they leave unlearnt is an error of the whole cluster.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bldage_map.arrays import Array, Classes, hashed_subset

# Metres: the standard deviations of Gaussian correlation functions.
REACHES = np.array([50, 200, 800, 3200])
# The correlation of ages at each reach, before a city's own places are seen, and its standard deviation.
_USUAL_CLUSTERING = np.array([0.3, 0.22, 0.09, 0.05])
_CLUSTERING_SPREAD = np.array([0.15, 0.1, 0.03, 0.015])
_MOST_CLUSTERING = 0.9
# No model learns all that its labels say of their surroundings.
_NEVER_LEARNT = 0.03
# A place also teaches the model to read the imagery around it, which makes it worth more than its own label.
_PLACE_WORTH = 2.5
# With nothing dated, the city's shares are known as if from this many places.
_UNDATED_WORTH = 5
_LEAST_CITY_ERROR = 0.0005

_PAIRED_PLACES = 1500
_NEAREST_PLACES = 8
_DISTANCE_BINS = np.geomspace(25, 12_800, 19)
# Pairs have places in common, so a bin's correlation is never known better than this.
_LEAST_BIN_ERROR = 0.015
# Two cells by two have the area under the correlation function.
_CELL_REACHES = 1.25


@dataclass(frozen=True, kw_only=True, eq=False)
class _Density:
    """How many dated places lie in the four cells around each corner of a lattice. Empty corners are not held."""

    cell: float
    corners: Array
    counts: Array

    @classmethod
    def of(cls, places: Array, cell: float) -> _Density:
        cells = np.floor(places / cell)
        corners = np.concatenate([_keys(cells + step) for step in ((0, 0), (0, 1), (1, 0), (1, 1))])
        corners, counts = np.unique(corners, return_counts=True)
        # The last entry gives every search somewhere to end.
        return cls(cell=cell, corners=np.append(corners, np.iinfo(np.int64).max), counts=np.append(counts, 0))

    def at(self, places: Array) -> Array:
        wanted = _keys(np.rint(places / self.cell))
        found = np.searchsorted(self.corners, wanted)
        return np.where(self.corners[found] == wanted, self.counts[found], 0)


def _keys(lattice_points: Array) -> Array:
    return np.asarray(lattice_points.astype(np.int64) @ np.array([2**32, 1]))


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedError:
    """Correlations: `clustering` of ages at each reach, and `city_wide` of errors at any distance."""

    clustering: Array
    city_wide: float
    densities: list[_Density]

    @classmethod
    def learn(cls, places: Array, classes: Classes) -> SharedError:
        """From the (place, 2) positions in metres of what is dated."""
        densities = [_Density.of(places, _CELL_REACHES * reach) for reach in REACHES]
        clustering = _clustering(places, classes)
        # The places of one cluster say little more of the whole city than one of them does.
        clusters = np.array([len(np.unique(_keys(places // density.cell))) for density in densities])
        of_places = 1 / (_UNDATED_WORTH + len(places))
        of_clusters = (clustering / (_UNDATED_WORTH + clusters)).sum()
        return cls(clustering=clustering, city_wide=_LEAST_CITY_ERROR + of_places + of_clusters, densities=densities)

    def at(self, places: Array) -> Array:
        """The (place, reach) correlation of errors, which falls with the dated places within reach."""
        nearby = np.column_stack([density.at(places) for density in self.densities])
        unlearnt = 1 / (1 + _PLACE_WORTH * self.clustering * nearby)
        shared = self.clustering * (_NEVER_LEARNT + (1 - _NEVER_LEARNT) * unlearnt)
        unshared = 1 - self.clustering.sum()
        return np.asarray(shared / (unshared + shared.sum(axis=1, keepdims=True)))


def _clustering(places: Array, classes: Classes) -> Array:
    """The correlogram of the classes, fitted as a sum over the reaches. Few pairs leave it near the usual one."""
    if len(np.unique(classes)) < 2:
        return _USUAL_CLUSTERING
    first, second, distances = _pairs(places)
    shares = np.bincount(classes) / len(classes)
    by_chance = shares @ shares
    is_alike = classes[first] == classes[second]
    products = (is_alike - shares[classes[first]] - shares[classes[second]] + by_chance) / (1 - by_chance)

    _, bins, counts = np.unique(np.digitize(distances, _DISTANCE_BINS), return_inverse=True, return_counts=True)
    correlations = np.bincount(bins, products) / counts
    bin_distances = np.bincount(bins, distances) / counts
    errors = np.sqrt(1 / counts + _LEAST_BIN_ERROR**2)
    curves = np.exp(-0.5 * (bin_distances[:, None] / REACHES) ** 2)
    # Places are compared with their own mean, which hides what they all share. The last term restores it.
    curves = np.column_stack([curves, -np.ones(len(curves))])
    priors = np.column_stack([np.diag(1 / _CLUSTERING_SPREAD), np.zeros(len(REACHES))])
    terms = np.vstack([curves / errors[:, None], priors])
    targets = np.concatenate([correlations / errors, _USUAL_CLUSTERING / _CLUSTERING_SPREAD])
    fitted, _ = nnls(terms, targets)
    clustering = fitted[:-1]
    return np.asarray(clustering / max(clustering.sum() / _MOST_CLUSTERING, 1))


def _pairs(places: Array) -> tuple[Array, Array, Array]:
    """Two indexes and a distance for each pair among a sample of the places."""
    sample = hashed_subset(_keys(places), _PAIRED_PLACES)
    first, second = np.triu_indices(len(sample), 1)
    distances = cdist(places[sample], places[sample])[first, second]
    if len(sample) == len(places):
        return first, second, distances
    # A sample of a whole register has few close pairs of its own.
    near_distances, nearest = KDTree(places).query(places[sample], range(2, _NEAREST_PLACES + 2))
    return (
        np.concatenate([sample[first], sample.repeat(_NEAREST_PLACES)]),
        np.concatenate([sample[second], nearest.ravel()]),
        np.concatenate([distances, near_distances.ravel()]),
    )
