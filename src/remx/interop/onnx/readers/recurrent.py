"""Recurrent layers, as MXNet's fused operator."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from remx.graph.symbolic import Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.reading import Item, Step, reads

# The mode, its usual activations, and where each of MXNet's gates lies in ONNX's order.
_KINDS = {
    "RNN": ("rnn_tanh", [b"Tanh"], [0]),
    "GRU": ("gru", [b"Sigmoid", b"Tanh"], [1, 0, 2]),
    "LSTM": ("lstm", [b"Sigmoid", b"Tanh", b"Tanh"], [0, 2, 3, 1]),
}


def _packed(step: Step, gates: Sequence[int], directions: int, size: int) -> Item:
    """The one vector of parameters: each direction's two matrices, and then each one's two biases."""
    weights, recurrences, biases = (step.constant(position) for position in (1, 2, 3))
    if weights is None or recurrences is None or (biases is None and step.has(3)):
        raise Unsupported("weights computed at run time")
    if biases is None:
        biases = np.zeros((directions, 2 * len(gates) * size), weights.dtype)
    pieces = [matrix for pair in zip(weights, recurrences) for matrix in pair]
    pieces += list(biases.reshape(2 * directions, -1))
    return np.concatenate([piece.reshape(len(gates), -1)[gates].ravel() for piece in pieces])


@reads(*_KINDS)
def _(step: Step) -> list[Output]:
    mode, activations, gates = _KINDS[step.node.op_type]
    step.require(layout=0, clip=None, input_forget=0)
    direction, size = step.get("direction", "forward"), step.size(2, 2)
    directions = 1 + (direction == "bidirectional")
    if mode == "rnn_tanh" and step.get("activations") == [b"Relu"] * directions:
        mode, activations = "rnn_relu", [b"Relu"]
    step.require(activations=activations * directions)
    if mode == "gru" and not step.get("linear_before_reset"):
        raise Unsupported("linear_before_reset=0")
    if step.has(7):
        raise Unsupported("peepholes")

    lengths = [step[4]] if step.has(4) else []

    def in_order(sequence: Output) -> Output:
        if direction != "reverse":
            return sequence
        return step("SequenceReverse", sequence, *lengths, use_sequence_length=bool(lengths))

    # Zeros with the data's batch size.
    corner = step("slice", step("zeros_like", step[0]), begin=(0, None, 0), end=(1, None, 1))
    zeros = step("broadcast_axis", corner, axis=(0, 2), size=(directions, size))
    states = [step[position] if step.has(position) else zeros for position in (5, 6)[: 1 + (mode == "lstm")]]
    output, *last = step.several(
        "RNN",
        in_order(step[0]),
        _packed(step, gates, directions, size),
        *states,
        *lengths,
        mode=mode,
        state_size=size,
        num_layers=1,
        bidirectional=directions == 2,
        state_outputs=True,
        use_sequence_length=bool(lengths),
    )
    return [step.swap(step("Reshape", in_order(output), shape=(0, 0, directions, size)), 1, 2), *last]
