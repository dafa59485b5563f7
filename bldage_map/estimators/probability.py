"""Small sums that several estimators share."""

import numpy as np

from bldage_map.arrays import Array, Classes, Probabilities, Scores


def balanced_weights(classes: Classes) -> Array:
    """Weights with a mean of 1 that give every class present the same total."""
    counts = np.bincount(classes)
    weights: Array = len(classes) / np.count_nonzero(counts) / counts[classes]
    return weights


def softmax(scores: Scores) -> Probabilities:
    """Along the first axis. SciPy's takes twice as long on a few long rows."""
    raised = np.exp(scores - scores.max(axis=0))
    probabilities: Probabilities = raised / raised.sum(axis=0)
    return probabilities


def safe_log(probabilities: Probabilities) -> Scores:
    logs: Scores = np.log(np.maximum(probabilities, 1e-9))
    return logs


def even_probabilities(class_count: int, pixel_count: int) -> Probabilities:
    return np.full((class_count, pixel_count), 1 / class_count)
