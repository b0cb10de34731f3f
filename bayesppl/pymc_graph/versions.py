"""What differs between PyMC 5 and 6, and the names outside their public API that we lean on."""

# ruff: noqa: F401  (other modules take these names from here)

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import bayesppl.core.arviz_versions  # first, so that ArviZ loads quietly


@contextmanager
def errors_only(logger_name: str) -> Iterator[None]:
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def quiet_pytensor() -> Iterator[None]:
    """PyTensor 2 warns of a missing BLAS or C compiler, neither of which our samplers use."""
    with errors_only("pytensor.configdefaults"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")
        yield


with quiet_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.backends.arviz import find_constants, find_observations
    from pymc.data import MinibatchOp
    from pymc.distributions.multivariate import _LKJCholeskyCovRV as LKJCholeskyCovRV
    from pymc.distributions.truncated import TruncatedRV
    from pymc.initial_point import make_initial_point_expression
    from pymc.pytensorf import find_rng_nodes, replace_rng_nodes, reseed_rngs
    from pymc.sampling.mcmc import assign_step_methods

# PyMC 6 runs either nutpie or its own NUTS, so its users meet both sets of names for statistics.
SHOWS_NUTPIE_STATS = not pm.__version__.startswith("5.")
