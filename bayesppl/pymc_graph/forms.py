"""How an expression depends on some variables, judged from listed operations alone."""

from collections.abc import Collection
from enum import IntEnum

from pytensor import scalar
from pytensor.graph import Variable
from pytensor.tensor import basic, math
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.extra_ops import CumOp, Repeat
from pytensor.tensor.shape import Reshape

from bayesppl.pymc_graph.reader import PUTS, TAKES, Reader, scalar_op, unwrap


class Form(IntEnum):
    """Each includes those before it."""

    FREE = 0  # of the variables
    PICKED = 1  # each element is one of their elements, or is free of them
    SCALED = 2  # … times something free of them
    AFFINE = 3
    OTHER = 4


# What is done to a power of an element, times a factor, and leaves it one.
_POWERS = scalar.Sqrt | scalar.Sqr | scalar.Reciprocal | scalar.Abs | scalar.Sign
_PRODUCTS = scalar.Mul | scalar.TrueDiv


def form(
    reader: Reader, expression: Variable, variables: Collection[Variable], powers: bool = False
) -> Form:
    """The narrowest form that the expression is sure to have, as a function of the variables.

    With `powers`, a power of an element counts as scaled. Which power is for the caller to find.
    """
    expression = unwrap(expression)
    if expression in variables:
        return Form.PICKED
    if reader.uses([expression]).isdisjoint(variables):
        return Form.FREE
    node, elementwise = expression.owner, scalar_op(expression)
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    forms = [form(reader, x, variables, powers) for x in node.inputs]
    only_first, only_one = not any(forms[1:]), sum(map(bool, forms)) == 1
    if isinstance(op, (DimShuffle, Reshape, basic.Alloc, Repeat, *TAKES)) and only_first:
        return forms[0]
    if isinstance(elementwise, scalar.Second | scalar.Switch) and not forms[0]:
        return max(forms)
    if isinstance(op, basic.Join | basic.MakeVector):
        return max(forms)
    if (isinstance(elementwise, scalar.Mul) and only_one) or (
        isinstance(elementwise, scalar.TrueDiv) and only_first
    ):
        return max(*forms, Form.SCALED)
    is_power = isinstance(elementwise, _POWERS) or (
        isinstance(elementwise, scalar.Pow) and only_first
    )
    if powers and (is_power or isinstance(elementwise, _PRODUCTS)) and max(forms) <= Form.SCALED:
        return Form.SCALED
    if (
        isinstance(elementwise, scalar.Add | scalar.Sub | scalar.Neg)
        or isinstance(op, math.Sum)
        or (isinstance(op, PUTS) and not any(forms[2:]))
        or (isinstance(op, math.Dot) and only_one)
        or (isinstance(op, CumOp) and op.mode == "add")
    ):
        return max(*forms, Form.AFFINE)
    return Form.OTHER
