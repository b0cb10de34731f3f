"""Plain PyMC: coaching effects in eight schools (Rubin, 1981).

Given tau, all else is Normal and is summed out, which leaves quadrature one dimension.
The centred form is the same model, but its funnel makes NUTS diverge.
"""

import pymc as pm

EFFECTS = [28, 8, -3, 7, -1, 1, 18, 12]
ERRORS = [15, 10, 16, 11, 9, 11, 10, 18]


def build(centred=False):
    with pm.Model(coords={"school": list("ABCDEFGH")}) as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, dims="school")
        else:
            z = pm.Normal("z", dims="school")
            theta = pm.Deterministic("theta", mu + tau * z, dims="school")
        pm.Normal("effects", theta, ERRORS, observed=EFFECTS)
    return model
