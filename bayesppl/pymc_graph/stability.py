"""Log probabilities in the form that PyMC compiles, where log(1 - sigmoid(50)) is -50."""

from collections.abc import Sequence

import numpy as np
import pytensor
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph import clone_replace, rewrite_graph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Exp, Sigmoid
from pytensor.tensor.special import LogSoftmax, Softmax
from pytensor.tensor.type import TensorType

from bayesppl.pymc_graph.reader import Unreadable, is_random, perform, scalar_op


@node_rewriter(None)
def _fold(_: object, node: Apply) -> list[Variable] | None:
    """PyTensor's own folding would compile C code, or else work in 16-bit floats."""
    if is_random(node.op) or not all(isinstance(x, Constant) for x in node.inputs):
        return None
    if not all(isinstance(x.type, TensorType) for x in node.outputs):
        return None
    try:
        values = perform(node, [x.data for x in node.inputs])
    except Unreadable:
        return None
    return [
        output.type.make_constant(np.array(value, dtype=output.dtype))
        for output, value in zip(node.outputs, values, strict=True)
    ]


def stabilised(logp: Variable) -> Variable:
    """The same expression, without an exponential that underflows before its log is taken."""
    if not any(_is_exponential(x) for x in ancestors([logp])):
        return logp
    logp = _rewritten(clone_replace(logp), ())
    for _ in range(2):  # the first pass leaves new constants to fold
        logp = _rewritten(logp, ("canonicalize", "stabilize", "specialize"))
    return logp


def lenient(logps: Sequence[Variable]) -> list[Variable]:
    """The same expressions, with -inf in place of an error wherever a parameter is invalid."""
    rewrite = in2out(local_check_parameter_to_ninf_switch)
    return rewrite_graph(clone_replace(list(logps)), include=(), custom_rewrite=rewrite)


def _is_exponential(variable: Variable) -> bool:
    op = variable.owner and variable.owner.op
    return isinstance(scalar_op(variable), Exp | Sigmoid) or isinstance(op, Softmax | LogSoftmax)


def _rewritten(logp: Variable, include: tuple[str, ...]) -> Variable:
    exclude = ("constant_folding", "topo_constant_folding")
    with pytensor.config.change_flags(cxx=""):
        return rewrite_graph(logp, include=include, exclude=exclude, custom_rewrite=in2out(_fold))
