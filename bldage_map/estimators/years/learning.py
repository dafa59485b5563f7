"""How much of what shots can teach about a city they have taught: a guide to when to stop labelling."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.embedding import Embedding
from bldage_map.estimators.years.kernel_weights import LEVEL_VARIANCE
from bldage_map.estimators.years.process import YEAR_NOISE, prior_covariance


def learnt_share(shots: Pixels, city: Pixels, embedding: Embedding, pixel_metres: float) -> float:
    """The share of the year's prior variance over a sample of the city that the shots remove.

    It depends on where the shots lie and what they look like, and not on their years or on fitted weights. So unlike
    a held-out score, it has no noise, and rounds of labelling can be compared by it.
    """
    among_shots = prior_covariance(shots, shots, embedding, pixel_metres)
    among_shots[np.diag_indices(len(among_shots))] += YEAR_NOISE
    root = linalg.cholesky(among_shots, lower=True)
    explained = linalg.solve_triangular(root, prior_covariance(shots, city, embedding, pixel_metres), lower=True)
    before = np.diagonal(prior_covariance(city, city, embedding, pixel_metres)).mean()
    after = before - (explained**2).sum(axis=0).mean()
    # The city's mean year comes with the first few shots, and says nothing of any one pixel.
    return float(max(0, 1 - after / (before - LEVEL_VARIANCE)))
