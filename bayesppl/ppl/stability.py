"""Log probabilities in the form that PyMC compiles, where log(1 - sigmoid(50)) is -50."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph import clone_replace, rewrite_graph
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.tensor.type import TensorType

from bayesppl.ppl.graph import Unreadable, is_random, perform


@node_rewriter(None)
def _fold(_: Any, node: Apply) -> list[Any] | None:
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


def stabilised(logps: Sequence[Any]) -> list[Any]:
    """The same expressions, safe from underflow, and -inf wherever a parameter is invalid."""
    lenient = in2out(local_check_parameter_to_ninf_switch, _fold)
    with pytensor.config.change_flags(cxx=""):
        logps = rewrite_graph(clone_replace(list(logps)), include=(), custom_rewrite=lenient)
        for _ in range(2):  # the first pass leaves new constants to fold
            logps = rewrite_graph(
                logps,
                include=("canonicalize", "stabilize"),
                exclude=("constant_folding", "topo_constant_folding"),
                custom_rewrite=in2out(_fold),
            )
    return list(logps)
