"""Elman, LSTM and GRU cells, whose projections are dense layers or convolutions."""

import functools
from typing import Any

from mxnet import symbol as sym
from mxnet._expect import expect
from mxnet._rnn_steps import Activation, Gates
from mxnet.initializer import LSTMBias
from mxnet.rnn._cell import BaseRNNCell, RNNParams
from remx.core.recurrent import GATES

_LEAKY = functools.partial(sym.LeakyReLU, act_type="leaky", slope=0.2)
# The parts of a step whose nodes have names, after the step's own. The rest are numbered.
_NODE_NAMES = {part: part for part in ("i", "f", "c", "o", "state", "out")}
_NODE_NAMES |= {part: f"_{part}" for part in ("r_act", "z_act", "h_act")}


class _Projecting(BaseRNNCell):
    """A cell that projects its input ("i2h") and its last output ("h2h") onto its gates."""

    _mode = "rnn_tanh"
    _activation: Any = "tanh"

    def _declare(self, num_hidden: int, **initializers: Any) -> None:
        self._num_hidden = num_hidden
        self._state = {"shape": (0, num_hidden), "__layout__": "NC"}
        self._iW, self._iB, self._hW, self._hB = (
            self.params.get(name, init=initializers.get(name))
            for name in ("i2h_weight", "i2h_bias", "h2h_weight", "h2h_bias")
        )

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return GATES[self._mode]

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    @property
    def state_info(self) -> list[Any]:
        return [dict(self._state) for _ in range(2 if self._mode == "lstm" else 1)]

    def _next_name(self) -> str:
        self._counter += 1
        return f"{self._prefix}t{self._counter}_"

    def _project(self, inputs: Any, states: Any, name: str) -> tuple[Any, Any]:
        dense = functools.partial(sym.FullyConnected, num_hidden=self._num_hidden * self._num_gates)
        return (
            dense(inputs, self._iW, self._iB, name=f"{name}i2h"),
            dense(states[0], self._hW, self._hB, name=f"{name}h2h"),
        )

    def _gates(self, projection: Any, name: str) -> Any:
        axis = str(self._state["__layout__"]).find("C")
        return sym.SliceChannel(projection, num_outputs=self._num_gates, axis=axis, name=name)

    def _arithmetic(self, step: str) -> Gates:
        def name(part: str) -> str | None:
            return step + _NODE_NAMES[part] if part in _NODE_NAMES else None

        def activator(activation: Any) -> Activation:
            return lambda scores, part: self._get_activation(scores, activation, name=name(part))

        return Gates(sym, name, activator("sigmoid"), activator(self._activation))


class _Elman(_Projecting):
    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        from_input, from_state = self._project(inputs, states, name := self._next_name())
        output = self._get_activation(from_input + from_state, self._activation, name=f"{name}out")
        return output, [output]


class _LSTM(_Projecting):
    _mode = "lstm"

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        from_input, from_state = self._project(inputs, states, name := self._next_name())
        scores = self._gates(from_input + from_state, f"{name}slice")
        output, memory = self._arithmetic(name).lstm(scores, states[1])
        return output, [output, memory]


class _GRU(_Projecting):
    _mode = "gru"
    # Node names are API, and MXNet's dense GRU doubled the underscore in those of its projections.
    _joint = ""

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        name = self._next_name()
        from_input, from_state = self._project(inputs, states, name + self._joint)
        x, h = self._gates(from_input, f"{name}_i2h_slice"), self._gates(from_state, f"{name}_h2h_slice")
        output = self._arithmetic(name).gru(x, h, states[0])
        return output, [output]


class RNNCell(_Elman):
    """h' = activation(W x + b + U h + c), with `num_hidden` units."""

    def __init__(
        self, num_hidden: int, activation: Any = "tanh", prefix: str = "rnn_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        self._activation = activation
        self._declare(num_hidden)


class LSTMCell(_LSTM):
    """Long short-term memory, with states `[output, memory]`. Its forget gate starts at `forget_bias`."""

    def __init__(
        self,
        num_hidden: int,
        prefix: str = "lstm_",
        params: RNNParams | None = None,
        forget_bias: float = 1.0,
    ) -> None:
        super().__init__(prefix, params)
        self._declare(num_hidden, i2h_bias=LSTMBias(forget_bias=forget_bias))


class GRUCell(_GRU):
    """A gated recurrent unit, whose reset gate acts after the state is projected."""

    _joint = "_"

    def __init__(self, num_hidden: int, prefix: str = "gru_", params: RNNParams | None = None) -> None:
        super().__init__(prefix, params)
        self._declare(num_hidden)


class BaseConvRNNCell(_Projecting):
    """A cell over images of `input_shape`, batch axis included, with `num_hidden` channels in its state.

    `h2h_kernel` must be odd, so that padding can keep the state's size.
    """

    _default_prefix = ""

    def __init__(
        self,
        input_shape: Any,
        num_hidden: int,
        h2h_kernel: Any = (3, 3),
        h2h_dilate: Any = (1, 1),
        i2h_kernel: Any = (3, 3),
        i2h_stride: Any = (1, 1),
        i2h_pad: Any = (1, 1),
        i2h_dilate: Any = (1, 1),
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        activation: Any = _LEAKY,
        prefix: str | None = None,
        params: RNNParams | None = None,
        conv_layout: str = "NCHW",
    ) -> None:
        super().__init__(self._default_prefix if prefix is None else prefix, params)
        expect(all(size % 2 for size in h2h_kernel), f"h2h_kernel must be odd, but is {h2h_kernel}")
        self._declare(
            num_hidden,
            i2h_weight=i2h_weight_initializer,
            h2h_weight=h2h_weight_initializer,
            i2h_bias=i2h_bias_initializer,
            h2h_bias=h2h_bias_initializer,
        )
        self._activation, self._input_shape, self._conv_layout = activation, input_shape, conv_layout
        same = tuple(gap * (size - 1) // 2 for size, gap in zip(h2h_kernel, h2h_dilate))
        self._i2h = {"kernel": i2h_kernel, "stride": i2h_stride, "pad": i2h_pad, "dilate": i2h_dilate}
        self._h2h = {"kernel": h2h_kernel, "pad": same, "dilate": h2h_dilate}
        probe = sym.Convolution(sym.var("data"), num_filter=num_hidden, layout=conv_layout, **self._i2h)
        self._state_shape = (0, *probe.infer_shape(data=input_shape)[1][0][1:])
        self._state = {"shape": self._state_shape, "__layout__": conv_layout}

    def _conv_forward(self, inputs: Any, states: Any, name: str) -> tuple[Any, Any]:
        convolve = functools.partial(
            sym.Convolution, num_filter=self._num_hidden * self._num_gates, layout=self._conv_layout
        )
        return (
            convolve(inputs, self._iW, self._iB, name=f"{name}i2h", **self._i2h),
            convolve(states[0], self._hW, self._hB, name=f"{name}h2h", **self._h2h),
        )

    def _project(self, inputs: Any, states: Any, name: str) -> tuple[Any, Any]:
        return self._conv_forward(inputs, states, name)


class ConvRNNCell(BaseConvRNNCell, _Elman):
    """`RNNCell` with convolutions."""

    _default_prefix = "ConvRNN_"


class ConvLSTMCell(BaseConvRNNCell, _LSTM):
    """`LSTMCell` with convolutions."""

    _default_prefix = "ConvLSTM_"


class ConvGRUCell(BaseConvRNNCell, _GRU):
    """`GRUCell` with convolutions."""

    _default_prefix = "ConvGRU_"
