"""The Elman, LSTM and GRU cells, and the parts that their projected and convolutional forms share."""

from __future__ import annotations

from functools import partial
from typing import Any

from remx.core.recurrent import GATES

from ..._keywords import in_api_2
from ..._rnn_steps import Activation, Gates
from .._tensors import Namespace, Tensor, operators
from ..parameter import Parameter, ParameterDict
from ._cell import HybridRecurrentCell, StateInfo, States

Step = tuple[Tensor, States]

_GATED_ORDER = """
    hidden_size i2h_weight_initializer h2h_weight_initializer i2h_bias_initializer h2h_bias_initializer
    input_size activation recurrent_activation
"""


class WeightedCell(HybridRecurrentCell):
    """A cell that maps its input (`i2h`) and its first state (`h2h`) to the scores of its gates."""

    i2h_weight: Parameter
    h2h_weight: Parameter
    i2h_bias: Parameter
    h2h_bias: Parameter
    _gate_names: tuple[str, ...]

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def _add_parameters(self, **shapes_and_initializers: tuple[tuple[int, ...], Any]) -> None:
        for name, (shape, init) in shapes_and_initializers.items():
            setattr(self, name, self.params.get(name, shape=shape, init=init, allow_deferred_init=True))

    def _activator(self, F: Namespace, activation: Any) -> Activation:
        return lambda scores, part: self._get_activation(F, scores, activation, name=self._step_name(part))

    def _split_gates(self, F: Namespace, scores: Tensor, part: str, axis: int) -> list[Tensor]:
        placement = {} if axis == 1 else {"axis": axis}
        return list(
            F.SliceChannel(scores, num_outputs=self._num_gates, name=self._step_name(part), **placement)
        )

    def _lstm_update(
        self,
        F: Namespace,
        scores: Tensor,
        memory: Tensor,
        activations: tuple[Any, Any],
        axis: int = 1,
        result: str = "out",
    ) -> tuple[Tensor, Tensor]:
        """The output and the new memory, from the scores of the input, forget, candidate and output gates."""
        squash, gate = (self._activator(F, activation) for activation in activations)
        parts = self._split_gates(F, scores, "slice", axis)
        return Gates(F, self._step_name, gate, squash).lstm(parts, memory, result)

    def _gru_update(
        self,
        F: Namespace,
        i2h: Tensor,
        h2h: Tensor,
        previous: Tensor,
        activation: Any,
        axis: int = 1,
        gate: Any = "sigmoid",
    ) -> Tensor:
        """The new state, from the scores of the reset, update and candidate gates."""
        from_input = self._split_gates(F, i2h, "i2h_slice", axis)
        from_state = self._split_gates(F, h2h, "h2h_slice", axis)
        # A name goes through Activation, as it does in MXNet's graphs.
        opened = self._activator(F, partial(F.Activation, act_type=gate) if isinstance(gate, str) else gate)
        gates = Gates(F, self._step_name, opened, self._activator(F, activation))
        return gates.gru(from_input, from_state, previous)


class DenseCell(WeightedCell):
    """A WeightedCell on vectors, with `hidden_size` units in each gate."""

    def _set_sizes(self, hidden_size: int, input_size: int, *initializers: Any) -> None:
        self._hidden_size, self._input_size = hidden_size, input_size
        rows = self._num_gates * hidden_size
        shapes = {
            "i2h_weight": (rows, input_size),
            "h2h_weight": (rows, hidden_size),
            "i2h_bias": (rows,),
            "h2h_bias": (rows,),
        }
        self._add_parameters(**{name: (shapes[name], init) for name, init in zip(shapes, initializers)})

    def _output_width(self) -> int:
        return self.h2h_weight.shape[1]

    def _take_width(self, width: int) -> None:
        if width:
            self.i2h_weight.shape = (self.i2h_weight.shape[0], width)

    def _vector_states(self, batch_size: int, *widths: int) -> StateInfo:
        return [{"shape": (batch_size, width), "__layout__": "NC"} for width in widths]

    def _scores(self, F: Namespace, inputs: Tensor, state: Tensor, *parameters: Tensor) -> list[Tensor]:
        """`i2h` and `h2h`. The parameters are the two weights, then the two biases."""
        rows = self._num_gates * self._hidden_size
        return [
            F.FullyConnected(source, weight, bias, num_hidden=rows, name=self._step_name(part))
            for part, source, weight, bias in zip(
                ("i2h", "h2h"), (inputs, state), parameters[:2], parameters[2:]
            )
        ]

    def _summed_scores(self, F: Namespace, inputs: Tensor, state: Tensor, *parameters: Tensor) -> Tensor:
        return F.elemwise_add(*self._scores(F, inputs, state, *parameters), name=self._step_name("plus0"))

    def _describe(self, suffix: str = "") -> str:
        rows, columns = self.i2h_weight.shape
        return f"{type(self).__name__}({columns or None} -> {rows}{suffix})"

    def __repr__(self) -> str:
        return self._describe()


class RNNCell(DenseCell):
    """The Elman step: `h = activation(W x + b + U h + c)`. The state is `h`, of shape (N, hidden_size)."""

    _gate_names = GATES["rnn_tanh"]

    def __init__(
        self,
        hidden_size: int,
        activation: Any = "tanh",
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._activation = activation
        weights = (i2h_weight_initializer, h2h_weight_initializer)
        self._set_sizes(hidden_size, input_size, *weights, i2h_bias_initializer, h2h_bias_initializer)

    def _alias(self) -> str:
        return "rnn"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self._vector_states(batch_size, self._hidden_size)

    def hybrid_forward(
        self,
        F: Namespace,
        inputs: Tensor,
        states: States,
        i2h_weight: Tensor,
        h2h_weight: Tensor,
        i2h_bias: Tensor,
        h2h_bias: Tensor,
    ) -> Step:
        scores = self._summed_scores(
            operators(F), inputs, states[0], i2h_weight, h2h_weight, i2h_bias, h2h_bias
        )
        hidden = self._activator(F, self._activation)(scores, "out")
        return hidden, [hidden]

    def __repr__(self) -> str:
        return self._describe(f", {self._activation}")


class LSTMCell(DenseCell):
    """The LSTM step: `c = f * c + i * g` and `h = o * activation(c)`, with the states `[h, c]`.

    The weights stack the gates as i, f, g, o. `g` uses `activation`, and the rest `recurrent_activation`.
    """

    _gate_names = GATES["lstm"]

    @in_api_2(_GATED_ORDER)
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        weights = (i2h_weight_initializer, h2h_weight_initializer)
        self._set_sizes(hidden_size, input_size, *weights, i2h_bias_initializer, h2h_bias_initializer)

    def _alias(self) -> str:
        return "lstm"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self._vector_states(batch_size, self._hidden_size, self._hidden_size)

    def hybrid_forward(
        self,
        F: Namespace,
        inputs: Tensor,
        states: States,
        i2h_weight: Tensor,
        h2h_weight: Tensor,
        i2h_bias: Tensor,
        h2h_bias: Tensor,
    ) -> Step:
        F = operators(F)
        scores = self._summed_scores(F, inputs, states[0], i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        hidden, memory = self._lstm_update(
            F, scores, states[1], (self._activation, self._recurrent_activation)
        )
        return hidden, [hidden, memory]


class GRUCell(DenseCell):
    """The GRU step: `n = tanh(W x + b + r * (U h + c))` and `h = (1 - z) * n + z * h`.

    The weights stack the gates as r, z, n. The one state is `h`. `activation` replaces tanh, and
    `recurrent_activation` the sigmoid of r and z.
    """

    _gate_names = GATES["gru"]

    @in_api_2(_GATED_ORDER)
    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        super().__init__(prefix, params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        weights = (i2h_weight_initializer, h2h_weight_initializer)
        self._set_sizes(hidden_size, input_size, *weights, i2h_bias_initializer, h2h_bias_initializer)

    def _alias(self) -> str:
        return "gru"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        return self._vector_states(batch_size, self._hidden_size)

    def hybrid_forward(
        self,
        F: Namespace,
        inputs: Tensor,
        states: States,
        i2h_weight: Tensor,
        h2h_weight: Tensor,
        i2h_bias: Tensor,
        h2h_bias: Tensor,
    ) -> Step:
        F = operators(F)
        i2h, h2h = self._scores(F, inputs, states[0], i2h_weight, h2h_weight, i2h_bias, h2h_bias)
        hidden = self._gru_update(F, i2h, h2h, states[0], self._activation, gate=self._recurrent_activation)
        return hidden, [hidden]
