"""The fused recurrent layers, as one ONNX node per layer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts, translate
from remx.interop.onnx.value import END, Size, Value, product
from remx.registry import Attrs, lookup

# The node, its attributes, and where each of its gates lies in MXNet's order.
_MODES: dict[str, tuple[str, dict[str, Any], list[int]]] = {
    "rnn_tanh": ("RNN", {}, [0]),
    "rnn_relu": ("RNN", {}, [0]),
    "gru": ("GRU", {"linear_before_reset": 1}, [1, 0, 2]),
    "lstm": ("LSTM", {}, [0, 3, 1, 2]),
}


def _unpack(g: Builder, parameters: Value, attrs: Attrs) -> list[list[Value]]:
    """ONNX's W, R and B for each layer."""
    gates, size, directions = _MODES[attrs.mode][2], attrs.state_size, 1 + attrs.bidirectional
    rows, later = len(gates) * size, attrs.num_layers - 1
    # Everything but the first layer's input weights has a size that the attributes settle.
    features = parameters.size(0) // (directions * rows) - attrs.num_layers * (size + 2) - later * directions * size
    start: Size = 0

    def piece(*columns: Size) -> Value:
        nonlocal start
        stop = start + product([rows, *columns])
        by_gate = parameters.slice(0, start, stop).reshape([len(gates), size, *columns])
        start = stop
        return by_gate.take(0, gates).reshape([rows, *columns])

    layers = []
    for width in [features, *[directions * size] * later]:
        cells = [(piece(width), piece(size)) for _ in range(directions)]
        layers.append([g.stack(matrices, 0) for matrices in zip(*cells)])
    for layer in layers:
        layer.append(g.stack([g.concat([piece(), piece()], 0) for _ in range(directions)], 0))
    return layers


@converts("RNN")
def _(g: Builder, data: Value, parameters: Value, *rest: Any) -> list[Value]:
    *given, lengths, attrs = rest
    if attrs.projection_size is not None or attrs.lstm_state_clip_min is not None:
        raise Unsupported("a projection or a clipped state")
    op, options, _ = _MODES[attrs.mode]
    states, directions = [state for state in given if state is not None], 1 + attrs.bidirectional
    if attrs.mode == "rnn_relu":
        options = {"activations": ["Relu"] * directions}
    lengths = lengths and lengths.cast(dtypes.int32)
    finals = []
    for layer, weights in enumerate(_unpack(g, parameters, attrs)):
        initial = [state.slice(0, layer * directions, (layer + 1) * directions) for state in states]
        output, *last = g.several(
            op,
            1 + len(states),
            data,
            *weights,
            lengths,
            *initial,
            hidden_size=attrs.state_size,
            direction="bidirectional" if attrs.bidirectional else "forward",
            **options,
        )
        output = output.move(1, 2)
        data = output.reshape([*output.shape[:2], directions * attrs.state_size])
        if lengths is not None:  # ONNX Runtime zeroes the states of an empty sequence
            last = [g.where((lengths > 0).unsqueeze(1), new, old) for new, old in zip(last, initial)]
        finals.append(last)
    return [data, *(g.concat(parts, 0) for parts in zip(*finals))]
