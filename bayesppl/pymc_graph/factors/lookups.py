"""The quick way to factors, for `Categorical(table[parent, …])`: the table is used as it stands.

An index is read as *codes*: a position where that is known, or ~n for the state of element n.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.scalar import ScalarType
from pytensor.tensor import TensorType

from bayesppl.core.inputs import Array
from bayesppl.factors.graph import Factor
from bayesppl.pymc_graph.dependence import plain_indices
from bayesppl.pymc_graph.factors.model_factors import SUM_TOLERANCE, FactorCollector
from bayesppl.pymc_graph.reader import (
    PUTS,
    TAKES,
    Reader,
    Unreadable,
    family,
    parameters,
    perform,
    unwrap,
)


class Lookups:
    def __init__(self, reader: Reader, collector: FactorCollector) -> None:
        self.reader, self.collector = reader, collector
        self.latents = {latent.rv: latent for latent in collector.latents}
        self.offsets = {rv: table.offset for rv, table in collector.dirichlets.items()}

    def add(self, term: Variable) -> bool:
        """Adds the factors of a variable or a potential. False if it is no look-up."""
        is_potential = term not in self.reader.model.rvs_to_values
        if not is_potential and family(term) is not pm.Categorical:
            is_counts = family(term) is pm.Multinomial and term not in self.reader.free
            return is_counts and self._add_counts(term)
        source = unwrap(term) if is_potential else unwrap(parameters(term)[0], padding=True)
        indices = []
        if source.owner and isinstance(source.owner.op, TAKES) and plain_indices(source.owner):
            source, *indices = source.owner.inputs
        try:
            codes = [self._codes(x) for x in (indices if is_potential else [*indices, term])]
            source = unwrap(source)
            table = self.collector.dirichlets.get(source)
            values = table.prior if table else self.reader.constant(source)
        except Unreadable:
            return False
        if values.ndim != len(codes) or not self._in_range(codes, values.shape):
            return False
        if term in self.latents and any(x.size > codes[-1].size for x in codes):
            return False  # an element would have several distributions
        if is_potential:
            if table or not (codes and np.all(values < np.inf)):  # it adds the entry, not its log
                return False
            offset = self.collector.add_table(values.astype(float))
        elif (offset := self.offsets.get(source, -1)) < 0:
            sums_to_one = np.all(abs(values.sum(axis=-1) - 1) < SUM_TOLERANCE)
            if not (sums_to_one and np.all((values >= 0) & (values <= 1))):
                return False
            with np.errstate(divide="ignore"):
                logs = np.log(values.astype(float))
            offset = self.offsets[source] = self.collector.add_table(logs)
        self.collector.factors += _looked_up(offset, values.shape, codes, term in self.latents)
        return True

    def _add_counts(self, term: Variable) -> bool:
        """Adds an observed Multinomial's counts to its table's concentration."""
        total, shares = parameters(term)
        table, counts = self.collector.dirichlets.get(unwrap(shares)), self.reader.constant(term)
        if not table or table.prior.shape != counts.shape or self.reader.uses([total]):
            return False
        if np.any(counts < 0) or np.any(counts.sum(axis=-1) != self.reader.constant(total)):
            return False
        table.prior[...] += counts
        return True

    def _codes(self, index: Variable) -> Array:
        index = unwrap(index)
        if latent := self.latents.get(index):
            if latent.lowest:
                raise Unreadable("its values are not positions")
            return ~np.array(latent.elements, dtype=np.int64).reshape(latent.shape)
        node = index.owner
        op = node and node.op
        sets = isinstance(op, PUTS) and op.set_instead_of_inc and not op.inplace
        if sets and np.can_cast(node.inputs[1].dtype, index.dtype):
            places = self._places(node.inputs[2:])
            return perform(node, [*map(self._codes, node.inputs[:2]), *places])[0]
        if isinstance(op, TAKES):
            places = self._places(node.inputs[1:])
            return np.asarray(perform(node, [self._codes(node.inputs[0]), *places])[0])
        if (values := self.reader.constant(index).astype(np.int64)).min(initial=0) < 0:
            raise Unreadable("it counts from the end")
        return values

    def _places(self, indices: Sequence[Variable]) -> list[Array]:
        if not all(isinstance(x.type, TensorType | ScalarType) for x in indices):
            raise Unreadable("it mixes slices with arrays")
        return [self.reader.constant(x) for x in indices]

    def _in_range(self, codes: list[Array], shape: tuple[int, ...]) -> bool:
        return all(
            (code < length if code >= 0 else self.collector.cards[~code] <= length)
            for index, length in zip(codes, shape, strict=True)
            for code in index.ravel().tolist()
        )


def _looked_up(
    offset: int, shape: tuple[int, ...], codes: list[Array], is_free: bool
) -> Iterator[Factor]:
    """A factor for each element of a term. If that `is_free`, the last code is the child."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for row in zip(*(x.ravel().tolist() for x in np.broadcast_arrays(*codes)), strict=True):
        start, scope = offset, dict[int, int]()
        for code, stride in zip(row, strides, strict=True):
            if code >= 0:
                start += code * stride
            else:
                scope[~code] = scope.get(~code, 0) + stride
        yield Factor(start, tuple(scope.items()), ~row[-1] if is_free else -1)
