"""Are fewer than half of placenta previa births girls? (Bayesian Data Analysis, section 2.4)"""

import bayesppl as bp


def build():
    return bp.BetaBinomial(successes=437, trials=980, prior=bp.Beta.from_mean(0.485, strength=20))
