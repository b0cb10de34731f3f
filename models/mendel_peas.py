"""Mendel's (1866) two-trait cross. His theory predicts shares of 9, 3, 3 and 1 in 16."""

import bayesppl as bp


def build():
    peas = {"round yellow": 315, "round green": 108, "wrinkled yellow": 101, "wrinkled green": 32}
    return bp.DirichletMultinomial(peas)
