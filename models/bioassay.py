"""Plain PyMC, solved by quadrature: deaths at four doses of a toxin.

The data are from Racine et al. (1986), as in Bayesian Data Analysis, section 3.7.
"""

import numpy as np
import pymc as pm


def build():
    log_dose = np.array([-0.86, -0.30, -0.05, 0.73])
    with pm.Model() as model:
        alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 20)
        pm.Binomial("deaths", 5, logit_p=alpha + beta * log_dose, observed=[0, 1, 3, 5])
        pm.Deterministic("ld50", -alpha / beta)
    return model
