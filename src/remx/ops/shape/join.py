"""Joining arrays along an axis, and splitting them again."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from remx.ops.axes import numbered_outputs, set_size, tie_others
from remx.registry import (
    ALL,
    Attrs,
    Ints,
    NonNegative,
    Positive,
    ShapeSlot,
    equal,
    normalize_axis,
    op,
    require,
    same,
)


@op("Concat", "concat", dtypes=same(ALL), count="num_args", widen=False)
def concat(*data: Tensor, num_args: Positive, dim: int = 1) -> Tensor:
    """The inputs end to end along the axis `dim`. They must agree in all other axes."""
    return torch.cat(data, dim)


@op("_rnn_param_concat", "_npi_rnn_param_concat", dtypes=same(ALL), count="num_args", widen=False)
def rnn_param_concat(*data: Tensor, num_args: Positive, dim: int = 1) -> Tensor:
    """`concat` for the weights of an RNN: two inputs of unknown size, one per direction, are equally long."""
    return torch.cat(data, dim)


def _joined(data: Sequence[ShapeSlot], out: ShapeSlot, axis: int, most_unknown: int) -> None:
    for part in (*data, *data):  # the second round hands what `out` has learnt to the earlier inputs
        tie_others(out, part, [axis])
    known = sum(part[axis] or 0 for part in data)
    unknown = [part for part in data if part[axis] is None]
    if not unknown:
        set_size(out, axis, known)
    elif (total := out[axis]) is not None and len(unknown) <= most_unknown:
        for part in unknown:
            set_size(part, axis, (total - known) // len(unknown))
        set_size(out, axis, sum(part[axis] or 0 for part in data))


@concat.shapes
def _(data: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    _joined(data, out, attrs.dim, most_unknown=1)


@rnn_param_concat.shapes
def _(data: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    _joined(data, out, attrs.dim, most_unknown=2)


def _stacked(parts: Sequence[ShapeSlot], whole: ShapeSlot, axis: int) -> None:
    """`whole` has the shape of each of `parts`, and one more axis that counts them."""
    equal(parts)
    if whole.dims is None and (dims := parts[0].dims) is not None:
        whole.require_rank(len(dims) + 1)
    if whole.dims is None:
        return
    axis = normalize_axis(axis, len(whole.dims))
    set_size(whole, axis, len(parts))
    for part in parts:
        part.unify((*whole.dims[:axis], *whole.dims[axis + 1 :]))
    if len(whole.dims) > 1 and (dims := parts[0].dims) is not None:
        whole.unify((*dims[:axis], len(parts), *dims[axis:]))


@op(dtypes=same(ALL), count="num_args", widen=False)
def stack(*data: Tensor, axis: int = 0, num_args: Positive) -> Tensor:
    """The inputs, all of one shape, side by side along a new axis."""
    return torch.stack(data, axis)


@stack.shapes
def _(data: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    _stacked(data, out, attrs.axis)


@op(
    "SliceChannel",
    "split",
    "_npx_slice_channel",
    dtypes=same(ALL),
    outputs=lambda attrs: [f"output{position}" for position in range(attrs.num_outputs)],
    widen=False,
)
def split(
    data: Tensor, *, num_outputs: Positive, axis: int = 1, squeeze_axis: bool = False
) -> Sequence[Tensor]:
    """`data` cut along `axis` into `num_outputs` equal parts.

    With `squeeze_axis` the parts must have size 1 there, and lose that axis.
    """
    if squeeze_axis:
        return data.unbind(axis)
    return data.split_with_sizes([data.shape[axis] // num_outputs] * num_outputs, axis)


@split.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if attrs.squeeze_axis:
        _stacked(out, data, attrs.axis)
        return
    equal(out)
    tie_others(data, out[0], [attrs.axis])
    if (size := data[attrs.axis]) is not None:
        require(size % len(out) == 0, f"an axis of size {size} cannot be cut into {len(out)} equal parts")
        set_size(out[0], attrs.axis, size // len(out))
    elif (size := out[0][attrs.axis]) is not None:
        set_size(data, attrs.axis, size * len(out))
    equal(out)


def _part_sizes(size: int, indices: Ints, sections: int) -> list[int]:
    if sections:
        return [size // sections + (part < size % sections) for part in range(sections)]
    sizes = [end - begin for begin, end in pairwise((*indices, size))]
    require(indices[0] == 0 and min(sizes) >= 0, f"indices {indices} must rise from 0 to at most {size}")
    return sizes


def _part_names(attrs: Attrs) -> list[str]:
    require(attrs.sections or attrs.indices, "either indices or sections must be given")
    return numbered_outputs(attrs.sections or len(attrs.indices))


@op("_split_v2", "_npi_array_split", dtypes=same(ALL), outputs=_part_names, widen=False)
def split_v2(
    data: Tensor, *, indices: Ints, axis: int = 1, squeeze_axis: bool = False, sections: NonNegative = 0
) -> Sequence[Tensor]:
    """`data` cut along `axis` into parts that begin at `indices`, the first of which is 0.

    With `sections` there are that many parts instead, the earlier ones longer by 1 if they cannot be equal.
    """
    if squeeze_axis:
        return data.unbind(axis)
    return data.split_with_sizes(_part_sizes(data.shape[axis], indices, sections), axis)


@split_v2.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    size = data[attrs.axis]
    sizes = [] if size is None else _part_sizes(size, attrs.indices, attrs.sections)
    if attrs.squeeze_axis:
        require(set(sizes) <= {1}, f"squeeze_axis needs parts of size 1, but they have sizes {sizes}")
        _stacked(out, data, attrs.axis)
        return
    _joined(out, data, attrs.axis, most_unknown=0)
    for part, length in zip(out, sizes):
        set_size(part, attrs.axis, length)
