"""Reading and building a `pm.Model`, with every private PyMC name and difference of version.

A module that may be the first to load PyMC takes `pm` and `pt` from here, where they load quietly.
"""

import bayesppl.core.arviz_versions  # noqa: F401
from bayesppl.pymc_graph.versions import quiet_pytensor

with quiet_pytensor():
    import pymc as pm
    import pytensor.tensor as pt

__all__ = ["pm", "pt"]
