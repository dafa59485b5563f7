import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import beta

from bldage_map.products.shared_error import SharedError
from bldage_map.products.zone_estimates import Estimates, Stock, ZoneSums

NOTHING_DATED = SharedError.learn(np.empty((0, 2)), np.empty(0, int))


def scattered(count, side, seed=0):
    return np.random.default_rng(seed).uniform(0, side, (count, 2))


def estimate(places, error, chance=0.4, known=0):
    """One zone, whose first `known` members are known to be of the first class."""
    is_known = np.arange(len(places)) < known
    probabilities = np.where(is_known[:, None], [1, 0], [chance, 1 - chance])
    stock = Stock(probabilities=probabilities, is_known=is_known, places=places, years=np.zeros(len(places)))
    return Estimates.of(ZoneSums.of(csr_array(np.ones((1, len(places)))), stock, error), error)


def width(places, dated):
    found = estimate(places, SharedError.learn(dated, np.arange(len(dated)) % 2))
    return (found.high - found.low)[0, 0]


@given(st.floats(0.02, 0.98), st.integers(2, 2000))
def test_independent_errors_give_a_beta_interval(chance, count):
    unshared = SharedError(clustering=np.zeros(4), city_wide=0, densities=NOTHING_DATED.densities)
    found = estimate(scattered(count, 1000), unshared, chance)
    expected = beta.interval(0.9, chance * (count - 1), (1 - chance) * (count - 1))
    assert (found.low[0, 0], found.high[0, 0]) == pytest.approx(expected, abs=0.003)


def test_a_lone_house_is_all_or_nothing():
    found = estimate(scattered(1, 10), NOTHING_DATED)
    assert (found.low[0, 0], found.high[0, 0]) == pytest.approx((0, 1), abs=1e-4)


def test_what_is_known_has_no_interval():
    places = scattered(100, 500)
    whole = estimate(places, NOTHING_DATED, known=100)
    assert whole.low.tolist() == whole.high.tolist() == [[1, 0]]
    part = estimate(places, NOTHING_DATED, known=90)
    assert 0.9 <= part.low[0, 0] < part.shares[0, 0] < part.high[0, 0] <= 1
    assert (part.shares[0, 0], part.known_share[0]) == pytest.approx((0.94, 0.9))


def test_intervals_widen_for_close_neighbours_and_with_few_or_distant_shots():
    district = scattered(5000, 2000)
    shots = scattered(1000, 6000, seed=1)
    usual = width(district, shots)
    independent = 2 * 1.645 * np.sqrt(0.4 * 0.6 / len(district))
    assert usual > 2 * independent
    assert width(district / 10, shots) > 1.5 * usual
    assert width(district, shots[:20]) > 1.5 * usual
    assert width(district + 50_000, shots) > 1.5 * usual


@pytest.mark.parametrize("count", [1200, 20_000])
def test_the_size_and_reach_of_clustering_are_learnt(count):
    places = scattered(count, 8000)
    rng = np.random.default_rng(1)

    def clustering(side):
        cols, rows = (places // side).astype(int).T
        classes = rng.integers(4, size=(rows.max() + 1, cols.max() + 1))[rows, cols]
        return SharedError.learn(places, classes).clustering

    mixed, streets, quarters = map(clustering, (5, 400, 1600))
    assert mixed[1:].sum() < 0.1
    assert streets[1] > 0.3 and streets[2] < 0.1
    assert quarters[2] > 0.3
