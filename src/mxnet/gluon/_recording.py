"""Tracing a block by running its `forward` on arrays, as MXNet 2.0 does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from remx.core.state import switched
from remx.runtime.array import Array
from remx.runtime.tracer import Rehearsal

from .._deferred_compute import ScopedTrace
from ..ndarray import NDArray
from ..symbol import Symbol
from ._nesting import _flatten, _regroup

if TYPE_CHECKING:
    from ._block import Block


class _BlockTrace(ScopedTrace, Rehearsal):
    """Gives each parameter a variable, named by its path from the traced block."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self._unbound = {item: path for path, item in reversed(list(block.collect_params().items()))}

    def meet(self, array: Array) -> None:
        # Not all at the start: a deferred parameter gets its arrays only when its layer is reached.
        for parameter in [item for item in self._unbound if item._data is not None]:
            (variable,) = parameter._variable(self._unbound.pop(parameter))._heads
            for copy in parameter._data:
                self.bind(copy, variable)


def recorded_outputs(block: Block, args: tuple[Any, ...], variables: list[Symbol | None]) -> Any:
    """What `block.forward` returns, as symbols. `variables` stand for the leaves of `args`."""
    trace = _BlockTrace(block)
    leaves, in_format = _flatten(args, "input")
    inputs = [
        None if variable is None else trace.standing_for(leaf, variable._heads[0])
        for leaf, variable in zip(leaves, variables)
    ]
    # In prediction mode, or BatchNorm would count this batch twice.
    with switched(trace=trace, recording=False, training=False):
        results, out_format = _flatten(block.forward(*_regroup(inputs, in_format)), "output")

    def as_symbol(result: NDArray) -> Symbol:
        symbol = Symbol([trace.output_of(result, f"The output of {type(block).__name__}")])
        return symbol.as_np_ndarray() if result._numpy else symbol

    return _regroup([None if result is None else as_symbol(result) for result in results], out_format)
