"""The fully connected layer."""

import torch
from torch import Tensor

from remx.core.shapes import product
from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, op, require, same


def _matrix(x: Tensor, rows: int, columns: int) -> Tensor:
    """`x` in this shape. On a small layer, reshaping what has it already costs a fifth of the product."""
    return x if x.ndim == 2 else x.reshape(rows, columns)


@op(
    "FullyConnected",
    "_npx_fully_connected",
    dtypes=same(FLOATS),
    omit={"bias": "no_bias"},
    native_bfloat16=True,
)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    num_hidden: Positive,
    no_bias: bool = False,
    flatten: bool = True,
) -> Tensor:
    """data @ weight.T + bias.

    `weight` is (num_hidden, features). With `flatten` the features are all axes of `data` but the first;
    without, they are the last axis alone.
    """
    rows = _matrix(data, data.shape[0], weight.shape[1]) if flatten else data
    return torch.nn.functional.linear(rows, weight, None if bias is None else bias.flatten())


@fully_connected.shapes
def _(data: ShapeSlot, weight: ShapeSlot, bias: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    if bias is not None:
        bias.unify((attrs.num_hidden, 1) if bias.ndim == 2 else (attrs.num_hidden,))
    if data.dims is None:
        return
    require(data.dims, "data must have at least one axis")
    split = 1 if attrs.flatten else len(data.dims) - 1
    weight.unify((attrs.num_hidden, product(data.dims[split:])))
    out.unify((*data.dims[:split], attrs.num_hidden))
    assert out.dims is not None
    data.unify((*out.dims[:-1], *data.dims[split:]))


@fully_connected.gradient
def _(
    grad: Tensor, data: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, attrs: Attrs
) -> tuple[object, ...]:
    rows = _matrix(grad, -1, attrs.num_hidden)
    return (
        lambda: rows.mm(weight),
        lambda: rows.T.mm(_matrix(data, rows.shape[0], weight.shape[1])),
        lambda: rows.sum(0),
    )
