"""Cells made of other cells, and dropout between them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mxnet import symbol as sym
from mxnet._expect import expect
from mxnet._rnn_steps import zoned_out
from mxnet.rnn._cell import BaseRNNCell, RNNParams, _normalize_sequence


def unpacked(cells: Sequence[BaseRNNCell], args: Mapping[str, Any]) -> dict[str, Any]:
    """`args` after `unpack_weights` of each cell."""
    for cell in cells:
        args = cell.unpack_weights(args)
    return dict(args)


def packed(cells: Sequence[BaseRNNCell], args: Mapping[str, Any]) -> dict[str, Any]:
    """`args` after `pack_weights` of each cell."""
    for cell in cells:
        args = cell.pack_weights(args)
    return dict(args)


class _Container(BaseRNNCell):
    """A cell whose states and weights are those of its `_cells`, in order."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__("", params)
        self._override_cell_params = params is not None
        self._cells: list[BaseRNNCell] = []

    def _adopt(self, cell: BaseRNNCell) -> None:
        if self._override_cell_params:
            expect(cell._own_params, "give params either to the container or to its cells, not to both")
            cell.params._params.update(self.params._params)
        self.params._params.update(cell.params._params)
        self._cells.append(cell)

    @property
    def state_info(self) -> list[Any]:
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Any = sym.zeros, **kwargs: Any) -> list[Any]:
        self._require_unwrapped()
        return [state for cell in self._cells for state in cell.begin_state(func=func, **kwargs)]

    def _dealt(self, states: Any) -> Iterator[tuple[BaseRNNCell, list[Any]]]:
        """Each cell with its own part of `states`, or of the initial states if that is None."""
        remaining = iter(self.begin_state() if states is None else states)
        return ((cell, list(itertools.islice(remaining, len(cell.state_info)))) for cell in self._cells)

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return unpacked(self._cells, args)

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return packed(self._cells, args)


class SequentialRNNCell(_Container):
    """A stack of cells, each fed by the one before."""

    def add(self, cell: BaseRNNCell) -> None:
        """Put a cell on top."""
        self._adopt(cell)

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        self._counter += 1
        following = []
        for cell, own in self._dealt(states):
            inputs, after = cell(inputs, own)
            following += after
        return inputs, following

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        self.reset()
        last = []
        for depth, (cell, own) in enumerate(self._dealt(begin_state), 1):
            merge = merge_outputs if depth == len(self._cells) else None
            inputs, after = cell.unroll(length, inputs, own, layout, merge)
            last += after
        return inputs, last


class BidirectionalCell(_Container):
    """Runs `l_cell` forward in time and `r_cell` backward, and joins their outputs. It can only unroll."""

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._adopt(l_cell)
        self._adopt(r_cell)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        self.reset()
        steps, axis = _normalize_sequence(length, inputs, layout, False)
        (left, left_states), (right, right_states) = self._dealt(begin_state)
        ahead, left_states = left.unroll(length, steps, left_states, layout, merge_outputs)
        behind, right_states = right.unroll(length, steps[::-1], right_states, layout, merge_outputs)
        if merge_outputs is None:
            merge_outputs = isinstance(ahead, sym.Symbol) and isinstance(behind, sym.Symbol)
        ahead, behind = (_normalize_sequence(length, x, layout, merge_outputs)[0] for x in (ahead, behind))
        prefix, states = self._output_prefix, [left_states, right_states]
        if merge_outputs:
            return sym.concat(ahead, sym.reverse(behind, axis=axis), dim=2, name=f"{prefix}out"), states
        return [
            sym.concat(*pair, dim=1, name=f"{prefix}t{t}") for t, pair in enumerate(zip(ahead, behind[::-1]))
        ], states


class DropoutCell(BaseRNNCell):
    """Dropout on the input, at the rate `dropout`. It has no state."""

    def __init__(self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        expect(0 <= dropout <= 1, f"dropout must be a probability, but is {dropout}")
        self.dropout = dropout

    @property
    def state_info(self) -> list[Any]:
        return []

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        return sym.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        inputs, _ = _normalize_sequence(length, inputs, layout, merge_outputs)
        if isinstance(inputs, sym.Symbol):
            return self(inputs, [])
        return super().unroll(length, inputs, begin_state, layout, merge_outputs)


class ModifierCell(BaseRNNCell):
    """The base of cells that change what `base_cell` does, and have no weights or states of their own."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__()
        self.base_cell, base_cell._modified = base_cell, True

    @property
    def params(self) -> RNNParams:
        self._own_params = False
        return self.base_cell.params

    @property
    def state_info(self) -> list[Any]:
        return self.base_cell.state_info

    def _inside(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        """Call a method of the base cell, which refuses some to anyone but its modifier."""
        self.base_cell._modified = False
        try:
            return method(*args, **kwargs)
        finally:
            self.base_cell._modified = True

    def begin_state(self, func: Any = sym.zeros, **kwargs: Any) -> list[Any]:
        self._require_unwrapped()
        return self._inside(self.base_cell.begin_state, kwargs.pop("init_sym", func), **kwargs)

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return self.base_cell.unpack_weights(args)

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return self.base_cell.pack_weights(args)


class ZoneoutCell(ModifierCell):
    """In training, each element of the output or of a state keeps its last value with the given chance."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        expect(
            type(base_cell).__call__ is not BaseRNNCell.__call__,
            f"zoneout needs single steps, which a {type(base_cell).__name__} cannot take",
        )
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def reset(self) -> None:
        super().reset()
        self.prev_output: Any = None

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        output, following = self.base_cell(inputs, states)
        self.prev_output = zoned_out(sym, self.zoneout_outputs, output, self.prev_output)
        return self.prev_output, [
            zoned_out(sym, self.zoneout_states, *pair) for pair in zip(following, states)
        ]


def _plus_residual(output: Any, inputs: Any) -> Any:
    return sym.elemwise_add(output, inputs, name=f"{output.name}_plus_residual")


class ResidualCell(ModifierCell):
    """Adds the input to the base cell's output."""

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        output, states = self.base_cell(inputs, states)
        return _plus_residual(output, inputs), states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        self.reset()
        outputs, states = self._inside(
            self.base_cell.unroll, length, inputs, begin_state, layout, merge_outputs
        )
        merged = isinstance(outputs, sym.Symbol)
        inputs, _ = _normalize_sequence(length, inputs, layout, merged)
        sums = _plus_residual(outputs, inputs) if merged else list(map(_plus_residual, outputs, inputs))
        return sums, states
