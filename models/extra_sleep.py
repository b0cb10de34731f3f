"""Hours of sleep that ten patients gained from one drug over another (Student, 1908)."""

import bayesppl as bp


def build():
    return bp.NormalInverseGamma([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
