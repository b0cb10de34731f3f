"""Return rates of four shops, the small ones pulled towards the rest. The counts are made up."""

import bayesppl as bp


def build():
    returns = {"airport": 0, "centre": 61, "harbour": 4, "mall": 22}
    sales = {"airport": 9, "centre": 540, "harbour": 15, "mall": 310}
    return bp.HierarchicalBetaBinomial(returns, sales)
