"""The operators of `npx` that have no classic form."""

import math

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.core.shapes import broadcast, describe
from remx.ops.index.coordinates import flat_positions
from remx.ops.index.scatter import overwrite
from remx.registry import ALL, NUMBERS, Attrs, ShapeSlot, op, require, same


@op("_npx_constraint_check", dtypes=same([dtypes.boolean]), differentiable=False)
def constraint_check(input: Tensor, *, msg: str = "Constraint violated.") -> Tensor:
    """True if every element is; otherwise it raises a `ValueError` that says `msg`.

    Use the result, say by multiplying with it, or a hybridized block drops the check.
    """
    if not (holds := input.all()):
        raise InvalidValueError(msg)
    return holds


@constraint_check.shapes
def _(input: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(())


def _rows(a: Tensor, ind: Tensor, val: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A write at coordinates, as one of whole rows: a copy of `a`, the rows' positions, and the rows."""
    coordinates = torch.atleast_2d(ind)
    places = flat_positions(coordinates, a.shape)
    rest = a.shape[len(coordinates) :]
    table = a.reshape(math.prod(a.shape[: len(coordinates)]), *rest).clone()
    return table, places, val.reshape(val.shape[-table.ndim :]).expand(len(places), *rest)


@op("_npx_index_add", dtypes=same(NUMBERS, free=["ind"]))
def index_add(a: Tensor, ind: Tensor, val: Tensor) -> Tensor:
    """`a` with `val` added at a[ind[0], ind[1], ...]. What goes to one place is summed.

    `ind` is (axes, places); a vector or a number indexes the first axis. `val` broadcasts to what is indexed.
    """
    table, places, rows = _rows(a, ind, val)
    return table.index_add_(0, places, rows).reshape(a.shape)


@op("_npx_index_update", dtypes=same(ALL, free=["ind"]), widen=False)
def index_update(a: Tensor, ind: Tensor, val: Tensor) -> Tensor:
    """As `index_add`, but `val` replaces what is there. The last write to a place counts."""
    return overwrite(*_rows(a, ind, val)).reshape(a.shape)


@index_add.shapes
@index_update.shapes
def _(a: ShapeSlot, ind: ShapeSlot, val: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(a)
    if a.known is None or ind.known is None or val.known is None:
        return
    require(len(ind.known) <= 2, f"ind must have at most 2 axes, but has shape {ind.known}")
    axes, places = (1, 1, *ind.known)[-2:]
    require(1 <= axes <= len(a.known), f"ind holds coordinates for {axes} axes, but a has {a.ndim}")
    indexed = (places, *a.known[axes:])
    padded = (1,) * (len(val.known) - len(indexed)) + indexed
    require(
        broadcast(val.known, indexed) == padded,
        f"val of shape {describe(val.dims)} cannot be broadcast to {indexed}, the shape that is indexed",
    )
