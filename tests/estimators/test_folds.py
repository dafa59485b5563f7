import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map.estimators.folds import FOLDS, Folds, evidence_weights


@given(st.integers(0, 1000), st.integers(20, 1500))
def test_scattered_shots_stay_nearly_independent_however_dense(seed, count):
    rows, cols = np.divmod(np.random.default_rng(seed).choice(200**2, count, replace=False), 200)
    folds = Folds.of(rows, cols, np.arange(count) % 4)
    assert folds.weights.mean() > 0.9
    assert np.bincount(folds.numbers, minlength=FOLDS).min() > 0.14 * count


def test_the_houses_of_one_street_share_a_fold_and_count_once_a_class():
    street, house = np.divmod(np.arange(60), 6)
    folds = Folds.of(80 * street, 2 * house, (house > 1).astype(int))
    assert (folds.numbers.reshape(10, 6) == folds.numbers[::6, None]).all()
    assert np.bincount(folds.numbers).tolist() == [12] * FOLDS
    assert folds.weights[:6].tolist() == [0.5, 0.5, 0.25, 0.25, 0.25, 0.25]


def test_evidence_is_the_number_of_independent_shots_when_classes_are_even():
    classes = np.arange(40) % 4
    assert evidence_weights(classes, np.ones(40)) == pytest.approx(1)
    assert evidence_weights(classes, np.full(40, 0.2)).sum() == pytest.approx(8)
    uneven = evidence_weights(np.array([0, 1, 1, 1]), np.ones(4))
    assert (uneven[0], uneven.sum()) == pytest.approx((uneven[1:].sum(), 3))
