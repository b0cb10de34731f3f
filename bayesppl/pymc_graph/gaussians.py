"""A term of a Gaussian family, as expressions that are standard Normal noise."""

from typing import NamedTuple

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.timeseries import AutoRegressiveRV, RandomWalkRV
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.graph import Variable

from bayesppl.pymc_graph.reader import Reader, family, parameters


class Noise(NamedTuple):
    """weight × gap is standard Normal."""

    gap: Variable
    weight: Variable  # one over the sd; or, if `joint`, a matrix for the last axis of the gap
    joint: bool = False


def noises(rv: Variable, value: Variable) -> list[Noise] | None:
    """What makes the log density of `rv` at `value`, up to terms that are free of value and mean.

    None if it is of no Gaussian family. A flat prior has no noise at all.
    """
    op, kind = rv.owner.op, family(rv)
    if kind is pm.Flat:
        return []
    if kind in (pm.Normal, pm.LogNormal):
        mean, sigma = parameters(rv)
        return [Noise((value if kind is pm.Normal else pt.log(value)) - mean, _inverse(sigma))]
    if kind is pm.MvNormal:
        mean, covariance = parameters(rv)
        root = pt.linalg.cholesky(covariance.astype(float))
        unit = pt.eye(covariance.shape[-1], dtype="float64")
        return [Noise(value - mean, pt.linalg.solve_triangular(root, unit, lower=True), joint=True)]
    if kind is pm.ZeroSumNormal:
        return [Noise(value, _inverse(parameters(rv)[0]))]
    if type(op) is RandomWalkRV:
        first, innovation, _ = rv.owner.inputs
        series = pt.moveaxis(value, -op.ndim_supp, 0)
        return _joined(noises(first, series[:1]), noises(innovation, series[1:] - series[:-1]))
    if type(op) is AutoRegressiveRV:
        rho, sigma, first, *_ = rv.owner.inputs
        order, offset = op.ar_order, int(op.constant_term)
        gap = value[..., order:] - (rho[..., :1] if offset else 0)
        for lag in range(1, order + 1):
            gap -= rho[..., offset + lag - 1, None] * value[..., order - lag : -lag]
        return _joined(noises(first, value[..., :order]), [Noise(gap, _inverse(sigma[..., None]))])
    return None


def zero_sum_axes(reader: Reader, rv: Variable) -> tuple[int, ...]:
    transform = reader.model.rvs_to_transforms[rv]
    return tuple(transform.zerosum_axes) if type(transform) is ZeroSumTransform else ()


def _inverse(sigma: Variable) -> Variable:
    return 1 / sigma.astype(float)  # a constant may be held in a narrower type


def _joined(first: list[Noise] | None, rest: list[Noise] | None) -> list[Noise] | None:
    return None if first is None or rest is None else first + rest
