"""Recurrent layers that run a whole sequence through one fused operator.

`layer(x)` gives the last layer's outputs: (T, N, input_size) becomes (T, N, directions * hidden_size), or the
same with the first two axes swapped for `layout="NTC"`. `layer(x, states)` gives `(outputs, last states)`,
each state of shape (num_layers * directions, N, hidden_size). `dropout` acts between layers. With
`use_sequence_length=True`, a third argument of shape (N,) holds each sample's length.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from remx.core import api
from remx.core.recurrent import GATES
from remx.core.state import state

from ... import initializer, ndarray
from ..._expect import expect
from ..._rnn_layout import Layout
from ...ndarray import NDArray
from ...symbol import Symbol
from .._checks import expect_one_of
from .._tensors import Namespace, Tensor, operators, tensor_types
from ..block import HybridBlock
from ..parameter import Parameter
from . import rnn_cell
from ._cell import StateInfo, States, create_state
from ._sequences import _format_sequence, _get_begin_state

__all__ = ["GRU", "LSTM", "RNN"]

# By the operator's mode, the cell that takes the same step.
_CELLS: dict[str, Callable[..., rnn_cell.RecurrentCell]] = {
    "rnn_relu": partial(rnn_cell.RNNCell, activation="relu"),
    "rnn_tanh": partial(rnn_cell.RNNCell, activation="tanh"),
    "lstm": rnn_cell.LSTMCell,
    "gru": rnn_cell.GRUCell,
}
_CELL_PARAMETERS = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias")


class _RNNLayer(HybridBlock):
    def __init__(
        self,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        i2h_weight_initializer: Any,
        h2h_weight_initializer: Any,
        i2h_bias_initializer: Any,
        h2h_bias_initializer: Any,
        mode: str,
        projection_size: int | None,
        h2r_weight_initializer: Any,
        lstm_state_clip_min: float | None,
        lstm_state_clip_max: float | None,
        lstm_state_clip_nan: bool,
        dtype: Any,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        expect_one_of("layout", layout, ("TNC", "NTC"))
        expect_one_of("The mode of a recurrent layer", mode, tuple(_CELLS))
        expect(num_layers > 0, f"num_layers must be at least 1, got {num_layers}.")
        super().__init__(**kwargs)
        self._mode, self._gates = mode, len(GATES[mode])
        self._input_size, self._hidden_size = input_size, hidden_size
        self._projection_size = projection_size or None
        self._num_layers, self._dir = num_layers, 2 if bidirectional else 1
        self._layout, self._dropout, self._dtype = layout, dropout, dtype
        self._use_sequence_length = use_sequence_length
        self._lstm_state_clip_min, self._lstm_state_clip_max = lstm_state_clip_min, lstm_state_clip_max
        self._lstm_state_clip_nan = lstm_state_clip_nan
        self._i2h_weight_initializer = i2h_weight_initializer
        self._h2h_weight_initializer = h2h_weight_initializer
        self._i2h_bias_initializer = i2h_bias_initializer
        self._h2h_bias_initializer = h2h_bias_initializer
        self._h2r_weight_initializer = h2r_weight_initializer
        # Whether the latest call came without states. An export then has the outputs alone.
        self.skip_states: bool | None = None

        if api.ONE_RNN_PARAMETER:
            parts = [getattr(self, f"_{part}_initializer") for part in (*_CELL_PARAMETERS, "h2r_weight")]
            fused = initializer.RNNFused(
                mode, num_layers, hidden_size, bidirectional, projection_size, *parts
            )
            self._register_param("rnn_param", (self._parts.size if input_size > 0 else 0,), fused, dtype)
            return
        for layer, side in self._cell_positions():
            for part, shape in self._parts.cell_shapes(layer).items():
                self._register_param(
                    f"{side}{layer}_{part}", shape, getattr(self, f"_{part}_initializer"), dtype
                )

    def _register_param(self, name: str, shape: tuple[int, ...], init: Any, dtype: Any) -> Parameter:
        setattr(
            self, name, self.params.get(name, dtype=dtype, init=init, shape=shape, allow_deferred_init=True)
        )
        return self._reg_params[name]

    def _cell_positions(self) -> Iterator[tuple[int, str]]:
        """Each layer's number, with "l" for the forward direction and "r" for the backward one."""
        return ((layer, side) for layer in range(self._num_layers) for side in "lr"[: self._dir])

    @property
    def _parts(self) -> Layout:
        sizes = (self._num_layers, self._input_size, self._hidden_size)
        return Layout(self._mode, *sizes, self._dir == 2, self._projection_size)

    def __repr__(self) -> str:
        columns = self._input_size if api.ONE_RNN_PARAMETER else self._reg_params["l0_i2h_weight"].shape[1]
        parts = [f"{columns or None} -> {self._hidden_size}", self._layout]
        if self._num_layers != 1:
            parts.append(f"num_layers={self._num_layers}")
        if self._dropout:
            parts.append(f"dropout={self._dropout}")
        if self._dir == 2:
            parts.append("bidirectional")
        return f"{type(self).__name__}({', '.join(parts)})"

    def _paths_as_cells(self, stem: str) -> dict[str, str]:
        """The key of each part in MXNet 1.9's files, which name them as those of a stack of cells."""
        paths: dict[str, str] = {}
        for layer, side in self._cell_positions():
            cell = f"{stem}_unfused.{layer}." + (f"{side}_cell." if self._dir == 2 else "")
            paths |= {f"{side}{layer}_{part}": cell + part for part in self._parts.cell_shapes(layer)}
        return paths

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        if api.ONE_RNN_PARAMETER:
            return super()._collect_params_with_prefix(prefix)
        paths = self._paths_as_cells(prefix + "." if prefix else "")
        return {path: self._reg_params[name] for name, path in paths.items()}

    def _to_own_layout(self, arrays: dict[str, NDArray], stem: str) -> None:
        paths, whole = self._paths_as_cells(stem), f"{stem}rnn_param"
        if api.ONE_RNN_PARAMETER and arrays.keys() >= set(paths.values()):
            parts = [arrays.pop(paths[name]).as_nd_ndarray().reshape(-1) for name in self._parts.shapes()]
            arrays[whole] = ndarray.concat(*parts, dim=0)
        elif not api.ONE_RNN_PARAMETER and whole in arrays:
            vector = arrays.pop(whole)
            arrays |= {
                paths[name]: part
                for name, part in self._parts.of_size(vector.size, whole).split(vector).items()
            }

    def _unfuse(self) -> rnn_cell.HybridSequentialRNNCell:
        """A stack of cells that shares this layer's parameters and computes the same."""
        expect(not api.ONE_RNN_PARAMETER, "Under REMX_API=2, use gluon.utils.split_rnn_params.")
        expect(not self._projection_size, "An LSTM with a projection has no stack of cells.")
        expect(
            self._lstm_state_clip_min is self._lstm_state_clip_max is None,
            "An LSTM that clips its state has no stack of cells.",
        )
        options = {f"{part}_initializer": getattr(self, f"_{part}_initializer") for part in _CELL_PARAMETERS}
        create_cell = partial(_CELLS[self._mode], self._hidden_size, **options)
        stack = rnn_cell.HybridSequentialRNNCell(prefix=self.prefix, params=self.params)
        with stack.name_scope():
            for layer in range(self._num_layers):
                if layer and self._dropout > 0:
                    stack.add(rnn_cell.DropoutCell(self._dropout))
                columns = self._parts.cell_shapes(layer)["i2h_weight"][1]
                cells = [
                    create_cell(input_size=columns, prefix=f"{side}{layer}_") for side in "lr"[: self._dir]
                ]
                stack.add(rnn_cell.BidirectionalCell(cells[0], cells[1]) if self._dir == 2 else cells[0])
        return stack

    def cast(self, dtype: Any) -> None:
        self._dtype = dtype
        super().cast(dtype)

    def state_info(self, batch_size: int = 0) -> StateInfo:
        """The shape, layout and type of each state."""
        widths = [self._projection_size or self._hidden_size] + [self._hidden_size] * (self._mode == "lstm")
        cells = self._num_layers * self._dir
        return [
            {"shape": (cells, batch_size, width), "__layout__": "LNC", "dtype": self._dtype}
            for width in widths
        ]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Tensor] = ndarray.zeros, **kwargs: Any
    ) -> States:
        """The initial states, each from `func(name=..., shape=..., **kwargs)`."""
        infos = self.state_info(batch_size)
        return [
            create_state(func, f"{self.prefix}h0_{index}", info, kwargs) for index, info in enumerate(infos)
        ]

    def __call__(  # type: ignore[override]
        self, inputs: Tensor, states: Any = None, sequence_length: Tensor = None, **kwargs: Any
    ) -> Any:
        """The outputs, or `(outputs, last states)` if `states` is given."""
        if self._use_sequence_length != (sequence_length is not None):
            raise ValueError(
                f"'{self.name}' takes a sequence_length exactly if it has use_sequence_length=True."
            )
        self.skip_states = stateless = states is None
        _, _, F, batch_size = _format_sequence(None, inputs, self._layout, None)
        if stateless and state.trace is not None and isinstance(inputs, NDArray):
            # Stretched to the input's batch, so that the graph serves batches of any size.
            axes = {"lhs_axes": 1, "rhs_axes": self._layout.index("N")}
            rows = _get_begin_state(self, F, None, inputs, 1)
            states = [operators(F).broadcast_like(row, inputs, **axes) for row in rows]
        states = _get_begin_state(self, F, states, inputs, batch_size)
        states = [states] if isinstance(states, tensor_types) else states
        self._check_states(states, batch_size)
        lengths = [] if sequence_length is None else [sequence_length]
        outputs, last_states = super().__call__(inputs, states, *lengths, **kwargs)
        return outputs if stateless else (outputs, last_states)

    def _check_states(self, states: States, batch_size: int) -> None:
        expected = [info["shape"] for info in self.state_info(batch_size)]
        given = [state.shape if isinstance(state, NDArray) else "symbol" for state in states]
        if len(given) != len(expected) or any(
            shape not in ("symbol", wanted) for shape, wanted in zip(given, expected)
        ):
            raise ValueError(f"'{self.name}' needs recurrent states of shapes {expected}, got {given}.")

    def _graph_to_export(self) -> Symbol:
        graph = super()._graph_to_export()
        return graph[0] if self.skip_states else graph

    def hybrid_forward(
        self, F: Namespace, inputs: Tensor, states: States, sequence_length: Tensor = None, **kwargs: Tensor
    ) -> tuple[Tensor, States]:
        F = operators(F)

        def swap_batch_and_time(sequence: Tensor) -> Tensor:
            return sequence if self._layout == "TNC" else F.swapaxes(sequence, dim1=0, dim2=1)

        time_first = swap_batch_and_time(inputs)
        if api.ONE_RNN_PARAMETER:
            packed = kwargs["rnn_param"]
        else:
            parts = (F.reshape(kwargs[name], shape=-1) for name in self._parts.shapes())
            packed = F._internal._rnn_param_concat(*parts, dim=0)
        lengths = {} if sequence_length is None else {"sequence_length": sequence_length}
        outputs, *last_states = F.RNN(
            time_first,
            packed,
            *states,
            **lengths,
            mode=self._mode,
            state_size=self._hidden_size,
            projection_size=self._projection_size,
            num_layers=self._num_layers,
            bidirectional=self._dir == 2,
            p=self._dropout,
            state_outputs=True,
            use_sequence_length=self._use_sequence_length,
            lstm_state_clip_nan=self._lstm_state_clip_nan,
            lstm_state_clip_min=self._lstm_state_clip_min,
            lstm_state_clip_max=self._lstm_state_clip_max,
        )
        return swap_batch_and_time(outputs), last_states


# No projection, no initializer for one, and no clipping of the state.
_WITHOUT_LSTM_OPTIONS = (None, None, None, None, False)


class RNN(_RNNLayer):
    """`num_layers` Elman layers with "relu" or "tanh", as in RNNCell. The one state is `h`."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        settings: list[Any] = [hidden_size, num_layers, layout, dropout, bidirectional, input_size]
        settings += [
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        ]
        settings += [f"rnn_{activation}", *_WITHOUT_LSTM_OPTIONS, dtype]
        super().__init__(*settings, **kwargs)


class LSTM(_RNNLayer):
    """`num_layers` LSTM layers, as in LSTMCell. The states are `[h, c]`.

    `projection_size` maps `h` to that many units after each step. `state_clip_min` and `state_clip_max`
    bound `c`, and with `state_clip_nan` they replace its NaNs too.

    >>> lstm = LSTM(100, num_layers=2)
    >>> lstm.initialize()
    >>> lstm(mx.nd.ones((35, 8, 20))).shape
    (35, 8, 100)
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        settings: list[Any] = [hidden_size, num_layers, layout, dropout, bidirectional, input_size]
        settings += [
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        ]
        settings += ["lstm", projection_size, h2r_weight_initializer]
        settings += [state_clip_min, state_clip_max, state_clip_nan, dtype]
        super().__init__(*settings, **kwargs)


class GRU(_RNNLayer):
    """`num_layers` GRU layers, as in GRUCell. The one state is `h`."""

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        settings: list[Any] = [hidden_size, num_layers, layout, dropout, bidirectional, input_size]
        settings += [
            i2h_weight_initializer,
            h2h_weight_initializer,
            i2h_bias_initializer,
            h2h_bias_initializer,
        ]
        settings += ["gru", *_WITHOUT_LSTM_OPTIONS, dtype]
        super().__init__(*settings, **kwargs)
