"""Reading and building a `pm.Model`, with every private PyMC name and difference of version.

A module that may be the first to load PyMC takes `pm` and `pt` from here, where they load quietly.
"""

from bayesppl.pymc_graph.versions import pm, pt

__all__ = ["pm", "pt"]
