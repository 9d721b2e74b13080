"""The base classes of recurrent cells."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from remx.core import api

from ... import ndarray
from ..._expect import expect
from ..._keywords import rename
from .._tensors import Namespace, Tensor, in_current_mode, operators
from ..block import Block, HybridBlock
from ..parameter import ParameterDict
from ..utils import shape_is_known
from ._sequences import _format_sequence, _get_begin_state, _mask_sequence_variable_length, last_valid_states

States = list[Tensor]
StateInfo = list[dict[str, Any]]


def create_state(
    func: Callable[..., Tensor], name: str, info: dict[str, Any] | None, options: dict[str, Any]
) -> Tensor:
    """One initial state. `info` describes it, and the caller's `options` take precedence."""
    given = (info or {}) | options
    module = getattr(func, "__module__", None) or ""
    if module.startswith("mxnet.numpy") or (api.NUMPY_MODE and not module.startswith("mxnet.")):
        given.pop("__layout__", None)  # this and the name are for symbols
        return in_current_mode(func(**given))
    rename("begin_state", given, "device", "ctx")
    return in_current_mode(func(name=name, **given))


class RecurrentCell(Block):
    """One step of a recurrent network: `output, new_states = cell(input, states)`.

    >>> cell = LSTMCell(100)
    >>> cell.initialize()
    >>> outputs, states = cell.unroll(35, sequence, layout="NTC", merge_outputs=True)
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Start a new sequence: step names count from 0 again, and remembered masks are dropped."""
        self._init_counter = self._counter = -1
        for cell in self._children.values():
            if isinstance(cell, RecurrentCell):
                cell.reset()

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The shape and layout of each state."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_info.")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Tensor] = ndarray.zeros, **kwargs: Any
    ) -> States:
        """The initial states, each from `func(name=..., shape=..., **kwargs)`."""
        self._expect_unwrapped()
        states = []
        for info in self.state_info(batch_size):
            self._init_counter += 1
            states.append(create_state(func, f"{self._prefix}begin_state_{self._init_counter}", info, kwargs))
        return states

    def infer_shape(self, *args: Any) -> None:
        """Fill in the parameters' unknown lengths, as the first step would.

        It takes the arguments of a step, or MXNet 2.0's `(i, x, is_bidirect)`: this is layer `i` of a stack
        whose input is `x`, and whose layers have two directions or one.
        """
        if not isinstance(args[0], int):
            super().infer_shape(*args)  # type: ignore[misc]
            return
        layer, x, is_bidirectional = args
        self._take_width(self._output_width() * (1 + is_bidirectional) if layer else x.shape[-1])

    def _output_width(self) -> int:
        """The length of the output's last axis, or 0 if that is not known."""
        return 0

    def _take_width(self, width: int) -> None:
        """Learn the length of the input's last axis."""
        for cell in self._children.values():
            if isinstance(cell, RecurrentCell):
                cell._take_width(width)

    def _expect_unwrapped(self) -> None:
        expect(not self._modified, f"'{self.name}' is wrapped in a modifier cell: use that one in its place.")

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Tensor = None,
    ) -> tuple[Any, States]:
        """Run `length` steps, and return the outputs and the last states.

        `inputs` is one tensor in `layout` ("NTC" or "TNC") or a list of steps. The outputs are one tensor
        if `merge_outputs` is True, a list if False, and whichever is cheaper if None. With `valid_length`,
        of shape (N,), outputs after a sample's end are zero, and its states are those at its end.
        """
        self.reset()
        steps, axis, F, batch_size = _format_sequence(length, inputs, layout, False)
        states = _get_begin_state(self, F, begin_state, steps, batch_size)
        outputs: Any = []
        history = []
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
            if valid_length is not None:
                history.append(states)
        if valid_length is not None:
            states = last_valid_states(F, history, valid_length)
            outputs = _mask_sequence_variable_length(F, outputs, length, valid_length, axis, True)
        return _format_sequence(length, outputs, layout, merge_outputs)[0], states

    def _get_activation(self, F: Namespace, inputs: Tensor, activation: Any, **kwargs: Any) -> Tensor:
        """Apply `activation`, a function's name, a block or a function."""
        if isinstance(activation, Block):
            return activation(inputs)
        if not isinstance(activation, str):
            return activation(inputs, **kwargs)
        if activation in ("relu", "sigmoid", "softsign", "tanh"):
            return getattr(operators(F), activation)(inputs, **kwargs)
        return operators(F).Activation(inputs, act_type=activation, **kwargs)

    def forward(self, inputs: Tensor, states: States) -> tuple[Tensor, States]:
        """Take one step on `inputs` of shape (N, C)."""
        self._counter += 1
        return super().forward(inputs, states)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell that defines `hybrid_forward(F, inputs, states, **parameters)`, and can be hybridized."""

    def _infer_own_shapes(self, *args: Any) -> None:
        if type(self).hybrid_forward is not HybridBlock.hybrid_forward:
            self.infer_shape(*args)
        elif not all(shape_is_known(item.shape) for item in self._reg_params.values()):
            self.infer_shape(0, args[0], False)

    def _step_name(self, part: str) -> str:
        return f"t{self._counter}_{part}"
