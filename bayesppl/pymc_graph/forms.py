"""How an expression depends on some variables, judged from listed operations alone."""

from collections.abc import Collection
from enum import IntEnum

from pytensor import scalar
from pytensor.graph import Variable
from pytensor.tensor import basic, math
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.shape import Reshape

from bayesppl.pymc_graph.reader import TAKES, Reader, scalar_op, unwrap


class Form(IntEnum):
    """Each includes those before it."""

    FREE = 0  # of the variables
    PICKED = 1  # each element is one of their elements
    SCALED = 2  # … times something free of them
    AFFINE = 3
    OTHER = 4


def form(reader: Reader, expression: Variable, variables: Collection[Variable]) -> Form:
    """The narrowest form that the expression is sure to have, as a function of the variables."""
    expression = unwrap(expression)
    if expression in variables:
        return Form.PICKED
    if reader.uses([expression]).isdisjoint(variables):
        return Form.FREE
    node, elementwise = expression.owner, scalar_op(expression)
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    forms = [form(reader, x, variables) for x in node.inputs]
    only_first, only_one = not any(forms[1:]), sum(map(bool, forms)) == 1
    if isinstance(op, (DimShuffle, Reshape, basic.Alloc, *TAKES)) and only_first:
        return forms[0]
    if isinstance(elementwise, scalar.Second) and not forms[0]:  # a broadcast
        return forms[1]
    if (isinstance(elementwise, scalar.Mul) and only_one) or (
        isinstance(elementwise, scalar.TrueDiv) and only_first
    ):
        return max(*forms, Form.SCALED)
    if (
        isinstance(elementwise, scalar.Add | scalar.Sub | scalar.Neg)
        or (isinstance(elementwise, scalar.Switch) and not forms[0])
        or isinstance(op, math.Sum | basic.Join | basic.MakeVector)
        or (isinstance(op, math.Dot) and only_one)
        or (isinstance(op, CumOp) and op.mode == "add")
    ):
        return max(*forms, Form.AFFINE)
    return Form.OTHER
