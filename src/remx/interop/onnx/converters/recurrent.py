"""The fused recurrent layers, as one ONNX node per layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from remx.core import dtypes
from remx.core.recurrent import Layout
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, product
from remx.registry import Attrs

# The node, its attributes, and where each of its gates lies in MXNet's order.
_MODES: dict[str, tuple[str, dict[str, Any], list[int]]] = {
    "rnn_tanh": ("RNN", {}, [0]),
    "rnn_relu": ("RNN", {}, [0]),
    "gru": ("GRU", {"linear_before_reset": 1}, [1, 0, 2]),
    "lstm": ("LSTM", {}, [0, 3, 1, 2]),
}

# One direction of one layer, in ONNX's order of gates: input and hidden weights, any projection, biases.
Cell = list[Value]


def _unpack(g: Builder, parameters: Value, attrs: Attrs) -> list[Cell]:
    gates, size = _MODES[attrs.mode][2], attrs.state_size
    # Everything but the first layer's input weights has a size that the attributes settle.
    settled, with_one = (Layout.of(attrs, count).size for count in (0, 1))
    features: Any = (parameters.size(0) - settled) // (with_one - settled)  # perhaps known only at run time
    layout, pieces = Layout.of(attrs, features), []
    start: Size = 0
    for name, shape in layout.shapes().items():
        first, start = start, start + product(shape)
        piece = parameters.slice(0, first, start)
        if not name.endswith("h2r_weight"):
            piece = piece.reshape([len(gates), size, *shape[1:]]).take(0, gates)
        pieces.append(piece.reshape(shape))
    return [[*cell[:2], *cell[4:], g.concat(cell[2:4], 0)] for cell in layout.by_cell(pieces)]


def _fused_layer(
    g: Builder,
    data: Value,
    cells: Sequence[Cell],
    states: Sequence[Value],
    lengths: Value | None,
    attrs: Attrs,
) -> list[Value]:
    op, options, _ = _MODES[attrs.mode]
    if attrs.mode == "rnn_relu":
        options = {"activations": ["Relu"] * len(cells)}
    output, *last = g.several(
        op,
        1 + len(states),
        data,
        *(g.stack(parts, 0) for parts in zip(*cells)),
        lengths,
        *states,
        hidden_size=attrs.state_size,
        direction="bidirectional" if attrs.bidirectional else "forward",
        **options,
    )
    if lengths is not None:  # ONNX Runtime zeroes the states of an empty sequence
        last = [g.where((lengths > 0).unsqueeze(1), new, old) for new, old in zip(last, states)]
    output = output.move(1, 2)
    return [output.reshape([*output.shape[:2], len(cells) * attrs.state_size]), *last]


def _lstm_steps(
    g: Builder, data: Value, cell: Cell, states: Sequence[Value], valid: Value, backwards: bool, attrs: Attrs
) -> list[Value]:
    """The last states and the output of one direction."""
    input_weight, hidden_weight, *projection, biases = cell
    driven = data @ input_weight.transpose([1, 0]) + biases.reshape([2, -1]).reduce("Sum", [0])
    inner = [g.placeholder(x.dtype, x.dims) for x in states]
    inner += [g.placeholder(x.dtype, x.known_dims[1:]) for x in (driven, valid)]

    def step() -> list[Value]:
        hidden, memory, drive, counts = inner
        total = g("Gemm", hidden, hidden_weight, drive, transB=1)
        admit, emit, keep, candidate = g.several("Split", 4, total, [attrs.state_size] * 4, axis=1)
        new_memory = g("Sigmoid", keep) * memory + g("Sigmoid", admit) * g("Tanh", candidate)
        if (low := attrs.lstm_state_clip_min) is not None:
            if attrs.lstm_state_clip_nan:
                new_memory = g.where(g("IsNaN", new_memory), low, new_memory)
            new_memory = g("Clip", new_memory, low, attrs.lstm_state_clip_max)
        new_hidden = g("Sigmoid", emit) * g("Tanh", new_memory)
        if projection:
            new_hidden = g("Gemm", new_hidden, projection[0], transB=1)
        return [
            g.where(counts, *pair) for pair in ((new_hidden, hidden), (new_memory, memory), (new_hidden, 0))
        ]

    body, (*kinds, (dtype, dims)) = g.subgraph(inner, step)
    order = {"scan_input_directions": [int(backwards)] * 2, "scan_output_directions": [int(backwards)]}
    kinds.append((dtype, (data.known_dims[0], *(dims or ()))))
    return g.several("Scan", kinds, *states, driven, valid, body=body, num_scan_inputs=2, **order)


def _stepwise_layer(
    g: Builder,
    data: Value,
    cells: Sequence[Cell],
    states: Sequence[Value],
    lengths: Value | None,
    attrs: Attrs,
) -> list[Value]:
    """ONNX's LSTM can neither project nor clip its state."""
    limits = g.scalar(data.size(0)) if lengths is None else lengths.cast(dtypes.int64).unsqueeze(1)
    valid = g.arange(data.size(0)).unsqueeze(1, 2) < limits
    sides = [
        _lstm_steps(g, data, cell, [state.take(0, side) for state in states], valid, side == 1, attrs)
        for side, cell in enumerate(cells)
    ]
    hiddens, memories, outputs = zip(*sides)
    return [g.concat(outputs, 2), g.stack(hiddens, 0), g.stack(memories, 0)]


@converts("RNN")
def _(g: Builder, data: Value, parameters: Value, *rest: Any) -> list[Value]:
    *given, lengths, attrs = rest
    states, directions = [state for state in given if state is not None], 1 + attrs.bidirectional
    fused = attrs.projection_size is None and attrs.lstm_state_clip_min is None
    layer = _fused_layer if fused else _stepwise_layer
    lengths = lengths and lengths.cast(dtypes.int32)
    cells, finals = _unpack(g, parameters, attrs), []
    for start in range(0, len(cells), directions):
        initial = [state.slice(0, start, start + directions) for state in states]
        data, *last = layer(g, data, cells[start : start + directions], initial, lengths, attrs)
        finals.append(last)
    return [data, *(g.concat(parts, 0) for parts in zip(*finals))]
