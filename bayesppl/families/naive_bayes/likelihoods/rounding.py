"""Whether a column varies by rounding alone, from its least and greatest values.

It matters because a class that escaped the noise would claim every row with the usual value.
"""

import numpy as np

from bayesppl.core.inputs import Array

TINY = 1e-9  # below this, a value may be what a subtraction left of 0


def tolerance(size: Array) -> Array:
    """The error that arithmetic leaves in a value of this size. Whole units are none."""
    return np.maximum(2 * np.finfo(float).eps * size, np.minimum(1e-12 * size, 0.01))


def _last_bit(x: Array) -> Array:
    """The place value of the last binary digit that is not zero."""
    fraction, exponent = np.frexp(x)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    return np.ldexp((digits & -digits).astype(float), exponent - 53)


def is_rounding(low: Array, high: Array) -> Array:
    """A value that went through float32 or a subtraction ends early in binary, as no decimal does.

    So it shows how coarsely it was rounded.
    """
    size, width, bit = np.maximum(-low, high), high - low, _last_bit(np.array([low, high]))
    coarsened = (width <= 4 * bit) & (bit <= np.minimum(1e-3 * size, 0.01))
    left_of_zero = (size < TINY) & (size <= 2**12 * bit)
    return (width <= tolerance(size)) | (coarsened | left_of_zero).any(axis=0)


def may_be_rounding(low: Array, high: Array, variances: Array) -> Array:
    """Where slight differences sway the answer, since the classes' variances are unlike.

    `variances` is shaped (class, column), with NaN where a class has shown none.
    """
    size, width = np.maximum(-low, high), high - low
    least, most = np.fmin.reduce(variances), np.fmax.reduce(variances)
    slight = (width <= 1e-4 * size) & ((width < 1) | (least == 0))
    return (slight | (size < TINY)) & (least <= most / 4)
