"""All that touches PyMC: model builders, graph readers and samplers."""

import bayesppl.core.stacks  # noqa: F401  (before PyMC, to import ArviZ quietly)
