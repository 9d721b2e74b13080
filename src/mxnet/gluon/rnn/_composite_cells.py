"""Cells made of other cells: stacks, both directions, dropout and wrappers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from ... import ndarray
from ..._expect import expect
from ..._rnn_steps import zoned_out
from .._tensors import Namespace, Tensor, operators, tensor_types
from ..parameter import ParameterDict
from ..utils import _indent
from ._cell import HybridRecurrentCell, RecurrentCell, StateInfo, States
from ._gated_cells import Step
from ._sequences import _format_sequence, _get_begin_state, _mask_sequence_variable_length, _reverse_sequences

Unrolled = tuple[Any, States]


def _cells_state_info(cells: Iterable[RecurrentCell], batch_size: int) -> StateInfo:
    return [info for cell in cells for info in cell.state_info(batch_size)]


def _cells_begin_state(cells: Iterable[RecurrentCell], **kwargs: Any) -> States:
    return [state for cell in cells for state in cell.begin_state(**kwargs)]


class _CellGroup(RecurrentCell):
    """A cell whose states are those of its children, one after another."""

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return _cells_state_info(self._children.values(), batch_size)

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Tensor] = ndarray.zeros, **kwargs: Any
    ) -> States:
        self._expect_unwrapped()
        return _cells_begin_state(self._children.values(), batch_size=batch_size, func=func, **kwargs)

    def _with_their_states(self, states: States) -> Iterator[tuple[RecurrentCell, States]]:
        start = 0
        for cell in self._children.values():
            stop = start + len(cell.state_info())
            yield cell, states[start:stop]
            start = stop


class _CellStack(_CellGroup):
    def add(self, cell: RecurrentCell) -> None:
        """Put `cell` on top."""
        self.register_child(cell)

    def _output_width(self) -> int:
        widths = [
            cell._output_width() for cell in self._children.values() if not isinstance(cell, DropoutCell)
        ]
        return widths[-1] if widths else 0

    def _take_width(self, width: int) -> None:
        for cell in self._children.values():
            cell._take_width(width)
            width = width if isinstance(cell, DropoutCell) else cell._output_width()

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, i: int) -> RecurrentCell:
        return list(self._children.values())[i]

    def __repr__(self) -> str:
        rows = "\n".join(f"({key}): {_indent(repr(cell), 2)}" for key, cell in self._children.items())
        return f"{type(self).__name__}(\n{rows}\n)"

    def __call__(self, inputs: Tensor, states: States) -> Step:
        return super().__call__(inputs, states)

    def _step_through(self, inputs: Tensor, states: States) -> Step:
        new_states = []
        for cell, own_states in self._with_their_states(states):
            expect(
                not isinstance(cell, BidirectionalCell), "A stack with a BidirectionalCell can only unroll."
            )
            inputs, own_states = cell(inputs, own_states)
            new_states += own_states
        return inputs, new_states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> Unrolled:
        self.reset()
        sequence, _, F, batch_size = _format_sequence(length, inputs, layout, None)
        last_states = []
        for cell, states in self._with_their_states(
            _get_begin_state(self, F, begin_state, sequence, batch_size)
        ):
            sequence, states = cell.unroll(
                length,
                inputs=sequence,
                begin_state=states,
                layout=layout,
                merge_outputs=None,
                valid_length=valid_length,
            )
            last_states += states
        return _format_sequence(length, sequence, layout, merge_outputs)[0], last_states


class SequentialRNNCell(_CellStack):
    """A stack of cells, in which each one's output is the next one's input."""

    def forward(self, inputs: Tensor, states: States) -> Step:
        self._counter += 1
        return self._step_through(inputs, states)


class HybridSequentialRNNCell(_CellStack, HybridRecurrentCell):
    """A stack of hybrid cells, in which each one's output is the next one's input."""

    def forward(self, inputs: Tensor, states: States) -> Step:
        # Each child compiles on its own, so that those which remember masks between steps can do so.
        self._counter += 1
        return self._step_through(inputs, states)

    def hybrid_forward(self, F: Namespace, inputs: Tensor, states: States) -> Step:
        return self._step_through(inputs, states)

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        super().hybridize(active, *args, **kwargs)
        self._active = active and not _remembers_between_steps(self)


class BidirectionalCell(_CellGroup, HybridRecurrentCell):
    """Unrolls `l_cell` forwards and `r_cell` backwards, and joins their outputs along the channels."""

    def __init__(self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_") -> None:
        super().__init__(prefix="")
        self._output_prefix = output_prefix
        for key, cell in (("l_cell", l_cell), ("r_cell", r_cell)):
            self.register_child(cell, key)

    def __call__(self, inputs: Tensor, states: States) -> Step:
        raise NotImplementedError("A BidirectionalCell needs the whole sequence: use unroll.")

    def _output_width(self) -> int:
        widths = [cell._output_width() for cell in self._children.values()]
        return sum(widths) if all(widths) else 0

    def __repr__(self) -> str:
        forward, backward = self._children.values()
        return f"{type(self).__name__}(forward={forward}, backward={backward})"

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> Unrolled:
        self.reset()
        steps, axis, F, batch_size = _format_sequence(length, inputs, layout, False)
        backwards = _reverse_sequences(steps, length, valid_length)
        (left, left_states), (right, right_states) = self._with_their_states(
            _get_begin_state(self, F, begin_state, steps, batch_size)
        )
        earlier, left_states = left.unroll(length, steps, left_states, layout, merge_outputs, valid_length)
        later, right_states = right.unroll(length, backwards, right_states, layout, False, valid_length)
        later = _reverse_sequences(later, length, valid_length)
        concat = operators(F).concat
        if isinstance(earlier, tensor_types):
            later = operators(F).stack(*later, axis=axis)
            outputs = concat(earlier, later, dim=2, name=f"{self._output_prefix}out")
        else:
            outputs = [
                concat(*pair, dim=1, name=f"{self._output_prefix}t{step}")
                for step, pair in enumerate(zip(earlier, later))
            ]
        return outputs, [*left_states, *right_states]


class DropoutCell(HybridRecurrentCell):
    """Dropout on the input, as a cell without states. The same mask is used all along `axes`."""

    def __init__(
        self,
        rate: float,
        axes: tuple[int, ...] = (),
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        expect(isinstance(rate, Real), f"rate must be a number, got {rate!r}.")
        super().__init__(prefix, params)
        self._rate, self._axes = rate, axes

    def _alias(self) -> str:
        return "dropout"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return []

    def hybrid_forward(self, F: Namespace, inputs: Tensor, states: States) -> Step:
        if self._rate <= 0:
            return inputs, states
        dropped = operators(F).Dropout(inputs, p=self._rate, axes=self._axes, name=self._step_name("fwd"))
        return dropped, states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> Unrolled:
        self.reset()
        sequence, axis, F, _ = _format_sequence(length, inputs, layout, merge_outputs)
        if not isinstance(sequence, tensor_types):
            return super().unroll(length, sequence, begin_state, layout, merge_outputs, valid_length)
        if valid_length is not None:
            sequence = _mask_sequence_variable_length(F, sequence, length, valid_length, axis, True)
        return self.hybrid_forward(F, sequence, [])


class ModifierCell(HybridRecurrentCell):
    """The base class of cells that wrap `base_cell`, and have its parameters and states."""

    # Whether the cell carries tensors from step to step, outside its states.
    _remembers = False

    def __init__(self, base_cell: RecurrentCell) -> None:
        expect(not base_cell._modified, f"Cell '{base_cell.name}' is already wrapped in a modifier cell.")
        super().__init__(prefix=base_cell.prefix + self._alias())
        self.base_cell = base_cell
        base_cell._modified = True

    @property
    def params(self) -> ParameterDict:
        """The parameters of the wrapped cell."""
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self.base_cell.state_info(batch_size)

    def _output_width(self) -> int:
        return self.base_cell._output_width()

    def begin_state(self, func: Callable[..., Tensor] = ndarray.zeros, **kwargs: Any) -> States:  # type: ignore[override]
        self._expect_unwrapped()
        with self._base_cell_released():
            return self.base_cell.begin_state(func=func, **kwargs)

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        super().hybridize(active, *args, **kwargs)
        # A graph of one step would forget masks and earlier outputs, so then only inner cells are compiled.
        # A block that unrolls this cell still compiles whole.
        self._active = active and not _remembers_between_steps(self)

    @contextmanager
    def _base_cell_released(self) -> Iterator[None]:
        self.base_cell._modified = False
        try:
            yield
        finally:
            self.base_cell._modified = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


def _remembers_between_steps(cell: RecurrentCell) -> bool:
    return getattr(cell, "_remembers", False) or any(map(_remembers_between_steps, cell._children.values()))


def is_bidirectional(cell: RecurrentCell) -> bool:
    """Whether `cell` is a BidirectionalCell or a stack that holds one, and so cannot take single steps."""
    stacked = cell._children.values() if isinstance(cell, _CellStack) else ()
    return isinstance(cell, BidirectionalCell) or any(map(is_bidirectional, stacked))


class ZoneoutCell(ModifierCell):
    """In training, each unit of the output and the states keeps its last value with these probabilities."""

    _remembers = True

    def __init__(
        self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        expect(
            not is_bidirectional(base_cell), "Zoneout works step by step: wrap each direction's cell instead."
        )
        super().__init__(base_cell)
        self.zoneout_outputs, self.zoneout_states = zoneout_outputs, zoneout_states

    def _alias(self) -> str:
        return "zoneout"

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"

    def reset(self) -> None:
        super().reset()
        self._prev_output: Tensor = None

    def hybrid_forward(self, F: Namespace, inputs: Tensor, states: States) -> Step:
        F = operators(F)
        output, new_states = self.base_cell(inputs, states)
        self._prev_output = zoned_out(F, self.zoneout_outputs, output, self._prev_output)
        mixed = [zoned_out(F, self.zoneout_states, new, old) for new, old in zip(new_states, states)]
        return self._prev_output, mixed


class ResidualCell(ModifierCell):
    """Adds the input to the output of `base_cell`."""

    def hybrid_forward(self, F: Namespace, inputs: Tensor, states: States) -> Step:
        output, states = self.base_cell(inputs, states)
        return operators(F).elemwise_add(output, inputs, name=self._step_name("fwd")), states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> Unrolled:
        self.reset()
        with self._base_cell_released():
            outputs, states = self.base_cell.unroll(
                length, inputs, begin_state, layout, merge_outputs, valid_length
            )
        merged = isinstance(outputs, tensor_types)
        shortcut, axis, F, _ = _format_sequence(length, inputs, layout, merged)
        if valid_length is not None:
            shortcut = _mask_sequence_variable_length(F, shortcut, length, valid_length, axis, merged)
        add = operators(F).elemwise_add
        return add(outputs, shortcut) if merged else list(map(add, outputs, shortcut)), states
