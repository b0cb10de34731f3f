"""One model, two answers, one verdict: exact posteriors beside PyMC's MCMC."""

import lazy_loader

__version__ = "0.1.0"

# The names listed in __init__.pyi load on first use, so that an exact answer never waits for PyMC
# or scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
