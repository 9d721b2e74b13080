"""Joining and splitting in `mx.np`. Arrays of different dtypes are joined in their common one."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from remx.core.errors import InvalidValueError
from remx.core.shapes import product
from remx.ops.axes import at_least, numbered_outputs, set_size, tie_others
from remx.ops.numpy.promotion import promoting
from remx.ops.numpy.shape import with_axes
from remx.ops.shape import join
from remx.ops.shape.codes import Sizes
from remx.registry import ALL, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

_JOINING: dict[str, Any] = {"dtypes": promoting(), "count": "num_args", "widen": False}


def _end_to_end(parts: Sequence[ShapeSlot], out: ShapeSlot, axis: int) -> None:
    assert join.concat.shape_rule is not None
    join.concat.shape_rule(parts, [out], Attrs(dim=axis))


@op("_npi_concatenate", **_JOINING)
def concatenate(*data: Tensor, num_args: Positive, axis: int | None = 0) -> Tensor:
    """The inputs end to end along `axis`. With None they are flattened first."""
    return torch.cat([part.reshape(-1) for part in data] if axis is None else data, axis or 0)


@concatenate.shapes
def _(data: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.axis is None:
        data = [ShapeSlot(part.name, (product(part.dims),)) for part in data]
    _end_to_end(data, out, attrs.axis or 0)


op("_npi_stack", shapes=join.stack.shape_rule, **_JOINING)(join.stack.compute)


def _stacking(name: str, doc: str, prepared: Callable[[Sizes], Sizes], axis: int) -> None:
    """The inputs take the shapes that `prepared` gives, and are joined along `axis` or else their last."""

    def compute(*data: Tensor, num_args: Positive, dim: int | None = None) -> Tensor:
        parts = [part.reshape([size or 0 for size in prepared(part.shape)]) for part in data]
        return torch.cat(parts, min(axis, parts[0].ndim - 1))

    def shapes(data: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        parts = [ShapeSlot(part.name, None if part.dims is None else prepared(part.dims)) for part in data]
        if (ndim := parts[0].ndim) is not None:
            _end_to_end(parts, outputs[0], min(axis, ndim - 1))

    compute.__doc__ = f"{doc} `dim`, which MXNet writes into some graphs, has no meaning."
    op(f"_npi_{name}", shapes=shapes, **_JOINING)(compute)


_stacking("vstack", "The inputs one below the other; a vector is a row.", lambda dims: with_axes(dims, 2), 0)
_stacking("hstack", "The inputs side by side; vectors go end to end.", lambda dims: with_axes(dims, 1), 1)
_stacking("dstack", "The inputs joined along the third axis.", lambda dims: with_axes(dims, 3), 2)
_stacking(
    "column_stack",
    "The inputs side by side; a vector is a column.",
    lambda dims: dims if len(dims) > 1 else (*with_axes(dims, 1), 1),
    1,
)


def _parts(attrs: Attrs) -> list[str]:
    require(attrs.sections or attrs.indices, "either indices or sections must be given")
    require(attrs.sections or attrs.indices[0] == 0, f"indices {attrs.indices} must start with 0")
    require(not attrs.squeeze_axis, "squeeze_axis is not supported")
    return numbered_outputs(attrs.sections or len(attrs.indices))


def _splitting(name: str, doc: str, axis_of: Callable[[int, int], int], ndim: int) -> None:
    """`axis_of(attribute, rank)` is the axis to cut, in an array of at least `ndim` axes."""

    def compute(
        data: Tensor, *, indices: Ints, axis: int = 1, squeeze_axis: bool = False, sections: NonNegative = 0
    ) -> Sequence[Tensor]:
        along = axis_of(axis, data.ndim)
        return data.tensor_split(sections, along) if sections else data.tensor_split(indices[1:], along)

    def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        (data,) = inputs
        at_least(data, ndim)
        if data.ndim is None:
            return
        axis = axis_of(attrs.axis, data.ndim)
        for part in outputs:
            tie_others(data, part, [axis])
        if (size := data[axis]) is None:
            return
        if count := attrs.sections:
            if size % count:
                raise InvalidValueError(f"an axis of size {size} cannot be cut into {count} equal parts")
            sizes = [size // count] * count
        else:
            sizes = [len(range(size)[begin:end]) for begin, end in pairwise((*attrs.indices, size))]
        for part, length in zip(outputs, sizes):
            set_size(part, axis, length)

    compute.__doc__ = f"{doc} It makes `sections` equal parts, or parts that begin at `indices`, from 0."
    op(f"_npi_{name}", dtypes=same(ALL), shapes=shapes, outputs=_parts)(compute)


_splitting("split", "`data` cut along `axis`.", lambda axis, ndim: axis, 1)
_splitting(
    "hsplit", "`data` cut along its second axis, or its only one.", lambda axis, ndim: min(1, ndim - 1), 1
)
_splitting("dsplit", "`data` cut along its third axis.", lambda axis, ndim: 2, 3)
