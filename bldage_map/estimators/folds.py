"""Folds for the shots that keep close neighbours together, and how much each shot says on its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bldage_map.arrays import Array, Classes, Indexes, position_hash, position_keys

FOLDS = 5
_DEALING_SEED = 7
_PROBE_PIXELS = 20
_PROBES = 8
# Low enough that scattered shots, however dense, form only a few pairs.
_LINK_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Folds:
    """Each shot's fold, and its weight: a group's shots of one class count as one."""

    numbers: Indexes
    weights: Array

    @classmethod
    def of(cls, rows: Array, cols: Array, classes: Classes) -> Folds:
        """Each class's groups are dealt round the folds in the order of their positions' hashes."""
        groups = _groups(np.column_stack([rows, cols]))
        _, first, members = np.unique(groups, return_index=True, return_inverse=True)
        hashes = position_hash(position_keys(rows, cols)[first], _DEALING_SEED)
        dealing_order = np.lexsort((hashes, classes[first]))
        group_folds = np.argsort(dealing_order) % FOLDS

        group_and_class = groups * (classes.max() + 1) + classes
        _, alike, sizes = np.unique(group_and_class, return_inverse=True, return_counts=True)
        return cls(numbers=group_folds[members], weights=1 / sizes[alike])


def _groups(points: Array) -> Array:
    """Shots are linked if they are much nearer to each other than the ground around them is to any shot.

    Held out alone, such a shot would be far easier than the pixels that it stands for.
    """
    tree = KDTree(points)
    angles = np.arange(_PROBES) * 2 * np.pi / _PROBES
    probes = points[:, None] + _PROBE_PIXELS * np.column_stack([np.sin(angles), np.cos(angles)])
    probe_distances, _ = tree.query(probes)
    limits = _LINK_SHARE * np.median(probe_distances, axis=1)
    pairs = tree.sparse_distance_matrix(tree, limits.max(), output_type="coo_matrix")
    pairs.data = pairs.data < np.minimum(limits[pairs.row], limits[pairs.col])
    pairs.eliminate_zeros()
    _, groups = connected_components(pairs, directed=False)
    return np.asarray(groups)


def evidence_weights(classes: Classes, weights: Array, shares: Array | None = None) -> Array:
    """Each class weighs as much as its share, or all the same. The sum is the worth in independent shots."""
    per_class = 1 / np.bincount(classes, weights)[classes]
    if shares is not None:
        per_class *= shares[classes] + 1e-12
    scaled: Array = per_class * weights * (per_class @ weights) / (per_class**2 @ weights)
    return scaled
