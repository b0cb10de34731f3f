"""Plain PyMC, solved as a Bayes net: you picked door 0, and the host opened door 2."""

import pymc as pm
import pytensor.tensor as pt


def build():
    opens = pt.constant([[0, 0.5, 0.5], [0, 0, 1], [0, 1, 0]])  # a row for each place of the car
    with pm.Model() as model:
        car = pm.Categorical("car", [1 / 3] * 3)
        pm.Categorical("opened", opens[car], observed=2)
    return model
