"""All that touches PyMC: model builders, graph readers and samplers."""

from bayesppl.core.stacks import quiet_pytensor

with quiet_pytensor():
    import pytensor  # noqa: F401  (here first, so that it loads quietly)
