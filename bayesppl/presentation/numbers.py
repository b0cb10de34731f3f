"""Numbers written with the digits that their uncertainty supports."""

import math


def number(value: float, width: float | None = None) -> str:
    """`value` to three digits of `width` (an interval's), or else to four digits of its own.

    A value that is not zero never reads as zero.
    """
    if math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value + 0:g}"
    magnitude = math.floor(math.log10(abs(value)))
    digits = 4
    if width and math.isfinite(width):
        digits = min(max(magnitude - math.floor(math.log10(abs(width))) + 3, 2), 15)
    # The ends of one interval are written alike, unless one is vanishingly small.
    if -5 <= magnitude < 12 or (-9 <= magnitude < 0 and width and width > 1e-5):
        return f"{value:.{max(digits - magnitude - 1, 0)}f}"
    return f"{value:.{digits - 1}e}"


def percent(share: float, width: float | None = None) -> str:
    return number(100 * share, width and 100 * width) + "%"


def level(prob: float) -> str:
    """An interval's level, unrounded: 0.995 is 99.5%."""
    return f"{100 * prob:.10g}%"


def chance(p: float) -> str:
    """A probability that is never rounded to certainty."""
    if p < 1e-6 or p > 1 - 1e-6:
        return "<0.0001%" if p < 0.5 else ">99.9999%"
    return "" if math.isnan(p) else percent(p, 10 * min(p, 1 - p) if min(p, 1 - p) < 0.01 else 0.1)
