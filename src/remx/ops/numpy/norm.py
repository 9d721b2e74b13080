"""The vector and matrix norms of `np.linalg`."""

import math

import torch
from torch import Tensor

from remx.core.shapes import distinct_axes
from remx.ops.axes import collapsed
from remx.ops.linalg.matrices import require_finite
from remx.ops.numpy.promotion import floating, promoting
from remx.registry import NUMBERS, Attrs, Ints, Shape, op, require

# Values of `flag`. With any other, `ord` and the number of axes choose the norm.
FLAT, FROBENIUS, NUCLEAR = -2, 1, 2


def norm_axes(ndim: int, axis: Ints | None, flag: int) -> Ints:
    """The axes that a norm spans."""
    if axis is None:
        return tuple(range(ndim) if flag == FLAT else range(max(ndim - 2, 0), ndim))
    return distinct_axes(axis, ndim)


def _extreme(sizes: Tensor, axes: Ints, largest: bool) -> Tensor:
    if largest and not sizes.numel():
        return sizes.sum(axes, keepdim=True)  # no size is below 0
    return (sizes.amax if largest else sizes.amin)(axes, keepdim=True)


def _vector_norm(x: Tensor, order: float, axes: Ints) -> Tensor:
    if math.isinf(order):
        return _extreme(x.abs(), axes, order > 0)
    # In float64, where the powers of a float32 neither overflow nor vanish.
    result: Tensor = torch.linalg.vector_norm(x, order, axes, keepdim=True, dtype=torch.float64)
    return result


def _matrix_norm(x: Tensor, order: float, axes: Ints, nuclear: bool) -> Tensor:
    if nuclear or abs(order) == 2:
        require_finite("data", x)
        values = torch.linalg.svdvals(x.movedim(axes, (-2, -1)))
        return values.sum(-1) if nuclear else _extreme(values, (-1,), order > 0)
    summed, compared = axes if abs(order) == 1 else axes[::-1]
    return _extreme(x.abs().sum(summed, keepdim=True), (compared,), order > 0)


@op("_npi_norm", dtypes=promoting(NUMBERS, floating))
def norm(
    data: Tensor, *, ord: float = 2, axis: Ints | None = None, keepdims: bool = False, flag: int = -1
) -> Tensor:
    """The vector norm of order `ord` over one axis, or the matrix norm over two: by default the last ones.

    `flag` 1 asks for the Frobenius norm, 2 for the nuclear norm, and -2 for a vector norm over any axes.
    """
    axes = norm_axes(data.ndim, axis, flag)
    x = torch.atleast_1d(data if data.is_floating_point() else data.double())
    if len(axes) == 2 and flag not in (FLAT, FROBENIUS):
        result = _matrix_norm(x, ord, axes, flag == NUCLEAR)
    elif axes:
        result = _vector_norm(x, 2 if flag == FROBENIUS else ord, axes)
    else:
        result = _vector_norm(x.unsqueeze(-1), ord, (-1,))
    return result.reshape(_shape(data.shape, Attrs(ord=ord, axis=axis, keepdims=keepdims, flag=flag)))


@norm.output_shape
def _shape(data: Shape, attrs: Attrs) -> Shape:
    axes = norm_axes(len(data), attrs.axis, attrs.flag)
    if attrs.flag != FLAT:
        require(len(axes) <= 2, f"a norm takes one or two axes, but got {axes}")
        require(len(axes) == 2 or attrs.flag not in (FROBENIUS, NUCLEAR), "this norm needs two axes")
        require(
            len(axes) < 2 or abs(attrs.ord) in (1, 2, math.inf), f"no matrix norm has the order {attrs.ord}"
        )
    return collapsed(data, axes, attrs.keepdims)
