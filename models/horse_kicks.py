"""Deaths by horse kick in 200 years of Prussian cavalry corps (Bortkiewicz, 1898)."""

import bayesppl as bp


def build():
    return bp.GammaPoisson(events=122, exposure=200)
