"""Batches of sequences that are padded to one length.

Time runs along `axis`, which is 0 or 1, and the batch along the other of these two. A length is rounded down.
One outside the axis is an error, except in a mask, where it covers all steps or none.
"""

from typing import Any, Literal

import torch
from torch import Tensor

from remx.ops.axes import at_least, tie
from remx.ops.creation import element
from remx.ops.index.positions import positions, require_within, whole
from remx.ops.reduce import reduced_shape
from remx.registry import ALL, Attrs, Scalar, ShapeSlot, TypeSlot, op, require, same

_OPTIONS: dict[str, Any] = {
    "omit": {"sequence_length": lambda attrs: not attrs.use_sequence_length},
    "widen": False,
}


def _grid(data: Tensor, lengths: Tensor, axis: int, mode: Literal["clip", "raise"]) -> tuple[Tensor, Tensor]:
    """Time steps and lengths, which broadcast to the first two axes of `data`."""
    steps = torch.arange(data.shape[axis], device=data.device)
    return steps.unsqueeze(1 - axis), positions(lengths, len(steps) + 1, mode, "sequence_length").unsqueeze(
        axis
    )


def _at_steps(data: Tensor, steps: Tensor, axis: int) -> Tensor:
    """Each sequence's items at `steps`, which has the layout of the first two axes of `data`."""
    batch = torch.arange(data.shape[1 - axis], device=data.device).unsqueeze(axis)
    rows = batch * data.shape[1] + steps if axis else steps * data.shape[1] + batch
    return data.flatten(0, 1).index_select(0, rows.reshape(-1)).unflatten(0, rows.shape)


def _blanked(data: Tensor, unwanted: Tensor, value: Scalar) -> Tensor:
    """`data` with `value` wherever `unwanted`, which spans its leading axes, is set."""
    filler = element(value, data.dtype, data.device)
    if data.is_cpu and data.ndim > unwanted.ndim:  # there a copy is several times faster than `where`
        rows = data.flatten(0, unwanted.ndim - 1)
        blank = unwanted.reshape(-1).nonzero().squeeze(1)
        return rows.index_copy(0, blank, filler.expand(len(blank), *rows.shape[1:])).reshape(data.shape)
    return torch.where(unwanted.reshape(*unwanted.shape, *(1,) * (data.ndim - unwanted.ndim)), filler, data)


@op("SequenceMask", "_npx_sequence_mask", dtypes=same(ALL), **_OPTIONS)
def sequence_mask(
    data: Tensor,
    sequence_length: Tensor | None,
    *,
    use_sequence_length: bool = False,
    value: Scalar = 0,
    axis: int = 0,
) -> Tensor:
    """`data` with `value` in every step past the end of its sequence.

    `data` is (time, batch, ...), or with axis=1 (batch, time, ...). Without lengths nothing changes.
    """
    if sequence_length is None:
        return data
    steps, lengths = _grid(data, sequence_length, axis, "clip")
    return _blanked(data, steps >= lengths, value)


@op("SequenceReverse", "_npx_sequence_reverse", dtypes=same(ALL), **_OPTIONS)
def sequence_reverse(
    data: Tensor, sequence_length: Tensor | None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """Each sequence backwards, with its padding left where it is.

    `data` is (time, batch, ...), or with axis=1 (batch, time, ...).
    """
    if sequence_length is None:
        return data.flip(axis)
    steps, lengths = _grid(data, sequence_length, axis, "raise")
    return _at_steps(data, torch.where(steps < lengths, lengths - 1 - steps, steps), axis)


@op("SequenceLast", "_npx_sequence_last", dtypes=same(ALL), **_OPTIONS)
def sequence_last(
    data: Tensor, sequence_length: Tensor | None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """The last step of each sequence, or zeros for one of length 0.

    `data` is (time, batch, ...), or with axis=1 (batch, time, ...). The result is (batch, ...).
    """
    if sequence_length is None:
        return data.select(axis, -1)
    lengths = whole(sequence_length)
    shortest, _ = require_within(lengths, 0, data.shape[axis] + 1, "sequence_length")
    last = _at_steps(data, (lengths - 1).clamp_(min=0).unsqueeze(axis), axis).squeeze(axis)
    return last if shortest else _blanked(last, lengths == 0, 0)


def _batch(data: ShapeSlot, lengths: ShapeSlot | None, axis: int) -> None:
    require(axis in (0, 1), f"axis must be 0 or 1, but is {axis}")
    at_least(data, 2)
    if lengths is not None:
        lengths.require_rank(1)
        tie(data, lengths, [(1 - axis, 0)])


@sequence_mask.shapes
@sequence_reverse.shapes
def _(data: ShapeSlot, lengths: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    _batch(data, lengths, attrs.axis)
    out.unify(data)


@sequence_last.shapes
def _(data: ShapeSlot, lengths: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    _batch(data, lengths, attrs.axis)
    if data.dims is not None:
        require(data[attrs.axis] != 0, "data has no time steps")
        reduced_shape(data, out, (attrs.axis,), keepdims=False)


@sequence_mask.dtypes
@sequence_reverse.dtypes
@sequence_last.dtypes
def _(data: TypeSlot, lengths: TypeSlot | None, out: TypeSlot, attrs: Attrs) -> None:
    out.unify(data)
    data.require(ALL)
    if lengths is not None and lengths.dtype is None:
        lengths.unify(data.dtype)
