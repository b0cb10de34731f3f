"""`bp.sample` on random discrete models gives the brute-force answer, or refuses."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesppl as bp
from tests.mcmc.discrete_grammar import Grammar
from tests.support import QUIET

SIGMAS = 6  # with the term below, Bernstein's bound puts a false alarm under 1e-7 a comparison


def assert_means(draws, means, independent):
    """`draws` are shaped (chain, draw, quantity), and lie in [0, 1]."""
    ess = draws.shape[0] * draws.shape[1]
    if not independent:
        found = az.ess(xr.Dataset({"x": (("chain", "draw", "k"), draws)}), method="mean")
        ess = np.fmin(found["x"].values, ess)
    allowed = SIGMAS * np.sqrt(np.abs(means * (1 - means)) / ess) + SIGMAS**2 / 3 / ess
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - means) <= allowed)


def check_seed(seed, tables_only=True, **options):
    """Returns the sampler's name. Only impossible observations may be refused."""
    grammar = Grammar(np.random.default_rng(seed), tables_only)
    cells, masses, moments = zip(*grammar.brute_force(), strict=True)
    if not sum(masses):
        with pytest.raises(bp.BayesPPLError):
            bp.sample(grammar.to_pymc(), **options, **QUIET)
        return "impossible"
    posterior = bp.sample(grammar.to_pymc(), **options, **QUIET)["posterior"]
    draws = {name: posterior[name].values for name in cells[0]}
    lead = (posterior.sizes["chain"], posterior.sizes["draw"], -1)
    hits = np.stack(
        [
            np.all([(draws[n] == x).reshape(lead).all(axis=-1) for n, x in cell.items()], axis=0)
            for cell in cells
        ],
        axis=-1,
    )
    probs, independent = np.array(masses) / sum(masses), posterior.attrs.get("independent_draws")
    assert hits[..., probs > 0].any(axis=-1).all(), "an impossible state was drawn"
    assert_means(hits[..., probs > 0].astype(float), probs[probs > 0], independent)
    if grammar.prior is not None:
        means = np.ravel(sum(moments) / sum(masses))
        assert_means(posterior["w"].values.reshape(lead), means, independent)
    return posterior.attrs["sampler"]


@settings(max_examples=12)
@given(st.integers(0, 2**32))
@pytest.mark.slow
def test_random_discrete_models(seed):
    assert "PyMC" not in check_seed(seed, draws=1500, chains=2, cores=1)
