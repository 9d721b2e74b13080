"""Which array feeds each input of a block's compiled graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..context import Context
from ..ndarray import NDArray
from ._parameter import Parameter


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
