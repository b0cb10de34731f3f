"""A scan for a whole batch of points at once. PyTensor would run it for one point at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from pytensor.graph.basic import Apply
from pytensor.scan.op import Scan
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.type import TensorType

from bayesppl.core.inputs import Array

Step = Callable[[Sequence[Array]], list[Array]]  # the inner graph, on arrays with a batch axis


def is_batched_scan(node: Apply) -> bool:
    return isinstance(node.op, Blockwise) and isinstance(node.op.core_op, Scan)


def is_plain_scan(node: Apply) -> bool:
    """Whether it runs a fixed number of steps on sequences, past outputs and constants alone."""
    if not is_batched_scan(node) or node.op.batch_ndim(node) != 1:
        return False
    scan, info = node.op.core_op, node.op.core_op.info
    states = info.n_mit_sot + info.n_sit_sot
    return (
        not (info.as_while or info.n_mit_mot)
        and len(node.outputs) == len(scan.inner_outputs) == states + info.n_nit_sot
        and all(isinstance(x.type, TensorType) for x in scan.inner_inputs)
    )


def run_scan(scan: Scan, step: Step, inputs: list[Array]) -> list[Array] | None:
    """Every input has a first axis for the batch. None unless all outputs keep as many steps."""
    info, size, steps = scan.info, max(map(len, inputs)), int(inputs[0][0])
    taps = [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
    rest = [np.broadcast_to(x, (size, *x.shape[1:])) for x in inputs[1:]]
    sequences, constants = rest[: info.n_seqs], rest[len(rest) - info.n_non_seqs :]
    states = [x.copy() for x in rest[info.n_seqs :][: len(taps)]]
    lengths = [x.shape[1] + min(own) for x, own in zip(states, taps, strict=True)]
    counts = [inputs[0], *rest[info.n_seqs + len(taps) :][: info.n_nit_sot]]
    if not steps or {*lengths, *np.concatenate(counts).tolist()} != {steps}:
        return None
    others = []
    for t in range(steps):
        past = [
            x[:, t + tap - min(own)] for x, own in zip(states, taps, strict=True) for tap in own
        ]
        results = step([*(x[:, t] for x in sequences), *past, *constants])
        for x, own, result in zip(states, taps, results, strict=False):
            x[:, t - min(own)] = result
        others.append(results[len(states) :])
    return [*states, *(np.stack(x, axis=1) for x in zip(*others, strict=True))]
