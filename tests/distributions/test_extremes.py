"""The named distributions at tiny and huge parameters, and with bad ones."""

import math
import pickle

import mpmath
import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st
from mpmath import log, loggamma, mpf
from scipy import stats

from bayesppl import BayesPPLError, TooLarge
from bayesppl.distributions import log_gamma
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.gamma import Gamma, InverseGamma
from bayesppl.distributions.normal import Normal, StudentT
from tests.distributions import precise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = st.floats(-8, 16).map(lambda x: 10**x)
ANY_SHAPES = SHAPES | st.floats(-300, 300).map(lambda x: 10**x)
SCORES = st.floats(2, 25) | st.floats(-25, -2)
EXTREMES = [1e-300, 1e-3, 1, 3, 1000, 1e10, 2**53, 1e300]


def close(expected, rel=1e-6):
    return pytest.approx(expected, rel=rel, abs=1e-290)


@given(ANY_SHAPES, SHAPES)
def test_stirling_forms(a, b):
    with precise.digits(a, b):
        rising, beta = loggamma(mpf(a) + b) - loggamma(a), precise.log_beta(a, b)
    assert log_gamma.log_rising(a, b) == pytest.approx(float(rising), rel=1e-13, abs=1e-12)
    assert log_gamma.log_beta(a, b) == pytest.approx(float(beta), rel=1e-13, abs=1e-12)


def test_small_upper_tails():
    assert Beta(2, 200).sf(0.3) == close(0.7**200 * 61, 1e-12)
    assert Beta(1, 1e15).sf(1e-13) == close(math.exp(-100), 1e-10)
    assert Gamma(2, 1).sf(100) == close(101 * math.exp(-100), 1e-12)
    assert InverseGamma(1, 1).sf(1e30) == close(1e-30, 1e-12)
    assert StudentT(1, 0, 1).sf([1e30, 1e200]) == close(np.array([1e-30, 1e-200]) / np.pi, 1e-12)
    assert Normal(1, 2).sf(41) == close(float(mpmath.ncdf(-20)), 1e-12)


@given(SHAPES, SHAPES, SCORES)
@example(1000, 1e10, 2)
@example(1000, 1e7, -6)
@example(1e13, 1e13, -2)
@example(2**53, 2**53, 6)
@example(2, 1e300, 5)
def test_beta_density_tails_and_quantiles(a, b, score):
    dist, mean = Beta(a, b), a / (a + b)
    x = 1 / (1 + b / a * math.exp(-score * min(math.sqrt(1 / a + 1 / b), 2)))
    assume(0 < x < 1)
    with precise.digits(a, b):
        logs = (mpf(a) - 1) * log(x) + (mpf(b) - 1) * log(1 - mpf(x)) - precise.log_beta(a, b)
    assert dist.logpdf(x) == pytest.approx(float(logs), abs=1e-6, rel=1e-12)
    below, above = precise.beta_tails(a, b, x)
    assert (dist.cdf(x), dist.sf(x)) == close((below, above))
    if below > 1e-290 and above > 1e-6:
        assert dist.ppf(below) == pytest.approx(x, rel=1e-15, abs=1e-6 * abs(x - mean))


@given(SHAPES, SCORES)
@example(1e7, -4.6)
@example(1e5, -25)
@example(2**53, -6)
def test_gamma_and_inverse_gamma_densities_tails_and_quantiles(a, score):
    x = a * math.exp(score * min(a**-0.5, 0.5))
    with precise.digits(a):
        logs = (mpf(a) - 1) * log(x) - x - loggamma(a)
    below, above = precise.gamma_tails(a, x)
    dist, inverse = Gamma(a, 4), InverseGamma(a, x)
    assert dist.logpdf(x / 4) == pytest.approx(float(logs + log(4)), abs=1e-8, rel=1e-12)
    assert inverse.logpdf(1) == pytest.approx(float(logs + log(x)), abs=1e-8, rel=1e-12)
    assert (dist.cdf(x / 4), dist.sf(x / 4)) == close((below, above))
    assert (inverse.sf(1), inverse.cdf(1)) == close((below, above))
    if below > 1e-290 and above > 1e-6:
        assert 4 * dist.ppf(below) == pytest.approx(x, rel=1e-15, abs=1e-6 * abs(x - a))
    if above > 1e-290 and below > 1e-6:
        assert inverse.ppf(above) == pytest.approx(1, rel=1e-15, abs=1e-6 * abs(1 - a / x))


@pytest.mark.parametrize(
    ("dist", "peer"), [(Gamma(1e5, 1), stats.gamma(1e5)), (Beta(1e9, 3e9), stats.beta(1e9, 3e9))]
)
def test_the_saddlepoint_tails_hold_at_the_centre_too(dist, peer):
    x = peer.mean() + peer.std() * np.array([-1, -2e-4, -1e-5, 0, 1e-9, 1e-2])
    assert dist.cdf(x) == close(peer.cdf(x), 1e-9)


@pytest.mark.parametrize(
    ("df", "x"), [(1e-3, -1e200), (0.02, -1e160), (5, -1e55), (3e6, -7), (1e15, -30)]
)
def test_student_density_tails_and_quantiles(df, x):
    with precise.digits(df):
        share = df / (df + mpf(x) ** 2)
        logs = (df + mpf(1)) / 2 * log(share) - log(df) / 2 - precise.log_beta(df / 2, 0.5)
        below = (
            mpmath.betainc(df / 2, 0.5, 0, share, regularized=True) / 2
            if df < 9
            else precise.beta_tails(0.5, df / 2, 1 - share)[1] / 2
        )
    dist = StudentT(df, 0, 1)
    assert dist.logpdf(x) == close(float(logs), 1e-12)
    assert (dist.cdf(x), dist.sf(-x)) == close((float(below),) * 2, 1e-9)
    assert list(dist.ppf([0, float(below), 1])) == close([-np.inf, x, np.inf])


@given(ANY_SHAPES, ANY_SHAPES)
@example(1e300, 1e300)
@example(1e-300, 1e-300)
def test_beta_moments(a, b):
    dist = Beta(a, b)
    with precise.digits(a, b):
        a, b, n = mpf(a), mpf(b), mpf(a) + b
        var = a * b / n**2 / (n + 1)
        kurtosis = 6 * ((a - b) ** 2 * (n + 1) - a * b * (n + 2)) / (a * b * (n + 2) * (n + 3))
    assert (dist.mean(), dist.var()) == close((float(a / n), float(var)), 1e-12)
    assume(min(a, b) / n > 1e-290)
    assert (dist.std(), dist.kurtosis()) == close((float(var**0.5), float(kurtosis)))


@pytest.mark.parametrize(
    "dist",
    [Beta(5e14, 5e14), Beta(1e12, 2**53), Beta(1e17, 3e17), Gamma(2**53, 7), InverseGamma(1e14, 3)],
    ids=repr,
)
def test_the_hdi_of_a_sharp_peak_is_the_normals(dist):
    assert (np.array(dist.hdi()) - dist.mean()) / dist.std() == close([-1.959964, 1.959964], 1e-6)


@pytest.mark.parametrize("a", EXTREMES)
def test_every_method_answers_at_extreme_parameters(a):
    others = [Gamma(a, 1e-200), Gamma(a, 1), InverseGamma(a, 1e200), StudentT(a, 0, 1e-9)]
    for dist in [*(Beta(a, b) for b in EXTREMES), *others]:
        x = [-np.inf, -1, 0, 1e-310, 0.3, 1, 1e200, np.inf]
        assert dist.cdf(x) + dist.sf(x) == pytest.approx(1)
        assert np.all(dist.pdf(x) >= 0) and np.isnan([dist.pdf(np.nan), dist.cdf(np.nan)]).all()
        assert dist.std() >= 0 and dist.var() >= 0 and dist.kurtosis() >= -2
        low, high = dist.hdi()
        assert low * (1 - 1e-15) <= dist.median() <= high * (1 + 1e-15)
        assert np.all(dist.rvs(3, 0) >= dist.support[0])


def test_the_densest_region_of_a_deep_u():
    (_, low), (high, _) = Beta(0.01, 0.01).densest_region()
    assert (precise.beta_tails(0.01, 0.01, low)[0], 1 - high) == close((0.475, low), 1e-9)
    (_, low), (high, _) = Beta(0.02, 0.03).densest_region(0.9)
    peer = stats.beta(0.02, 0.03)
    assert (peer.cdf(low) + peer.sf(high), peer.pdf(low)) == close((0.9, peer.pdf(high)))
    assert "U-shaped" in Beta(1e-9, 0.5).caveat(0.95)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Beta(-1, 2), "Beta's a is -1, but must be positive"),
        (lambda: Beta(2, 0), "Beta's b is 0"),
        (lambda: Beta([1, np.nan], 2), r"a\[1\] is nan"),
        (lambda: Beta(np.inf, 2), "a is inf"),
        (lambda: Beta(1e308, 1e308), "at most 1e300"),
        (lambda: Beta("many", 2), "must hold numbers"),
        (lambda: Beta(None, 2), "a is nan"),
        (lambda: Beta([1, 2], [1, 2, 3]), "shapes of Beta's parameters differ"),
        (lambda: Gamma(1, -1), "rate is -1"),
        (lambda: InverseGamma(0, 1), "a is 0"),
        (lambda: StudentT(3, np.inf, 1), "loc is inf"),
        (lambda: Normal(0, 0), "scale is 0"),
        (lambda: Beta.from_mean(1.2, 10), "mean is 1.2"),
        (lambda: Beta.from_mean(0.5, -1), "strength is -1"),
        (lambda: Beta.from_interval(0.6, 0.2), "must be below high"),
        (lambda: Beta.from_interval(0.5, 0.5 + 2e-16), "widen it"),
        (lambda: Beta(2, 3).ppf(2), "q is 2, but must be a probability"),
        (lambda: Normal(0, 1).ppf([0.5, np.nan]), r"q\[1\] is nan"),
        (lambda: Empirical.of(np.arange(9.0)).ppf(95), "q is 95"),
        (lambda: Gamma(2, 3).cdf("half"), "x must hold numbers"),
        (lambda: Beta([1, 2], 3).pdf([0.1, 0.2, 0.3]), "does not broadcast"),
        (lambda: Beta([1, 2], 3)["north"], "has no labels"),
        (lambda: Beta(2, 3).rvs(-1), "size is -1"),
        (lambda: Beta(2, 3).rvs(2.5), "size is 2.5"),
        (lambda: Beta(2, 3).rvs(2, "seed"), "'seed'"),
        (lambda: Beta(2, 3).rvs(2, 0, random_state=0), "not both"),
    ],
)
def test_bad_parameters_and_arguments_are_refused(call, message):
    with pytest.raises(BayesPPLError, match=message):
        call()


@pytest.mark.parametrize(
    ("low", "high", "prob"), [(0.5, 0.5 + 1e-8, 0.9), (1e-30, 2e-30, 0.9), (0.02, 0.06, 1e-6)]
)
def test_a_prior_from_an_extreme_interval(low, high, prob):
    prior = Beta.from_interval(low, high, prob)
    found = (
        precise.beta_tails(prior.a, prior.b, low)[0],
        precise.beta_tails(prior.a, prior.b, high)[1],
    )
    assert found == close(((1 - prob) / 2,) * 2)


@pytest.mark.parametrize("dist", [Beta(2, 3), StudentT(4, 0, 1)], ids=repr)
def test_draws_take_what_scipy_takes(dist):
    assert isinstance(dist.rvs(), float)
    assert [dist.rvs(size).shape for size in (5, 0, (2, 3))] == [(5,), (0,), (2, 3)]
    seeded = dist.rvs(5, np.random.default_rng(7))
    assert list(dist.rvs(size=5, random_state=7)) == list(dist.rvs(5, rng=7)) == list(seeded)
    state = np.random.RandomState(0)
    copy = pickle.loads(pickle.dumps(state))
    assert (
        dist.rvs(random_state=state) == dist.rvs(random_state=copy) != dist.rvs(random_state=copy)
    )
    assert Beta([1, 2], 3).rvs((4, 5)).shape == (4, 5, 2)
    with pytest.raises(TooLarge, match="10,000,000,000 draws"):
        dist.rvs(10**10)
