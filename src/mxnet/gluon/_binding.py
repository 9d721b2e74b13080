"""Which array feeds each input of a block's compiled graph."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from .._expect import ExpectationError
from ..context import Context
from ..ndarray import NDArray
from ..symbol import Symbol
from ._block import Block
from ._parameter import Parameter
from ._tensors import Tensor
from .utils import _brief_print_list


def sources_of_inputs(block: Block, variables: list[Tensor], graph: Symbol) -> list[tuple[bool, Any]]:
    """The `sources` of a `Binding` for `graph`, in which `variables` stand for the arrays of a call."""
    names = graph.list_inputs()
    positions = {variable.name: position for position, variable in enumerate(variables)}
    parameters = dict(block.collect_params().items())
    if unknown := [name for name in names if name not in positions and name not in parameters]:
        raise ExpectationError(
            f"The graph of '{block.name}' reads {_brief_print_list(unknown)}, which it has neither as "
            "inputs nor as parameters. Is a block that it calls not registered as a child?"
        )
    read = {parameters.get(name) for name in names}  # a shared parameter may have several keys
    idle = {name for name, item in parameters.items() if item not in read}
    for kind, candidates in (("inputs", positions.keys() - names), ("parameters", idle)):
        if unused := sorted(candidates):
            warnings.warn(
                f"'{block.name}' does not use the {kind} {_brief_print_list(unused)}.",
                stacklevel=6,
            )
    return [(True, positions[name]) if name in positions else (False, parameters[name]) for name in names]


class Binding:
    """Collects a call's arrays in the graph's order.

    `sources` has `(True, position among the call's arrays)` or `(False, parameter)` for each graph input.
    """

    def __init__(self, sources: Sequence[tuple[bool, Any]]) -> None:
        self.parameters: list[Parameter] = [source for is_data, source in sources if not is_data]
        self._data_slots = [(slot, source) for slot, (is_data, source) in enumerate(sources) if is_data]
        self._plain = all(getattr(item.data, "__func__", None) is Parameter.data for item in self.parameters)
        # A context, and the parameters' context lists when each last gave its first copy for that context.
        self._shortcut: tuple[Context | None, list[Any]] = (None, [])

    def arrays(self, inputs: Sequence[NDArray], context: Context) -> list[NDArray]:
        """The current arrays of the parameters on `context`, with `inputs` in their places."""
        arrays = self._parameter_arrays(context)
        for slot, position in self._data_slots:
            arrays.insert(slot, inputs[position])
        return arrays

    def _parameter_arrays(self, context: Context) -> list[NDArray]:
        # A call to data() for each of several hundred parameters would be felt in a small network's 2 ms.
        placement = [parameter._ctx_list for parameter in self.parameters]
        if (context, placement) == self._shortcut:
            try:
                return [parameter._data[0] for parameter in self.parameters]
            except TypeError:
                pass  # One has lost its data since, and data() says which.
        arrays = [parameter.data(context) for parameter in self.parameters]
        if self._plain and all(array is item._data[0] for array, item in zip(arrays, self.parameters)):
            self._shortcut = (context, placement)
        return arrays
