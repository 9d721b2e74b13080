"""Variational dropout, the LSTM with a projection, and unrolling over any length."""

from __future__ import annotations

from typing import Any

from remx.core.recurrent import GATES

from ..._expect import expect
from .._tensors import Namespace, Tensor, operators
from ..parameter import Parameter, ParameterDict
from ._cell import RecurrentCell, StateInfo, States
from ._composite_cells import ModifierCell, Unrolled, is_bidirectional
from ._gated_cells import DenseCell, Step
from ._sequences import _format_sequence


class VariationalDropoutCell(ModifierCell):
    """Dropout on the inputs, first state and outputs of `base_cell`, with one mask for all steps.

    `unroll` draws new masks. When stepping by hand, call `reset` before each sequence.
    """

    _remembers = True

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        expect(
            not (drop_states and is_bidirectional(base_cell)),
            "Dropping states works step by step: wrap each direction's cell instead.",
        )
        super().__init__(base_cell)
        self.drop_inputs, self.drop_states, self.drop_outputs = drop_inputs, drop_states, drop_outputs

    def _alias(self) -> str:
        return "vardrop"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"

    def reset(self) -> None:
        super().reset()
        self.drop_inputs_mask = self.drop_states_mask = self.drop_outputs_mask = None

    def _masked(self, F: Namespace, tensor: Tensor, kind: str) -> Tensor:
        rate, attribute = getattr(self, f"drop_{kind}"), f"drop_{kind}_mask"
        if not rate:
            return tensor
        if getattr(self, attribute) is None:
            setattr(self, attribute, F.Dropout(F.ones_like(tensor), p=rate))
        return F.elemwise_mul(tensor, getattr(self, attribute))

    def hybrid_forward(self, F: Namespace, inputs: Tensor, states: States) -> Step:
        F = operators(F)
        dropped = [self._masked(F, state, "states") for state in states[:1]] + list(states[1:])
        output, new_states = self.base_cell(self._masked(F, inputs, "inputs"), dropped)
        return self._masked(F, output, "outputs"), new_states

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> Unrolled:
        if self.drop_states:
            return super().unroll(length, inputs, begin_state, layout, merge_outputs, valid_length)
        # The states are left alone, so the wrapped cell may unroll in its own way, both directions included.
        self.reset()
        sequence, axis, F, _ = _format_sequence(length, inputs, layout, True)
        with self._base_cell_released():
            dropped = _drop_along(F, sequence, self.drop_inputs, axis)
            outputs, states = self.base_cell.unroll(length, dropped, begin_state, layout, True, valid_length)
        outputs = _drop_along(F, outputs, self.drop_outputs, axis)
        return _format_sequence(length, outputs, layout, merge_outputs)[0], states


def _drop_along(F: Namespace, sequence: Tensor, rate: float, axis: int) -> Tensor:
    return operators(F).Dropout(sequence, p=rate, axes=(axis,)) if rate else sequence


class LSTMPCell(DenseCell):
    """An LSTMCell whose output `h` is mapped to `projection_size` units, which are also its first state."""

    _gate_names = GATES["lstm"]
    h2r_weight: Parameter

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._input_size, self._hidden_size, self._projection_size = input_size, hidden_size, projection_size
        rows = self._num_gates * hidden_size
        self._add_parameters(
            i2h_weight=((rows, input_size), i2h_weight_initializer),
            h2h_weight=((rows, projection_size), h2h_weight_initializer),
            h2r_weight=((projection_size, hidden_size), h2r_weight_initializer),
            i2h_bias=((rows,), i2h_bias_initializer),
            h2h_bias=((rows,), h2h_bias_initializer),
        )

    def _alias(self) -> str:
        return "lstmp"

    def __repr__(self) -> str:
        return self._describe(f" -> {self._projection_size}")

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self._vector_states(batch_size, self._projection_size, self._hidden_size)

    def hybrid_forward(
        self,
        F: Namespace,
        inputs: Tensor,
        states: States,
        i2h_weight: Tensor,
        h2h_weight: Tensor,
        h2r_weight: Tensor,
        i2h_bias: Tensor,
        h2h_bias: Tensor,
    ) -> Step:
        F = operators(F)
        scores = self._summed_scores(F, inputs, states[0], i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        hidden, memory = self._lstm_update(F, scores, states[1], ("tanh", "sigmoid"), result="hidden")
        projected = F.FullyConnected(
            hidden, h2r_weight, num_hidden=self._projection_size, no_bias=True, name=self._step_name("out")
        )
        return projected, [projected, memory]


def dynamic_unroll(
    cell: RecurrentCell,
    inputs: Tensor,
    begin_state: States,
    drop_inputs: float = 0,
    drop_outputs: float = 0,
    layout: str = "TNC",
    valid_length: Tensor = None,
) -> Unrolled:
    """Like `cell.unroll` with merged outputs, but as a loop, so one graph serves sequences of any length.

    `drop_inputs` and `drop_outputs` are dropout rates, each with one mask for all steps.
    """
    sequence, axis, F, _ = _format_sequence(None, inputs, layout, True)

    def swap_batch_and_time(tensor: Tensor) -> Tensor:
        return operators(F).swapaxes(tensor, dim1=0, dim2=axis) if axis else tensor

    def step_while_valid(step: Tensor, carried: States) -> Step:
        *states, remaining = carried
        output, new_states = cell(step, states)
        return output, [
            *(operators(F).where(remaining > 0, new, old) for new, old in zip(new_states, states)),
            remaining - 1,
        ]

    sequence = _drop_along(F, swap_batch_and_time(sequence), drop_inputs, 0)
    if valid_length is None:
        outputs, states = F.contrib.foreach(cell, sequence, list(begin_state))
    else:
        outputs, (*states, _) = F.contrib.foreach(step_while_valid, sequence, [*begin_state, valid_length])
        outputs = operators(F).SequenceMask(outputs, valid_length, use_sequence_length=True, axis=0)
    return swap_batch_and_time(_drop_along(F, outputs, drop_outputs, 0)), states
