"""Folds for the shots that keep close neighbours together, and how much each shot says on its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bldage_map.arrays import Array, position_hash, position_keys

FOLDS = 5
_PROBE_PIXELS, _PROBES = 20, 8
# Low enough that scattered shots, however dense, form only a few pairs.
_LINK_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Folds:
    """Each shot's fold, and its weight: a group's shots of one class count as one."""

    numbers: Array
    weights: Array

    @classmethod
    def of(cls, rows: Array, cols: Array, classes: Array) -> Folds:
        """Each class's groups are dealt round the folds in the order of their positions' hashes."""
        groups = _groups(np.column_stack([rows, cols]))
        _, first, members = np.unique(groups, return_index=True, return_inverse=True)
        order = np.lexsort((position_hash(position_keys(rows, cols)[first], 7), classes[first]))
        _, alike, sizes = np.unique(groups * (classes.max() + 1) + classes, return_inverse=True, return_counts=True)
        return cls(np.argsort(order)[members] % FOLDS, 1 / sizes[alike])


def _groups(points: Array) -> Array:
    """Shots are linked if they are much nearer to each other than the ground around them is to any shot.

    Held out alone, such a shot would be far easier than the pixels that it stands for.
    """
    tree, angles = KDTree(points), np.arange(_PROBES) * 2 * np.pi / _PROBES
    probes = points[:, None] + _PROBE_PIXELS * np.column_stack([np.sin(angles), np.cos(angles)])
    limits = _LINK_SHARE * np.median(tree.query(probes)[0], axis=1)
    pairs = tree.sparse_distance_matrix(tree, limits.max(), output_type="coo_matrix")
    pairs.data = pairs.data < np.minimum(limits[pairs.row], limits[pairs.col])
    pairs.eliminate_zeros()
    groups: Array = connected_components(pairs, directed=False)[1]
    return groups


def evidence_weights(classes: Array, weights: Array, shares: Array | None = None) -> Array:
    """Each class weighs as much as its share, or all the same. The sum is the worth in independent shots."""
    per_class = 1 / np.bincount(classes, weights)[classes] * (1 if shares is None else shares[classes] + 1e-12)
    scaled: Array = per_class * weights * (per_class @ weights) / (per_class**2 @ weights)
    return scaled
