"""The fused recurrent layers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from remx.core.recurrent import Layout
from remx.ops.nn.dropout import drop
from remx.ops.nn.lengths import checked_lengths
from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, TypeSlot, equal, op, require, same

# One direction of one layer, in ATen's order: input and hidden weights, their biases, any projection.
Cell = Sequence[Tensor]
# The hidden state, and for an LSTM the cell state.
States = Sequence[Tensor]


@dataclass(frozen=True)
class _Clip:
    low: float
    high: float
    nan: bool  # NaN becomes `low`


def _unpack(parameters: Tensor, layout: Layout) -> Sequence[Cell]:
    shapes = layout.shapes().values()
    return layout.by_cell(map(Tensor.reshape, parameters.split(list(map(math.prod, shapes))), shapes))


def _outputs(attrs: Attrs) -> Sequence[str]:
    count = 1 + attrs.state_outputs * (1 + (attrs.mode == "lstm"))
    return ("output", "state_output", "statecell_output")[:count]


@op(
    "RNN",
    "_npx_rnn",
    dtypes=same(FLOATS),
    omit={
        "state_cell": lambda attrs: attrs.mode != "lstm",
        "sequence_length": lambda attrs: not attrs.use_sequence_length,
    },
    outputs=_outputs,
)
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None,
    sequence_length: Tensor | None,
    *,
    state_size: Positive,
    num_layers: Positive,
    bidirectional: bool = False,
    mode: Literal["gru", "lstm", "rnn_relu", "rnn_tanh"],
    p: float = 0,
    state_outputs: bool = False,
    projection_size: Positive | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
    training: bool,
    generator: torch.Generator,
) -> Sequence[Tensor]:
    """A stack of recurrent layers over `data` of shape (time, batch, features).

    The states are (num_layers * directions, batch, state_size), and `state_outputs` also returns their last
    values. The output is (time, batch, directions * state_size). An LSTM's `projection_size` replaces
    `state_size` in the output and the hidden state.

    `parameters` is one vector. First come the matrices of each layer and direction in turn: input, hidden,
    and any projection. Then come their biases: input and hidden. An LSTM's gates are in the order input,
    forget, candidate, output, and a GRU's in the order reset, update, candidate.

    In training, dropout with probability `p` comes between layers. An LSTM's cell state is clipped at every
    step if both bounds are given. Steps beyond a sample's `sequence_length` output 0 and leave its states
    alone.
    """
    directions = 1 + bidirectional
    cells = _unpack(
        parameters, Layout(mode, num_layers, data.shape[2], state_size, bidirectional, projection_size)
    )
    states = [state] if state_cell is None else [state, state_cell]
    if not data.numel():
        output = data.new_zeros(*data.shape[:2], directions * state.shape[2])
        return (output, *states) if state_outputs else (output,)
    lengths = (
        None if sequence_length is None else checked_lengths("sequence_length", sequence_length, len(data))
    )
    clip = None
    if lstm_state_clip_min is not None and lstm_state_clip_max is not None:
        clip = _Clip(lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan)
    # ATen cannot clip, and on the CPU it warns about projections.
    stepwise = clip is not None or (projection_size is not None and data.is_cpu)
    # ATen's own dropout would draw from torch's global generator.
    dropping = training and p > 0
    stride = directions if stepwise or dropping else len(cells)
    finals = []
    for start in range(0, len(cells), stride):
        if start and dropping:
            data = drop(data, p, generator)
        part = slice(start, start + stride)
        initial = [item[part] for item in states]
        if stepwise:
            data, *last = _stepwise_layer(data, initial, cells[part], lengths, clip)
        else:
            data, *last = _fused_layers(mode, data, initial, cells[part], lengths, bidirectional)
        finals.append(last)
    return (data, *map(torch.cat, zip(*finals))) if state_outputs else (data,)


def _fused_layers(
    mode: str,
    data: Tensor,
    states: States,
    cells: Sequence[Cell],
    lengths: Tensor | None,
    bidirectional: bool,
) -> Sequence[Tensor]:
    weights = [tensor for cell in cells for tensor in cell]
    # The kernels keep what the backward pass needs only if they are told that one may come.
    recorded = any(tensor.requires_grad for tensor in (data, *states, *weights))
    options = (weights, True, len(cells) // (1 + bidirectional), 0.0, recorded, bidirectional)
    kernel = getattr(torch, mode)
    if lengths is None:
        with torch.set_grad_enabled(recorded):
            results: Sequence[Tensor] = kernel(data, states if mode == "lstm" else states[0], *options, False)
        return results
    # ATen refuses a length of 0, so such a sample runs for one step, which is then discarded.
    packed = pack_padded_sequence(data, lengths.clamp(min=1), enforce_sorted=False)
    ordered = [item[:, packed.sorted_indices] for item in states]
    output, *last = kernel(
        packed.data, packed.batch_sizes, ordered if mode == "lstm" else ordered[0], *options
    )
    output = pad_packed_sequence(PackedSequence(output, *packed[1:]), total_length=len(data))[0]
    empty = (lengths == 0).to(data.device)[:, None]
    last = [torch.where(empty, old, new[:, packed.unsorted_indices]) for old, new in zip(states, last)]
    return (output.masked_fill(empty, 0), *last)


def _stepwise_layer(
    data: Tensor, states: States, cells: Sequence[Cell], lengths: Tensor | None, clip: _Clip | None
) -> Sequence[Tensor]:
    valid = None
    if lengths is not None:
        valid = (torch.arange(len(data))[:, None] < lengths).to(data.device).unsqueeze(2)
        data = data.masked_fill(~valid, 0)
    sides = [
        _lstm_steps(data, states[0][side], states[1][side], cell, valid, clip, backwards=side == 1)
        for side, cell in enumerate(cells)
    ]
    outputs, hiddens, memories = zip(*sides)
    output = torch.cat(outputs, 2)
    return (
        output if valid is None else output.masked_fill(~valid, 0),
        torch.stack(hiddens),
        torch.stack(memories),
    )


def _lstm_steps(
    data: Tensor,
    hidden: Tensor,
    memory: Tensor,
    cell: Cell,
    valid: Tensor | None,
    clip: _Clip | None,
    backwards: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    input_weight, hidden_weight, input_bias, hidden_bias, *projection = cell
    steps = list(enumerate(functional.linear(data, input_weight, input_bias + hidden_bias).unbind()))
    order = slice(None, None, -1 if backwards else 1)
    outputs = []
    for time, driven in steps[order]:
        admit, keep, candidate, emit = torch.addmm(driven, hidden, hidden_weight.T).chunk(4, 1)
        new_memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
        if clip is not None:
            if clip.nan:
                new_memory = new_memory.masked_fill(new_memory.isnan(), clip.low)
            new_memory = new_memory.clamp(clip.low, clip.high)
        new_hidden = emit.sigmoid() * new_memory.tanh()
        if projection:
            new_hidden = new_hidden @ projection[0].T
        hidden = new_hidden if valid is None else torch.where(valid[time], new_hidden, hidden)
        memory = new_memory if valid is None else torch.where(valid[time], new_memory, memory)
        outputs.append(hidden)
    return torch.stack(outputs[order]), hidden, memory


@rnn.dtypes
def _(
    data: TypeSlot,
    parameters: TypeSlot,
    state: TypeSlot,
    state_cell: TypeSlot | None,
    sequence_length: TypeSlot | None,
    out: Sequence[TypeSlot],
    attrs: Attrs,
) -> None:
    equal([slot for slot in (data, parameters, state, state_cell, *out) if slot is not None])
    data.require(FLOATS)
    if sequence_length is not None:
        sequence_length.unify(sequence_length.dtype or data.dtype)


def _check_attributes(attrs: Attrs) -> None:
    low, high = attrs.lstm_state_clip_min, attrs.lstm_state_clip_max
    require(0 <= attrs.p <= 1, f"p must be between 0 and 1, but is {attrs.p}")
    require(
        attrs.mode == "lstm" or (attrs.projection_size, low, high) == (None, None, None),
        f"projection and state clipping are for the mode lstm, but it is {attrs.mode}",
    )
    require(
        (low is None) == (high is None) and (low is None or low <= high),
        f"lstm_state_clip_min and _max must be given together and in order, but are {low} and {high}",
    )


@rnn.shapes
def _(
    data: ShapeSlot,
    parameters: ShapeSlot,
    state: ShapeSlot,
    state_cell: ShapeSlot | None,
    sequence_length: ShapeSlot | None,
    out: Sequence[ShapeSlot],
    attrs: Attrs,
) -> None:
    _check_attributes(attrs)
    directions, size, projection = 1 + attrs.bidirectional, attrs.state_size, attrs.projection_size
    data.require_rank(3)
    require(data[2] != 0, f"data has shape {data.dims}, with no features")
    out[0].unify((data[0], data[1], directions * (projection or size)))
    data.unify((out[0][0], out[0][1], None))
    state.unify((attrs.num_layers * directions, data[1], projection or size))
    if state_cell is not None:
        state_cell.unify((attrs.num_layers * directions, data[1], size))
    for initial, last in zip((state, state_cell), out[1:]):
        last.unify(initial)
    if sequence_length is not None:
        sequence_length.unify((data[1],))
    if features := data[2]:
        parameters.unify((Layout.of(attrs, features).size,))
