"""Finding values and their positions in `mx.np`."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import numbered_outputs, tie_others
from remx.ops.index import take as classic
from remx.ops.index.positions import positions, require_within, whole
from remx.registry import ALL, NUMBERS, Attrs, NonNegative, ShapeSlot, TypeSlot, op, same


@op("_npx_nonzero", "_npi_nonzero", dtypes=same(ALL, out=dtypes.int64), dynamic=True, differentiable=False)
def nonzero(x: Tensor) -> Tensor:
    """The positions of the values that are not zero, one row each. A 0-d array counts as having one axis."""
    return (x if x.ndim else x[None]).nonzero()


@nonzero.shapes
def _(x: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((None, None if x.ndim is None else max(x.ndim, 1)))


def _taken(indices: Tensor, size: int, mode: Literal["clip", "raise", "wrap"]) -> Tensor:
    if mode != "raise":
        return positions(indices, size, mode)
    places = whole(indices)
    lowest, _ = require_within(places, -size, size, "indices")
    return places % size if lowest < 0 else places


@op("_npi_take", dtypes=classic.take.type_rule, shapes=classic.take.shape_rule, widen=False)
def take(
    a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip"
) -> Tensor:
    """As the classic `take`, but in the mode "raise" a negative index counts from the end."""
    return classic.select(a, _taken(indices, a.shape[axis], mode), axis % a.ndim)


@take.gradient
def _(grad: Tensor, a: Tensor, indices: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    places = _taken(indices, a.shape[attrs.axis], attrs.mode)
    return classic.select_gradient(grad, a, places, attrs.axis % a.ndim)


@op("_npi_unravel_index", dtypes=same(NUMBERS, out=dtypes.int64), differentiable=False)
def unravel_index(data: Tensor, *, shape: tuple[NonNegative, ...]) -> Tensor:
    """The coordinates, (len(shape), ...), of the flat positions `data` in an array of `shape`."""
    rest = whole(data)
    require_within(rest, 0, math.prod(shape), "data")
    coordinates = rest.new_empty((len(shape), *rest.shape))
    for axis in reversed(range(len(shape))):
        rest, coordinates[axis] = rest // shape[axis], rest % shape[axis]
    return coordinates


unravel_index.output_shape(lambda data, attrs: (len(attrs.shape), *data))


def _unique_outputs(attrs: Attrs) -> list[str]:
    return numbered_outputs(1 + attrs.return_index + attrs.return_inverse + attrs.return_counts)


def _ranks(items: Tensor) -> Tensor:
    """For each item along the first axis, how many different items are smaller. NaNs are equal, and last."""
    rows = items.reshape(len(items), math.prod(items.shape[1:]))
    if not rows.numel():
        return rows.new_zeros(len(rows), dtype=dtypes.int64)
    numbers = ~rows.isnan()
    values, found = rows[numbers].unique(return_inverse=True)
    ranks = torch.full_like(rows, len(values), dtype=dtypes.int64).masked_scatter_(numbers, found)
    return ranks[:, 0] if rows.shape[1] == 1 else ranks.unique(dim=0, return_inverse=True)[1]


@op("_npi_unique", dtypes=same(ALL), outputs=_unique_outputs, dynamic=True, differentiable=False)
def unique(
    data: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Sequence[Tensor]:
    """The different values, or items along `axis`, in order.

    On request also: where each first comes, which of them each item of `data` is, and how often each comes.
    """
    data, axis = (data.reshape(-1), 0) if axis is None else (data, axis)
    ranks = _ranks(data.movedim(axis, 0))
    counts = ranks.bincount()
    places = torch.arange(len(ranks), device=data.device)
    first = torch.empty_like(counts).scatter_reduce_(0, ranks, places, "amin", include_self=False)
    extras = (return_index, first), (return_inverse, ranks), (return_counts, counts)
    return [data.index_select(axis, first), *(extra for wanted, extra in extras if wanted)]


@unique.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if attrs.axis is not None:
        tie_others(data, out[0], [attrs.axis])
    for slot in out[attrs.axis is not None :]:
        slot.require_rank(1)


@unique.dtypes
def _(data: TypeSlot, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    data.require(ALL)
    out[0].unify(data)
    for slot in out[1:]:
        slot.unify(dtypes.int64)


@op("_npi_share_memory", dtypes=same(ALL, free=["b"], out=dtypes.boolean), differentiable=False, widen=False)
def share_memory(a: Tensor, b: Tensor) -> Tensor:
    """Whether some byte belongs to both arrays."""
    start = max(a.data_ptr(), b.data_ptr())
    end = min(a.data_ptr() + a.nbytes, b.data_ptr() + b.nbytes)
    return a.new_tensor(a.device == b.device and start < end, dtype=dtypes.boolean)


share_memory.output_shape(lambda a, b, attrs: ())
