import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist

from bldage_map import InputError
from bldage_map.decision.confidence import Confidence, Evidence, differences_around, distances_to
from bldage_map.decision.rule import Rule, reweighted
from bldage_map.decision.shares import LocalShares, default_shares, estimate_shares
from bldage_map.decision.smoothing import smooth
from bldage_map.decision.validation import class_f1, confusion, cross_validate, doubtful
from bldage_map.estimators.probability import softmax
from bldage_map.settings.shares import parse_shares

SHARES = np.array([0.08, 0.45, 0.27, 0.2])
EVEN = np.full(4, 0.25)


def calibrated(classes, seed=0, separation=1.3):
    """Probabilities that are exact under equal shares."""
    return softmax(
        separation
        * (separation * np.eye(4)[:, classes] + np.random.default_rng(seed).standard_normal((4, len(classes))))
    )


def shots(classes, separation=1.3):
    """Held-out probabilities, classes and weights of scattered shots."""
    return calibrated(classes, 1, separation), classes, np.ones(len(classes))


def city(pixels=20_000):
    truth = np.random.default_rng(5).choice(4, pixels, p=SHARES)
    return truth, calibrated(truth)


def patchy(seed, height, width):
    rng = np.random.default_rng(seed)
    mapped = rng.random((height, width)) < 0.6
    return (softmax(rng.standard_normal((3, height, width))) * mapped).astype("f4"), mapped


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 12), st.sampled_from([1, 1.5, 6]))
def test_smoothing_is_a_convolution_over_mapped_pixels(seed, height, width, radius):
    (values, mapped), halo = patchy(seed, height, width), int(radius)
    disc = np.hypot(*np.mgrid[-halo : halo + 1, -halo : halo + 1]) <= radius
    around = ndimage.convolve(values, disc[None], mode="constant") / np.maximum(
        ndimage.convolve(mapped * 1.0, disc, mode="constant"), 1
    )
    found = smooth(np.pad(values, ((0, 0), (halo, halo), (halo, halo))), halo, radius, 0.5)
    np.testing.assert_allclose(found, (values + around) / 2 * mapped, atol=1e-5)


@given(st.integers(0, 1000))
def test_the_confidence_kernels_equal_numpy(seed):
    values, mapped = patchy(seed, 8, 9)
    rows, cols = np.nonzero(mapped)
    padded, classes = np.pad(values, ((0, 0), (1, 1), (1, 1))), rows % 3
    for found, row, col, index in zip(
        differences_around(padded, rows + 1, cols + 1, classes).T, rows, cols, classes, strict=True
    ):
        patch = padded[index, row : row + 3, col : col + 3]
        assert found + patch[1, 1] == pytest.approx([f(patch[patch > 0]) for f in (np.min, np.mean, np.max)], abs=1e-6)
    shots = np.random.default_rng(seed).integers(-20, 30, (2, 6))
    np.testing.assert_allclose(
        distances_to(shots, rows, cols, 10), np.minimum(cdist(np.c_[rows, cols], shots.T).min(axis=1), 10), 1e-6
    )


def test_the_plug_in_rule_beats_the_most_probable_class():
    truth, balanced = city()
    probabilities = reweighted(balanced, SHARES)
    plain, plugged = (
        class_f1(confusion(truth, r.classify(probabilities), 4)).mean()
        for r in (Rule.most_probable(4), Rule.for_macro_f1(probabilities))
    )
    assert plugged > plain + 0.005


def test_the_rule_never_maps_a_class_without_support():
    probabilities = reweighted(city()[1], np.array([1, 1, 1, 1e-9]))
    assert 3 not in Rule.for_macro_f1(probabilities).classify(probabilities)


@pytest.mark.parametrize("sizes", [(400, 400, 400, 400), (1500, 300, 300, 900)])
def test_shares_are_found_whatever_the_shots_mix(sizes):
    classes = np.repeat(np.arange(4), sizes)
    assert estimate_shares(city()[1], *shots(classes), EVEN) == pytest.approx(SHARES, abs=0.06)


def test_shares_stay_even_when_the_model_knows_nothing():
    classes = np.arange(40) % 4
    assert estimate_shares(calibrated(city()[0], 0, 1e-3), *shots(classes, 1e-3), EVEN) == pytest.approx(0.25, abs=0.03)


def test_a_class_with_one_shot_does_not_stop_the_estimate_for_the_others():
    found = estimate_shares(city()[1], *shots(np.repeat(np.arange(4), (400, 400, 400, 1))), EVEN)
    assert found == pytest.approx([*SHARES[:3] * 0.75 / 0.8, 0.25], abs=0.07)


def test_a_class_older_than_every_shot_gets_a_share_only_if_the_city_shows_it():
    later = shots(1 + np.arange(90) % 3)
    shares, doubted = default_shares(calibrated(1 + np.arange(9000) % 3), *later)
    assert shares[0] < 0.01
    assert doubted.tolist() == [True, False, False, False]
    shares, doubted = default_shares(calibrated(np.arange(9000) % 4), *later)
    assert shares[0] > 0.1
    assert not doubted.any()
    assert default_shares(calibrated(np.arange(9000) % 4), *later, source_is_real=False)[1][0]


@pytest.mark.parametrize("classes", [[0, 2, 3] * 30, [3] * 90])
def test_a_gap_between_shots_or_shots_of_one_era_leave_shares_even(classes):
    assert default_shares(city()[1], *shots(np.array(classes)))[0] == pytest.approx(EVEN)


@pytest.mark.parametrize(
    "given", ["10%,20%,30%,40%", "0,1;0,2;0,3;0,4", "1 2 3 4", "9.9,20,30,39.6", [0.1, 0.2, 0.3, 0.4]]
)
def test_shares_in_any_unit(given):
    assert parse_shares(given, 4) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.003)


@pytest.mark.parametrize(
    "text",
    [
        "0.25,0.35,0.25,15%",
        "10%,20%,30%,4%",
        "0.1,0.2,0.3,0.04",
        "1,2,3",
        "a,b,c,d",
        "-1,1,1,1",
        "0,0,0,0",
        "nan,1,1,1",
    ],
)
def test_bad_shares(text):
    with pytest.raises(InputError, match="class shares"):
        parse_shares(text, 4)


def test_confidence_learnt_from_balanced_shots_fits_an_uneven_city():
    def evidence(balanced):
        overconfident = reweighted(balanced**2, SHARES)
        return Evidence(
            probabilities=overconfident,
            classes=overconfident.argmax(axis=0),
            around=np.zeros((3, balanced.shape[1])),
            distances=np.full(balanced.shape[1], 10),
        )

    (truth, probabilities), classes = city(), np.arange(2000) % 4
    pixels = evidence(probabilities)
    right = (pixels.classes == truth).mean()
    assert Confidence.unlearnt(4).of(pixels).mean() > right + 0.05
    assert Confidence.learn(evidence(calibrated(classes, 1)), classes, np.ones(2000), SHARES).of(
        pixels
    ).mean() == pytest.approx(right, abs=0.03)


def test_cross_validation_tells_skill_from_chance():
    classes = np.arange(200) % 4
    good, useless = cross_validate(*shots(classes)), cross_validate(*shots(classes, 1e-3))
    assert good.beats_chance and good.macro_f1_interval[0] < good.macro_f1 < good.macro_f1_interval[1]
    assert not useless.beats_chance
    assert cross_validate(*shots(classes[:4])) is None
    grouped = cross_validate(calibrated(classes, 1), classes, np.full(200, 0.1))
    assert np.ptp(grouped.macro_f1_interval) > 2 * np.ptp(good.macro_f1_interval)


def test_doubtful_shots_are_the_mislabelled_ones():
    classes = np.arange(40) % 4
    probabilities = calibrated(classes, 0, 5)
    classes[[3, 8]] = 1
    assert set(doubtful(probabilities, classes, np.ones(40))) == {3, 8}


def test_shares_fade_to_even_away_from_the_shots():
    found = LocalShares(among_shots=SHARES, elsewhere=EVEN, reach=10).at(np.array([0, 10, 15, 20, 500]))
    np.testing.assert_allclose(found.T, [SHARES, SHARES, (SHARES + 0.25) / 2, [0.25] * 4, [0.25] * 4])
    np.testing.assert_allclose(
        LocalShares(among_shots=SHARES, elsewhere=EVEN, reach=10, covered=0.5).at(np.array([500])).ravel(),
        (SHARES + 0.25) / 2,
    )
