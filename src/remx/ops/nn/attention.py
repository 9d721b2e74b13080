"""The two products of multi-head attention, on projections that are interleaved head by head.

Each input of projections is (time, batch, heads * parts * width): for one head after another, its query, key
and value in that order, or as many of them as the input holds.
"""

import math

import torch
from torch import Tensor

from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, op, require, same


def _parts(projections: Tensor, heads: int, parts: int) -> tuple[Tensor, ...]:
    """Views of shape (batch * heads, time, width)."""
    time, batch, features = projections.shape
    return (
        projections.reshape(time, batch * heads, parts, features // (heads * parts)).transpose(0, 1).unbind(2)
    )


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return torch.bmm(queries / math.sqrt(queries.shape[2]), keys.transpose(1, 2))


def _mix(attention: Tensor, values: Tensor, heads: int) -> Tensor:
    mixed = torch.bmm(attention, values).transpose(0, 1)
    return mixed.reshape(len(mixed), mixed.shape[1] // heads, heads * mixed.shape[2])


def _sizes(projections: ShapeSlot, heads: int, parts: int) -> tuple[int | None, int | None, int | None]:
    """The time, batch * heads, and heads * width."""
    projections.require_rank(3)
    time, batch, features = projections[0], projections[1], projections[2]
    require(
        features is None or features % (heads * parts) == 0,
        f"the last axis of {projections.name} must be a multiple of {heads * parts}, but is {features}",
    )
    return time, batch and batch * heads, features and features // parts


@op("_contrib_interleaved_matmul_selfatt_qk", "_npx_interleaved_matmul_selfatt_qk", dtypes=same(FLOATS))
def self_attention_scores(queries_keys_values: Tensor, *, heads: Positive) -> Tensor:
    """query · key / sqrt(width) for all pairs of steps: (batch * heads, time, time).

    The input is (time, batch, heads * 3 * width), with each head's query, key and value side by side.
    """
    queries, keys, _ = _parts(queries_keys_values, heads, 3)
    return _scores(queries, keys)


@self_attention_scores.shapes
def _(queries_keys_values: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    time, maps, _ = _sizes(queries_keys_values, attrs.heads, 3)
    out.unify((maps, time, time))


@op(
    "_contrib_interleaved_matmul_selfatt_valatt",
    "_npx_interleaved_matmul_selfatt_valatt",
    dtypes=same(FLOATS),
)
def self_attention_values(queries_keys_values: Tensor, attention: Tensor, *, heads: Positive) -> Tensor:
    """The values, weighted by `attention` of shape (batch * heads, time, time): (time, batch, heads * width).

    The first input is (time, batch, heads * 3 * width), with each head's query, key and value side by side.
    """
    return _mix(attention, _parts(queries_keys_values, heads, 3)[2], heads)


@self_attention_values.shapes
def _(queries_keys_values: ShapeSlot, attention: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    time, maps, features = _sizes(queries_keys_values, attrs.heads, 3)
    attention.unify((maps, time, time))
    out.unify((time, queries_keys_values[1], features))


@op("_contrib_interleaved_matmul_encdec_qk", "_npx_interleaved_matmul_encdec_qk", dtypes=same(FLOATS))
def cross_attention_scores(queries: Tensor, keys_values: Tensor, *, heads: Positive) -> Tensor:
    """query · key / sqrt(width) for all pairs of steps: (batch * heads, query time, key time).

    `queries` is (query time, batch, heads * width). `keys_values` is (key time, batch, heads * 2 * width),
    with each head's key and value side by side.
    """
    return _scores(_parts(queries, heads, 1)[0], _parts(keys_values, heads, 2)[0])


@cross_attention_scores.shapes
def _(queries: ShapeSlot, keys_values: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    time, maps, features = _sizes(keys_values, attrs.heads, 2)
    queries.unify((None, keys_values[1], features))
    out.unify((maps, queries[0], time))


@op("_contrib_interleaved_matmul_encdec_valatt", "_npx_interleaved_matmul_encdec_valatt", dtypes=same(FLOATS))
def cross_attention_values(keys_values: Tensor, attention: Tensor, *, heads: Positive) -> Tensor:
    """The values, weighted by `attention`: (query time, batch, heads * width).

    `keys_values` is (key time, batch, heads * 2 * width), with each head's key and value side by side, and
    `attention` is (batch * heads, query time, key time).
    """
    return _mix(attention, _parts(keys_values, heads, 2)[1], heads)


@cross_attention_values.shapes
def _(keys_values: ShapeSlot, attention: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    time, maps, features = _sizes(keys_values, attrs.heads, 2)
    attention.unify((maps, None, time))
    out.unify((attention[1], keys_values[1], features))
