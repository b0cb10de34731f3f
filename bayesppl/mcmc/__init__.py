"""NUTS and blocked Gibbs. They read a `pm.Model`, and share no arithmetic with `analytic`."""

import bayesppl.pymc_graph  # noqa: F401  (first, so that PyMC loads quietly)
