"""Recurrent cells on images, in which convolutions replace the matrix products.

`input_shape` is one sample's, such as (C, H, W). The state has `hidden_channels` channels, and the spatial
size that the `i2h` convolution leaves. `h2h_kernel` must be odd, so that padding can keep that size.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from remx.core.recurrent import GATES

from ..._expect import expect
from .._checks import per_axis
from .._tensors import Namespace, Tensor, operators
from ..nn._convolution import CHANNELS_FIRST, Lengths, check_layout, weight_shape
from ..parameter import ParameterDict
from ._cell import StateInfo, States
from ._gated_cells import Step, WeightedCell

__all__ = [
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
]


class _BaseConvRNNCell(WeightedCell):
    _spatial_rank: int
    _state_count = 1

    def __init__(
        self,
        input_shape: Sequence[int],
        hidden_channels: int,
        i2h_kernel: Lengths,
        h2h_kernel: Lengths,
        i2h_pad: Lengths = 0,
        i2h_dilate: Lengths = 1,
        h2h_dilate: Lengths = 1,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        conv_layout: str | None = None,
        activation: Any = "tanh",
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        rank = self._spatial_rank
        layout = conv_layout or CHANNELS_FIRST[rank]
        check_layout(layout, rank)
        expect(len(input_shape) == rank + 1, f"input_shape must be {layout[1:]}, got {input_shape}.")
        self._input_shape, self._hidden_channels = input_shape, hidden_channels
        self._conv_layout, self._channel_axis = layout, layout.index("C")
        self._activation = activation
        self._stride = (1,) * rank
        self._i2h_kernel = per_axis("i2h_kernel", i2h_kernel, rank)
        self._i2h_dilate = per_axis("i2h_dilate", i2h_dilate, rank)
        self._i2h_pad = per_axis("i2h_pad", i2h_pad, rank)
        self._h2h_kernel = per_axis("h2h_kernel", h2h_kernel, rank)
        self._h2h_dilate = per_axis("h2h_dilate", h2h_dilate, rank)
        expect(all(size % 2 for size in self._h2h_kernel), f"h2h_kernel must be odd, got {h2h_kernel}.")
        self._h2h_pad = tuple(size // 2 * gap for size, gap in zip(self._h2h_kernel, self._h2h_dilate))

        lengths = list(input_shape)
        self._in_channels = lengths.pop(self._channel_axis - 1)
        windows = zip(lengths, self._i2h_kernel, self._i2h_dilate, self._i2h_pad)
        state = [length and length + 2 * pad - gap * (size - 1) for length, size, gap, pad in windows]
        state.insert(self._channel_axis - 1, hidden_channels)
        self._state_shape = tuple(state)

        filters = self._num_gates * hidden_channels
        self._add_parameters(
            i2h_weight=(
                weight_shape(filters, self._in_channels, 1, self._i2h_kernel, layout),
                i2h_weight_initializer,
            ),
            h2h_weight=(
                weight_shape(filters, hidden_channels, 1, self._h2h_kernel, layout),
                h2h_weight_initializer,
            ),
            i2h_bias=((filters,), i2h_bias_initializer),
            h2h_bias=((filters,), h2h_bias_initializer),
        )

    def __repr__(self) -> str:
        mapping = f"{self._in_channels or None} -> {self._num_gates * self._hidden_channels}"
        return f"{type(self).__name__}({mapping}, {self._activation}, {self._conv_layout})"

    def state_info(self, batch_size: int = 0) -> StateInfo:
        shape = (batch_size, *self._state_shape)
        return [{"shape": shape, "__layout__": self._conv_layout} for _ in range(self._state_count)]

    def _convolve(self, F: Namespace, part: str, source: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        settings = {key: getattr(self, f"_{part}_{key}") for key in ("kernel", "dilate", "pad")}
        settings |= {"stride": self._stride, "layout": self._conv_layout}
        filters = self._num_gates * self._hidden_channels
        return F.Convolution(source, weight, bias, num_filter=filters, name=self._step_name(part), **settings)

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
        i2h = self._convolve(F, "i2h", inputs, i2h_weight, i2h_bias)
        h2h = self._convolve(F, "h2h", states[0], h2h_weight, h2h_bias)
        new_states = self._next_states(F, i2h, h2h, states)
        return new_states[0], new_states

    def _next_states(self, F: Namespace, i2h: Tensor, h2h: Tensor, states: States) -> States:
        raise NotImplementedError


class _ConvRNNCell(_BaseConvRNNCell):
    _gate_names = GATES["rnn_tanh"]

    def _alias(self) -> str:
        return "conv_rnn"

    def _next_states(self, F: Namespace, i2h: Tensor, h2h: Tensor, states: States) -> States:
        return [self._activator(F, self._activation)(F.elemwise_add(i2h, h2h), "out")]


class _ConvLSTMCell(_BaseConvRNNCell):
    _gate_names = GATES["lstm"]
    _state_count = 2

    def _alias(self) -> str:
        return "conv_lstm"

    def _next_states(self, F: Namespace, i2h: Tensor, h2h: Tensor, states: States) -> States:
        return list(
            self._lstm_update(
                F, F.elemwise_add(i2h, h2h), states[1], (self._activation, "sigmoid"), self._channel_axis
            )
        )


class _ConvGRUCell(_BaseConvRNNCell):
    _gate_names = GATES["gru"]

    def _alias(self) -> str:
        return "conv_gru"

    def _next_states(self, F: Namespace, i2h: Tensor, h2h: Tensor, states: States) -> States:
        return [self._gru_update(F, i2h, h2h, states[0], self._activation, self._channel_axis)]


class Conv1DRNNCell(_ConvRNNCell):
    """RNNCell with convolutions, on steps of shape (N, C, W)."""

    _spatial_rank = 1


class Conv2DRNNCell(_ConvRNNCell):
    """RNNCell with convolutions, on steps of shape (N, C, H, W)."""

    _spatial_rank = 2


class Conv3DRNNCell(_ConvRNNCell):
    """RNNCell with convolutions, on steps of shape (N, C, D, H, W)."""

    _spatial_rank = 3


class Conv1DLSTMCell(_ConvLSTMCell):
    """LSTMCell with convolutions, on steps of shape (N, C, W)."""

    _spatial_rank = 1


class Conv2DLSTMCell(_ConvLSTMCell):
    """LSTMCell with convolutions, on steps of shape (N, C, H, W)."""

    _spatial_rank = 2


class Conv3DLSTMCell(_ConvLSTMCell):
    """LSTMCell with convolutions, on steps of shape (N, C, D, H, W)."""

    _spatial_rank = 3


class Conv1DGRUCell(_ConvGRUCell):
    """GRUCell with convolutions, on steps of shape (N, C, W)."""

    _spatial_rank = 1


class Conv2DGRUCell(_ConvGRUCell):
    """GRUCell with convolutions, on steps of shape (N, C, H, W)."""

    _spatial_rank = 2


class Conv3DGRUCell(_ConvGRUCell):
    """GRUCell with convolutions, on steps of shape (N, C, D, H, W)."""

    _spatial_rank = 3
