"""Reductions over some or all axes."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import reduced_axes
from remx.ops.axes import collapsed, numbered_outputs, tie
from remx.registry import ALL, NUMBERS, Attrs, DType, Ints, Op, ShapeSlot, op, require, same

_AXES = """

    `axis` lists the axes to reduce, by default all; with `exclude` it lists those to leave. With `keepdims`
    the reduced axes stay, with size 1.
    """


def reduced_shape(data: ShapeSlot, out: ShapeSlot, axes: Ints, keepdims: bool) -> None:
    """The shape rule of a reduction over `axes`, once the rank of `data` is known."""
    assert data.dims is not None
    kept = [axis for axis in range(len(data.dims)) if axis not in axes]
    out.unify(collapsed(data.dims, axes, keepdims))
    tie(out, data, zip(kept, kept) if keepdims else enumerate(kept))


def require_elements(data: ShapeSlot, axes: Ints) -> None:
    for axis in axes:
        require(
            data[axis] != 0, f"axis {axis} of {data.name} is empty, so it has no largest or smallest element"
        )


def _axes_of(ndim: int, attrs: Attrs) -> Ints:
    return reduced_axes(ndim, attrs.axis, getattr(attrs, "exclude", False))


def _spread(reduced: Tensor, data: Tensor, attrs: Attrs) -> Tensor:
    """The result of a reduction, or its gradient, in a shape that broadcasts against `data`."""
    return reduced.reshape(collapsed(data.shape, _axes_of(data.ndim, attrs)))


def _shapes(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        reduced_shape(data, out, _axes_of(len(data.dims), attrs), attrs.keepdims)


def reduction(
    *names: str, allowed: tuple[DType, ...] = NUMBERS, widen: bool = True
) -> Callable[[Callable[[Tensor, Ints, bool], Tensor]], Op]:
    """Declare a reduction from a function `(data, axes, keepdims)`, which always gets at least one axis."""

    def declare(reduce: Callable[[Tensor, Ints, bool], Tensor]) -> Op:
        def compute(
            data: Tensor, *, axis: Ints | None = None, keepdims: bool = False, exclude: bool = False
        ) -> Tensor:
            axes = reduced_axes(data.ndim, axis, exclude)
            # To torch, no axes means all of them.
            return reduce(data, axes, keepdims) if axes else reduce(data.unsqueeze(0), (0,), False)

        compute.__doc__ = f"{reduce.__doc__}{_AXES}"
        declared = op(*names, dtypes=same(allowed), widen=widen, always_lifts=True)(compute)
        declared.shapes(_shapes)
        return declared

    return declare


@reduction("sum", "sum_axis", allowed=ALL)
def sum_(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The sum, in the dtype of `data`."""
    return data.sum(axes, keepdims)


@reduction("mean")
def mean(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The mean. That of integers is rounded towards zero."""
    if data.is_floating_point():
        return data.mean(axes, keepdims)
    count = math.prod(data.shape[axis] for axis in axes)
    return data.sum(axes, keepdims).div(max(count, 1), rounding_mode="trunc")


@reduction("nansum")
def nansum(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The sum of the elements that are not NaN."""
    return data.nansum(axes, keepdims)


def _multiplied(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    if len(axes) == 1:
        return data.prod(axes[0], keepdims)
    result = data.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes)).prod(-1)
    return result.reshape(collapsed(data.shape, axes)) if keepdims else result


@reduction("prod")
def prod(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The product, in the dtype of `data`."""
    return _multiplied(data, axes, keepdims)


@reduction("nanprod")
def nanprod(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The product of the elements that are not NaN."""
    return _multiplied(data.nan_to_num(1, math.inf, -math.inf), axes, keepdims)


@reduction("max", "max_axis", widen=False)
def max_(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The largest element, or NaN if there is one. Each of several equal ones gets the whole gradient."""
    return data.amax(axes, keepdims)


@reduction("min", "min_axis", widen=False)
def min_(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The smallest element, or NaN if there is one. Each of several equal ones gets the whole gradient."""
    return data.amin(axes, keepdims)


@max_.shapes
@min_.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        require_elements(data, _axes_of(len(data.dims), attrs))
    _shapes(data, out, attrs)


@max_.gradient
@min_.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _spread(grad, data, attrs) * (data == _spread(out, data, attrs))


def _euclidean(data: Tensor, axes: Ints) -> Tensor:
    if data.is_cpu or not data.numel():  # on a GPU, looking at the result would wait for the device
        squares = (data * data).sum(axes, True)
        if not squares.numel() or not data.numel():
            return squares
        low, high = torch.aminmax(squares)
        limits = torch.finfo(data.dtype)
        if low.item() > limits.tiny / limits.eps**2 and high.item() < limits.max:
            return squares.sqrt_()
    # Squares would overflow or vanish, so measure in units of the largest element.
    unit = data.abs().amax(axes, True).nan_to_num_(1, 1)
    unit.masked_fill_(unit == 0, 1)
    return (data / unit).square_().sum(axes, True).sqrt_().mul_(unit)


@op("norm", "_npx_norm", dtypes=same(NUMBERS, out="out_dtype"), always_lifts=True)
def norm(
    data: Tensor,
    *,
    ord: int = 2,
    axis: Ints | None = None,
    out_dtype: DType | None = None,
    keepdims: bool = False,
) -> Tensor:
    """sqrt(sum(data ** 2)), or with ord=1 sum(abs(data)), over `axis` or over all axes.

    The squares cannot overflow, and the gradient where the norm is 0 is 0.
    """
    axes = reduced_axes(data.ndim, axis)
    if out_dtype is dtypes.float64 or not data.is_floating_point():
        data = data.double()
    result = data.abs().sum(axes, True) if ord == 1 else _euclidean(data, axes)
    return result if keepdims else result.squeeze(axes)


@norm.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.ord in (1, 2), f"ord must be 1 or 2, but is {attrs.ord}")
    _shapes(data, out, attrs)


@norm.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    if attrs.ord == 1:
        return _spread(grad, data, attrs) * data.sign()
    return data / _spread(out.masked_fill(out == 0, 1), data, attrs) * _spread(grad, data, attrs)


@op(dtypes=same(NUMBERS), outputs=numbered_outputs(2), always_lifts=True)
def moments(data: Tensor, *, axes: Ints | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The mean over `axes`, by default over all, and the mean squared distance from it."""
    centre = mean(data, axis=axes, keepdims=True)
    deviation = data - centre
    variance = mean(deviation * deviation, axis=axes, keepdims=keepdims)
    return centre.reshape(variance.shape), variance


@moments.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if data.dims is not None:
        for slot in out:
            reduced_shape(data, slot, reduced_axes(len(data.dims), attrs.axes), attrs.keepdims)


@op("_contrib_allclose", dtypes=same(NUMBERS, out=dtypes.uint8), differentiable=False)
def allclose(
    a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Tensor:
    """1 if abs(a - b) <= atol + rtol * abs(b) everywhere, otherwise 0. With `equal_nan`, NaN matches NaN."""
    if not a.is_floating_point():
        a, b = a.double(), b.double()
    return torch.isclose(a, b, rtol, atol, equal_nan).all()


@allclose.shapes
def _(a: ShapeSlot, b: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    b.unify(a)
    out.dims = ()  # in MXNet this result is 0-d even outside NumPy shape semantics
