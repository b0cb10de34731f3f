"""References in mpmath, with digits enough for any cancellation."""

import math

import mpmath
from mpmath import exp, log, loggamma, mpf


def digits(*values):
    # In few steps, since mpmath prepares its gamma function anew for each precision.
    return mpmath.workdps(
        60 + 100 * round(max(abs(math.log10(x)) for x in values if x) / 100 + 0.2)
    )


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(mpf(a) + b)


def _continued(term):
    """1 + term(1) / (1 + term(2) / …), from the back, at doubling depths until it settles."""
    depth, last = 16, 0
    while True:
        value = mpf(1)
        for i in range(depth, 0, -1):
            value = 1 + term(i) / value
        if abs(last / value - 1) < 1e-25:
            return value
        depth, last = 2 * depth, value


def beta_tails(a, b, x):
    """The masses below and above `x`, by continued fraction. Slow within an sd of a sharp peak."""
    with digits(a, b, x):
        a, b, x = mpf(a), mpf(b), mpf(x)
        if mirrored := x > (a + 1) / (a + b + 2):
            a, b, x = b, a, 1 - x

        def term(i):
            m = i // 2
            return (-(a + m) * (a + b + m) if i % 2 else m * (b - m)) * x / (a + i - 1) / (a + i)

        tail = exp(a * log(x) + b * log(1 - x) - log_beta(a, b)) / a / _continued(term)
        return (float(1 - tail), float(tail)) if mirrored else (float(tail), float(1 - tail))


def gamma_tails(a, x):
    """As the limit of a Beta's."""
    return beta_tails(a, 1e50, x / 1e50)


def log_dirichlet_multinomial(prior, counts):
    with digits(*prior, *counts):
        prior, counts = [mpf(x) for x in prior], [mpf(x) for x in counts]
        each = (
            loggamma(a + k) - loggamma(a) - loggamma(k + 1)
            for a, k in zip(prior, counts, strict=True)
        )
        strength, total = sum(prior), sum(counts)
        return sum(each) - loggamma(strength + total) + loggamma(strength) + loggamma(total + 1)


def log_gamma_poisson(a, rate, events, exposure):
    with digits(a, rate, events, exposure):
        a, rate, k, exposure = map(mpf, (a, rate, events, exposure))
        powers = a * log(rate) + k * log(exposure) - (a + k) * log(rate + exposure)
        return loggamma(a + k) - loggamma(a) - loggamma(k + 1) + powers
