"""Several recurrent layers in one operator."""

from collections.abc import Mapping
from typing import Any

from mxnet import ndarray as nd
from mxnet import symbol as sym
from mxnet._rnn_layout import Layout
from mxnet.initializer import FusedRNN
from mxnet.rnn._cell import BaseRNNCell, RNNParams, _normalize_sequence
from mxnet.rnn._composite_cells import BidirectionalCell, DropoutCell, SequentialRNNCell
from mxnet.rnn._gated_cells import GRUCell, LSTMCell, RNNCell
from remx.core.recurrent import GATES


class FusedRNNCell(BaseRNNCell):
    """`num_layers` layers of `mode` "lstm", "gru", "rnn_tanh" or "rnn_relu", with one vector of parameters.

    It can only unroll, and returns its last states only with `get_next_state`.
    """

    def __init__(
        self,
        num_hidden: int,
        num_layers: int = 1,
        mode: str = "lstm",
        bidirectional: bool = False,
        dropout: float = 0.0,
        get_next_state: bool = False,
        forget_bias: float = 1.0,
        prefix: str | None = None,
        params: RNNParams | None = None,
    ) -> None:
        super().__init__(f"{mode}_" if prefix is None else prefix, params)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._dropout, self._get_next_state = bidirectional, dropout, get_next_state
        self._directions = ["l", "r"] if bidirectional else ["l"]
        self._initializer = FusedRNN(None, num_hidden, num_layers, mode, bidirectional, forget_bias)
        self._layout = Layout(mode, num_layers, 0, num_hidden, bidirectional)
        self._parameter = self.params.get("parameters", init=self._initializer)

    @property
    def state_info(self) -> list[Any]:
        shape = (len(self._directions) * self._num_layers, 0, self._num_hidden)
        return [{"shape": shape, "__layout__": "LNC"} for _ in range(2 if self._mode == "lstm" else 1)]

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return GATES[self._mode]

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        result, name = dict(args), self._parameter.name
        vector = result.pop(name)
        pieces = self._layout.of_size(vector.size, name).split(vector, by_gate=True)
        return result | {self._prefix + key: piece.copy() for key, piece in pieces.items()}

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        result = dict(args)
        pieces = [result.pop(self._prefix + name).reshape(-1) for name in self._layout.gate_shapes()]
        return result | {self._parameter.name: nd.concat(*pieces, dim=0)}

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        self.reset()
        inputs, axis = _normalize_sequence(length, inputs, layout, True)
        states = self.begin_state() if begin_state is None else begin_state
        results = sym.RNN(
            sym.swapaxes(inputs, dim1=0, dim2=axis) if axis else inputs,
            self._parameter,
            **dict(zip(("state", "state_cell"), states)),
            state_size=self._num_hidden,
            num_layers=self._num_layers,
            bidirectional=self._bidirectional,
            p=self._dropout,
            state_outputs=self._get_next_state,
            mode=self._mode,
            name=f"{self._prefix}rnn",
        )
        outputs, *last = results
        for state in last:
            state._set_attr(__layout__="LNC")
        outputs = sym.swapaxes(outputs, dim1=0, dim2=axis) if axis else outputs
        return _normalize_sequence(length, outputs, layout, merge_outputs)[0], last

    def _plain(self, name: str) -> BaseRNNCell:
        if self._mode.startswith("rnn_"):
            return RNNCell(self._num_hidden, self._mode.removeprefix("rnn_"), self._prefix + name)
        return (LSTMCell if self._mode == "lstm" else GRUCell)(self._num_hidden, self._prefix + name)

    def unfuse(self) -> SequentialRNNCell:
        """A stack of plain cells that computes the same, and can take single steps."""
        stack = SequentialRNNCell()
        for layer in range(self._num_layers):
            if layer and self._dropout:
                stack.add(DropoutCell(self._dropout, f"{self._prefix}_dropout{layer - 1}_"))
            cell = self._plain(f"l{layer}_")
            if self._bidirectional:
                cell = BidirectionalCell(cell, self._plain(f"r{layer}_"), None, f"{self._prefix}bi_l{layer}_")
            stack.add(cell)
        return stack
