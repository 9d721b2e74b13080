"""Spreads, weighted means, percentiles and counts in `mx.np`."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.ops.axes import collapsed, numbered_outputs
from remx.ops.numpy.promotion import common, floating
from remx.ops.numpy.reduce import accumulating, over, reduced_axes, reduced_shapes
from remx.registry import (
    ALL,
    Attrs,
    DType,
    Ints,
    NonNegative,
    Shape,
    ShapeSlot,
    TypeSlot,
    op,
    require,
    same,
)


def _exact(a: Tensor, dtype: DType | None = None) -> Tensor:
    """`a` as floats that lose nothing of itself, or of the result's `dtype`."""
    return a if a.is_floating_point() and dtype is not dtypes.float64 else a.double()


def _count(shape: Shape, axis: Ints | None) -> int:
    return math.prod(shape[position] for position in reduced_axes(len(shape), axis))


@op("_npi_var", dtypes=accumulating(floating), shapes=reduced_shapes)
def var(
    a: Tensor,
    *,
    axis: Ints | None = None,
    dtype: DType | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The sum of squared distances from the mean, divided by their number less `ddof`."""
    values, count = _exact(a, dtype), _count(a.shape, axis)
    deviations = values - over(torch.sum, values, axis, True) / count
    return over(torch.sum, deviations.square(), axis, keepdims) / max(count - ddof, 0)


@op("_npi_std", dtypes=accumulating(floating), shapes=reduced_shapes)
def std(
    a: Tensor,
    *,
    axis: Ints | None = None,
    dtype: DType | None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The square root of `var`. Where it is 0, so is its gradient."""
    variance = var(a, axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims)
    if variance.is_cpu and variance.dtype is torch.float32 and variance.isinf().any():
        variance = var(a.double(), axis=axis, ddof=ddof, keepdims=keepdims)  # its root may still fit
    flat = variance == 0
    return variance.masked_fill(flat, 1).sqrt().masked_fill(flat, 0)


@op(
    "_npi_average",
    dtypes=same(ALL),
    omit={"weights": lambda attrs: not attrs.weighted},
    outputs=lambda attrs: numbered_outputs(1 + attrs.returned),
)
def average(
    a: Tensor,
    weights: Tensor | None,
    *,
    axis: Ints | None = None,
    returned: bool = False,
    weighted: bool = True,
) -> Sequence[Tensor]:
    """The weighted mean, and with `returned` the sum of the weights.

    `weights` has the shape of `a`, or is a vector that lies along the one `axis`.
    """
    values = _exact(a)
    if weights is None:
        total = over(torch.sum, values, axis, False)
        weight = torch.full_like(total, _count(a.shape, axis))
    else:
        if weights.shape != a.shape:
            assert axis is not None
            weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis[0] % a.ndim))
        weights = _exact(weights, values.dtype).expand(a.shape)
        total, weight = (over(torch.sum, terms, axis, False) for terms in (values * weights, weights))
    return (total / weight, weight)[: 1 + returned]


@average.shapes
def _(a: ShapeSlot, weights: ShapeSlot | None, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    if weights is not None and None not in (a.ndim, weights.ndim):
        along_axis = weights.ndim == 1 and len(attrs.axis or ()) == 1
        weights.unify((a[attrs.axis[0]],) if along_axis else a)
    for slot in out:
        reduced_shapes([a], [slot], Attrs(axis=attrs.axis, keepdims=False))


@average.dtypes
def _(a: TypeSlot, weights: TypeSlot | None, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    a.require(ALL)
    if a.dtype is not None:
        if weights is not None:
            weights.unify(weights.dtype or a.dtype)
        for slot in out:
            slot.unify(floating(common(a.dtype, (weights and weights.dtype) or a.dtype)))


@op("_npi_percentile", dtypes=same(ALL), omit={"q": lambda attrs: attrs.q_scalar is not None})
def percentile(
    a: Tensor,
    q: Tensor | None,
    *,
    axis: Ints | None = None,
    interpolation: Literal["higher", "linear", "lower", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Tensor:
    """The values below which `q` percent of `a` lie, or NaN if there is one. The axes of `q` come first.

    `interpolation` says what to give between two neighbours.
    """
    percents = a.new_tensor(q_scalar, dtype=dtypes.float64) if q is None else q.double()
    if not ((percents >= 0) & (percents <= 100)).all():
        raise InvalidValueError("percentiles must lie in [0, 100], and quantiles in [0, 1]")
    axes, count = reduced_axes(a.ndim, axis), _count(a.shape, axis)
    rest = collapsed(a.shape, axes, keepdims)
    lines = _exact(a).movedim(axes, tuple(range(len(axes)))).reshape(count, math.prod(rest))
    ordered = lines.sort(dim=0, stable=True).values
    places = percents.reshape(-1) / 100 * (count - 1)
    if interpolation in ("lower", "higher", "nearest"):
        places = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}[interpolation](places)
    below, above = ordered[places.floor().long()], ordered[places.ceil().long()]
    share = 0.5 if interpolation == "midpoint" else places.frac()[:, None]
    # Equal neighbours are not mixed, which would round them, and make NaN of infinite ones.
    result = torch.where(below == above, below, below * (1 - share) + above * share)
    return torch.where(ordered[-1].isnan(), math.nan, result).reshape((*percents.shape, *rest))


@percentile.output_shape
def _(a: Shape, q: Shape | None, attrs: Attrs) -> Shape:
    require(_count(a, attrs.axis), f"there is no percentile of no elements, in the shape {a}")
    return (*(q or ()), *collapsed(a, reduced_axes(len(a), attrs.axis), attrs.keepdims))


@percentile.dtypes
def _(a: TypeSlot, q: TypeSlot | None, out: TypeSlot, attrs: Attrs) -> None:
    a.require(ALL)
    out.unify(a.dtype and dtypes.widened(floating(a.dtype)))


@op("_npi_bincount", dtypes=same(ALL), omit={"weights": lambda attrs: not attrs.has_weights}, dynamic=True)
def bincount(
    data: Tensor, weights: Tensor | None, *, minlength: NonNegative = 0, has_weights: bool = False
) -> Tensor:
    """How often each of 0, 1, 2, ... comes in the vector `data`, or the sum of its `weights`."""
    places = data.long()
    if ((places < 0) | (places != data)).any():
        raise InvalidValueError("data must hold whole numbers that are not negative")
    counts = places.bincount(minlength=minlength)
    return counts if weights is None else weights.new_zeros(len(counts)).index_add(0, places, weights)


@bincount.shapes
def _(data: ShapeSlot, weights: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(1)
    out.require_rank(1)
    if weights is not None:
        weights.unify(data)


@bincount.dtypes
def _(data: TypeSlot, weights: TypeSlot | None, out: TypeSlot, attrs: Attrs) -> None:
    data.require(ALL)
    out.unify(dtypes.int64 if weights is None else weights)
