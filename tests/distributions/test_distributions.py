import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from bayesppl import BayesPPLError
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.discrete import Discrete
from bayesppl.distributions.empirical import Empirical
from bayesppl.distributions.gamma import Gamma, InverseGamma
from bayesppl.distributions.hdi import sample_hdi
from bayesppl.distributions.normal import Normal, StudentT

PEERS = [
    (Beta(2.5, 7), stats.beta(2.5, 7)),
    (Beta(30, 1.2), stats.beta(30, 1.2)),
    (Gamma(3.5, 2), stats.gamma(3.5, scale=0.5)),
    (Gamma(0.7, 2), stats.gamma(0.7, scale=0.5)),
    (InverseGamma(6, 3), stats.invgamma(6, scale=3)),
    (StudentT(7, 2, 3), stats.t(7, 2, 3)),
    (Normal(-1, 2), stats.norm(-1, 2)),
]


def shortest(peer, prob):
    def width(below):
        return peer.ppf(below + prob) - peer.ppf(below)

    options = {"xatol": 1e-13}
    found = optimize.minimize_scalar(width, bounds=(0, 1 - prob), options=options)
    return peer.ppf([found.x, found.x + prob])


@pytest.mark.parametrize(("dist", "peer"), PEERS, ids=lambda x: type(x).__name__)
def test_distributions_match_scipy(dist, peer):
    q = np.array([0.001, 0.3, 0.9])
    x = peer.ppf(q)
    assert dist.ppf(q) == pytest.approx(x)
    assert dist.cdf(x) == pytest.approx(q)
    assert dist.pdf(x) == pytest.approx(peer.pdf(x))
    assert [dist.mean(), dist.var(), dist.kurtosis()] == pytest.approx(peer.stats("mvk"))
    assert dist.eti(0.9) == pytest.approx(peer.interval(0.9))
    assert dist.hdi(0.9) == pytest.approx(shortest(peer, 0.9), abs=1e-6)
    assert dist.pdf(dist.mode()) >= peer.pdf(peer.ppf(np.linspace(0.01, 0.99, 99))).max() - 1e-12
    assert stats.kstest(dist.rvs(2000, np.random.default_rng(0)), peer.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("a", "b", "prob", "ends", "tolerance"),
    [
        (28, 22, 0.95, (0.4237567412, 0.6949243493), 1e-10),
        (5, 5, 0.95, (0.2120085, 0.7879915), 1e-7),  # these three by Kruschke's routine
        (6, 14, 0.95, (0.1142339, 0.4967144), 1e-7),
        (18.25, 6.75, 0.95, (0.5581935, 0.8915815), 1e-7),
        (4, 99998, 0.95, (7.1252074e-6, 7.9480389e-5), 1e-12),
        (1, 21, 0.95, (0, 1 - 0.05 ** (1 / 21)), 1e-12),
        (21, 1, 0.95, (0.05 ** (1 / 21), 1), 1e-12),
        (2, 10, 0.995, (0.000851, 0.508990), 1e-6),
        (1, 1, 0.9, (0.05, 0.95), 1e-12),
        (0.5, 0.5, 0.95, (0, np.sin(0.95 * np.pi / 2) ** 2), 1e-12),
    ],
)
def test_known_hdis(a, b, prob, ends, tolerance):
    assert Beta(a, b).hdi(prob) == pytest.approx(ends, abs=tolerance)


@given(st.floats(0.001, 12), st.floats(0.001, 12), st.sampled_from([0.1, 0.5, 0.95, 0.999]))
def test_hdi_has_its_mass_and_is_no_wider_than_a_search_finds(log_a, log_b, prob):
    a, b = sorted(np.exp([log_a, log_b]))
    peer, (low, high) = stats.beta(a, b), Beta(a, b).hdi(prob)
    assert peer.cdf(high) - peer.cdf(low) == pytest.approx(prob, abs=1e-9)
    assert high - low <= np.ptp(shortest(peer, prob)) * (1 + 1e-7)


@pytest.mark.parametrize(
    ("a", "b"), [(1.0001, 1.0002), (1.001, 1e9), (4, 1e12), (3e8, 7e8), (1e9, 1e9), (1e6, 3)]
)
def test_hdi_mass_at_extreme_parameters_by_mpmath(a, b):
    with mpmath.workdps(40):
        a_, b_ = mpmath.mpf(a), mpmath.mpf(b)
        constant = mpmath.loggamma(a_ + b_) - mpmath.loggamma(a_) - mpmath.loggamma(b_)
        mass = mpmath.quad(
            lambda x: mpmath.exp(constant + (a_ - 1) * mpmath.log(x) + (b_ - 1) * mpmath.log1p(-x)),
            mpmath.linspace(*Beta(a, b).hdi(), 9),
        )
    assert float(mass) == pytest.approx(0.95, abs=1e-9)


def test_an_array_of_distributions_equals_each_alone():
    a, b = np.array([[0.5, 1, 3], [40, 2, 1]]), np.array([[0.7, 1, 900], [2, 0.3, 5]])
    together = np.array(Beta(a, b).hdi())
    for index in np.ndindex(a.shape):
        assert together[:, *index] == pytest.approx(Beta(a[index], b[index]).hdi())


def test_u_shaped_region_and_modes():
    region = Beta(0.5, 0.5).densest_region()
    assert np.ravel(region) == pytest.approx([0, 0.460770, 0.539230, 1], abs=1e-6)
    modes = Beta([3, 1, 4, 1, 0.5], [5, 4, 0.5, 1, 0.7]).mode()
    np.testing.assert_allclose(modes, [1 / 3, 0, 1, np.nan, np.nan])


def test_moments_that_do_not_exist():
    assert StudentT(2, 0, 1).var() == InverseGamma(1, 1).mean() == np.inf
    assert StudentT(4, 0, 1).kurtosis() == InverseGamma(2.5, 1).kurtosis() == np.inf


@pytest.mark.parametrize("prob", [0, 1, 95, float("nan"), "0.9"])
def test_bad_levels_are_refused(prob):
    with pytest.raises(BayesPPLError, match="between 0 and 1"):
        Beta(2, 2).hdi(prob)


def test_empirical_distribution_follows_its_draws():
    dist = Empirical.of(stats.gamma([3, 9]).ppf((np.arange(20_000)[:, None] + 0.5) / 20_000))
    assert dist.mean() == pytest.approx([3, 9], rel=1e-3)
    assert np.array(dist.hdi())[:, 1] == pytest.approx(shortest(stats.gamma(9), 0.95), abs=0.01)
    assert dist[0].cdf(2.0) == pytest.approx(stats.gamma(3).cdf(2), abs=1e-4)


def test_discrete_labels_are_never_positions():
    dist = Discrete(("no", "yes"), np.array([0.2, 0.8]))
    assert dist.prob(True) == dist.prob(" YES") == 0.8
    with pytest.raises(BayesPPLError, match="Unknown state 1"):
        dist.prob(1)
    assert Discrete(("1", "0"), np.array([0.2, 0.8])).prob(1) == 0.2
    assert Discrete((1, 2, 3, 4), np.array([0.05, 0.5, 0.4, 0.05])).hdi(0.9) == (2, 3)


@pytest.mark.parametrize("prob", [0.01, 0.5, 0.93, 0.999])
def test_the_hdi_of_draws_is_the_shortest_of_all_intervals_that_hold_enough(prob):
    ordered = np.sort(np.random.default_rng(0).gamma(2, size=(2, 3, 41)))
    low, high = sample_hdi(ordered, prob)
    for index in np.ndindex(2, 3):
        x = ordered[index]
        enough = [(b - a, a, b) for a in x for b in x if np.mean((a <= x) & (x <= b)) >= prob]
        assert (low[index], high[index]) == min(enough)[1:]
    assert np.array_equal(Empirical.of(np.moveaxis(ordered, -1, 0)).hdi(prob), [low, high])
