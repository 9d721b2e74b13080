"""The fused recurrent layers."""

from typing import Any

import numpy as np
from scipy.special import expit

from remx.cases.model import Input, Sample, case, constant, sample, values

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def _step(mode: str, driven: Any, fed_back: Any, hidden: Any, memory: Any, clip: Any) -> Any:
    total = driven + fed_back
    if mode == "lstm":
        admit, keep, candidate, emit = total.reshape(4, -1)
        memory = np.clip(expit(keep) * memory + expit(admit) * np.tanh(candidate), *clip)
        return expit(emit) * np.tanh(memory), memory
    if mode == "gru":
        reset, update, _ = expit(total.reshape(3, -1))
        candidate = np.tanh(driven.reshape(3, -1)[2] + reset * fed_back.reshape(3, -1)[2])
        return (1 - update) * candidate + update * hidden, memory
    return np.tanh(total) if mode == "rnn_tanh" else np.maximum(total, 0), memory


def _rnn(
    x: Any, packed: Any, state: Any, *more: Any, mode: str, state_size: int, training: bool, **attrs: Any
) -> Any:
    if training and attrs.get("p"):
        return None
    sides, rows, width = 1 + attrs.get("bidirectional", False), _GATES[mode] * state_size, state.shape[2]
    clip = attrs.get("lstm_state_clip_min", -np.inf), attrs.get("lstm_state_clip_max", np.inf)
    lengths = more[-1].astype(int) if attrs.get("use_sequence_length") else [len(x)] * x.shape[1]
    hidden, memory = state.copy(), (more[0] if mode == "lstm" else state).copy()
    biases = packed[-2 * rows * len(state) :].reshape(len(state), 2, rows)
    for layer in range(attrs["num_layers"]):
        y = np.zeros((*x.shape[:2], sides, width))
        for side in range(sides):
            cell = layer * sides + side
            sizes = [rows * x.shape[2], rows * width, width * state_size * ("projection_size" in attrs)]
            inward, around, outward, packed = np.split(packed, np.cumsum(sizes))
            for n, length in enumerate(lengths):
                for time in range(length)[:: -1 if side else 1]:
                    driven = inward.reshape(rows, -1) @ x[time, n] + biases[cell, 0]
                    fed_back = around.reshape(rows, -1) @ hidden[cell, n] + biases[cell, 1]
                    new, memory[cell, n] = _step(
                        mode, driven, fed_back, hidden[cell, n], memory[cell, n], clip
                    )
                    y[time, n, side] = hidden[cell, n] = (
                        outward.reshape(width, -1) @ new if outward.size else new
                    )
        x = y.reshape(*x.shape[:2], sides * width)
    return (x, hidden, memory)[: 2 + (mode == "lstm")] if attrs.get("state_outputs") else x


def _verify(outputs: Any, *inputs: Any, p: float, **_: Any) -> None:
    """For layers that copy their input of ones, so that the output is the dropout mask."""
    kept = outputs[0] != 0
    np.testing.assert_allclose(outputs[0], kept / (1 - p), rtol=1e-3)
    assert abs(kept.mean() - (1 - p)) < 5 * np.sqrt(p * (1 - p) / kept.size), "the wrong share is kept"


def _by_name(mx: Any, namespace: Any, *inputs: Any, **attrs: Any) -> Any:
    """A symbol's fourth positional input is always `state_cell`."""
    if attrs.get("use_sequence_length"):
        inputs, attrs["sequence_length"] = inputs[:-1], inputs[-1]
    outputs = namespace.RNN(*inputs, **attrs)
    return list(outputs) if attrs.get("state_outputs") else [outputs]


def _call(mode: str, layers: int = 1, lengths: Input | None = None, batch: int = 2, **attrs: Any) -> Sample:
    """Three steps of one feature, with states of size 2."""
    sides, width, rows = (
        1 + attrs.get("bidirectional", False),
        attrs.get("projection_size", 2),
        2 * _GATES[mode],
    )
    columns = 1 + (layers - 1) * sides * width + layers * (width + 2)
    count = sides * (rows * columns + layers * 2 * attrs.get("projection_size", 0))
    states = [(layers * sides, batch, size) for size in (width, 2)[: 1 + (mode == "lstm")]]
    if lengths is not None:
        attrs["use_sequence_length"] = True
    inputs: tuple[Any, ...] = (
        (3, batch, 1),
        values(count, low=-1, high=1),
        *states,
        *([] if lengths is None else [lengths]),
    )
    return sample(*inputs, mode=mode, state_size=2, num_layers=layers, **attrs).but(training="p" not in attrs)


_LENGTHS = "MXNet's RNN ignores sequence_length on the CPU; remx honours it on every device."
_CLIPPING = "MXNet's RNN ignores the LSTM state's bounds on the CPU; remx honours them on every device."
_CLIP: dict[str, Any] = {"lstm_state_clip_min": -0.25, "lstm_state_clip_max": 0.5}
_COPYING = constant([1, 0, 1, 0, 0, 0, 0, 0])

case(
    "RNN",
    _rnn,
    call=_by_name,
    verify=_verify,
    samples=[
        *(_call(mode, 2, batch=1, bidirectional=True, state_outputs=True) for mode in ("lstm", "gru")),
        _call("lstm"),
        _call("rnn_relu", 2, state_outputs=True),
        _call("rnn_tanh", bidirectional=True),
        _call("rnn_tanh", 2, p=0.5).but(gradient=False),
        _call("gru", batch=0, state_outputs=True),
        _call("lstm", 2, batch=1, projection_size=1, state_outputs=True).but(
            differs="MXNet cannot train a projected LSTM on the CPU; remx can."
        ),
        _call("lstm", lengths=constant([1, 3], "int32"), bidirectional=True, state_outputs=True).but(
            differs=_LENGTHS
        ),
        _call("gru", lengths=constant([0, 2]), state_outputs=True).but(differs=_LENGTHS),
        _call("lstm", lengths=constant([2, 0]), bidirectional=True, state_outputs=True, **_CLIP).but(
            differs=_CLIPPING
        ),
        sample(
            constant(np.ones((2, 400, 1))),
            _COPYING,
            constant(np.zeros((2, 400, 1))),
            mode="rnn_relu",
            state_size=1,
            num_layers=2,
            p=0.25,
        ).but(training=True),
    ],
    refused=[
        sample((3, 2, 1), (5,), (1, 2, 1), mode="rnn_relu", state_size=1, num_layers=1),
        sample((3, 2, 1), (4,), (1, 3, 1), mode="rnn_relu", state_size=1, num_layers=1),
        sample((3, 1), (4,), (1, 1, 1), mode="rnn_relu", state_size=1, num_layers=1),
        _call("gru", projection_size=1),
        _call("gru", p=2),
        _call("lstm", lstm_state_clip_min=0),
        _call("lstm", lengths=constant([1, 4])),
    ],
)
