import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from bldage_map.decision.shares import DatedShots, estimate_shares
from bldage_map.estimators.protocol import Pixels
from bldage_map.estimators.years.distance_field import DistanceField, askey
from bldage_map.estimators.years.distribution import Timing, vague_timing, year_quantiles
from bldage_map.estimators.years.embedding import Embedding
from bldage_map.estimators.years.kernel_weights import KernelWeights, ShotKernels, fit_weights
from bldage_map.estimators.years.process import YearProcess, fit_years
from bldage_map.estimators.years.scale import YearRanges, YearScale

BREAKS = (1960, 1984, 2004)


def exactly(years):
    return YearRanges(low=np.array(years, float), high=np.array(years, float))


def scale_of(years):
    return YearScale.of(exactly(years), BREAKS, 2020)


@given(st.lists(st.integers(1600, 2020), max_size=30), st.integers(1500, 2020), st.integers(0, 60), st.floats(0, 1))
def test_the_scale_rises_and_a_drawn_year_lies_in_its_range(years, low, length, luck):
    ranges = YearRanges(low=np.array([*years, low, -np.inf]), high=np.array([*years, low + length, low], float))
    scale = YearScale.of(ranges, BREAKS, 2020)
    assert (np.diff(scale.scores) > 0).all()
    drawn = scale.draw(ranges, np.full(len(ranges.low), luck))
    assert ((ranges.low <= drawn) & (drawn <= ranges.high)).all()
    assert scale.memberships(ranges).sum(axis=0) == pytest.approx(1)


def test_an_early_break_gives_no_impossible_year():
    assert YearScale.of(exactly([1990]), (1500,), 2020).first_year > 900


def test_a_decade_across_a_break_belongs_to_both_classes():
    scale = scale_of(np.arange(1940, 2020))
    shares = scale.memberships(YearRanges(low=np.array([1980.0]), high=np.array([1989.0])))[:, 0]
    assert shares == pytest.approx([0, 0.5, 0.5, 0], abs=0.02)


@given(st.integers(0, 1000))
def test_quantiles_equal_those_of_the_distribution_written_out(seed):
    rng = np.random.default_rng(seed)
    scale = scale_of(rng.integers(1900, 2021, 40))
    probabilities = rng.dirichlet(np.ones(4))
    timing = vague_timing(1)
    timing[:, 0] = rng.normal(), rng.uniform(0.3, 1), rng.uniform(1985, 2020), rng.uniform(1, 3), rng.uniform(0.1, 0.9)

    years = scale.first_year + np.arange(len(scale.scores) - 1)
    classes = np.digitize(years, BREAKS, right=True)

    def within_classes(values, centre, spread):
        masses = np.diff(stats.t.cdf(values, 4, timing[centre, 0], 0.836 * timing[spread, 0]))
        return masses / np.bincount(classes, masses)[classes]

    bell = within_classes(scale.scores, Timing.MEAN, Timing.SPREAD)
    scar = within_classes(np.append(years, 2021) - 0.5, Timing.SCAR_YEAR, Timing.SCAR_SPREAD)
    scar_class = np.digitize(timing[Timing.SCAR_YEAR, 0] - 0.5, BREAKS)
    scar_share = timing[Timing.SCAR_SHARE, 0] * (classes == scar_class)
    cumulative = np.cumsum(probabilities[classes] * (scar_share * scar + (1 - scar_share) * bell))
    levels = np.array([0.1, 0.5, 0.9])
    found = year_quantiles(probabilities[:, None], timing, scale, levels)[:, 0]
    assert found.tolist() == years[np.searchsorted(cumulative, levels)].tolist()


@given(st.integers(0, 1000))
def test_the_distance_field_is_the_sum_of_its_kernels_wherever_a_pixel_is_asked_for(seed):
    rng = np.random.default_rng(seed)
    shots = rng.integers(0, 300, (2, 20)).astype("f4")
    reaches = np.array([5, 20, 100, 750], "f4")
    field = DistanceField(positions=shots, reaches=reaches, weights=rng.standard_normal((4, 20, 3), "f4"))
    rows, cols = (shots[:, rng.integers(0, 20, 50)] + rng.integers(0, 30, (2, 50))).astype(int)
    found = np.zeros((3, 50), "f4")
    field.add_to(found, rows, cols)
    distances = cdist(np.c_[rows, cols], shots.T)
    expected = sum(askey(distances, reach) @ weights for reach, weights in zip(reaches, field.weights, strict=True))
    np.testing.assert_allclose(found.T, expected, atol=0.35)
    alone = np.zeros((3, 1), "f4")
    field.add_to(alone, rows[:1], cols[:1])
    np.testing.assert_array_equal(alone, found[:, :1])


@pytest.mark.parametrize("reach", [15, 100])
def test_weights_and_reaches_follow_the_shots(reach):
    rng = np.random.default_rng(0)
    distances = cdist(*[rng.uniform(0, 150, (400, 2))] * 2).astype("f4")
    targets = np.linalg.cholesky(askey(distances, reach) + 0.05 * np.eye(400)) @ rng.standard_normal((400, 3))
    useless = rng.standard_normal((400, 30), "f4")
    kernels = ShotKernels(by_features=(useless @ useless.T / 30)[None], distances=distances)
    expected = KernelWeights(
        by_features=np.array([0.3]), by_distance=np.array([0.3]), noise=0.3, reaches=np.array([40])
    )
    found = fit_weights(kernels, targets, np.zeros(400), expected, fit_reaches=True)
    assert found.by_features[0] < 0.05
    assert found.reaches[0] == pytest.approx(reach, rel=0.45)


def fitted(years, ranges=None):
    """Sixty shots whose first feature tells the year."""
    rng = np.random.default_rng(0)
    truth = np.linspace(1940, 2020, 60).round()
    features = np.vstack([(truth - 1980) / 30, 0.2 * rng.standard_normal((2, 60))]).astype("f4")
    rows, cols = rng.integers(0, 500, (2, 60))
    shots = Pixels(features=features, rows=rows, cols=cols, prior=np.full((4, 60), 0.25))
    projection = np.eye(4, 3, dtype="f4")
    embedding = Embedding(features=np.arange(3), projection=projection, centre=np.zeros(4, "f4"), source_slope=0)
    ranges = ranges or exactly(years)
    scale = scale_of(truth)
    settings = {"ranges": ranges, "memberships": scale.memberships(ranges), "scale": scale, "pixel_metres": 30}
    return fit_years(YearProcess(), embedding, shots, folds=np.arange(60) % 5, **settings), shots, scale


def test_a_held_out_shot_has_no_say_in_its_own_year():
    years = np.linspace(1940, 2020, 60).round()
    years[10] = 2020
    fit, shots, scale = fitted(years)
    with_it = fit.model(np.zeros(60, bool)).predict(shots).mean[10]
    without = fit.model(np.arange(60) % 5 == 0).predict(shots).mean[10]
    assert without == pytest.approx(scale.score_at(1954), abs=0.2)
    assert with_it > without + 0.2


def test_decades_teach_nearly_as_much_as_years():
    years = np.linspace(1940, 2020, 60).round()
    fit, shots, scale = fitted(years, YearRanges(low=years // 10 * 10, high=years // 10 * 10 + 9))
    assert np.abs(fit.model(np.zeros(60, bool)).predict(shots).mean - scale.score_at(years)).mean() < 0.15


def test_years_are_less_sure_far_from_all_shots():
    fit, shots, _ = fitted(np.linspace(1940, 2020, 60).round())
    far = Pixels(features=shots.features, rows=shots.rows + 5000, cols=shots.cols, prior=shots.prior)
    model = fit.model(np.zeros(60, bool))
    assert (model.predict(far).spread > 1.1 * model.predict(shots).spread).all()


def blind_shares(years, **evidence):
    """The shares that follow from the shots alone, with a model that knows nothing."""
    classes = np.digitize(years, BREAKS, right=True)
    noise = np.random.default_rng(0).dirichlet(np.full(4, 20), 5000).T
    return estimate_shares(noise, noise[:, : len(years)], classes, np.ones(len(years)), np.full(4, 0.25), **evidence)


@pytest.fixture
def boom():
    """The years of a city that was built mostly around 1975, and its class shares."""
    years = np.random.default_rng(1).normal(1975, 16, 50_000).round().clip(max=2020)
    return years, np.bincount(np.digitize(years, BREAKS, right=True)) / len(years)


def test_the_years_of_balanced_shots_show_the_shares(boom):
    years, shares = boom
    classes = np.digitize(years, BREAKS, right=True)
    shots = np.concatenate([years[classes == index][:100] for index in range(4)])
    dated = DatedShots(ranges=exactly(shots), years=shots, scale=scale_of(shots))
    assert blind_shares(shots) != pytest.approx(shares, abs=0.2)
    assert blind_shares(shots, dated=dated) == pytest.approx(shares, abs=0.08)


def test_the_counts_of_a_random_sample_show_the_shares_and_those_of_a_skewed_one_do_not(boom):
    years, shares = boom
    classes = np.digitize(years, BREAKS, right=True)
    skewed = np.concatenate([years[classes == index][:size] for index, size in enumerate((300, 60, 60, 300))])
    for shots, tolerance in ((years[:400], 0.05), (skewed, 0.12)):
        dated = DatedShots(ranges=exactly(shots), years=shots, scale=scale_of(shots))
        assert blind_shares(shots, dated=dated) == pytest.approx(shares, abs=tolerance)
