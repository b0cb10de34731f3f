"""The three forms of a mixture of Betas, each against SciPy's densities."""

import numpy as np
import pytest
from scipy import integrate, stats

from bayesppl.analytic.quadrature.integral import Nodes
from bayesppl.analytic.quadrature.mixtures import WidenedBetas, mixed_distribution
from bayesppl.distributions.beta import Beta
from bayesppl.distributions.mixture import BetaMixture
from bayesppl.distributions.tabulated import Bounds, Tabulated

WEIGHTS = np.array([0.2, 0.5, 0.3])


def closed_form(a, b):
    return BetaMixture(0, ((WEIGHTS, Beta(a, b)),))


def of_any_family(a, b):
    return mixed_distribution("x", lambda _: Beta(a, b), (), Nodes.of(None, WEIGHTS, 0.0))


def many_at_once(a, b):
    table = WidenedBetas(WEIGHTS, a[None], b[None], np.ones((1, 3))).tabulate(2.5e-4)
    return Tabulated.of(0, table.knots, table.density, Bounds(0, 1), table.moments.T)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("form", [closed_form, of_any_family, many_at_once])
def test_a_mixture_has_the_moments_and_cdf_of_its_density(form, mirrored):
    a, b = np.array([[2.0, 5, 9], [12, 14, 11]])[:: -1 if mirrored else 1]
    dist, peer = form(a, b), stats.beta(a, b)

    def about(centre, power):
        return integrate.quad(lambda x: (x - centre) ** power * (peer.pdf(x) @ WEIGHTS), 0, 1)[0]

    mean, var = about(0, 1), about(about(0, 1), 2)
    assert (dist.mean(), dist.var()) == pytest.approx((mean, var), rel=1e-9)
    assert dist.kurtosis() == pytest.approx(about(mean, 4) / var**2 - 3, abs=1e-3)
    q = np.array([0.01, 0.5, 0.9])
    assert peer.cdf(dist.ppf(q)[:, None]) @ WEIGHTS == pytest.approx(q, abs=1e-4)
