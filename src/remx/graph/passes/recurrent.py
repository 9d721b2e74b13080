"""The fused `RNN` operator as one cell for each time step, so that it is compiled as unrolled cells are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from remx.core.recurrent import GATES, Layout
from remx.graph.emit import Emitter
from remx.graph.operations import Call
from remx.graph.typed import Node, Value
from remx.registry import Attrs

# Planning takes a few milliseconds for each cell, and again for each new length. Longer runs stay on ATen.
MOST_CELLS = 512


class _Weights(NamedTuple):
    input: Value
    hidden: Value
    input_bias: Value
    hidden_bias: Value
    projection: Value | None = None


def unrolled(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    assert isinstance(node.operation, Call)
    data, parameters, *initial = node.inputs
    (steps, batch, features), directions = data.shape, 1 + attrs.bidirectional
    cells = attrs.num_layers * directions
    if attrs.use_sequence_length or attrs.lstm_state_clip_min is not None or steps * cells > MOST_CELLS:
        return None
    weights = iter(_unpacked(emit, parameters, features, attrs))
    starts = zip(*([_rows(emit, x) for x in emit.split(state, [1] * cells, 0)] for state in initial))
    finals = []
    data = _rows(emit, data)
    for layer in range(attrs.num_layers):
        if layer and node.operation.training:
            data = emit.call("Dropout", data, p=attrs.p)
        sides = []
        for order in (range(steps), range(steps - 1, -1, -1))[:directions]:
            cell, states = next(weights), next(starts)
            driven = emit.split(_dense(emit, data, cell.input, cell.input_bias), [batch] * steps, 0)
            outputs = {}
            for time in order:
                states = _step(emit, attrs.mode, cell, driven[time], *states)
                outputs[time] = states[0]
            sides.append(emit.concat([outputs[time] for time in range(steps)], 0))
            finals.append(states)
        data = emit.concat(sides, 1)
    return [data, *(emit.concat(states, 0) for states in zip(*finals))]


def _rows(emit: Emitter, x: Value) -> Value:
    return emit.reshape(x, (x.size // x.shape[-1], x.shape[-1]))


def _dense(emit: Emitter, x: Value, weight: Value, *bias: Value) -> Value:
    return emit.call("FullyConnected", x, weight, *bias, num_hidden=weight.shape[0], no_bias=not bias)


def _unpacked(emit: Emitter, parameters: Value, features: int, attrs: Attrs) -> list[_Weights]:
    layout = Layout.of(attrs, features)
    shapes = layout.shapes().values()
    sizes = list(map(math.prod, shapes))
    # Gluon has just joined the vector from these very pieces.
    joined = emit.builder.producers.get(parameters)
    name = str(joined.operation) if joined else ""
    if joined and name in ("_rnn_param_concat", "Concat") and [x.size for x in joined.inputs] == sizes:
        flat: Sequence[Value] = joined.inputs
    else:
        flat = emit.split(parameters, sizes, 0)
    return [_Weights(*cell) for cell in layout.by_cell(map(emit.reshape, flat, shapes))]


def _step(
    emit: Emitter, mode: str, cell: _Weights, driven: Value, hidden: Value, *memory: Value
) -> tuple[Value, ...]:
    """The states after one time step. `driven` is the input's part of the gates."""

    def add(x: Value, y: Value) -> Value:
        return emit.call("elemwise_add", x, y)

    def mul(x: Value, y: Value) -> Value:
        return emit.call("elemwise_mul", x, y)

    def gates(x: Value) -> Sequence[Value]:
        return emit.calls("SliceChannel", x, num_outputs=len(GATES[mode]))

    recurrent = _dense(emit, hidden, cell.hidden, cell.hidden_bias)
    if mode == "gru":
        (*from_input, proposed), (*from_state, remembered) = gates(driven), gates(recurrent)
        reset, update = (emit.call("sigmoid", add(x, y)) for x, y in zip(from_input, from_state))
        candidate = emit.call("tanh", add(proposed, mul(reset, remembered)))
        return (add(candidate, mul(update, emit.call("elemwise_sub", hidden, candidate))),)
    if mode != "lstm":
        return (emit.call(mode.removeprefix("rnn_"), add(driven, recurrent)),)
    admit, keep, candidate, show = map(
        emit.call, ("sigmoid", "sigmoid", "tanh", "sigmoid"), gates(add(driven, recurrent))
    )
    kept = add(mul(keep, *memory), mul(admit, candidate))
    hidden = mul(show, emit.call("tanh", kept))
    return (hidden if cell.projection is None else _dense(emit, hidden, cell.projection), kept)
