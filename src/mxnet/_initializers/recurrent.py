"""Initializers for the parameters of recurrent layers."""

from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect, require_choice
from mxnet._initializers.base import InitDesc, Initializer, create, fill, register
from mxnet._initializers.patterns import Uniform
from mxnet._rnn_layout import Layout
from mxnet.base import integer_types
from mxnet.ndarray import NDArray
from remx.core.recurrent import GATES


def _fitted(owner: Initializer, layout: Layout, name: str, arr: NDArray) -> Layout:
    """`layout` for the vector `arr`. Its numbers may come from a file, and decide how much work is done."""
    subject, layers, units = f"{type(owner).__name__}: {name}", layout.num_layers, layout.hidden_size
    expect(
        all(isinstance(size, integer_types) and 0 < size <= arr.size for size in (layers, units)),
        f"{subject} has {arr.size} values, so cannot hold {layers} layers of {units} units",
    )
    return layout.of_size(arr.size, subject)


@register
class LSTMBias(Initializer):
    """Zeros, except `forget_bias` for the forget gate, which is the second quarter of an LSTM's bias."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        values, units = np.zeros(arr.shape), arr.shape[0] // 4
        values[units : 2 * units] = self.forget_bias
        fill(arr, values)


@register
class FusedRNN(Initializer):
    """Fills the flat parameter vector of the `RNN` operator, giving each gate's matrix and bias to `init`.

    With `init=None` the model's own initializer is used. An LSTM's forget gates get `forget_bias`.
    """

    def __init__(
        self,
        init: Initializer | str | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        require_choice(type(self).__name__, "mode", mode, *GATES)
        self._init = None if init is None else create(init)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._forget_bias = bidirectional, forget_bias
        names = ("num_hidden", "num_layers", "mode", "bidirectional", "forget_bias")
        super().__init__(init=self._init and self._init.dumps(), **{n: getattr(self, f"_{n}") for n in names})

    def _init_weight(self, name: str, arr: NDArray) -> None:
        layout = Layout(self._mode, self._num_layers, 0, self._num_hidden, self._bidirectional)
        shapes = _fitted(self, layout, name, arr).gate_shapes()
        model_init = getattr(name, "global_init", None)
        init: Any = self._init or model_init
        expect(init is not None, f"FusedRNN: there is no initializer for the pieces of {name}")
        pieces = []
        for piece_name, shape in shapes.items():
            piece = nd.zeros(shape, dtype=arr.dtype)
            if piece_name.endswith("_f_bias"):
                fill(piece, self._forget_bias)
            else:
                init(InitDesc(piece_name, global_init=model_init), piece)
            pieces.append(piece.asnumpy().ravel())
        fill(arr, np.concatenate(pieces).reshape(arr.shape))


@register
class RNNFused(Initializer):
    """Fills the one vector of a recurrent layer part by part, each as a matrix or a vector of its own.

    A weight without an initializer here gets that of the whole model, and such a bias gets 0.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = None,
        h2h_bias_initializer: Any = None,
        h2r_weight_initializer: Any = None,
    ) -> None:
        require_choice(type(self).__name__, "mode", mode, *GATES)
        self._parts = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
            "h2r_weight": h2r_weight_initializer,
        }
        super().__init__(
            mode=mode,
            num_layers=num_layers,
            state_size=state_size,
            bidirectional=bidirectional,
            projection_size=projection_size,
            **{
                f"{part}_initializer": init.dumps() if isinstance(init, Initializer) else init
                for part, init in self._parts.items()
            },
        )
        self._layout = Layout(mode, num_layers, 0, state_size, bidirectional, projection_size)

    def set_initializer(self, init: Any) -> None:
        """Use `init` for the weights that have no initializer yet."""
        self._parts |= {part: init for part, own in self._parts.items() if own is None and "weight" in part}

    def _init_weight(self, name: str, arr: NDArray) -> None:
        model_wide = getattr(name, "global_init", None)
        fallback = Uniform() if model_wide is None or isinstance(model_wide, RNNFused) else model_wide
        for key, view in _fitted(self, self._layout, name, arr).split(arr.as_nd_ndarray()).items():
            init = self._parts[key.partition("_")[2]] or ("zeros" if key.endswith("bias") else fallback)
            create(init)._init_weight(InitDesc(key), view.as_np_ndarray() if arr._numpy else view)
