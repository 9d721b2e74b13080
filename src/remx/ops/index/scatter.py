"""Writing at positions. Of several writes to one place the last counts, and it alone gets a gradient."""

import torch
from torch import Tensor

from remx.ops.axes import at_least, tie_others
from remx.ops.index.coordinates import flat_positions, gathered_shape
from remx.ops.index.positions import last_writes, positions
from remx.registry import ALL, NUMBERS, Attrs, NonNegative, ShapeSlot, op, same

Sizes = tuple[NonNegative, ...]


def overwrite(table: Tensor, places: Tensor, rows: Tensor) -> Tensor:
    """table[places] = rows, in place."""
    if table.is_cpu and table.ndim == 1 and not rows.requires_grad:
        return table.scatter_(0, places, rows)  # one thread writes these, in order
    if (last := last_writes(places, len(table))) is not None:
        counts = (last == torch.arange(len(last), device=last.device)).reshape(-1, *(1,) * (rows.ndim - 1))
        rows = torch.where(counts, rows, rows.detach()[last])
    return table.index_copy_(0, places, rows)


def _as_rows(target: Tensor, items: Tensor, indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A write at coordinates, as one of whole rows: a view of `target`, the rows' positions, and the rows."""
    places = flat_positions(indices, target.shape).reshape(-1)
    table = target.flatten(0, len(indices) - 1)
    return table, places, items.reshape(len(places), *table.shape[1:])


@op(dtypes=same(ALL, free=["indices"]), widen=False)
def scatter_nd(data: Tensor, indices: Tensor, *, shape: Sizes) -> Tensor:
    """Zeros of `shape`, but for out[indices[0], indices[1], ...] = data. The last write to a place counts."""
    return overwrite(*_as_rows(data.new_zeros(shape), data, indices)).reshape(shape)


@op("_backward_gather_nd", dtypes=same(NUMBERS, free=["indices"]))
def backward_gather_nd(data: Tensor, indices: Tensor, *, shape: Sizes) -> Tensor:
    """As `scatter_nd`, but what is written to one place is added up."""
    table, places, rows = _as_rows(data.new_zeros(shape), data, indices)
    return table.index_add_(0, places, rows).reshape(shape)


@scatter_nd.shapes
@backward_gather_nd.shapes
def _(data: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(attrs.shape)
    gathered_shape(out, indices, data)


@op("_scatter_set_nd", "_npi_scatter_set_nd", dtypes=same(ALL, free=["indices"]), widen=False)
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: Tensor, *, shape: Sizes) -> Tensor:
    """`lhs`, which has `shape`, but for out[indices[0], indices[1], ...] = rhs."""
    return overwrite(*_as_rows(lhs.clone(), rhs, indices)).reshape(shape)


@scatter_set_nd.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    lhs.unify(attrs.shape)
    out.unify(lhs)
    gathered_shape(lhs, indices, rhs)


@op("_contrib_index_copy", dtypes=same(ALL, free=["index_vector"]), widen=False)
def index_copy(old_tensor: Tensor, index_vector: Tensor, new_tensor: Tensor) -> Tensor:
    """`old_tensor`, but for out[index_vector[i]] = new_tensor[i]. The last write to a row counts."""
    places = positions(index_vector, len(old_tensor), "raise", "index_vector")
    return overwrite(old_tensor.clone(), places, new_tensor)


@index_copy.shapes
def _(old: ShapeSlot, index: ShapeSlot, new: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(old, 1)
    tie_others(old, new, [0])
    index.unify((new[0],))
    out.unify(old)


@op(dtypes=same(NUMBERS, free=["rhs"]), widen=False)
def fill_element_0index(lhs: Tensor, mhs: Tensor, rhs: Tensor) -> Tensor:
    """The matrix `lhs` with one element of each row replaced: out[i, rhs[i]] = mhs[i]."""
    return lhs.scatter(1, positions(rhs, lhs.shape[1], "raise", "rhs").unsqueeze(1), mhs.unsqueeze(1))


@fill_element_0index.shapes
def _(lhs: ShapeSlot, mhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    lhs.require_rank(2)
    mhs.unify((lhs[0],))
    rhs.unify(mhs)
    out.unify(lhs)
